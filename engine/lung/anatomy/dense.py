"""Lung that holds no air (consolidation, tumours), and air that is no lung (pleural gas)."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.pieces import label_pieces
from engine.lung.anatomy.air import GAS_BELOW_HU
from engine.lung.anatomy.atlas import Part, Pose, is_lung
from engine.lung.anatomy.coarse_grid import (
    ALL_AXES,
    IN_PLANE,
    LUNG_BELOW_HU,
    Cells,
    Coarse,
    Labels,
    grow,
    indices_of,
    shrink,
    tally,
)
from engine.scans.geometry import bounding_box

BONE_FROM_HU = 160
# Drawn out this far up and down, the ribs close into a shell.
RIB_REACH_MM = 11.0
# Anything thinner than twice this is a vessel, or the wall where the atlas is a little off.
THICK_MM = 5.0
# The heart and the domes stray this far from the stretched atlas's, and an old aorta twice as far.
STRAY_MM = 15.0
# The heart and the liver reach the ribs too, but never have this much lung before or below them.
LUNG_BESIDE_MM = 20.0
NEAR_RIBS_MM, LEAST_AT_RIBS_ML = 10.0, 2.0
# No vessel has a core this deep.
MASS_DEPTH_MM, LEAST_MASS_CORE_ML = 7.5, 0.5
# A core this large with no lung under it is a mass on a dome, or else a raised dome.
LEAST_BULGE_CORE_ML = 3.0
# The vessels that join a tumour to the hilum have a smaller cross-section.
MOST_TOUCHING_CM2 = 10.0
# Votes spread about as far as the organs stray, in steps too short to cross much lung.
VOTE_REACH_MM, VOTE_STEP_MM, VOTE_CELL_MM = 20.0, 4.0, 5.0
# The border lies at the first vote. An unfolded aorta that lies on the ribs stays below the second.
LEAST_VOTE, SURE_VOTE = -0.15, 0.5
# Along z, y and x: out to where the lobar arteries divide. The carina lies right of their middle.
HILA_RADII_MM, HILA_LEFT_MM = (50.0, 30.0, 75.0), 10.0
# A piece that has this share there is a tumour of the hilum, so the hilum does not vote against it.
HILAR_MASS_SHARE = 0.25
# A bulge of the heart or of a dome has lung on half its surface, and a tumour on more.
LEAST_SURROUNDED = 0.62

# Free gas reads within noise of -1000 HU, and has no vessel to lift a cell above this.
FREE_GAS_BELOW_HU, GAS_BLUR_CELLS = -950, 0.45
LEAST_PLEURAL_GAS_ML = 25.0
# Pleural gas is a sheet with the chest wall on one face. A bulla is round, and touches less.
LEAST_ON_WALL = 0.4
# Confluent holes along the pleura have vessels and walls amid their gas, and other holes around.
AMID_GAS_SHARE, SOLID_FROM_HU, ALONE_SHARE = 0.56, -900, 0.75
MOST_SOLID, MOST_SOLID_IF_ALONE = 0.006, 0.025
# The lung beside it has shrunk, so is denser than the lung beside confluent emphysema.
SHRUNK_LUNG_FROM_HU = -920


def opened(coarse: Coarse, cells: Cells) -> Cells:
    """The cells without their thin parts."""
    depth = coarse.cells(THICK_MM)
    flat = depth - min(depth, round(THICK_MM / coarse.cell_mm[0]))
    core = shrink(shrink(cells, IN_PLANE, flat), ALL_AXES, depth - flat)
    return np.asarray(grow(grow(core, IN_PLANE, flat), ALL_AXES, depth - flat + 1) & cells)


def plainly_dense(coarse: Coarse, lung: Cells, stretched: Labels, pose: Pose) -> tuple[Cells, bool]:
    """Thick tissue where the atlas expects lung: between lung and ribs, or a mass amid lung.

    It is sought before the atlas is deformed, which would otherwise shrink onto the air. Also
    returns whether such tissue merges with the mediastinum or a dome, so that no border shows.
    """
    upright = replace(coarse, hu=pose.undone(coarse.hu), unseen=pose.undone(coarse.unseen))
    dense, merges = _plainly_dense(upright, pose.undone(lung), pose.undone(stretched))
    return pose.of(dense), merges


def _plainly_dense(coarse: Coarse, lung: Cells, stretched: Labels) -> tuple[Cells, bool]:
    near, strays = coarse.cells(NEAR_RIBS_MM), coarse.cells(STRAY_MM)
    bone = (coarse.hu > BONE_FROM_HU) & ~grow(lung, IN_PLANE)
    shell = grow(bone, (0,), round(RIB_REACH_MM / coarse.cell_mm[0]))
    aorta = grow(stretched == Part.AORTA, IN_PLANE, near)
    tissue = ~(lung | shell | coarse.unseen) & (coarse.hu >= LUNG_BELOW_HU)
    # The stretched atlas stops short of the ribs, as does the air that it was fitted to.
    expected = is_lung(stretched)
    cavity = expected | (stretched == Part.WALL)
    thick = opened(coarse, tissue & cavity & ~(aorta | grow(shell, IN_PLANE)))
    between = (stretched >= Part.TRACHEA) & (stretched <= Part.BETWEEN)
    clear = ~grow(between, ALL_AXES, strays)
    # Near a dome, what lies just under aerated lung is the diaphragm.
    under_lung = _followed_by(lung, 0, round(STRAY_MM / coarse.cell_mm[0]))
    under_lung &= ~_so_far(np.maximum, lung, 0)
    thick &= clear | ~under_lung
    clear &= thick & ~under_lung & ~grow(aorta, IN_PLANE, strays)

    def after_lung(axis: int, order: int) -> Cells:
        """Cells that come after a good length of lung along an axis, taken in this order."""
        counts = _so_far(np.add, lung.astype(np.int16), axis, order)
        return np.asarray(counts > round(LUNG_BESIDE_MM / coarse.cell_mm[axis]))

    behind_lung, above_lung = after_lung(1, 1), after_lung(0, 1) & expected
    core = shrink(thick, ALL_AXES, coarse.cells(MASS_DEPTH_MM)) & clear & behind_lung
    bulge = core & after_lung(1, -1)
    mass = above_lung & (bulge | core & after_lung(0, -1))

    # Inside the ribs, the nearest thing in front is lung and there is a rib close behind.
    rows = np.arange(lung.shape[1], dtype=np.int16)[:, None]
    inside = _so_far(np.maximum, lung * rows, 1) > _so_far(np.maximum, shell * rows, 1)
    at_ribs = clear & behind_lung & inside & _followed_by(shell, 1, near)
    at_ribs &= ~grow(aorta, IN_PLANE, 2 * strays)
    # Where a scan's side cuts through the chest, the spine would pass for a rib.
    at_ribs[..., :strays] = at_ribs[..., -strays:] = False

    possible = thick & (behind_lung & inside | above_lung)
    pieces, count = label_pieces(possible)
    at_ribs_ml, mass_ml, bulge_ml = (
        tally(pieces, count + 1, cells & possible) * coarse.cell_ml
        for cells in (at_ribs, mass, bulge)
    )
    is_dense = (at_ribs_ml > LEAST_AT_RIBS_ML) | (mass_ml > LEAST_MASS_CORE_ML)
    organs = tissue & ~possible & (between | expected & (thick | aorta | under_lung))
    touching_cm2 = tally(pieces, count + 1, possible & grow(organs, ALL_AXES)) * coarse.cell_cm2
    merges = touching_cm2[is_dense | (bulge_ml > LEAST_BULGE_CORE_ML)].sum() > MOST_TOUCHING_CM2
    dense = np.zeros_like(lung)
    if is_dense.any():
        voted = _voted_lung(coarse, stretched, pieces, clear, mass, organs)
        dense = grow(is_dense.take(pieces) & voted, IN_PLANE, 2) & tissue
    return dense, bool(merges)


def _voted_lung(
    coarse: Coarse,
    stretched: Labels,
    pieces: NDArray[Any],
    clear: Cells,
    mass: Cells,
    organs: Cells,
) -> Cells:
    """Where numbered `pieces` are lung, and not the edge of the heart, aorta, hilum or dome.

    Tissue `clear` of the atlas's organs votes 1, and `organs` and hila vote -1. Votes spread
    through tissue alone. So an organ's edge is outvoted by the bulk behind it, even where the
    atlas has lung, and a mass that only touches the organ is not. What is left must have a
    sure vote somewhere, or a majority in the core of a `mass` amid lung.
    """
    strides = np.maximum(np.rint(VOTE_CELL_MM / coarse.cell_mm), 1).astype(int)
    few, cell_mm = tuple(np.s_[::stride] for stride in strides), coarse.cell_mm * strides
    shape, pieces, clear, organs = pieces.shape, pieces[few], clear[few], organs[few]
    possible, hila, count = pieces > 0, _hila(stretched[few], cell_mm), pieces.max() + 1
    is_hilar = tally(pieces, count, clear & hila) > HILAR_MASS_SHARE * tally(pieces, count, clear)
    tissue, sigma = (possible | organs).astype(np.float32), VOTE_STEP_MM / cell_mm
    vote = np.where(organs | hila & ~is_hilar.take(pieces), np.float32(-1), clear)
    share = np.maximum(smooth(tissue, sigma), 1e-3)
    for _ in range(round((VOTE_REACH_MM / VOTE_STEP_MM) ** 2)):
        vote = smooth(vote * tissue, sigma) / share
    pieces, count = label_pieces(possible & (vote > LEAST_VOTE))
    is_sure = tally(pieces, count + 1, possible & (vote > np.where(mass[few], 0, SURE_VOTE))) > 0
    voted = grow(is_sure.take(pieces), ALL_AXES, 2) & (vote > LEAST_VOTE)
    for axis in reversed(ALL_AXES):
        voted = voted.take(np.arange(shape[axis]) // strides[axis], axis)
    return np.asarray(voted)


def _hila(parts: Labels, cell_mm: NDArray[np.float64]) -> Cells:
    """An ellipsoid around the ends of the main bronchi. The atlas has its vessels as lung."""
    trachea = indices_of(parts == Part.TRACHEA)
    if not len(trachea):
        return np.zeros(parts.shape, bool)
    _, y, x = trachea[: len(trachea) // 2 + 1].mean(axis=0)
    centre = trachea[0, 0], y, x + HILA_LEFT_MM / cell_mm[2]
    offsets = [
        (np.arange(parts.shape[axis]) - centre[axis]) * cell_mm[axis] / HILA_RADII_MM[axis]
        for axis in ALL_AXES
    ]
    return np.asarray(sum(along**2 for along in np.ix_(*offsets)) < 1)


def _so_far(combine: np.ufunc, values: NDArray[Any], axis: int, order: int = 1) -> NDArray[Any]:
    """`combine.accumulate`, but plane by plane: several times as fast along an outer axis."""
    values = values.copy()
    for before, plane in pairwise(values.swapaxes(0, axis)[::order]):
        combine(before, plane, out=plane)
    return values


def _followed_by(cells: Cells, axis: int, reach: int) -> Cells:
    """Where one of the cells comes within `reach` steps along an axis."""
    found = np.zeros_like(cells)
    for away in range(1, reach + 1):
        np.moveaxis(found, axis, 0)[:-away] |= np.moveaxis(cells, axis, 0)[away:]
    return found


def dense_lung(coarse: Coarse, lung: Cells, parts: Labels, plain: Cells) -> Cells:
    """All the lung that holds no air: what is `plain` to see, and what aerated lung surrounds."""
    solid = ~(lung | coarse.unseen)
    tissue = solid & (coarse.hu >= LUNG_BELOW_HU)
    thick = opened(coarse, tissue & is_lung(parts))
    pieces, count = label_pieces(thick)
    surrounded = _share_of_surface(pieces, count, grow(lung, ALL_AXES))
    keep = (surrounded > LEAST_SURROUNDED) | (tally(pieces, count + 1, plain & thick) > 0)
    dense = keep.take(pieces) | plain
    if not dense.any():
        return np.asarray(dense)
    # Close the seams that the openings left between it and the aerated lung.
    depth = coarse.cells(THICK_MM)
    closed = shrink(grow(dense | lung, ALL_AXES, depth), ALL_AXES, depth)
    return np.asarray(closed & grow(dense, ALL_AXES, depth + 1) & solid)


def pleural_gas(coarse: Coarse, air: Cells) -> Cells:
    """Sheets of gas without vessels between the chest wall and a lung that has shrunk from it."""
    gas = np.zeros_like(air)
    core = shrink(air & (smooth(coarse.hu, GAS_BLUR_CELLS) < FREE_GAS_BELOW_HU), ALL_AXES)
    if np.count_nonzero(core) * coarse.cell_ml < LEAST_PLEURAL_GAS_ML / 4:
        return gas
    pieces, count = label_pieces(grow(core, ALL_AXES))
    ml = tally(pieces, count + 1, pieces > 0) * coarse.cell_ml
    wall = grow(~shrink(grow(air, ALL_AXES), ALL_AXES), ALL_AXES, 3)
    sheets = (ml > LEAST_PLEURAL_GAS_ML) & (_share_of_surface(pieces, count, wall) > LEAST_ON_WALL)
    for number in np.flatnonzero(sheets):
        box = bounding_box(pieces == number, margin=5)
        sheet = pieces[box] == number
        near = grow(sheet, ALL_AXES, 2)
        beside = grow(near, ALL_AXES, 2) & ~near & ~wall[box]
        hu = coarse.hu[box]
        gassy = grow(sheet, ALL_AXES) & (hu < GAS_BELOW_HU)
        amid = smooth(gassy.astype(np.float32), 1.5) > AMID_GAS_SHARE
        solid_share = np.count_nonzero(amid & (hu > SOLID_FROM_HU)) / max(1, amid.sum())
        is_alone = ml[number] > ALONE_SHARE * ml.sum()
        is_empty = solid_share < (MOST_SOLID_IF_ALONE if is_alone else MOST_SOLID)
        if is_empty and beside.any() and np.median(hu[beside]) > SHRUNK_LUNG_FROM_HU:
            dark = air[box] & (hu < FREE_GAS_BELOW_HU)
            gas[box] |= grow(near & dark, ALL_AXES) & air[box]
    return gas


def _share_of_surface(pieces: NDArray[Any], count: int, where: Cells) -> NDArray[np.float64]:
    """By piece number: the share of its outermost cells that lie in `where`."""
    surface = (pieces > 0) & ~shrink(pieces > 0, ALL_AXES)
    whole = np.maximum(tally(pieces, count + 1, surface), 1)
    return np.asarray(tally(pieces, count + 1, surface & where) / whole)
