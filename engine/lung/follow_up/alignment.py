"""Register two chest CTs of one patient by the pleura and the vessels.

All that is not lung is made one even tissue, so that the lungs may slide along the chest wall.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from engine.compute.progress import Progress, silent
from engine.compute.threads import side_by_side
from engine.lung.anatomy.coarse_grid import AIR_HU
from engine.lung.follow_up.chests import VOXEL_MM, Chest, in_cubes
from engine.registration.deformable import Levels, register, shrink
from engine.registration.displacement import Displacement
from engine.registration.imaging import Affine, Image, Mask, dilate, erode
from engine.registration.pairs import agreement, carried_labels, displacement_of
from engine.registration.warping import Field, at_rest, warp
from engine.scans.geometry import resample
from engine.scans.volume import Grid

# Density counts by its logarithm up to this, so that small vessels pull nearly as large ones do.
TISSUE_HU, KNEE_HU, TISSUE_LEVEL = -200, 300, 2.0
# Lungs that are mostly dense would otherwise have their noise blown up.
LEAST_CONTRAST = 0.5
# Beyond the first lies only tissue, and beyond the second nothing pulls.
LUNG_REACH_MM, COUNTED_REACH_MM = 4.0, 10.0
PLEURA_MM = 5.0
# The first levels carry the diaphragm to its place. The last is stiff, or it would follow noise.
ROUGH_LEVELS, ROUGH_STIFFNESS = ((10.0, 20), (6.0, 30)), 2.5
MIDDLE_LEVELS, MIDDLE_STIFFNESS = ((4.0, 25),), 2.0
FINE_LEVELS, FINE_STIFFNESS = ((2.0, 12),), 3.0
# The moving image is kept in finer voxels, or interpolation would favour moves by whole ones.
MOVING_VOXEL_MM = 1.3
# Where a part of the lungs is sought in the other scan: voxels of 8 mm, and the places tried.
SEARCH_STRIDE, MOST_PLACES, PLACES_APART = 4, 4, 5
LEAST_OVERLAP = 0.3
# A start that leads to this agreement is the right one.
SURE_AGREEMENT = 0.6
# Whole lungs reach this far along each axis, but for thin edges.
EXTENT_PERCENTILES = (2, 98)


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the first chest's points lie in the second."""

    displacement: Displacement
    # The correlation of the vessels in the lung that both show.
    agreement: float


def align(fixed: Chest, moving: Chest, are_whole: bool, progress: Progress = silent) -> Alignment:
    """Register two chests. Unless both `are_whole` lungs, one is first sought in the other."""
    pair, tried = _Pair(fixed, moving), []
    progress("Matching the lungs’ outlines", 0)
    for affine in _starts(fixed, moving, are_whole):
        field = pair.ascend(affine, at_rest(fixed.grid.shape), ROUGH_LEVELS, ROUGH_STIFFNESS)
        field = pair.ascend(affine, field, MIDDLE_LEVELS, MIDDLE_STIFFNESS)
        tried.append((pair.agreement(affine, field), affine, field))
        if tried[-1][0] >= SURE_AGREEMENT:
            break
    _, affine, field = max(tried, key=lambda each: each[0])
    progress("Matching the vessels", 0.4)
    field = pair.ascend(affine, field, FINE_LEVELS, FINE_STIFFNESS)
    return Alignment(displacement_of(field, fixed.grid, affine), pair.agreement(affine, field))


class _Pair:
    """The two images that are registered. An `affine` takes the first's LPS mm to the second's."""

    def __init__(self, fixed: Chest, moving: Chest) -> None:
        self._fixed, self._moving = fixed, moving
        finer, self._finer_grid = in_cubes(moving.original, MOVING_VOXEL_MM)
        self._images = side_by_side(
            lambda: _vessels(fixed, fixed.hu, fixed.grid),
            lambda: _vessels(moving, finer, self._finer_grid),
        )
        self._near = dilate(fixed.lung, COUNTED_REACH_MM / VOXEL_MM) & fixed.scanned
        self._core = erode(fixed.lung, PLEURA_MM / VOXEL_MM)

    def ascend(self, affine: Affine, field: Field, levels: Levels, stiffness: float) -> Field:
        counted = self._near & self._carried(self._moving.scanned, affine, field)
        spacing_mm, to_moving = self._fixed.grid.spacing_mm, self._to(self._finer_grid, affine)
        found = register(*self._images, spacing_mm, levels, 0, stiffness, field, to_moving, counted)
        return found.full()

    def agreement(self, affine: Affine, field: Field) -> float:
        shared = self._core & self._carried(self._moving.lung, affine, field)
        carried = warp(self._images[1], field, self._to(self._finer_grid, affine))
        return agreement(self._images[0], carried, shared)

    def _carried(self, mask: Mask, affine: Affine, field: Field) -> Mask:
        return carried_labels(mask, field, self._to(self._moving.grid, affine))

    def _to(self, grid: Grid, affine: Affine) -> Affine:
        return np.asarray(np.linalg.solve(grid.affine, affine @ self._fixed.grid.affine), float)


def _vessels(chest: Chest, hu: Image, grid: Grid) -> Image:
    """Return a chest's `hu`, on any grid, with lung at 0 and tissue at TISSUE_LEVEL."""
    image = np.log(hu.clip(AIR_HU, TISSUE_HU) - np.float32(AIR_HU - KNEE_HU))
    lung = np.median(image[resample(chest.lung, chest.grid, grid)][::7])
    tissue = np.log(TISSUE_HU - AIR_HU + KNEE_HU)
    image -= lung
    image *= TISSUE_LEVEL / max(tissue - lung, LEAST_CONTRAST)
    near = dilate(chest.lung, LUNG_REACH_MM / VOXEL_MM) & chest.scanned
    image[~resample(near, chest.grid, grid)] = TISSUE_LEVEL
    return np.asarray(image)


def _starts(fixed: Chest, moving: Chest, are_whole: bool) -> Iterator[Affine]:
    """Yield rough fits, the likeliest first."""
    if are_whole:
        yield _by_extent(fixed, moving)
    yield from _by_search(fixed, moving)
    if not are_whole:
        yield _by_extent(fixed, moving)


def _by_extent(fixed: Chest, moving: Chest) -> Affine:
    """Stretch the lungs' box onto the other's."""
    (low, high), (new_low, new_high) = (
        np.percentile(
            chest.grid.index_to_patient_mm(2 * np.argwhere(chest.lung[::2, ::2, ::2])),
            EXTENT_PERCENTILES,
            axis=0,
        )
        for chest in (fixed, moving)
    )
    affine = np.diag([*(new_high - new_low + VOXEL_MM) / (high - low + VOXEL_MM), 1])
    affine[:3, 3] = new_low - affine[:3, :3] @ low
    return affine


def _by_search(fixed: Chest, moving: Chest) -> Iterator[Affine]:
    """Yield the shifts under which the chests correlate best where they overlap."""
    strides = np.full(3, SEARCH_STRIDE)
    (f, of_f), (m, of_m) = (
        (shrink(chest.hu.clip(AIR_HU, 0), strides).astype(float) / AIR_HU, _every(chest.scanned))
        for chest in (fixed, moving)
    )
    f, m = f * of_f, m * of_m

    def sums(first: Image, second: Image) -> Image:
        return np.asarray(signal.correlate(second, first, method="fft"))

    count = np.maximum(sums(of_f, of_m), 1)
    sum_f, sum_m = sums(f, of_m), sums(of_f, m)
    spread = (sums(f * f, of_m) - sum_f**2 / count) * (sums(of_f, m * m) - sum_m**2 / count)
    fit = (sums(f, m) - sum_f * sum_m / count) / np.sqrt(np.maximum(spread, 1))
    shared = sums(_every(fixed.lung), _every(moving.lung))
    fit[shared < LEAST_OVERLAP * shared.max()] = 0
    peaks = np.argwhere((fit == ndimage.maximum_filter(fit, PLACES_APART)) & (fit > 0))
    for peak in peaks[np.argsort(-fit[*peaks.T])[:MOST_PLACES]]:
        centre = np.divide(fixed.grid.shape, 2)
        there = moving.grid.index_to_patient_mm(centre + SEARCH_STRIDE * (peak + 1 - f.shape))
        affine = np.eye(4)
        affine[:3, 3] = there - fixed.grid.index_to_patient_mm(centre)
        yield affine


def _every(mask: Mask) -> Image:
    return mask[::SEARCH_STRIDE, ::SEARCH_STRIDE, ::SEARCH_STRIDE].astype(np.float32)
