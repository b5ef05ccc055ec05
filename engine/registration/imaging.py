"""Resampling and morphology of whole volumes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.compute.gaussian import blur, separable
from engine.registration.warping import placed
from engine.scans.volume import Grid

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]
Affine = NDArray[np.float64]

# A blurred half-space has this value 1.5 sigmas outside its border.
TAIL_SIGMAS = 1.5
TAIL_LEVEL = 0.0668


def erode(mask: Mask, voxels: ArrayLike) -> Mask:
    """Move a flat border in by `voxels`. Unlike a ball, this overlooks pinholes made by noise."""
    return blur(mask, np.divide(voxels, TAIL_SIGMAS)) > 1 - TAIL_LEVEL


def dilate(mask: Mask, voxels: ArrayLike) -> Mask:
    """Move a flat border out by `voxels`."""
    return blur(mask, np.divide(voxels, TAIL_SIGMAS)) > TAIL_LEVEL


def regrid(
    image: NDArray[Any], grid: Grid, spacing_mm: float, resolution_mm: float
) -> tuple[Image, Grid]:
    """The same field of view in cubic voxels, without detail finer than `resolution_mm`."""
    matrices, to_old = [], np.eye(4)
    for axis, (length, old_mm) in enumerate(zip(image.shape, grid.spacing_mm, strict=True)):
        step = spacing_mm / old_mm
        count = max(2, round(length / step))
        positions = (length - 1) / 2 + (np.arange(count) - (count - 1) / 2) * step
        offsets = np.subtract.outer(positions, np.arange(length)) / max(1, resolution_mm / old_mm)
        weights = np.sinc(offsets) * np.sinc(offsets / 2) * (abs(offsets) < 2)  # Lanczos
        matrices.append(weights / weights.sum(axis=1, keepdims=True))
        to_old[axis, axis], to_old[axis, 3] = step, positions[0]
    result = separable(image, matrices)
    depth, height, width = result.shape
    return result, Grid((depth, height, width), grid.affine @ to_old)


def moved(grid: Grid, affine: Affine) -> Grid:
    """The grid whose voxels lie where `affine` takes those of `grid`."""
    return Grid(grid.shape, affine @ grid.affine)


def resample(image: NDArray[Any], grid: Grid, onto: Grid, only: Mask | bool = True) -> Image:
    """Trilinear values of an image at the voxels of another grid, or `only` some; else zero."""
    return placed(image, np.linalg.solve(grid.affine, onto.affine), onto.shape, only)
