"""Dissimilarities between bags of ROIs (Sørensen 2010, section 3), and the matchings behind them.

A bag is a float32 array with a row per ROI. Two ROIs cost the L1 distance between their rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.compute import l1
from engine.compute.l1 import Floats
from engine.compute.threads import thread_map
from engine.lung.matching import assignment as kernels
from engine.lung.matching.assignment import MEASURES, PAPER_ROIS, Integers
from engine.lung.matching.comparison import Matching
from engine.method import Matrix, Stack

# Rows of the matrix in one thread's task: enough to repay laying out its columns.
TILE_ROWS = 128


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
    """[ROI, other]: each ROI's share of `assignment`, whatever the order of the ROIs.

    A share is the ROI's dual price: what more tissue like it would add to the total. The cost to
    its own partner would add up too, but carries the luck of which partner was left for it.
    """
    order = _canonical_order(query)
    parts = np.empty((len(query), len(others)))
    for scan in range(len(others)):
        other = others[scan]
        costs = roi_costs(query[order], other[_canonical_order(other)])
        # Prices are not unique. Equal bags can be solved from both sides, for a more central set.
        prices = []
        if len(query) <= len(other):
            solved = _solve(costs)
            prices.append((costs - solved.prices * solved.unit).min(axis=1))
            total = costs[solved.rows, solved.columns].sum()
        if len(query) >= len(other):
            solved = _solve(costs.T)
            prices.append(solved.prices * solved.unit)
            total = costs[solved.columns, solved.rows].sum()
        shares = np.mean(prices, axis=0)
        shares += (total - shares.sum()) / len(query)
        parts[order, scan] = shares * PAPER_ROIS / min(costs.shape)
    return parts


def _assign(costs: Matrix, order_a: Integers, order_b: Integers) -> Integers:
    """The optimal one-to-one pairs (eq. 3), sorted by the first bag's ROI."""
    ordered = costs[np.ix_(order_a, order_b)]
    if len(order_a) <= len(order_b):
        rois_a, rois_b = _solve_evenly(ordered)
    else:
        rois_b, rois_a = _solve_evenly(ordered.T)
    pairs = np.column_stack([order_a[rois_a], order_b[rois_b]])
    return pairs[pairs[:, 0].argsort()]


@dataclass(frozen=True, eq=False)
class _Solution:
    """An optimal assignment, with the costs and the columns' prices as multiples of `unit`."""

    rows: Integers
    columns: Integers
    costs: Integers
    prices: Integers
    unit: float


def _solve(costs: Matrix) -> _Solution:
    """Needs rows <= columns."""
    rows, columns = costs.shape
    floats, whole, work = _scratch(rows, columns, columns)
    floats[:rows, :columns] = costs
    unit = kernels.to_integers(floats, 0, rows, columns, whole)
    kernels.solve(whole, rows, columns, work)
    row_of, prices = work[[kernels.ROW_OF, kernels.PRICE], :columns]
    used = np.flatnonzero(row_of >= 0)
    return _Solution(row_of[used], used, whole[:rows, :columns], prices, unit)


def _solve_evenly(costs: Matrix) -> tuple[Integers, Integers]:
    """Of all assignments of least cost, the one of least squared cost. Needs rows <= columns."""
    rows, columns = costs.shape
    first = _solve(costs)
    # By duality, an assignment is optimal if it uses only each row's cheapest columns at these
    # prices and leaves no column with a discount unused. Either breach outweighs all the squares.
    reduced = first.costs - first.prices
    dearer = reduced > reduced.min(axis=1, keepdims=True)
    squares = np.where(dearer, 0, costs**2)
    breach = (rows + 1) * squares.max() or 1
    undiscounted = (first.prices == 0) & (rows < columns)
    second = _solve(squares + breach * dearer + breach * undiscounted)
    return second.rows, second.columns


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


def _canonical_order(bag: Floats) -> Integers:
    """An order of the ROIs that depends only on their features, to settle the last ties."""
    records = np.ascontiguousarray(bag).view(f"V{bag.shape[1] * bag.itemsize}").ravel()
    return np.argsort(records, kind="stable")
