"""The hot loops of bag dissimilarities: the exact linear assignment and the three other measures.

They work on 64-bit integers. Ties and totals are therefore exact, whichever bag comes first, and a
step of the solver's search is one vectorised pass, because the indices travel in the low bits.
"""

import math

import numpy as np
from numpy.typing import NDArray

from engine.compute.jit import kernel
from engine.compute.l1 import LANES, Floats
from engine.method import Matrix

Integers = NDArray[np.int64]

MEASURES = ("assignment", "min_sum", "sum", "hausdorff")
# Means are scaled to the paper's bag, so that the number of ROIs does not change the scale.
PAPER_ROIS = 50
# A cost with its two indices stays below 2**KEY_BITS, which leaves room for sums of prices.
KEY_BITS = 56
UNREACHABLE = 1 << 61
# The rows of the solver's work array.
ROW_OF, PRICE, OFFSET, DISTANCE, KEY, WORK_ROWS = range(6)


@kernel(inline=True)
def padded(length: int) -> int:
    return (length + LANES - 1) // LANES * LANES


@kernel(inline=True)
def index_bits(count: int) -> int:
    return math.frexp(float(count))[1]


@kernel()
def to_integers(costs: Floats, first: int, rows: int, columns: int, whole: Integers) -> float:
    """Scale the costs from column `first` on to the solver's range. Return an integer's worth."""
    # Floats that are not negative are ordered like their bits, and integer maxima vectorise.
    patterns = costs.view(np.int32)
    start, largest = max(first, 0), 0  # an index that cannot be negative needs no check
    for i in range(rows):
        for j in range(padded(columns)):
            pattern = patterns[i, start + j]
            largest = max(largest, pattern if j < columns else 0)
    exponent = (largest >> 23) - 126
    factor = math.ldexp(1.0, KEY_BITS - 2 * index_bits(max(rows, columns)) - exponent)
    for i in range(rows):
        for j in range(padded(columns)):
            cost = costs[i, start + j]
            whole[i, j] = int(cost * factor) if j < columns else 0
    return 1 / factor


@kernel()
def solve(whole: Integers, rows: int, columns: int, work: Integers) -> None:
    """Give each row its own column at the least total, by shortest augmenting paths.

    Needs rows <= columns. Leaves each column's row (or -1) in work[ROW_OF] and its dual variable in
    work[PRICE]. A search key holds a distance, then the step that reached it, then the column.
    """
    bits = index_bits(columns)
    low, shift, width = (1 << bits) - 1, 2 * bits, padded(columns)
    for j in range(width):
        work[ROW_OF, j], work[PRICE, j] = -1, 0
    if rows == columns:
        # Any prices may start a square problem. The column means make the paths short.
        for i in range(rows):
            for j in range(width):
                work[PRICE, j] += whole[i, j]
        for j in range(width):
            work[PRICE, j] //= rows
    for newcomer in range(rows):
        for j in range(width):
            work[OFFSET, j] = j - (work[PRICE, j] << shift) if j < columns else UNREACHABLE
            work[DISTANCE, j] = UNREACHABLE
        row, base, step, best = newcomer, 0, 0, 0
        while row >= 0:
            start = (base << shift) + (step << bits)
            best = UNREACHABLE
            for j in range(width):
                key = min(work[DISTANCE, j], (whole[row, j] << shift) + work[OFFSET, j] + start)
                work[DISTANCE, j] = key
                best = min(best, key)
            column = best & low
            work[KEY, step] = best
            work[OFFSET, column] = work[DISTANCE, column] = UNREACHABLE
            row = work[ROW_OF, column]
            base = (best >> shift) - whole[row, column] + work[PRICE, column]
            step += 1
        for earlier in range(step):
            key = work[KEY, earlier]
            work[PRICE, key & low] += (key >> shift) - (best >> shift)
        column, step = best & low, (best >> bits) & low
        while step > 0:
            key = work[KEY, step - 1]
            work[ROW_OF, column] = work[ROW_OF, key & low]
            column, step = key & low, (key >> bits) & low
        work[ROW_OF, column] = newcomer


@kernel()
def least_total(whole: Integers, rows: int, columns: int, work: Integers) -> int:
    """The total of the optimal assignment, for which the smaller bag is put on the rows."""
    if rows > columns:
        for i in range(rows):
            for j in range(min(i, columns)):
                whole[i, j], whole[j, i] = whole[j, i], whole[i, j]
    solve(whole, min(rows, columns), max(rows, columns), work)
    total = 0
    for j in range(max(rows, columns)):
        if work[ROW_OF, j] >= 0:
            total += whole[work[ROW_OF, j], j]
    return total


@kernel()
def measure_bags(
    costs: Floats,
    rows: int,
    edges: Integers,
    assign: bool,
    whole: Integers,
    work: Integers,
    values: Matrix,
) -> None:
    """values[bag] = the four MEASURES of costs[:rows, edges[bag] : edges[bag + 1]]."""
    for bag in range(len(edges) - 1):
        columns = edges[bag + 1] - edges[bag]
        unit = to_integers(costs, edges[bag], rows, columns, whole)
        total = row_minima = column_minima = farthest = 0
        for j in range(padded(columns)):
            work[DISTANCE, j] = UNREACHABLE
        for i in range(rows):
            nearest = UNREACHABLE
            for j in range(padded(columns)):
                cost = whole[i, j]
                total += cost
                work[DISTANCE, j] = min(work[DISTANCE, j], cost)
                nearest = min(nearest, cost if j < columns else UNREACHABLE)
            row_minima += nearest
            farthest = max(farthest, nearest)
        for j in range(columns):
            column_minima += work[DISTANCE, j]
            farthest = max(farthest, work[DISTANCE, j])
        matched = least_total(whole, rows, columns, work) if assign else 0
        values[bag, 0] = unit * PAPER_ROIS * (matched / min(rows, columns))
        values[bag, 1] = unit * PAPER_ROIS * (row_minima / rows + column_minima / columns)
        values[bag, 2] = unit * PAPER_ROIS * PAPER_ROIS * (total / (rows * columns))
        values[bag, 3] = unit * farthest
