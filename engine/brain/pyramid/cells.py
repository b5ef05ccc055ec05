"""The spatial pyramid: which cells there are, what each is worth, and counting edges into them.

Level l cuts the template's grid into 2^l parts along each axis. Cells that no brain reaches are
left out. A signature has one row per cell, coarsest level first, and one column per bin: the
codes, then any tissue octants. Its counts are already weighted, so that the poster's kernel is one
plain histogram intersection:

    Σ_l w_l (I_l − I_{l+1}) = Σ_l (w_l − w_{l−1}) I_l
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.template import GRID, SPACING_MM, template
from engine.brain.pyramid.presets import Parameters
from engine.compute.gaussian import blur, gaussian_matrix, separable
from engine.registration.imaging import Image, Mask, dilate

Cells = NDArray[np.int64]

# Edges further than this outside the template's brain are not counted.
MARGIN_MM = 8.0
# Which of the 16³ cells exist: those within MARGIN_MM of the brain of ICBM152 2009a. A byte holds
# the right half of a row along x. Stored signatures have a row for each, so this never changes.
CELL_BITS = """
    000000000000000000030f0f0f000000 00000000000c1c1c031f3f3f3f1f0000
    000000001e3e3e3f3f3f3f3f3f1f0f00 000003033f7e7f7f7f7f3f3f3f3f1f00
    030f1f1f3f7f7fffffff7f7f3f3f1f00 0f1f3f3f3f7fffffffffff7f7f3f1f0f
    1f3f3f7f7f7fffffffffffff7f3f3f0f 1f3f3f7f7f7fffffffffffff7f3f3f0f
    0f3f3f7f7f7fffffffffffff7f3f3f0f 0f1f3f7f7f7fffffffffffff7f3f1f0f
    071f3f3f7f7fffffffffff7f7f3f1f07 000f1f3f3f7f7fffffffff7f7f3f1f00
    00030f1f3f3f7f7f7f7f7f7f3f1f0700 0000070f1f3f3f7f7f7f7f3f1f0f0000
    000000030f1f1f3f3f3f1f1f0f000000 000000000003070f0f0f0f0700000000
"""
# Most walls lie within this of the template's ventricles, and an atrophic brain's further out.
USUAL_WALL_MM = 8.0
ENLARGEMENT_MM = 5.0
OCTANT_NAMES = tuple(
    " ".join(sides) for sides in product(("lower", "upper"), ("front", "back"), ("right", "left"))
)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """The cells. A cell's number is its row in a signature's features and in these arrays."""

    levels: NDArray[np.int64]
    positions_zyx: NDArray[np.int64]  # among the 2^l cells along each axis
    weights: Image  # from counts to features
    ventricle_shares: Image  # the part of each cell that lies around the ventricles

    @property
    def depth(self) -> int:
        """The finest level, L."""
        return int(self.levels[-1])

    def cells(self, level: int) -> Cells:
        return np.flatnonzero(self.levels == level)

    def box(self, cell: int) -> tuple[slice, ...]:
        """The cell's voxels on the template's grid."""
        size = np.array(GRID.shape) >> self.levels[cell]
        return tuple(
            map(slice, self.positions_zyx[cell] * size, (self.positions_zyx[cell] + 1) * size)
        )

    def cell_map(self, level: int) -> NDArray[np.int32]:
        """On the template's grid, each voxel's cell at a level; −1 where there is none."""
        cells = self.cells(level)
        result = np.full((2**level,) * 3, -1, np.int32)
        result[*self.positions_zyx[cells].T] = cells
        for axis, length in enumerate(GRID.shape):
            result = result.repeat(length >> level, axis)
        return result

    def region(self, chosen: Iterable[int]) -> Cells:
        """The chosen cells, of any levels, and all finer cells inside them."""
        inside = np.zeros(len(self.levels), bool)
        for cell in chosen:
            finer = self.levels - self.levels[cell]
            ancestors = self.positions_zyx >> np.maximum(finer, 0)[:, None]
            inside |= (finer >= 0) & (ancestors == self.positions_zyx[cell]).all(axis=1)
        return np.flatnonzero(inside)

    def around_ventricles(self) -> Cells:
        """The finest cells in which the lateral ventricles may lie, however large."""
        return np.flatnonzero((self.levels == self.depth) & (self.ventricle_shares > 1 / 3))

    def counts(self, features: Image) -> Image:
        """[cell, bin], without the levels' weights."""
        return features / self.weights[:, None]


@cache
def counted_voxels() -> Mask:
    return template().grown(MARGIN_MM) & _in_cells()


def _in_cells() -> Mask:
    """The voxels of the template's grid that lie in a cell of every level."""
    half = np.unpackbits(np.frombuffer(bytes.fromhex(CELL_BITS), np.uint8)).reshape(16, 16, 8)
    cells = np.concatenate([half, half[..., ::-1]], axis=2).astype(bool)
    return np.asarray(cells[np.ix_(*(np.arange(size) * 16 // size for size in GRID.shape))])


@cache
def around_ventricles() -> Mask:
    """Where the lateral ventricles may be, however large."""
    return dilate(_usual_ventricles(), ENLARGEMENT_MM / SPACING_MM)


@cache
def _usual_ventricles() -> Mask:
    return dilate(template().ventricles, USUAL_WALL_MM / SPACING_MM)


@cache
def pyramid(parameters: Parameters) -> Pyramid:
    regions = np.stack([_in_cells(), around_ventricles()]).astype(np.float32)
    levels, positions, shares = [], [], []
    for level in range(len(parameters.level_weights)):
        means = [_members(length, level) / (length >> level) for length in GRID.shape]
        reached, share = separable(regions, means)
        positions.append(np.argwhere(reached > 0))
        shares.append(share[reached > 0])
        levels.append(np.full(len(positions[-1]), level))
    level_of, share_of = np.concatenate(levels), np.concatenate(shares)
    weights = np.diff(parameters.level_weights, prepend=0)[level_of]
    return Pyramid(level_of, np.concatenate(positions), weights.astype(np.float32), share_of)


def count_edges(index_zyx: NDArray[np.intp], labels: Image, parameters: Parameters) -> Image:
    """[cell, code]: the features of edges at these voxels, with `labels` [code, edge]."""
    cells = pyramid(parameters)
    finest = [_members(length, cells.depth) for length in GRID.shape]
    if sigma := parameters.border_sigma_mm / SPACING_MM:
        finest = [members @ gaussian_matrix(members.shape[1], sigma) for members in finest]
    at = np.ravel_multi_index(tuple(index_zyx), GRID.shape)
    image, per_code = np.zeros(GRID.shape, np.float32), []
    for shares in labels * _worth(parameters).ravel()[at]:
        image.ravel()[at] = shares
        per_code.append(separable(image, finest))
    counts = np.array(per_code)
    sums = [[_members(2**cells.depth, level)] * 3 for level in range(cells.depth + 1)]
    return _features([separable(counts, matrices) for matrices in sums], cells)


def count_tissue(aligned: Image, parameters: Parameters) -> Image:
    """[cell, octant]: the features of the summed intensity in each eighth of each cell.

    A cell's octants are the next level's cells, so these bins nest as the codes' do.
    """
    cells, counted = pyramid(parameters), aligned * _worth(parameters)
    levels = []
    for level in range(cells.depth + 1):
        sums = separable(counted, [_members(length, level + 1) for length in GRID.shape])
        levels.append(np.array([sums[z::2, y::2, x::2] for z, y, x in np.ndindex(2, 2, 2)]))
    return _features(levels, cells) * np.float32(parameters.tissue_weight)


@cache
def _worth(parameters: Parameters) -> Image:
    """What each voxel counts. Weighing voxels, not cells, keeps the levels' histograms nested."""
    worth = 1 + (parameters.ventricle_weight - 1) * blur(_usual_ventricles(), 2)
    return np.asarray(worth * counted_voxels(), np.float32)


def _features(levels: list[Image], cells: Pyramid) -> Image:
    """Weighted rows, from each level's counts [bin, z, y, x]."""
    rows = [
        counts[:, *cells.positions_zyx[cells.cells(level)].T].T
        for level, counts in enumerate(levels)
    ]
    return np.ascontiguousarray(np.concatenate(rows) * cells.weights[:, None])


def _members(length: int, level: int) -> NDArray[np.float64]:
    """[cell, voxel] along one axis: the part of the voxel that lies in the cell."""
    borders = np.linspace(0, length, 2**level + 1)[:, None]
    return np.diff(np.clip(borders - np.arange(length), 0, 1), axis=0)
