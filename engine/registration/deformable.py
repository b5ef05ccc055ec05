"""Deformable registration of an atlas to a scan: greedy ascent of local correlation.

Small smooth steps are composed, coarse to fine, as in Joshi et al. 2004 and Avants et al. 2008.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.jit import kernel
from engine.registration.imaging import Affine, Image, Mask
from engine.registration.warping import (
    CoarseField,
    Field,
    as_coarse,
    at_rest,
    compose,
    unmoved,
    warp,
)

# From coarse to fine: voxel size in mm, and steps taken.
Levels = Sequence[tuple[float, int]]
# For brains.
LEVELS = ((4.0, 25), (2.0, 14))
# These count in voxels of the level.
WINDOW_SIGMA = 2.0
STEP_SIGMA = 1.0
FIELD_SIGMA = 0.45
LONGEST_STEP = 1.0
MOMENTUM = 0.7
# Local variance below this is noise, not structure.
VARIANCE_FLOOR = 5e-3
# Images that pull more weakly than this already agree, and their steps shrink to nothing.
WEAK_PULL = 0.4


def register(
    fixed: Image,
    moving: Image,
    spacing_mm: NDArray[np.float64],
    levels: Levels = LEVELS,
    sameness: float = 0,
    stiffness: float = 1,
    start: Field | CoarseField | None = None,
    to_moving: Affine | None = None,
    counted: Mask | None = None,
) -> CoarseField:
    """The field under which `moving`, on the grid of `fixed` and roughly aligned, matches it.

    Both images run from 0 (fluid, or air) to about 1 (white matter, or soft tissue). Where a
    tissue has the same value in both, `sameness` also pulls by their difference. Unlike
    correlation, that tells which way to move a border that is far from its place. `stiffness`
    widens the smoothing of each step and of the field. The ascent begins at `start`, or at rest.

    `moving` may lie on a grid of its own, to which `to_moving` takes the voxels of `fixed`. If
    only some voxels of `fixed` are `counted`, the others follow them.
    """
    field = unmoved(fixed.shape) if start is None else as_coarse(start)
    to_moving = np.eye(4) if to_moving is None else to_moving
    for level_mm, steps in levels:
        strides = strides_for(level_mm, spacing_mm)
        target, nodes = shrink(fixed, strides), field.at(strides).nodes
        # Sampling the finer voxels spares the moving image a second blur from interpolation.
        sigma = np.abs(to_moving[:3, :3]) @ _antialias_sigma(strides)
        source = smooth(moving, sigma) if sigma.any() else moving
        weights = None if counted is None else shrink(counted.astype(np.float32), strides)
        to_source = to_moving * [*strides, 1]
        nodes = _ascend(target, source, to_source, nodes, steps, sameness, stiffness, weights)
        field = CoarseField(nodes, strides, fixed.shape)
    return field


def strides_for(voxel_mm: float, spacing_mm: NDArray[np.float64]) -> NDArray[np.int_]:
    """How many voxels along each axis come nearest to this length."""
    return np.asarray(np.maximum(np.rint(voxel_mm / spacing_mm), 1), int)


def shrink(image: Image, strides: NDArray[np.int_]) -> Image:
    """Every so many voxels along each axis, without aliasing."""
    z, y, x = strides
    return np.ascontiguousarray(smooth(image, _antialias_sigma(strides), z)[:, ::y, ::x])


def _antialias_sigma(strides: NDArray[np.int_]) -> NDArray[np.float64]:
    return np.asarray(0.4 * np.sqrt(strides**2 - 1))


def _ascend(
    fixed: Image,
    moving: Image,
    to_moving: NDArray[np.float64],
    field: Field,
    steps: int,
    sameness: float,
    stiffness: float,
    weights: Image | None,
) -> Field:
    of_fixed = smooth(np.stack([fixed, fixed * fixed]), WINDOW_SIGMA)
    velocity, pull, products = at_rest(fixed.shape), at_rest(fixed.shape), at_rest(fixed.shape)
    for _ in range(steps):
        products[0] = warped = warp(moving, field, to_moving)
        np.multiply(warped, warped, out=products[1])
        np.multiply(warped, fixed, out=products[2])
        _pull(fixed, warped, of_fixed, smooth(products, WINDOW_SIGMA), np.float32(sameness), pull)
        if weights is not None:
            pull *= weights
        step = smooth(pull, stiffness * STEP_SIGMA)
        strongest = float(np.einsum("a...,a...->...", step, step).max()) ** 0.5
        step *= LONGEST_STEP / max(strongest, WEAK_PULL)
        velocity *= MOMENTUM
        velocity += step
        field = smooth(compose(velocity, field), stiffness * FIELD_SIGMA)
    return field


@kernel(fastmath=True)
def _pull(fixed: Any, moving: Any, of_fixed: Any, of_moving: Any, sameness: Any, out: Any) -> None:
    """The slope of squared local correlation, given local means of f, f² and of m, m², mf."""
    floor = np.float32(VARIANCE_FLOOR)
    for k in range(1, fixed.shape[0] - 1):
        for j in range(1, fixed.shape[1] - 1):
            for before in range(fixed.shape[2] - 2):
                i = before + 1
                mean_f, mean_m = of_fixed[0, k, j, i], of_moving[0, k, j, i]
                variance_f = of_fixed[1, k, j, i] - mean_f * mean_f + floor
                variance_m = of_moving[1, k, j, i] - mean_m * mean_m + floor
                covariance = of_moving[2, k, j, i] - mean_f * mean_m
                expected = mean_f + (covariance + floor) / variance_m * (moving[k, j, i] - mean_m)
                force = (fixed[k, j, i] - expected) * covariance / (variance_f * variance_m)
                force += sameness * (fixed[k, j, i] - moving[k, j, i])
                out[0, k, j, i] = force * (moving[k + 1, j, i] - moving[k - 1, j, i])
                out[1, k, j, i] = force * (moving[k, j + 1, i] - moving[k, j - 1, i])
                out[2, k, j, i] = force * (moving[k, j, i + 1] - moving[k, j, before])
