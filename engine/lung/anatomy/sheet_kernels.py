"""The hot loops of the search for a fissure. Arrays are [row, column, layer].

Arrays are made and reduced outside the kernels, where that costs no time to compile.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy import float32, uint64

from engine.compute.jit import kernel

# A patch reaches this many samples from its middle: an even number.
PATCH_REACH = 6


def best_patches(hu: Any, inside: Any, width: int, full_hu: float, tilts: Any) -> Any:
    """By node and layer: the highest mean ridge over a tilted patch, and [2] that patch's tilts.

    A sample's ridge runs from -1 to 1, by how it stands against those `width` layers away.
    `tilts` are in layers for each sample, and `inside` says which nodes count.
    """
    (rows, columns, count), each = inside.shape, (hu.shape[0] - 1) // (len(inside) - 1)
    reach, pad = PATCH_REACH, int(PATCH_REACH * np.abs(tilts).max() + 1.5)
    # A row of samples holds each node's first, then each node's second, and so on. Summing along
    # a patch is then one shift of the whole row for each of its samples.
    wide, deep = columns + 2 * reach // each + 1, count + 4 * pad
    ridge = np.zeros((hu.shape[0] + 2 * reach, each, wide, deep), np.int16)
    _ridges(hu, inside, width, float32(100 / full_hu), 2 * pad, ridge)
    along = np.arange(2 * reach + 1)
    rises = pad + np.rint(np.outer(tilts, along - reach)).astype(int)
    down, across = (
        rises + along * ridge[0].size,
        rises + (along % each * wide + along // each) * deep,
    )
    best, chosen = np.zeros((2, rows, columns, deep), np.int16)
    strips, total = np.zeros((2, ridge[0].size), np.int16)
    heeded = inside.any(axis=2)
    for row in np.flatnonzero(heeded.any(axis=1)):
        first, last = np.flatnonzero(heeded[row])[[0, -1]]
        found = best[row, first : last + 1].ravel(), chosen[row, first : last + 1].ravel()
        patches = ridge[row * each :].ravel()[first * deep :]
        size = across[:, -1].max() + len(found[0])
        _tilt_patches(patches, down, across, each, wide * deep, size, strips, total, *found)
    best, chosen = (found[..., :count] * heeded[..., None] for found in (best, chosen))
    pairs = np.array([(0, 0), *product(tilts, tilts)], float32).T
    return best * float32(1 / (100 * (2 * reach + 1) ** 2)), pairs.take(chosen, axis=1)


@kernel(fastmath=True)
def _ridges(hu: Any, inside: Any, width: int, scale: Any, pad: int, ridge: Any) -> None:
    """Each sample's ridge in percent. `ridge` has a patch's reach around it, and `pad` layers."""
    count, reach, each = inside.shape[2], PATCH_REACH, ridge.shape[1]
    for row in range(hu.shape[0]):
        for column in range(hu.shape[1]):
            heeded = inside[(row + each // 2) // each, (column + each // 2) // each]
            line, at = hu[row, column], column + reach
            out = ridge[row + reach, at % each, at // each, pad + width :]
            for n in range(count - 2 * width):
                if heeded[n + width]:
                    contrast = line[n + width] - float32(0.5) * (line[n] + line[n + 2 * width])
                    out[n] = min(max(contrast * scale, float32(-100)), float32(100))


@kernel()
def _tilt_patches(
    ridge: Any,
    down: Any,
    across: Any,
    each: int,
    part: int,
    size: int,
    strips: Any,
    total: Any,
    best: Any,
    chosen: Any,
) -> None:
    """Try every pair of tilts along one row of nodes. `chosen` counts the pairs from 1."""
    for a in range(len(down)):
        for start in range(0, each * part, part):
            _sum_runs(ridge[start:], down[a], strips[start:], size)
        for b in range(len(across)):
            _sum_runs(strips, across[b], total, len(best))
            pair = np.int16(a * len(across) + b + 1)
            for n in range(len(best)):
                # Without a branch, this vectorises. Later pairs have higher numbers.
                chosen[n] = max(chosen[n], np.int16(pair * (total[n] > best[n])))
                best[n] = max(best[n], total[n])


@kernel(inner=True)
def _sum_runs(source: Any, starts: Any, out: Any, count: int) -> None:
    """Set `count` values of `out` to the sum of the runs from `starts`: one, and then fours."""
    first = uint64(starts[0])
    for n in range(uint64(count)):
        out[n] = source[first + n]
    for t in range(1, len(starts), 4):
        a, b = uint64(starts[t]), uint64(starts[t + 1])
        c, d = uint64(starts[t + 2]), uint64(starts[t + 3])
        for n in range(uint64(count)):
            out[n] += source[a + n] + source[b + n] + source[c + n] + source[d + n]


@kernel(inline=True)
def _add(total: Any, values: Any) -> None:
    for n in range(len(total)):
        total[n] += values[n]


def cheapest_plane(cost: Any, tilts: Any) -> Any:
    """By node: the layer of the plane along which the summed cost is least."""
    rows, columns, count = cost.shape
    totals = np.zeros((len(tilts), len(tilts), count), float32)
    _sum_planes(cost, tilts, totals)
    down, across, layer = np.unravel_index(totals.argmin(), totals.shape)
    row, column = np.ogrid[:rows, :columns]
    return tilts[down] * (row - rows / 2) + tilts[across] * (column - columns / 2) + layer


@kernel(fastmath=True)
def _sum_planes(cost: Any, tilts: Any, totals: Any) -> None:
    """[tilt down, tilt across, layer in the middle]: the summed cost along each plane."""
    rows, columns, count = cost.shape
    for a in range(len(tilts)):
        for b in range(len(tilts)):
            down, across, total = tilts[a], tilts[b], totals[a, b]
            for row in range(rows):
                for column in range(columns):
                    rise = round(down * (row - rows / 2) + across * (column - columns / 2))
                    if abs(rise) < count:
                        low, high = max(0, -rise), min(count, count - rise)
                        _add(total[low:high], cost[row, column, low + rise :])


def cheapest_paths(cost: Any, rises: Any, bend_cost: float) -> Any:
    """By node and layer: the summed cost of the cheapest paths to it from eight directions.

    This is semi-global matching. A path pays `bend_cost` for each layer by which it departs from
    the `rises`, [2] for a step along the rows and the columns, that the node shows.
    """
    total, path = np.zeros_like(cost), np.empty_like(cost)
    before = np.empty((2, cost.shape[2]), float32)
    for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        bends = (np.arange(cost.shape[2]) * bend_cost / np.hypot(down, across)).astype(float32)
        _follow(cost, rises, down, across, bends, before, path)
        total += path
    return total


@kernel(fastmath=True)
def _follow(
    cost: Any, rises: Any, down: int, across: int, bends: Any, before: Any, path: Any
) -> None:
    """Fill `path` with the cost of the cheapest paths that step `down` and `across`."""
    rows, columns, count = cost.shape
    for r in range(rows):
        row = r if down >= 0 else rows - 1 - r
        for c in range(columns):
            column = c if across >= 0 else columns - 1 - c
            here = path[row, column]
            for n in range(count):
                here[n] = cost[row, column, n]
            if 0 <= row - down < rows and 0 <= column - across < columns:
                previous = path[row - down, column - across]
                # With the bends taken out, the cheapest way from below or above is a running least.
                below = above = least = float32(1e30)
                for n in range(count):
                    below = min(below, previous[n] - bends[n])
                    above = min(above, previous[count - 1 - n] - bends[n])
                    least = min(least, previous[n])
                    before[0, n], before[1, count - 1 - n] = below + bends[n], above + bends[n]
                for n in range(count):
                    before[0, n] = min(before[0, n], before[1, n]) - least
                for n in range(count):
                    rise = down * rises[0, row, column, n] + across * rises[1, row, column, n]
                    here[n] += before[0, uint64(min(max(n - rise, 0), count - 1))]
