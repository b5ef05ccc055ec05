"""Airways as single slices show them: pockets of gas with a wall around them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.pieces import label_pieces
from engine.compute.threads import thread_map
from engine.lung.anatomy.air import between
from engine.lung.anatomy.coarse_grid import (
    AIR_HU,
    ALL_AXES,
    IN_PLANE,
    Cells,
    Coarse,
    grow,
    indices_of,
    label_slices,
    shrink,
    tally,
)
from engine.lung.anatomy.fine_grid import fine_grid
from engine.scans.geometry import bounding_box
from engine.scans.volume import Volume

# The wall of a lobar bronchus vanishes in the coarse cells, so it is sought in finer pixels,
# blurred just enough to calm a sharp kernel.
PIXEL_MM, BLUR_MM = 1.4, 0.7
# The lobar bronchi lie this near the middle of the chest, front to back and sideways.
REACH_MM = (50.0, 75.0)
# The largest cut through an airway, by distance from the midline: the carina, a lobar bronchus.
FROM_MIDLINE_MM, LARGEST_CM2 = (20.0, 60.0), (8.0, 1.0)
# Any narrower, and a gap between vessels could pass for a bronchus.
SMALLEST_CORE_MM2 = 7.0
# A thin wall parts a bronchus from the lung only at the darker of these thresholds.
LUMEN_BELOW_HU = (-650, -780, -900)
# A lumen's mean is nearer to air than to the lung, or else below this. Noise moves no mean.
HOLLOW_BELOW_HU = -950
# A wall is this much denser than the lung. A hole in a nook of the mediastinum is open on one
# side, and so is a bronchus that runs out into the lung: only its place in the tree tells.
WALL_OVER_LUNG_HU = 250
WALLED_ALONE, WALLED_IN_TREE = 0.82, 0.7
WALL_WITHIN_PIXELS = 4
# A branch is carried this far, over slices in which its wall does not show.
BRIDGE_MM = 3.5
# A scan that starts below the carina has a tree on each side.
LEAST_TREE_SHARE = 0.2

RING_BLUR_MM = 0.45
# A wall is sought at these steps above the lowest density that is clear of the lung's own.
RING_FROM_HU, RING_OVER_LUNG_HU, RING_STEPS_HU = -830.0, 70.0, (0, 70, 160, 300)
RING_OVER_LUMEN_HU, RING_LUMEN_BELOW_HU = 110.0, -860.0
LARGEST_RING_MM2 = 120.0
# Nearer to the ribs no bronchus shows, and a walled hole is paraseptal emphysema.
CLEAR_OF_RIBS_MM = 14.0


def central_airways(volume: Volume, coarse: Coarse, air: Cells, midline: float) -> Cells:
    """The cells of the trachea and of the main and lobar bronchi, with their walls."""
    z, y, _ = bounding_box(air)
    middle = np.array([(y.start + y.stop) / 2, midline + 0.5]) * coarse.step[1:]
    reach = REACH_MM / volume.grid.spacing_mm[1:]
    rows, columns = (
        slice(max(0, int(at - away)), min(size, int(at + away) + 1))
        for at, away, size in zip(middle, reach, volume.voxels.shape[1:], strict=True)
    )
    slices = slice(coarse.sources[z][0], coarse.sources[z][-1] + 1)
    pixel_mm, blur_mm = (coarse.cell_mm[0], PIXEL_MM, PIXEL_MM), (0, BLUR_MM, BLUR_MM)
    fine = fine_grid(volume, (slices, rows, columns), pixel_mm, blur_mm, coarse.offset_hu)
    hu, (slice_of, row_of, column_of) = fine.hu, coarse.cells_at(fine.places)
    from_midline_mm = np.abs(column_of - midline) * coarse.cell_mm[2]
    lung_hu = float(np.median(coarse.hu[air][::7]))
    (cores, likely), airways = np.zeros((2, *hu.shape), bool), np.zeros_like(air)
    for inside, walled in thread_map(
        lambda below_hu: _pockets(hu, below_hu, lung_hu, from_midline_mm), LUMEN_BELOW_HU
    ):
        cores.put(inside[walled > WALLED_ALONE], True)
        likely.put(inside[walled > WALLED_IN_TREE], True)
    if not cores.any():
        return airways
    if not coarse.planar:
        box = bounding_box(likely)
        cores[box] = _tree(cores[box], likely[box], coarse.cell_mm[0])
    zs, ys, xs = indices_of(grow(cores, IN_PLANE)).T
    airways[slice_of[zs], row_of[ys], column_of[xs]] = True
    box = bounding_box(airways, margin=1)
    airways[box] = grow(airways[box] & air[box], IN_PLANE if coarse.planar else ALL_AXES)
    return airways


def _pockets(
    hu: NDArray[np.float32], below_hu: int, lung_hu: float, from_midline_mm: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Flat indices of each slice's small, hollow cores, and the walled share of their outlines."""
    # Erosion closes pinholes in a wall, and drops the dark line that sharp kernels draw along one.
    core = shrink(hu < below_hu, IN_PLANE)
    pieces, count = label_slices(core)
    airway = np.ones(count, bool)
    for rim in (np.s_[:WALL_WITHIN_PIXELS], np.s_[-WALL_WITHIN_PIXELS:]):
        airway[pieces[:, rim]] = airway[pieces[:, :, rim]] = False
    inside = np.flatnonzero(core)
    inside = inside[airway.take(pieces.take(inside))]
    numbers = pieces.take(inside)

    def total(values: NDArray[Any] | None = None) -> NDArray[Any]:
        return np.bincount(numbers, values, count)

    pixels = np.maximum(total(), 1)
    area_mm2, offset_mm = (
        pixels * PIXEL_MM**2,
        total(from_midline_mm[inside % hu.shape[2]]) / pixels,
    )
    airway &= area_mm2 > SMALLEST_CORE_MM2
    airway &= area_mm2 < 100 * np.interp(offset_mm, FROM_MIDLINE_MM, LARGEST_CM2)
    airway &= total(hu.take(inside)) / pixels < max(HOLLOW_BELOW_HU, (lung_hu + AIR_HU) / 2)
    inside, numbers = inside[airway[numbers]], numbers[airway[numbers]]

    # From the outline, look straight out in each direction for a wall.
    strides = np.array([[1], [-1], [hu.shape[2]], [-hu.shape[2]]])
    looks = ~core.take(inside + strides)
    peak_hu = np.max([hu.take(inside + strides * (1 + n)) for n in range(WALL_WITHIN_PIXELS)], 0)
    walls = looks & (peak_hu > lung_hu + WALL_OVER_LUNG_HU)
    walled = total(walls.sum(axis=0)) / np.maximum(total(looks.sum(axis=0)), 1)
    return inside, walled[numbers]


def _tree(cores: Cells, likely: Cells, slice_mm: float) -> Cells:
    """Only what hangs together: a bulla in a recess also looks like a walled pocket."""
    pieces, count = label_pieces(likely | grow(cores, (0,), int(BRIDGE_MM / slice_mm)))
    sizes = tally(pieces, count + 1, cores)
    return np.asarray(likely & (sizes > LEAST_TREE_SHARE * sizes.max()).take(pieces))


def bronchi_in_slice(
    hu: NDArray[Any], lung: Cells, pixel_mm: NDArray[np.float64], offset_hu: float
) -> tuple[Cells, Cells]:
    """The lumen of the bronchi that a separate slice cuts, and the lumen with its wall.

    With no tree to follow, a bronchus is a small dark place that a bright wall closes all around,
    away from the ribs. The arrays are [1, y, x].
    """
    hu = smooth(hu.astype(np.float32) - np.float32(offset_hu), (0, *(RING_BLUR_MM / pixel_mm)))
    lowest_hu = max(RING_FROM_HU, np.percentile(hu[lung][::5], 60) + RING_OVER_LUNG_HU)
    chest = between(lung, 1) | between(lung, 2) | lung
    rim = ~shrink(np.pad(chest, 1), IN_PLANE, round(CLEAR_OF_RIBS_MM / pixel_mm[1]))[
        1:-1, 1:-1, 1:-1
    ]
    lumen = np.zeros_like(lung)
    for wall_hu in lowest_hu + np.array(RING_STEPS_HU):
        inside = hu < wall_hu
        pieces, count = label_slices(inside)
        area_mm2 = tally(pieces, count, inside) * pixel_mm.prod()
        dark = hu < min(wall_hu - RING_OVER_LUMEN_HU, RING_LUMEN_BELOW_HU)
        ringed = (area_mm2 < LARGEST_RING_MM2) & (tally(pieces, count, dark) > 0)
        lumen |= (ringed & (tally(pieces, count, inside & rim) == 0)).take(pieces)
    return lumen, grow(lumen, IN_PLANE)
