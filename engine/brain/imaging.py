"""Blurring, resampling and morphology of brain-sized volumes.

Separable filters are three small matrix products, several times faster than sliding a window.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from engine.scans.volume import Grid

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]
Affine = NDArray[np.float64]

# A blurred half-space has this value 1.5 sigmas outside its border.
TAIL_SIGMAS = 1.5
TAIL_LEVEL = 0.0668


def separable(image: NDArray[Any], matrices: Sequence[NDArray[Any]]) -> Image:
    """Apply one [new, old] matrix along each of the last three axes."""
    along_z, along_y, along_x = (np.asarray(matrix, np.float32) for matrix in matrices)
    *lead, depth, height, width = image.shape
    planes = along_z @ np.asarray(image, np.float32).reshape(*lead, depth, height * width)
    rows = along_y @ planes.reshape(-1, height, width)
    result = rows.reshape(-1, width) @ along_x.T
    return np.asarray(result.reshape(*lead, len(along_z), len(along_y), len(along_x)))


def gaussian_matrix(length: int, sigma_voxels: float) -> NDArray[np.float64]:
    """Gaussian weights along one axis, with zeros beyond its ends."""
    reach = int(4 * sigma_voxels + 0.5)
    total = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_voxels) ** 2).sum()
    offsets = np.subtract.outer(np.arange(length), np.arange(length))
    weights = np.exp(-0.5 * (offsets / sigma_voxels) ** 2) / total
    return np.where(abs(offsets) <= reach, weights, 0.0)


def blur(image: NDArray[Any], sigma_voxels: ArrayLike) -> Image:
    sigmas = np.broadcast_to(np.asarray(sigma_voxels, float), 3)
    return separable(image, list(map(gaussian_matrix, image.shape[-3:], sigmas)))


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


def resample(image: NDArray[Any], grid: Grid, onto: Grid) -> Image:
    """Trilinear values of an image at the voxels of another grid; zero outside it."""
    matrix = np.linalg.solve(grid.affine, onto.affine)
    result = np.empty(onto.shape, np.float32)
    ndimage.affine_transform(np.asarray(image, np.float32), matrix, output=result, order=1)
    return result


def values_at(image: Image, index_zyx: NDArray[np.floating]) -> Image:
    """Trilinear values at points [3, ...]; zero outside the image."""
    return np.asarray(ndimage.map_coordinates(image, index_zyx, order=1))
