"""Where the lungs have changed: a map of density, and the spots that stand out on it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from engine.change import Point, Spot, SpotKind
from engine.compute.gaussian import smooth
from engine.compute.pieces import label_pieces
from engine.lung.anatomy.coarse_grid import AIR_HU
from engine.lung.follow_up.chests import VOXEL_MM
from engine.lung.follow_up.density import at_other_volume
from engine.lung.follow_up.visits import Regions, Visits
from engine.registration.imaging import Image, Mask, erode
from engine.registration.pairs import mean_within
from engine.scans.volume import Grid

# Contrast agent and calcium are no change of the lung.
DENSEST_HU = 0
# The outermost lung is blurred with the chest wall, and slides along it.
PLEURA_MM = 3.0
BLUR_MM, MAP_SIGMA_MM = 1.4, 3.0
# Where both scans have an edge this strong, a difference is mostly a vessel that is a little off.
EDGE_HU = 120.0
# A spot differs by this much from every voxel of the other scan within one voxel's distance.
DENSE_SPOT_HU, HOLE_SPOT_HU = 200.0, 45.0
HOLE_BELOW_HU = -960
SMALLEST_DENSE_MM, SMALLEST_HOLE_MM = 10.0, 14.0
# A hole has an edge: the lung so many voxels away has lost less than this share as much. The
# shadow that a beating heart casts on the lung fades slowly.
AROUND_HOLE_VOXELS, AROUND_HOLE_SHARE = 3, 0.3
PLACE_SIGMA_MM = 8.0


class DensityChange:
    """The later scan minus the earlier on the earlier chest, at the earlier lungs' volume."""

    def __init__(self, visits: Visits, regions: Regions, thickness_mm: float | None) -> None:
        (first, second), self._regions = visits.chests, regions
        self._grid = first.grid
        # Both as blurred as the thicker slices, whose profile is a box.
        earlier, later = (
            smooth(
                visit.chest.hu.clip(None, DENSEST_HU),
                _blur_voxels(visit.thickness_mm, thickness_mm),
            )
            for visit in visits.both
        )
        later = visits.values_onto(0, later)
        self._scans = earlier, at_other_volume(later, later, visits.breath)
        lung = first.lung | (visits.labels_onto(0, second.lung) > 0)
        self._lung = lung & (regions.labels[0] > 0)
        self._core = erode(lung, PLEURA_MM / VOXEL_MM) & self._lung
        self._ranges = [(_nearby(hu, np.minimum), _nearby(hu, np.maximum)) for hu in self._scans]
        shared_edge = np.minimum(*(high - low for low, high in self._ranges))
        weights = self._core / (1 + np.square(np.square(shared_edge / np.float32(EDGE_HU))))
        difference = self._scans[1] - earlier
        self.hu: Image = mean_within(difference, weights, MAP_SIGMA_MM / VOXEL_MM) * self._lung

    def spots(self) -> list[Spot]:
        """Return the new and the vanished dense places and the new holes, the largest first."""
        (earlier, later), ((low, high), (_, later_high)) = self._scans, self._ranges
        opened = (later < HOLE_BELOW_HU) & (later < np.maximum(low, AIR_HU) - HOLE_SPOT_HU)
        found = [
            *self._pieces("denser", later > high + DENSE_SPOT_HU, SMALLEST_DENSE_MM),
            *self._pieces("cleared", earlier > later_high + DENSE_SPOT_HU, SMALLEST_DENSE_MM),
            *self._pieces("hole", opened, SMALLEST_HOLE_MM),
        ]
        return sorted(found, key=lambda spot: -spot.diameter_mm)

    def places(self) -> dict[str, Point]:
        """Return where in each row's lung the map is strongest over a few centimetres."""
        return strongest_places(self.hu, self._lung, self._grid, self._regions)

    def _pieces(self, kind: SpotKind, where: Mask, smallest_mm: float) -> Iterator[Spot]:
        pieces, _ = label_pieces(where := where & self._core)
        boxes = ndimage.find_objects(pieces)
        # A sheet or a line is a fissure, a vessel or the diaphragm a little out of place.
        for piece in np.unique(pieces[_nearby(where, np.minimum)]):
            box = boxes[piece - 1]
            index = np.argwhere(pieces[box] == piece) + [span.start for span in box]
            diameter_mm = VOXEL_MM * float(np.cbrt(6 * len(index) / np.pi))
            if diameter_mm >= smallest_mm and (kind != "hole" or self._has_edge(pieces == piece)):
                middle = index[np.linalg.norm(index - index.mean(axis=0), axis=1).argmin()]
                label = np.bincount(self._regions.labels[0][*index.T]).argmax()
                region = self._regions.name_of(int(label))
                yield Spot(kind, region, round(diameter_mm), _point(self._grid, middle))

    def _has_edge(self, hole: Mask) -> bool:
        near = ndimage.binary_dilation(hole, iterations=AROUND_HOLE_VOXELS)
        around = ndimage.binary_dilation(near) & ~near & self._core
        lost_hu = np.subtract(*self._scans)
        if not around.any():
            return True
        return bool(np.median(lost_hu[around]) < AROUND_HOLE_SHARE * np.median(lost_hu[hole]))


def strongest_places(image: Image, lung: Mask, grid: Grid, regions: Regions) -> dict[str, Point]:
    """Return where in each row's `lung` an image on the earlier chest is furthest from zero."""
    strength = np.abs(smooth(image[::2, ::2, ::2], PLACE_SIGMA_MM / VOXEL_MM / 2))
    labels, places = (regions.labels[0] * lung)[::2, ::2, ::2], {}
    for name, own in regions.rows.items():
        peak = ndimage.maximum_position(np.where(np.isin(labels, own), strength, -1))
        places[name] = _point(grid, 2 * np.array(peak))
    return places


def _point(grid: Grid, index_zyx: ArrayLike) -> Point:
    x, y, z = grid.index_to_patient_mm(index_zyx).round(1).tolist()
    return x, y, z


def _blur_voxels(own_mm: float, common_mm: float | None) -> ArrayLike:
    """The Gaussian in voxels that calms a scan, and makes its slices as thick as the other's."""
    lacking = max((common_mm or 0) ** 2 - max(own_mm, VOXEL_MM) ** 2, 0) / 12
    return np.asarray(np.hypot(BLUR_MM, np.sqrt([lacking, 0, 0])) / VOXEL_MM)


def _nearby(image: NDArray[Any], extreme: np.ufunc) -> NDArray[Any]:
    """The least or the greatest of each voxel and its 26 neighbours."""
    for axis in range(3):
        before, image = np.moveaxis(image, axis, 0), image.copy()
        after = np.moveaxis(image, axis, 0)
        extreme(after[1:], before[:-1], out=after[1:])
        extreme(after[:-1], before[1:], out=after[:-1])
    return image
