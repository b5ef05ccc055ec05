"""The search for the lungs on the coarse grid, with the atlas to say which air can be lung."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.compute.pieces import label_pieces
from engine.compute.threads import side_by_side
from engine.errors import ScanError
from engine.lung.anatomy.air import gas_pockets, looks_like_lung, main_pieces, with_vessels
from engine.lung.anatomy.atlas import (
    Part,
    Stretch,
    aeration,
    deformed_parts,
    is_lung,
    stretch_onto,
)
from engine.lung.anatomy.coarse_grid import (
    ALL_AXES,
    IN_PLANE,
    Cells,
    Coarse,
    Labels,
    grow,
    label_slices,
    shrink,
    tally,
)
from engine.lung.anatomy.dense import dense_lung, plainly_dense, pleural_gas
from engine.lung.anatomy.sides import LEFT, RIGHT, midline_of, seam_between, split_sides

# Any less in the widest slice is a pocket of gas, or too little to measure.
LEAST_LUNG_CM2 = 12.0
# A side with less of the air has no lung, so the atlas's is not fitted there.
LEAST_SIDE_SHARE = 0.03
# Smaller loose pieces of air are bronchi and noise.
LEAST_PIECE_ML = 0.5
# Loose air this near the atlas's trachea is trachea, however wide or misshapen.
TRACHEA_STRAY_MM = 10.0


@dataclass(frozen=True, eq=False)
class AtlasFit:
    """The atlas on a scan's cells."""

    stretch: Stretch
    parts: Labels
    overlap: float  # Dice of its lungs with the scan's


@dataclass(frozen=True, eq=False)
class Found:
    """What the cells of a chest are."""

    sides: Labels  # RIGHT or LEFT, on aerated and dense lung alike
    dense: Cells
    central_airways: Cells
    pleural_gas: Cells
    fit: AtlasFit | None  # None for separate slices
    border_unseen: bool = False  # dense tissue merges with the mediastinum or a dome


def no_lungs() -> ScanError:
    return ScanError(
        "No lungs were found: the scan seems to show another part of the body. "
        "Choose a chest CT, or give a lung mask."
    )


def search(chest: Coarse, air: Cells, body: Cells, airways: Cells, midline: float) -> Found:
    """Find the lungs among the `air` that the body surrounds."""
    air = air & ~airways
    lung_like, nothing = partial(looks_like_lung, chest, air, midline), np.zeros_like(air)
    if chest.planar:
        likely = lung_like()
        pockets, lung = nothing, main_pieces(likely, likely) if len(air) > 1 else likely
    else:
        likely, pockets = side_by_side(lung_like, partial(gas_pockets, chest, air))
        if 2 * np.count_nonzero(pockets & likely) > np.count_nonzero(likely):
            pockets = nothing  # They are the lungs: destroyed, and cut up by their vessels.
        lung = main_pieces(air & ~pockets, likely & shrink(air, (0,)))
    if lung.sum(axis=IN_PLANE).max() * chest.cell_cm2 < LEAST_LUNG_CM2:
        raise no_lungs()
    if not chest.takes_atlas:
        return Found(_sides(chest, lung, airways, midline), nothing, airways, nothing, None)

    # Without the couch and the bowel, which may have misplaced it.
    midline = midline_of(lung, body)
    known = _known(chest, lung, midline)
    stretch = stretch_onto(chest, aeration(chest.hu) * lung, known, midline)
    stretched = stretch.parts(chest) * known
    cavity = is_lung(stretched) | (stretched == Part.WALL)
    # Gas with lung above it and none below is under a dome, wherever the atlas has the domes.
    upright, under = stretch.pose.undone(lung), np.zeros_like(lung)
    above = np.maximum.accumulate(upright[::-1])[::-1]
    stretch.pose.undone(under)[above & ~np.maximum.accumulate(upright)] = True
    lung = air & ~pockets | _mostly_in(chest, pockets, cavity & ~under)
    lung = _mostly_in(chest, lung, cavity & (lung | ~under))
    if not lung.any():
        raise no_lungs()
    sought, gas = side_by_side(
        partial(plainly_dense, chest, lung, stretched, stretch.pose),
        partial(pleural_gas, chest, lung),
    )
    plain, merges = sought
    picture = np.maximum(aeration(chest.hu) * lung, plain)
    parts = deformed_parts(stretch, chest, picture, known)
    lung = _mostly_in(chest, lung & ~gas, is_lung(parts))
    trachea = grow(parts == Part.TRACHEA, ALL_AXES, chest.cells(TRACHEA_STRAY_MM))
    airways = airways | grow(_mostly_in(chest, air & ~lung, trachea), IN_PLANE)
    sides = _sides(chest, lung, airways | gas, midline)
    dense = dense_lung(chest, (sides > 0) | gas | airways, parts * known, plain)
    if dense.any():
        sides = np.where(dense, _sides(chest, dense | (sides > 0), ~dense, midline), sides)
    fit = _fit(stretch, parts, (sides > 0) | gas, known)
    return Found(sides, dense, airways, gas, fit, merges)


def fit_to_mask(chest: Coarse, lung: Cells, midline: float) -> AtlasFit:
    """Fit the atlas to lungs that are already outlined."""
    known, picture = _known(chest, lung, midline), lung.astype(np.float32)
    stretch = stretch_onto(chest, picture, known, midline)
    return _fit(stretch, deformed_parts(stretch, chest, picture, known), lung, known)


def _fit(stretch: Stretch, parts: Labels, lung: Cells, known: Cells) -> AtlasFit:
    expected = is_lung(parts) & known
    both = np.count_nonzero(expected) + np.count_nonzero(lung)
    return AtlasFit(stretch, parts, 2 * np.count_nonzero(expected & lung) / both)


def _known(chest: Coarse, lung: Cells, midline: float) -> Cells:
    """Where the scan can be matched: within its field of view, and on a side that has a lung."""
    columns = lung.sum(axis=(0, 1))
    on_left = np.arange(len(columns)) > midline
    shares = np.array([columns[~on_left].sum(), columns[on_left].sum()]) / columns.sum()
    return np.asarray(~chest.unseen & (shares > LEAST_SIDE_SHARE)[on_left.astype(int)])


def _mostly_in(chest: Coarse, cells: Cells, region: Cells) -> Cells:
    """The connected pieces of `cells` that lie mostly in the region."""
    pieces, count = label_pieces(cells)
    size = tally(pieces, count + 1, cells)
    keep = 2 * tally(pieces, count + 1, cells & region) > size
    return np.asarray((keep & (size * chest.cell_ml > LEAST_PIECE_ML)).take(pieces))


def _sides(chest: Coarse, lung: Cells, barred: Cells, midline: float) -> Labels:
    """Part the lungs' air into right and left, and close each over its vessels."""
    pieces, seam = side_by_side(
        lambda: (label_slices(lung) if chest.planar else label_pieces(lung))[0],
        lambda: seam_between(chest, lung, midline),
    )
    sides = split_sides(pieces, seam)
    for side in (RIGHT, LEFT):
        sides[with_vessels(chest, sides == side) & (sides == 0) & ~barred] = side
    return sides
