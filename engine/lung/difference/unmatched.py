"""Find the tissue of one chest for which another has no match.

Both lungs are brought to one breath, and every cell is described by how thin and by how dense the
lung around it is. On one such scale the cheapest matching pairs cells by rank, so a cell's partner
is found without a search. Like the matching of ROIs, this heeds what tissue is like and how much of
it there is, but not where it lies.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engine.compute.morphology import dilated, eroded
from engine.compute.threads import side_by_side, thread_map
from engine.lung.difference.tissue import STANDARD_TISSUE, Cells, TissueGrid
from engine.method import Matrix
from engine.planes import IN_PLANE

Kind = Literal["holes", "dense"]

# Added to a share of tissue before ratios are taken, so that noise in air does not count.
TISSUE_FLOOR = 0.03
# Thinness is a mean over this width that gives this power's weight to the thinnest cells.
THIN_SIGMA_MM, THIN_POWER = 3.5, 2
# Vessels and walls are narrower than this, so a dense area must hold a ball of this radius. On a
# lone slice, vessels that run side by side can fill a disc as small as that.
DENSE_BALL_MM, DENSE_DISC_MM = 4.0, 6.0
# Tissue has a match if the other lung has this part as much that is as extreme: lungs and their
# lesions differ in size.
ENOUGH_TO_MATCH = 0.4
# As logarithms of ratios of tissue: what kernels, slices and healthy people differ by, on each of
# a kind's scales.
TOLERANCES: dict[Kind, tuple[float, ...]] = {"holes": (0.27,), "dense": (0.55, 0.45)}
# The map reaches 1 this far beyond the tolerance, where air or soft tissue stands in for lung.
FULL_EXCESS: dict[Kind, float] = {"holes": 0.8, "dense": 1.0}
# A smaller patch is taken for chance. A ball 2 cm across has 4.2 mL and 3.1 cm².
SMALLEST_ML, SMALLEST_CM2 = 1.5, 1.0
BLEND_MM = 2.0
# Holes too small to make a patch are matched cell by cell, with this tolerance. Small bronchi look
# the same, so they count only if they make up this share of the lung.
SMALL_HOLE_TOLERANCE, FEWEST_SMALL_HOLES = 0.22, 0.002


@dataclass(frozen=True, eq=False)
class Unmatched:
    """On one scan's cells: 0 where the other has tissue alike, up to 1 where it has none."""

    tissue: TissueGrid
    holes: Cells
    dense: Cells

    @cached_property
    def _weights(self) -> list[Cells]:
        """Along each axis, [voxel, cell] for linear interpolation that fades across a gap."""
        tissue, weights = self.tissue, []
        steps = tissue.cell_mm / tissue.scan_grid.spacing_mm
        for cells, step, length in zip(tissue.indices, steps, tissue.scan_grid.shape, strict=True):
            tents = (1 - np.abs(np.arange(length)[:, None] - cells) / step).clip(0)
            weights.append((tents / tents.sum(axis=1, keepdims=True).clip(1)).astype(np.float32))
        return weights

    def on_slice(self, axis: int, index: int) -> Cells:
        """Return both in one map, with dense tissue below zero, on one slice of the scan."""
        across = self._weights[axis][index]
        near = np.flatnonzero(across)
        planes = _signed(self.holes.take(near, axis), self.dense.take(near, axis))
        plane = np.tensordot(across[near], planes, (0, axis))
        return self._enlarged(plane, axis)

    def projected(self, axis: int) -> Cells:
        """Return the strongest of that map along an axis of the scan."""
        return self._enlarged(_signed(self.holes.max(axis), self.dense.max(axis)), axis)

    def _enlarged(self, plane: Cells, axis: int) -> Cells:
        rows, columns = (self._weights[along] for along in IN_PLANE[axis])
        if not plane.any():
            return np.zeros((len(rows), len(columns)), np.float32)
        return np.asarray(rows @ plane @ columns.T)


def _signed(holes: Cells, dense: Cells) -> Cells:
    return np.where(holes >= dense, holes, -dense)


def unmatched_pair(a: TissueGrid, b: TissueGrid) -> tuple[Unmatched, Unmatched]:
    """Return what each scan has and the other lacks. Untrusted values give no holes."""
    joined = a.is_joined and b.is_joined
    scales = thread_map(lambda tissue: _scales(tissue, joined), (a, b))

    def of(side: int) -> Unmatched:
        own, other = (b, a) if side else (a, b)
        found: dict[Kind, Cells] = {}
        for kind, tolerances in TOLERANCES.items():
            excess = np.zeros(own.hu.shape, np.float32)
            if kind == "dense" or (a.is_trusted and b.is_trusted):
                gaps = np.array(list(map(_excess, scales[side][kind], scales[1 - side][kind])))
                excess[own.places > 0] = (gaps - np.array(tolerances)[:, None]).max(axis=0)
            found[kind] = _without_specks((excess / FULL_EXCESS[kind]).clip(0, 1), own)
        if a.is_trusted and b.is_trusted:
            found["holes"] += _small_holes(own, other, found["holes"] > 0)
        return Unmatched(own, found["holes"], found["dense"])

    return side_by_side(lambda: of(0), lambda: of(1))


def patches_of(where: NDArray[np.bool_], tissue: TissueGrid) -> NDArray[np.int32]:
    """Number the connected patches from 1."""
    from engine.compute.pieces import label_pieces

    return label_pieces(where, by_slice=not tissue.is_joined)[0]


def _scales(tissue: TissueGrid, joined: bool) -> dict[Kind, list[Cells]]:
    """How thin and how dense the lung is around each of its cells, as logarithms.

    Density is also taken over twice the width, or a rim of haze along the other scan's pleura, or
    a knot of its vessels, would pass as the match of a ball of ground glass.
    """
    lung, share = tissue.places > 0, tissue.shares_at() + np.float32(TISSUE_FLOOR)
    thin = _mean_in_lung(share**-THIN_POWER, tissue, THIN_SIGMA_MM, joined)
    radius_mm = DENSE_BALL_MM if joined else DENSE_DISC_MM
    reach = np.rint(radius_mm / tissue.cell_mm * (joined, 1, 1)).astype(int)
    offsets = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach
    ball = np.linalg.norm(offsets / (reach + 0.3), axis=-1) <= 1
    # Nothing counts as thinner than plain lung, or that would be dense beside severe emphysema.
    solid = (share * lung).clip(STANDARD_TISSUE + TISSUE_FLOOR)
    cores, disc = [eroded(solid, ball)], ball[reach[0], None]
    cores.append(dilated(eroded(cores[0], disc), disc))
    return {
        "holes": [np.log(thin[lung] ** np.float32(1 / THIN_POWER))],
        "dense": [np.log(dilated(core, ball)[lung]) for core in cores],
    }


def _excess(mine: Cells, theirs: Cells) -> Matrix:
    """By how much each of my cells is more extreme than its partner among theirs."""
    order = np.argsort(-mine)  # Equal cells end with one excess, in any order.
    partners = (np.arange(len(mine)) * (ENOUGH_TO_MATCH * len(theirs) / len(mine))).astype(int)
    excess = np.empty(len(mine))
    # Whatever is more extreme than an unmatched cell is no better matched than it.
    gaps = mine[order] - np.sort(theirs)[::-1][partners]
    excess[order] = np.maximum.accumulate(gaps[::-1])[::-1]
    return excess


def _small_holes(own: TissueGrid, other: TissueGrid, marked: NDArray[np.bool_]) -> Cells:
    """The unmatched cells in the lung that is not `marked` yet."""
    rest, values = (own.places > 0) & ~marked, np.zeros(own.hu.shape, np.float32)
    if rest.any():
        mine, theirs = (
            -np.log(tissue.shares_at()[cells] + np.float32(TISSUE_FLOOR))
            for tissue, cells in ((own, rest), (other, other.places > 0))
        )
        excess = (_excess(mine, theirs) - SMALL_HOLE_TOLERANCE) / FULL_EXCESS["holes"]
        if np.mean(excess > 0) >= FEWEST_SMALL_HOLES:
            values[rest] = excess.clip(0, 1)
    return values


def _without_specks(values: Cells, tissue: TissueGrid) -> Cells:
    """Drop the smallest patches, and blend the others' rims."""
    if not values.any():
        return values
    pieces = patches_of(values > 0, tissue)
    dz_mm, dy_mm, dx_mm = tissue.cell_mm
    smallest_mm2 = 1000 * SMALLEST_ML / dz_mm if tissue.is_joined else 100 * SMALLEST_CM2
    is_kept = np.bincount(pieces.ravel()) * dy_mm * dx_mm >= smallest_mm2
    blended = _mean_in_lung(values * is_kept[pieces], tissue, BLEND_MM, tissue.is_joined)
    return np.asarray(blended * (tissue.places > 0))


def _mean_in_lung(values: Cells, tissue: TissueGrid, sigma_mm: float, joined: bool) -> Cells:
    from engine.compute.gaussian import smooth

    lung = (tissue.places > 0).astype(np.float32)
    sigmas = sigma_mm / tissue.cell_mm * (joined, 1, 1)
    total, weight = smooth(np.stack([values * lung, lung]), sigmas)
    return np.asarray(total / np.maximum(weight, np.float32(1e-6)))
