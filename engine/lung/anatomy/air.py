"""Which air is lung, and which is room, couch or bowel. All on the coarse grid."""

import numpy as np
from numpy.typing import NDArray

from engine.compute.pieces import label_pieces
from engine.lung.anatomy.coarse_grid import (
    ALL_AXES,
    IN_PLANE,
    LUNG_BELOW_HU,
    Cells,
    Coarse,
    grow,
    label_slices,
    shrink,
    tally,
)

# Blankets and the couch's shell are thinner than twice this; a chest wall is thicker.
THIN_MM = 3.0
# Rails and headrests are thick, but small beside the patient.
LEAST_BODY_SHARE = 0.06
# The room has at least half its outline on the edge of the field of view; a cut lung has less.
MOST_OPEN_OUTLINE = 0.42
ROOM_BELOW_HU = -975
CENTRE_REACH_MM = (45.0, 75.0)
# Free gas reads darker than this. Most of a lung reads brighter, and some of the worst one does.
GAS_BELOW_HU = -930
POCKET_BELOW_HU = -700
# Of all the air in the body, for a pocket that is half gas and for one that is nearly all gas.
LARGEST_POCKET_SHARES = (0.12, 0.25)


def body_of(coarse: Coarse) -> Cells:
    """Tissue that is too thick to be a blanket, a tube or the couch."""
    tissue = (coarse.hu >= LUNG_BELOW_HU) & ~coarse.unseen
    depth = coarse.cells(THIN_MM)
    thick = shrink(tissue, IN_PLANE, depth)
    pieces, count = label_slices(thick)
    area = tally(pieces, count, thick)
    # Pieces are numbered slice by slice, so the highest number so far marks each slice's last.
    slice_of = np.searchsorted(np.maximum.accumulate(pieces.max(axis=IN_PLANE)), np.arange(count))
    large = area > LEAST_BODY_SHARE * np.bincount(slice_of, area)[slice_of]
    return np.asarray(grow(large.take(pieces), IN_PLANE, depth + 1) & tissue)


def field_edge(coarse: Coarse) -> Cells:
    """Cells on the rim of what was reconstructed."""
    # Cells that are partly unseen read too bright to be air, so the rim lies behind them.
    blurred = grow(coarse.unseen, IN_PLANE) & (coarse.hu >= LUNG_BELOW_HU)
    edge = grow(coarse.unseen | blurred, IN_PLANE)
    edge[:, [0, -1]] = edge[:, :, [0, -1]] = True
    return edge


def air_in_body(coarse: Coarse, body: Cells) -> Cells:
    """Air that the body surrounds, even where the field of view cuts the chest wall away."""
    air = (coarse.hu < LUNG_BELOW_HU) & ~coarse.unseen
    pieces, count = label_slices(air)
    walled = tally(pieces, count, grow(body, IN_PLANE) & air)
    opened = tally(pieces, count, field_edge(coarse) & air)
    enclosed = opened < MOST_OPEN_OUTLINE * (opened + walled)
    # A narrow field of view leaves a lung no outer wall, but only lung comes so near the heart.
    central = tally(pieces, count, air & _centre_of(coarse, body)) > 0
    enclosed[0] = False
    air = (enclosed | central).take(pieces)
    area = np.maximum(tally(pieces, count, air), 1)

    def share(cells: Cells) -> NDArray[np.float64]:
        return tally(pieces, count, air & cells) / area

    empty = (opened > 0) * share(coarse.hu < ROOM_BELOW_HU)
    enclosed &= (share(between(body, 1) | between(body, 2)) > 0.3) & (empty < 0.8)
    central &= (share(body.max(axis=2, keepdims=True)) > 0.85) & (empty < 0.65)
    return np.asarray((enclosed | central).take(pieces))


def _centre_of(coarse: Coarse, body: Cells) -> Cells:
    """[y, x]: a window around the body's centre that lies inside any chest."""
    plane = body[:: max(1, len(body) // 16)].sum(axis=0) + 1e-9
    y, x = (
        np.abs(index - np.average(index, weights=plane)) * cell_mm < reach_mm
        for index, cell_mm, reach_mm in zip(
            np.indices(plane.shape), coarse.cell_mm[1:], CENTRE_REACH_MM, strict=True
        )
    )
    return np.asarray(y & x)


def between(body: Cells, axis: int) -> Cells:
    """The cells that have some of `body` before and after them along an axis."""
    size = body.shape[axis]
    first = body.argmax(axis, keepdims=True).astype(np.int16)
    last = (size - 1 - np.flip(body, axis).argmax(axis, keepdims=True)).astype(np.int16)
    index = np.arange(size, dtype=np.int16).reshape([-1 if a == axis else 1 for a in ALL_AXES])
    return np.asarray((index > first) & (index < last) & body.any(axis, keepdims=True))


def looks_like_lung(coarse: Coarse, air: Cells, midline: float) -> Cells:
    """Judge each piece of each slice: lung has tissue throughout, and bowel gas has none.

    Emphysema has little, so a piece with some tissue also counts if it is too large for bowel,
    or if a like piece faces it across the midline.
    """
    pieces, count = label_slices(air)
    area = tally(pieces, count, air)
    area_cm2 = area * coarse.cell_cm2
    core = shrink(air, IN_PLANE, coarse.cells(3.0))
    core_area = tally(pieces, count, core)
    tissue = tally(pieces, count, core & (coarse.hu > GAS_BELOW_HU)) / np.maximum(core_area, 1)
    sparse = (tissue > 0.1) & (area_cm2 > 8)
    mirror = np.clip(round(2 * midline) - np.arange(air.shape[2]), 0, air.shape[2] - 1)
    facing = grow(sparse.take(pieces), IN_PLANE, coarse.cells(5.0))[:, :, mirror]
    paired = tally(pieces, count, air & facing) > 0.4 * area
    lung = (tissue > 0.8) & (area_cm2 > 2)
    lung |= sparse & (paired | (area_cm2 > 45))
    # Two large pieces side by side are lungs, however little is left in them.
    opposite = pieces[:, :, mirror]
    twin = air & (opposite != pieces) & (area_cm2 > 30).take(opposite)
    lung |= (area_cm2 > 100) | ((area_cm2 > 30) & (tally(pieces, count, twin) > 0.6 * area))
    return np.asarray(lung.take(pieces))


def gas_pockets(coarse: Coarse, air: Cells) -> Cells:
    """Walled-off gas that is too small to be a destroyed lung: bowel, a bulla, or pleural gas."""
    # A thin diaphragm reads as air in thick slices, but not as air this dark.
    inner, core = shrink(air, ALL_AXES), shrink(air & (coarse.hu < POCKET_BELOW_HU), ALL_AXES)
    pieces, count = label_pieces(core)
    size = tally(pieces, count + 1, core)
    gas_share = tally(pieces, count + 1, core & (coarse.hu < GAS_BELOW_HU)) / np.maximum(size, 1)
    largest = np.interp(gas_share, (0.5, 0.9), LARGEST_POCKET_SHARES) * np.count_nonzero(inner)
    pocket = ((gas_share > 0.5) & (size < largest)).take(pieces)
    return np.asarray(grow(pocket, ALL_AXES, 3) & air & ~grow(core & ~pocket, ALL_AXES))


def main_pieces(air: Cells, likely: Cells) -> Cells:
    """Connected pieces that are mostly lung and not dwarfed by the largest."""
    pieces, count = label_pieces(air)
    lung = tally(pieces, count + 1, air & likely)
    keep = (lung > 0.04 * lung.max()) & (2 * lung > tally(pieces, count + 1, air))
    return np.asarray(keep.take(pieces))


def with_vessels(coarse: Coarse, lung: Cells) -> Cells:
    """Close one lung over its vessels, but not over the hilum or the diaphragm's dome."""
    depth = coarse.cells(3.0)
    return shrink(grow(lung, IN_PLANE, depth), IN_PLANE, depth)
