"""What a registration of two scans of one person gives: images carried across, local change in
volume, and how well the two then agree.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import separable, smooth
from engine.registration.displacement import Displacement
from engine.registration.imaging import Affine, Image, Mask
from engine.registration.warping import Field, at_rest, tents, warp
from engine.scans.volume import Grid

# The fields of one person are so smooth that every second voxel tells all.
NODE_STRIDE = 2
# Each step of the inversion goes this share of the way, which converges up to a threefold stretch.
INVERSION_DAMPING, INVERSION_STEPS = 0.6, 14


def displacement_of(field: Field, grid: Grid, affine: Affine) -> Displacement:
    """Return the move by a `field` on `grid` and then by `affine`, from LPS mm to LPS mm."""
    nodes = _nodes(grid)
    index = np.indices(nodes.shape, np.float32) * NODE_STRIDE
    landed = index + field[:, ::NODE_STRIDE, ::NODE_STRIDE, ::NODE_STRIDE]
    return Displacement(nodes, _mapped(affine @ grid.affine, landed) - _mapped(grid.affine, index))


def inverse(forth: Displacement, other: Grid) -> Displacement:
    """Return the way back, for the points of a grid in the `other` scan."""
    nodes = _nodes(other)
    to_forth = np.linalg.solve(forth.grid.affine, nodes.affine)
    mm = at_rest(nodes.shape) - forth.mm.mean(axis=(1, 2, 3), keepdims=True)
    for _ in range(INVERSION_STEPS):
        field = _in_voxels(mm, nodes)
        mm -= INVERSION_DAMPING * (mm + np.stack([warp(c, field, to_forth) for c in forth.mm]))
    return Displacement(nodes, mm)


class Carrier:
    """Brings images of the other scan onto a grid whose axes run as the displacement's do."""

    def __init__(self, displacement: Displacement, onto: Grid) -> None:
        self._field = enlarged(_in_voxels(displacement.mm, onto), displacement.grid, onto)
        self._onto = onto

    def values(self, image: NDArray[Any], grid: Grid) -> Image:
        """Return trilinear values. Beyond its grid an image repeats its border."""
        to_image = np.linalg.solve(grid.affine, self._onto.affine)
        return warp(np.asarray(image, np.float32), self._field, to_image)

    def labels(self, labels: NDArray[Any], grid: Grid) -> NDArray[Any]:
        """Return the nearest labels, and 0 beyond their grid."""
        to_labels = np.asarray(np.linalg.solve(grid.affine, self._onto.affine), float)
        return carried_labels(labels, self._field, to_labels)


def carried_labels(labels: NDArray[Any], field: Field, to_labels: Affine) -> NDArray[Any]:
    """As `warp`, for the nearest of a mask's or of small labels' values. Outside is 0."""
    to_framed = to_labels.copy()
    to_framed[:3, 3] += 1
    framed = np.pad(labels, 1).astype(np.float32)
    return warp(framed, field, to_framed, nearest=True).astype(labels.dtype)


def enlarged(image: NDArray[Any], grid: Grid, onto: Grid) -> Image:
    """Return the last three axes at the voxels of a grid with the same directions."""
    to_old = np.linalg.solve(grid.affine, onto.affine)
    matrices = [
        tents(new, old, 1 / to_old[axis, axis], to_old[axis, 3])
        for axis, (new, old) in enumerate(zip(onto.shape, grid.shape, strict=True))
    ]
    return separable(image, matrices)


def volume_ratio(displacement: Displacement) -> Image:
    """Return the factor by which the tissue at each node grows: the Jacobian determinant."""
    voxels = _in_voxels(displacement.mm, displacement.grid)
    (a, b, c), (d, e, f), (g, h, i) = (np.gradient(component) for component in voxels)
    a, e, i = a + 1, e + 1, i + 1
    return np.asarray(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g), np.float32)


def mean_within(image: Image, weights: NDArray[Any], sigma_voxels: float) -> Image:
    """Return local weighted means. Far from all weight they become the overall mean."""
    total, weight = smooth(np.stack([image * weights, weights]), sigma_voxels)
    faint = np.float32(1e-3)
    overall = total.sum() / max(weight.sum(), faint)
    return np.asarray((total + faint * overall) / (weight + faint))


def agreement(fixed: Image, carried: Image, where: Mask) -> float:
    """Return the correlation of two images' fine detail, which two people do not share."""
    if np.count_nonzero(where) < 2:
        return 0.0
    a, b = ((smooth(each, 0.7) - mean_within(each, where, 2.0))[where] for each in (fixed, carried))
    return float(a @ b / max(np.sqrt((a @ a) * (b @ b)), 1e-9))


def _nodes(grid: Grid) -> Grid:
    depth, height, width = (-(-length // NODE_STRIDE) for length in grid.shape)
    return Grid((depth, height, width), grid.affine * [*[NODE_STRIDE] * 3, 1])


def _mapped(affine: Affine, points: Field) -> Field:
    moved = np.tensordot(affine[:3, :3], points, 1) + affine[:3, 3].reshape(3, 1, 1, 1)
    return np.asarray(moved, np.float32)


def _in_voxels(mm: Field, grid: Grid) -> Field:
    return np.asarray(np.tensordot(np.linalg.inv(grid.affine[:3, :3]).astype(np.float32), mm, 1))
