"""The hot loops of bag dissimilarities: the exact linear assignment and the three other measures.

They work on 64-bit integers. Ties and totals are therefore exact, whichever bag comes first, and a
step of the solver's search is one vectorised pass, because the indices travel in the low bits.

Most processors have no vector instruction that converts such integers or takes their minimum.
Numbers that are not negative have bits that sort like them, whether these are read as integers or
as floats, so each minimum is taken in the type that has an instruction for it.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from engine.compute.jit import kernel
from engine.compute.l1 import TILE_COLUMNS, Floats
from engine.method import Matrix

Integers = NDArray[np.int64]

MEASURES = ("assignment", "min_sum", "sum", "hausdorff")
# Means are scaled to the paper's bag, so that the number of ROIs does not change the scale.
PAPER_ROIS = 50
# A cost with its two indices stays below 2**KEY_BITS, which leaves room for sums of prices.
KEY_BITS = 56
# Added to every search key, so that its bits are those of an ordinary positive double.
KEY_BIAS, UNREACHABLE = 1 << 61, 1 << 62
# The low bits of a double between this and twice this are the integer by which it exceeds this.
MANTISSA_BITS = 52
INTEGER_BASE = float(1 << MANTISSA_BITS)
# The rows of the solver's work array. PAID is a column's cost to its row, as a key counts it.
ROW_OF, PRICE, OFFSET, DISTANCE, KEY, PAID, WORK_ROWS = range(7)


@kernel(inline=True)
def index_bits(count: int) -> int:
    return math.frexp(float(count))[1]


def _least(typing: Any, a: Any, b: Any) -> Any:
    """The lesser of two doubles. A loop that keeps their `min` would not be vectorised."""

    def emit(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        double = ir.DoubleType()
        shape = ir.FunctionType(double, [double, double])
        function = builder.module.declare_intrinsic("llvm.minnum", [double], shape)
        return builder.call(function, pair, fastmath=("nnan", "nsz"))

    return a(a, b), emit


least: Any = intrinsic(_least)


@kernel(inline=True)
def as_double(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@kernel(inline=True)
def bits_of(double: float) -> int:
    return np.float64(double).view(np.int64)  # type: ignore[return-value]


@kernel(inline=True)
def as_integer(cost: float, factor: float) -> int:
    return bits_of(np.floor(cost * factor) + INTEGER_BASE) - bits_of(INTEGER_BASE)


@kernel()
def to_integers(costs: Floats, first: int, rows: int, columns: int, whole: Integers) -> float:
    """Scale the costs from column `first` on to the solver's range. Return an integer's worth."""
    patterns = costs.view(np.int32)
    start, largest = max(first, 0), np.int32(0)  # an index that cannot be negative needs no check
    for i in range(rows):
        for j in range(columns):
            largest = max(largest, patterns[i, start + j])
    bits = min(KEY_BITS - 2 * index_bits(max(rows, columns)), MANTISSA_BITS)
    factor = math.ldexp(1.0, bits - (int(largest >> 23) - 126))
    for i in range(rows):
        for j in range(columns):
            whole[i, j] = as_integer(costs[i, start + j], factor)
    return 1 / factor


@kernel()
def solve(whole: Integers, rows: int, columns: int, work: Integers) -> None:
    """Give each row its own column at the least total, by shortest augmenting paths.

    Needs rows <= columns, in arrays of `vector_rows`. Leaves each column's row (or -1) in
    work[ROW_OF] and its dual variable in work[PRICE]. A search key holds a distance, then the step
    that reached it, then the column.
    """
    bits = index_bits(columns)
    low, shift, high = (1 << bits) - 1, 2 * bits, -1 << 2 * bits
    for j in range(columns):
        work[ROW_OF, j], work[PRICE, j] = -1, 0
    if rows == columns:
        # Any prices may start a square problem. The column means make the paths short.
        for i in range(rows):
            for j in range(columns):
                work[PRICE, j] += whole[i, j]
        for j in range(columns):
            work[PRICE, j] //= rows
    for j in range(columns):
        work[OFFSET, j], work[DISTANCE, j] = j - (work[PRICE, j] << shift), UNREACHABLE
    # Whole vectors are searched faster than their remainders, so unreachable columns fill them.
    padded = columns + -columns % TILE_COLUMNS
    for j in range(columns, padded):
        work[OFFSET, j] = work[DISTANCE, j] = UNREACHABLE
        for i in range(rows):
            whole[i, j] = 0
    for newcomer in range(rows):
        row, base, step, best = newcomer, KEY_BIAS, 0, 0
        while True:
            # Keys are taken in rising order, so the columns up to the last best are done with.
            start, done = base + (step << bits), as_double(best)
            nearest = far = as_double(UNREACHABLE)
            for j in range(padded):
                offer = (whole[row, j] << shift) + work[OFFSET, j] + start
                key = least(as_double(work[DISTANCE, j]), as_double(offer))
                work[DISTANCE, j] = bits_of(key)
                nearest = least(nearest, key if key > done else far)
            work[KEY, step] = best = bits_of(nearest)
            column = best & low
            row = work[ROW_OF, column]
            if row < 0:
                break
            base = (best & high) - work[PAID, column] - work[OFFSET, column]
            step += 1
        for j in range(columns):
            reached = bits_of(least(as_double(work[DISTANCE, j]), nearest))
            work[OFFSET, j] += (best & high) - (reached & high)
            work[DISTANCE, j] = UNREACHABLE
        column, step = best & low, (best >> bits) & low
        while step > 0:
            before = work[KEY, step - 1]
            work[ROW_OF, column] = row = work[ROW_OF, before & low]
            work[PAID, column] = (whole[row, column] << shift) - column
            column, step = before & low, (before >> bits) & low
        work[ROW_OF, column] = newcomer
        work[PAID, column] = (whole[newcomer, column] << shift) - column
    for j in range(columns):
        work[PRICE, j] = (j - work[OFFSET, j]) >> shift


@kernel()
def least_total(whole: Integers, rows: int, columns: int, turn: bool, work: Integers) -> int:
    """The optimal assignment's total. `turn` transposes `whole`, as more rows than columns need."""
    if turn:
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
        for j in range(columns):
            work[DISTANCE, j] = UNREACHABLE
        for i in range(rows):
            nearest = as_double(UNREACHABLE)
            for j in range(columns):
                total += whole[i, j]
                key = as_double(whole[i, j] + KEY_BIAS)
                work[DISTANCE, j] = bits_of(least(as_double(work[DISTANCE, j]), key))
                nearest = least(nearest, key)
            row_minima += bits_of(nearest) - KEY_BIAS
            farthest = max(farthest, bits_of(nearest) - KEY_BIAS)
        for j in range(columns):
            column_minima += work[DISTANCE, j] - KEY_BIAS
            farthest = max(farthest, work[DISTANCE, j] - KEY_BIAS)
        matched = least_total(whole, rows, columns, rows > columns, work) if assign else 0
        values[bag, 0] = unit * PAPER_ROIS * (matched / min(rows, columns))
        values[bag, 1] = unit * PAPER_ROIS * (row_minima / rows + column_minima / columns)
        values[bag, 2] = unit * PAPER_ROIS * PAPER_ROIS * (total / (rows * columns))
        values[bag, 3] = unit * farthest


@kernel()
def share_bags(
    costs: Floats, rows: int, edges: Integers, whole: Integers, work: Integers, shares: Matrix
) -> None:
    """shares[bag] = each row's dual price against that bag, moved to add up to `assignment`."""
    for bag in range(len(edges) - 1):
        columns = edges[bag + 1] - edges[bag]
        unit = to_integers(costs, edges[bag], rows, columns, whole)
        # Prices are not unique. Equal bags can be solved from both sides, for a more central set.
        weight, total, given = 0.5 if rows == columns else 1.0, 0, 0.0
        if rows <= columns:
            total = least_total(whole, rows, columns, rows > columns, work)
            for i in range(rows):
                price = UNREACHABLE
                for j in range(columns):
                    price = min(price, whole[i, j] - work[PRICE, j])
                shares[bag, i] += weight * price
        if rows >= columns:
            total = least_total(whole, rows, columns, rows >= columns, work)
            for i in range(rows):
                shares[bag, i] += weight * work[PRICE, i]
        for i in range(rows):
            given += shares[bag, i]
        for i in range(rows):
            share = shares[bag, i] + (total - given) / rows
            shares[bag, i] = unit * PAPER_ROIS * share / min(rows, columns)
