"""The five lobes: the atlas says roughly where the fissures run, and the image says exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.jit import kernel
from engine.compute.threads import thread_map
from engine.errors import ScanError
from engine.lung.anatomy.atlas import Part
from engine.lung.anatomy.coarse_grid import (
    ALL_AXES,
    LUNG_BELOW_HU,
    Box,
    Cells,
    Coarse,
    Labels,
    grow,
    indices_of,
    shrink,
)
from engine.lung.anatomy.few_voxels import FewVoxels, flat_indices
from engine.lung.anatomy.fine_grid import fine_grid, noise_hu
from engine.lung.anatomy.fissures import (
    CLOSE,
    NODE_MM,
    ROUGH,
    SEEN_FROM,
    Lung,
    Points,
    Search,
    Sheet,
    trace,
)
from engine.lung.anatomy.mask import LungMask, Prior
from engine.lung.anatomy.sides import LEFT, RIGHT
from engine.scans.geometry import bounding_box
from engine.scans.volume import Volume
from engine.words import listed

# From the top down. The left upper lobe stands in for a middle one.
LOBES_OF = {
    RIGHT: (Part.RIGHT_UPPER, Part.RIGHT_MIDDLE, Part.RIGHT_LOWER),
    LEFT: (Part.LEFT_UPPER, Part.LEFT_UPPER, Part.LEFT_LOWER),
}

VOXEL_MM, BLUR_MM = 1.0, 0.5
# The atlas has low fissures and a small middle lobe. The first guesses are moved to the median of
# fifteen public chests: a rise, and for the horizontal fissure a slope and two radii of curvature.
OBLIQUE_RISE_MM, HORIZONTAL_RISE_MM, HORIZONTAL_SLOPE, DOME_MM = 11.0, 24.0, 0.25, (110.0, 350.0)
THINNEST_MIDDLE_MM = 10.0
# Each of the right fissures is sought clear of the other, which would otherwise draw it.
CLEAR_OF_OTHER_MM = 7.0
# They meet along a line, so share less than this of the horizontal one.
MOST_SHARED = 0.25
# A cell is vessel from the first of these above the lung around it, and wholly so from the second.
VESSEL_OVER_LUNG_HU, AROUND_MM = (25, 110), 7.0
# Cells with more than the usual texture are noisy, and blurred lest noise pass for vessels.
CELL_NOISE_HU, MOST_CELL_BLUR_MM = (50.0, 120.0), 2.0
# With less of a fissure seen, the figures of the lobes beside it deserve a warning.
LEAST_SEEN_SHARE = 0.25
# The atlas's fissure must cross this much of the scan to be a first guess.
LEAST_BORDER_CELLS = 30


@dataclass(frozen=True, eq=False)
class Lobes:
    """The lobes on the scan's grid."""

    labels: Labels  # 1 to 5 in the order of places.LOBES, over the lungs' whole outline
    guessed: FewVoxels  # where two lobes meet, but no fissure shows
    seen_share: dict[str, float]  # of "right_oblique", "right_horizontal" and "left_oblique"
    from_user: bool
    warnings: tuple[str, ...]


def find_lobes(volume: Volume, mask: LungMask) -> Lobes:
    """Divide the lungs into lobes, or raise ScanError with the reason why that cannot be done.

    The lobes of a user's mask are kept as they are.
    """
    if not volume.sides_known:
        raise ScanError("Left and right are uncertain, so the lobes cannot be named.")
    shape = volume.voxels.shape
    # A user's lobes are named by where they lie, which needs the true orientation.
    if mask.user_lobes is not None and not mask.withheld("sides"):
        return Lobes(mask.user_lobes, FewVoxels.at(shape), {}, True, ())
    if reason := mask.withheld("lobes"):
        raise ScanError(reason)
    prior = mask.prior
    if prior is None:
        raise ScanError("Lobes need a volume: fissures cannot be followed across separate slices.")
    if not prior.whole_height:
        raise ScanError("Lobes need the lungs' whole height, and the scan shows only a part.")
    lungs = thread_map(
        lambda side: _divide(volume, mask, prior, side),
        [side for side in (RIGHT, LEFT) if side in prior.sides],
    )
    labels, guessed = np.zeros(shape, np.uint8), []
    seen_share: dict[str, float] = {}
    for box, own, unseen, shares in lungs:
        labels[box] |= own
        guessed.append(flat_indices(unseen, box, shape))
        seen_share |= shares
    return Lobes(labels, FewVoxels.at(shape, *guessed), seen_share, False, _warnings(seen_share))


def _warnings(seen_share: dict[str, float]) -> tuple[str, ...]:
    faint = [name.replace("_", " ") for name in seen_share if seen_share[name] < LEAST_SEEN_SHARE]
    if not faint:
        return ()
    subject = "fissure hardly shows" if len(faint) == 1 else "fissures hardly show"
    return (
        f"The {listed(faint)} {subject}. The lobes there are estimated from the vessels and the "
        "atlas, and are less sure.",
    )


def _sheets(volume: Volume, prior: Prior, side: int, box: Box, voxel_box: Box) -> list[Sheet]:
    """One lung's oblique fissure, and then its horizontal one if it is the right lung."""
    coarse, cells, parts = prior.coarse, prior.sides[box] == side, prior.parts[box]
    lung = _lung(volume, coarse, box, voxel_box, cells)

    def places_mm(where: Cells) -> Points:
        return np.asarray(indices_of(where) * coarse.cell_mm + lung.first_cell_mm)

    def border_mm(above: Cells, below: Cells) -> Points:
        border = above & grow(below, ALL_AXES) | below & grow(above, ALL_AXES)
        if np.count_nonzero(border) < LEAST_BORDER_CELLS:
            raise ScanError("The scan shows too little of a lung to divide it into lobes.")
        return places_mm(border)

    # The pleura is a far stronger edge than any fissure, so the outermost cells are not heeded.
    region, lung_mm = shrink(cells, ALL_AXES), places_mm(cells)[::7]
    upper, middle, lower = LOBES_OF[side]
    points_mm = border_mm((parts == upper) | (parts == middle), parts == lower)
    guess = Sheet.through(points_mm, np.array([1, -1, 0]), lung_mm).raised(OBLIQUE_RISE_MM)
    if side == RIGHT:
        horizontal = _usual_horizontal(border_mm(parts == upper, parts == middle), lung_mm)
        return _right_fissures(lung, guess, horizontal, region, places_mm(region))
    return [trace(lung, trace(lung, guess, region, ROUGH), region, CLOSE)]


def _divide(
    volume: Volume, mask: LungMask, prior: Prior, side: int
) -> tuple[Box, Labels, NDArray[np.intp], dict[str, float]]:
    """One lung's box, its lobes, the voxels of its unseen fissures, and how much of each shows."""
    box = bounding_box(prior.sides == side, margin=2)
    voxel_box = prior.coarse.voxel_box(box, volume.voxels.shape)
    sheets = _sheets(volume, prior, side, box, voxel_box)

    upper, middle, lower = LOBES_OF[side]
    spacing_mm = volume.grid.spacing_mm
    corner_mm = np.array([span.start for span in voxel_box]) * spacing_mm
    own = (mask.outline[voxel_box] == side).view(np.uint8) * np.uint8(upper)
    for sheet, below in zip(sheets, (lower, middle), strict=False):
        units = np.array([[NODE_MM], [NODE_MM], [1]])
        start = sheet.axes @ (corner_mm - sheet.origin_mm) / units[:, 0]
        steps, heights_mm = sheet.axes * spacing_mm / units, sheet.heights_mm
        slopes = [np.abs(np.diff(heights_mm, axis=axis)).max() for axis in (0, 1)]
        most_change_mm = np.abs(steps[:, 2]) @ [*slopes, 1]
        _cut(own, start, steps, heights_mm, most_change_mm, int(upper), int(below))

    border = _borders(own)
    at_mm = border * spacing_mm + corner_mm
    nearest = np.abs([sheet.above_mm(at_mm) for sheet in sheets]).argmin(axis=0)
    shows = np.choose(nearest, [sheet.seen_at(at_mm) for sheet in sheets]) > SEEN_FROM
    names = ("right_oblique", "right_horizontal") if side == RIGHT else ("left_oblique",)
    shares = {
        name: float(shows[nearest == n].sum() / max(1, (nearest == n).sum()))
        for n, name in enumerate(names)
    }
    return voxel_box, own, border[~shows], shares


def _right_fissures(
    lung: Lung, oblique: Sheet, horizontal: Sheet, region: Cells, region_mm: Points
) -> list[Sheet]:
    """Trace the right lung's fissures from these guesses. `region_mm` places the region's cells.

    A faint oblique fissure may be led off along a clear horizontal one. So it is traced a second
    time without that part of the lung, and the pair that explains more is kept.
    """

    def traced(guess: Sheet, heeded: Cells, *searches: Search) -> Sheet:
        cells = region.copy()
        cells[region] = heeded
        for search in searches:
            guess = trace(lung, guess, cells, search)
        return guess

    def pair(found: Sheet) -> list[Sheet]:
        above = found.above_mm(region_mm) > CLEAR_OF_OTHER_MM
        return [found, traced(horizontal, above, ROUGH, CLOSE)]

    everywhere = np.ones(len(region_mm), bool)
    pairs = [pair(traced(oblique, everywhere, ROUGH, CLOSE))]
    in_front = region_mm[:, 1] < np.median(region_mm[:, 1])
    alone = traced(horizontal, in_front, ROUGH).above_mm(region_mm)
    if _is_shared(alone, pairs[0][0].above_mm(region_mm), in_front):
        below = ~in_front | (alone < -CLEAR_OF_OTHER_MM)
        pairs.append(pair(traced(traced(oblique, below, ROUGH), everywhere, CLOSE)))
    found, second = max(pairs, key=lambda sheets: sum(sheet.merit for sheet in sheets))
    return [found, _ended(second, found)]


def _is_shared(first_mm: Points, second_mm: Points, heeded: Cells) -> bool:
    """Whether two sheets run together for much of the way, given points' heights above each."""
    on_first = heeded & (np.abs(first_mm) < 2)
    together = np.count_nonzero(np.abs(second_mm[on_first]) < CLEAR_OF_OTHER_MM)
    return bool(together > MOST_SHARED * np.count_nonzero(on_first))


def _usual_horizontal(atlas_mm: Points, lung_mm: Points) -> Sheet:
    """A dome that falls towards the front, above the points of the atlas's horizontal fissure."""
    middle_mm = atlas_mm.mean(axis=0)
    _, y, x = (lung_mm - middle_mm).T
    z = HORIZONTAL_RISE_MM + HORIZONTAL_SLOPE * y - (y**2 / DOME_MM[0] + x**2 / DOME_MM[1]) / 2
    return Sheet.through(middle_mm + np.c_[z, y, x], np.array([1, 0, 0]), lung_mm)


def _ended(horizontal: Sheet, oblique: Sheet) -> Sheet:
    """Bend the horizontal fissure down where, unseen, it would run on just above the oblique."""
    lacking_mm = np.maximum(THINNEST_MIDDLE_MM - oblique.above_mm(horizontal.nodes_mm()), 0)
    return horizontal.raised(-2 * lacking_mm * (1 - horizontal.seen / SEEN_FROM).clip(0))


def _lung(volume: Volume, coarse: Coarse, box: Box, voxel_box: Box, cells: Cells) -> Lung:
    spacing_mm = volume.grid.spacing_mm
    fine = fine_grid(volume, voxel_box, np.maximum(spacing_mm, VOXEL_MM), BLUR_MM, 0)
    corner_mm = np.array([span.start for span in voxel_box]) * spacing_mm
    hu = coarse.hu[box]
    blur_mm = np.interp(
        noise_hu(np.where(cells, hu, np.nan)), CELL_NOISE_HU, (0, MOST_CELL_BLUR_MM)
    )
    hu = smooth(hu, blur_mm / coarse.cell_mm)
    # The lung around a cell, without the vessels that a first mean shows. It is denser behind.
    plain = cells & (hu < LUNG_BELOW_HU)
    for _ in range(2):
        total, weight = smooth(np.stack([hu * plain, plain]), AROUND_MM / coarse.cell_mm)
        over_lung_hu = hu - total / (weight + 1e-6)
        plain &= over_lung_hu < VESSEL_OVER_LUNG_HU[0] / 2
    vessels = np.interp(over_lung_hu, VESSEL_OVER_LUNG_HU, (0, 1)).astype(np.float32)
    first_cell_mm = corner_mm + (np.array(coarse.step) - 1) / 2 * spacing_mm
    slice_mm = max(spacing_mm[0], volume.acquisition.thickness_mm or 0)
    return Lung(fine.hu, corner_mm, fine.voxel_mm, vessels, first_cell_mm, coarse.cell_mm, slice_mm)


def _borders(lobes: Labels) -> NDArray[np.intp]:
    """[voxel, axis]: the voxels of one lung that touch another of its lobes."""
    flat, inside, found = lobes.ravel(), lobes.ravel() > 0, []
    for stride in (lobes[0].size, lobes.shape[2], 1):
        before, after = flat[:-stride], flat[stride:]
        at = np.flatnonzero((before != after) & inside[:-stride] & inside[stride:])
        found += [at, at + stride]
    return np.transpose(np.unravel_index(FewVoxels.at(lobes.shape, *found).indices, lobes.shape))


@kernel(fastmath=True)
def _cut(
    lobes: Any, start: Any, steps: Any, heights: Any, most_change: float, old: int, new: int
) -> None:
    """Relabel the voxels below a sheet. `start` + `steps` @ index is (row, column, height).

    Along x the height above the sheet changes by `most_change` at most, so far from the sheet
    one look settles many voxels.
    """
    for k in range(lobes.shape[0]):
        for j in range(lobes.shape[1]):
            u0 = start[0] + steps[0, 0] * k + steps[0, 1] * j
            v0 = start[1] + steps[1, 0] * k + steps[1, 1] * j
            h0 = start[2] + steps[2, 0] * k + steps[2, 1] * j
            above, looked_at = 0.0, 0
            for i in range(lobes.shape[2]):
                if lobes[k, j, i] != old:
                    continue
                if abs(above) <= (i - looked_at + 1) * most_change:
                    u = min(max(u0 + steps[0, 2] * i, 0), heights.shape[0] - 1.001)
                    v = min(max(v0 + steps[1, 2] * i, 0), heights.shape[1] - 1.001)
                    a, b = int(u), int(v)
                    near = heights[a, b] + (v - b) * (heights[a, b + 1] - heights[a, b])
                    far = heights[a + 1, b] + (v - b) * (heights[a + 1, b + 1] - heights[a + 1, b])
                    above, looked_at = h0 + steps[2, 2] * i - (near + (u - a) * (far - near)), i
                if above < 0:
                    lobes[k, j, i] = new
