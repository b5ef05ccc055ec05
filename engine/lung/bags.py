"""Dissimilarities between bags of ROIs (Sørensen 2010, section 3), and the matchings behind them.

A bag is a float32 array with a row per ROI. Two ROIs cost the L1 distance between their rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from engine import l1
from engine.l1 import Floats
from engine.lung import assignment as kernels
from engine.lung.assignment import MEASURES, PAPER_ROIS, Integers
from engine.method import Matrix, Stack
from engine.threads import thread_map

# Rows of the matrix in one thread's task: enough to repay laying out its columns.
TILE_ROWS = 128


@dataclass(frozen=True, eq=False)
class Matching:
    """A dissimilarity with the pairs of ROIs that decide it."""

    value: float
    # [pair, 2]: an ROI of the first bag and one of the second.
    pairs: Integers
    costs: Matrix


@dataclass(frozen=True)
class Region:
    """An ROI of one scan in a Stack, and how unlike a given ROI it is."""

    scan: int
    roi: int
    cost: float


def dissimilarities(rows: Stack, columns: Stack | None, measures: Sequence[str]) -> Matrix:
    """[measure, row, column]. Without `columns`, all pairs of `rows`."""
    chosen = [MEASURES.index(measure) for measure in measures]
    others = rows if columns is None else columns
    matrix = np.empty((len(chosen), len(rows), len(others)))

    def fill(tile: tuple[range, range]) -> None:
        down, across = (slice(span.start, span.stop) for span in tile)
        values = _measure(rows.take(tile[0]), others.take(tile[1]), "assignment" in measures)
        matrix[:, down, across] = values[chosen]
        if columns is None:
            matrix[:, across, down] = values[chosen].mT

    strip_of = np.cumsum(others.stops - others.starts) // l1.STRIP_ROWS
    edges = [*np.unique(strip_of, return_index=True)[1].tolist(), len(others)]
    tiles = [
        (range(top, min(top + TILE_ROWS, bottom)), range(left, right))
        for left, right in pairwise(edges)
        for bottom in [right if columns is None else len(rows)]
        for top in range(0, bottom, TILE_ROWS)
    ]
    thread_map(fill, tiles)
    return matrix


def roi_costs(a: Floats, b: Floats) -> Matrix:
    """[ROI of a, ROI of b]."""
    return l1.l1_distances(a, b).astype(np.float64)


def matchings(a: Floats, b: Floats) -> tuple[Matrix, dict[str, Matching]]:
    """The cost matrix and every measure's matching. The order of the ROIs changes no partner."""
    costs = roi_costs(a, b)
    order_a, order_b = _canonical_order(a), _canonical_order(b)
    from_a = np.column_stack([np.arange(len(a)), order_b[costs[:, order_b].argmin(axis=1)]])
    from_b = np.column_stack([order_a[costs[order_a].argmin(axis=0)], np.arange(len(b))])
    nearest = np.concatenate([from_a[order_a], from_b[order_b]])
    pairs = {
        "assignment": _assign(costs, order_a, order_b),
        "min_sum": np.concatenate([from_a, from_b]),
        "sum": np.empty((0, 2), np.int64),
        "hausdorff": nearest[[costs[tuple(nearest.T)].argmax()]],
    }
    values = _measure(Stack.of([a]), Stack.of([b]), assign=True)[:, 0, 0].tolist()
    return costs, {
        name: Matching(value, pairs[name], costs[tuple(pairs[name].T)])
        for name, value in zip(MEASURES, values, strict=True)
    }


def assignment_parts(query: Floats, others: Stack) -> Matrix:
    """[ROI, other]: each ROI's share of `assignment`. Identical ROIs get identical shares."""
    order = _canonical_order(query)
    parts = np.zeros((len(query), len(others)))
    for scan in range(len(others)):
        costs = roi_costs(query, others[scan])
        rois, partners = _assign(costs, order, _canonical_order(others[scan])).T
        parts[rois, scan] = costs[rois, partners] * PAPER_ROIS / len(rois)
    _, group, sizes = np.unique(_as_records(query), return_inverse=True, return_counts=True)
    for twins in np.flatnonzero(sizes > 1):
        parts[group == twins] = parts[group == twins].mean(axis=0)
    return parts


def similar_regions(roi: Floats, others: Stack, count: int) -> list[Region]:
    """The `count` ROIs most like a row of features, nearest first, and at most one per scan."""
    costs = (np.abs(others[scan] - roi).sum(axis=1) for scan in range(len(others)))
    best = [Region(scan, int(row.argmin()), float(row.min())) for scan, row in enumerate(costs)]
    return sorted(best, key=lambda region: region.cost)[:count]


def _assign(costs: Matrix, order_a: Integers, order_b: Integers) -> Integers:
    """The optimal one-to-one pairs (eq. 3), sorted by the first bag's ROI."""
    ordered = costs[np.ix_(order_a, order_b)]
    if len(order_a) <= len(order_b):
        rois_a, rois_b = _solve_evenly(ordered)
    else:
        rois_b, rois_a = _solve_evenly(ordered.T)
    pairs = np.column_stack([order_a[rois_a], order_b[rois_b]])
    return pairs[pairs[:, 0].argsort()]


def _solve_evenly(costs: Matrix) -> tuple[Integers, Integers]:
    """Of all assignments of least cost, the one of least squared cost. Needs rows <= columns."""
    rows, columns = costs.shape
    floats, whole, work = _scratch(rows, columns, columns)
    floats[:rows, :columns] = costs
    kernels.to_integers(floats, 0, rows, columns, whole)
    kernels.solve(whole, rows, columns, work)

    # By duality, an assignment is optimal if it uses only each row's cheapest columns at these
    # prices and leaves no column with a discount unused. Either breach outweighs all the squares.
    prices = work[kernels.PRICE, :columns]
    reduced = whole[:rows, :columns] - prices
    dearer = reduced > reduced.min(axis=1, keepdims=True)
    undiscounted = (prices == 0) & (rows < columns)
    breach = 1 << (kernels.KEY_BITS - 2 * columns.bit_length() - 1)
    squares = np.where(dearer, 0, costs**2)
    squares *= breach / (rows + 1) / (squares.max() or 1)
    whole[:rows, :columns] = squares + breach * dearer + breach * undiscounted
    kernels.solve(whole, rows, columns, work)
    used = np.flatnonzero(work[kernels.ROW_OF, :columns] >= 0)
    return work[kernels.ROW_OF, used], used


def _measure(rows: Stack, columns: Stack, assign: bool) -> Matrix:
    """[measure, row, column], for columns that together make about one strip."""
    heights, widths = rows.stops - rows.starts, columns.stops - columns.starts
    edges = np.cumsum([0, *widths], dtype=np.int64)
    strip = l1.as_strip(np.concatenate([columns[scan] for scan in range(len(columns))]))
    costs, whole, work = _scratch(heights.max(), edges[-1], widths.max())
    values = np.empty((len(rows), len(columns), len(MEASURES)))
    for scan, height in enumerate(heights.tolist()):
        l1.distances_to_strip(rows[scan], strip, costs)
        kernels.measure_bags(costs, height, edges, assign, whole, work, values[scan])
    return values.transpose(2, 0, 1)


def _scratch(rows: int, columns: int, widest_bag: int) -> tuple[Floats, Integers, Integers]:
    side = max(rows, widest_bag)
    return (
        l1.vector_rows(rows, columns + l1.LANES, np.float32),
        l1.vector_rows(side, side, np.int64),
        l1.vector_rows(kernels.WORK_ROWS, side, np.int64),
    )


def _as_records(bag: Floats) -> NDArray[np.void]:
    return np.ascontiguousarray(bag).view(f"V{bag.shape[1] * bag.itemsize}").ravel()


def _canonical_order(bag: Floats) -> Integers:
    """An order of the ROIs that depends only on their features, to settle the last ties."""
    return np.argsort(_as_records(bag), kind="stable")
