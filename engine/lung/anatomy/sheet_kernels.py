"""The hot loops of the search for a fissure. Arrays are [row, column, layer].

Arrays are made and reduced outside the kernels, where that costs no time to compile.
"""

from typing import Any

import numpy as np
from numpy import float32

from engine.compute.jit import kernel

# A patch reaches this many samples from its middle.
PATCH_REACH = 6


def layers(image: Any, start: Any, steps: Any, lowest: Any, wanted: Any, each: int) -> Any:
    """Sample the image at `start` + (row, column, lowest + layer) @ `steps`. It is 0 outside.

    Only columns whose node, one for `each` rows and columns, has a `wanted` layer are filled.
    """
    out = np.zeros((*lowest.shape, wanted.shape[2]), float32)
    _layers(image, start, steps, lowest, wanted.any(axis=2), each, out)
    return out


@kernel(fastmath=True)
def _layers(
    image: Any, start: Any, steps: Any, lowest: Any, wanted: Any, each: int, out: Any
) -> None:
    depth, height, width = image.shape
    dz, dy, dx = float32(steps[2, 0]), float32(steps[2, 1]), float32(steps[2, 2])
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            if not wanted[(row + each // 2) // each, (column + each // 2) // each]:
                continue
            low = lowest[row, column]
            z0 = float32(start[0] + row * steps[0, 0] + column * steps[1, 0] + low * dz)
            y0 = float32(start[1] + row * steps[0, 1] + column * steps[1, 1] + low * dy)
            x0 = float32(start[2] + row * steps[0, 2] + column * steps[1, 2] + low * dx)
            for layer in range(out.shape[2]):
                up = float32(layer)
                z, y, x = z0 + up * dz, y0 + up * dy, x0 + up * dx
                if min(z, y, x) < 0 or z >= depth - 1 or y >= height - 1 or x >= width - 1:
                    continue
                k, j, i, total = int(z), int(y), int(x), float32(0)
                z, y, x = z - float32(k), y - float32(j), x - float32(i)
                for a in range(2):
                    for b in range(2):
                        weight = (z if a else float32(1) - z) * (y if b else float32(1) - y)
                        left = image[k + a, j + b, i]
                        total += weight * (left + x * (image[k + a, j + b, i + 1] - left))
                out[row, column, layer] = total


def best_patches(hu: Any, inside: Any, width: int, full_hu: float, tilts: Any) -> Any:
    """By node and layer: the highest mean ridge over a tilted patch, and [2] that patch's tilts.

    A sample's ridge runs from -1 to 1, by how it stands against those `width` layers away.
    `tilts` are in layers for each sample, and `inside` says which nodes count.
    """
    count, each = inside.shape[2], (hu.shape[0] - 1) // (len(inside) - 1)
    reach, pad = PATCH_REACH, int(PATCH_REACH * np.abs(tilts).max() + 1.5)
    ridge = np.zeros((hu.shape[0] + 2 * reach, hu.shape[1] + 2 * reach, count + 4 * pad), np.int16)
    _ridges(hu, inside, each, width, float32(100 / full_hu), 2 * pad, ridge)
    best, tilt = np.zeros(inside.shape, np.int16), np.zeros((2, *inside.shape), float32)
    strips = np.empty((ridge.shape[1], count + 2 * pad), np.int16)
    total = np.empty(count, np.int16)
    for row in np.flatnonzero(inside.any(axis=(1, 2))):
        patches, columns = ridge[row * each :], np.flatnonzero(inside[row].any(axis=1))
        _tilt_patches(patches, columns, each, tilts, pad, strips, total, best[row], *tilt[:, row])
    return best * float32(1 / (100 * (2 * reach + 1) ** 2)), tilt


@kernel(fastmath=True)
def _ridges(hu: Any, inside: Any, each: int, width: int, scale: Any, pad: int, ridge: Any) -> None:
    """Each sample's ridge in percent. `ridge` has a patch's reach around it, and `pad` layers."""
    count, reach = inside.shape[2], PATCH_REACH
    for row in range(hu.shape[0]):
        for column in range(hu.shape[1]):
            heeded = inside[(row + each // 2) // each, (column + each // 2) // each]
            line, out = hu[row, column], ridge[row + reach, column + reach, pad + width :]
            for n in range(count - 2 * width):
                if heeded[n + width]:
                    contrast = line[n + width] - float32(0.5) * (line[n] + line[n + 2 * width])
                    out[n] = min(max(contrast * scale, float32(-100)), float32(100))


@kernel(fastmath=True)
def _tilt_patches(
    ridge: Any,
    columns: Any,
    each: int,
    tilts: Any,
    pad: int,
    strips: Any,
    total: Any,
    best: Any,
    best_down: Any,
    best_across: Any,
) -> None:
    """Try every tilt at these columns of one row of nodes, whose patches start at `ridge[0]`."""
    reach = PATCH_REACH
    for down in tilts:
        strips[:] = 0
        for n in range(2 * reach + 1):
            first = pad + round(down * (n - reach))
            for column in range(len(strips)):
                _add(strips[column], ridge[n, column, first:])
        for column in columns:
            highest = best[column]
            for across in tilts:
                total[:] = 0
                for n in range(2 * reach + 1):
                    _add(total, strips[column * each + n, pad + round(across * (n - reach)) :])
                for layer in range(len(total)):
                    if total[layer] > highest[layer]:
                        highest[layer] = total[layer]
                        best_down[column, layer], best_across[column, layer] = down, across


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
    before = np.empty(cost.shape[2], float32)
    for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        bend = float32(bend_cost / np.hypot(down, across))
        _follow(cost, rises, down, across, bend, before, path)
        total += path
    return total


@kernel(fastmath=True)
def _follow(
    cost: Any, rises: Any, down: int, across: int, bend: Any, before: Any, path: Any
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
                least = previous[0]
                for n in range(count):
                    least = min(least, previous[n])
                before[0] = previous[0] - least
                for n in range(1, count):
                    before[n] = min(previous[n] - least, before[n - 1] + bend)
                for n in range(count - 2, -1, -1):
                    before[n] = min(before[n], before[n + 1] + bend)
                for n in range(count):
                    rise = down * rises[0, row, column, n] + across * rises[1, row, column, n]
                    here[n] += before[min(max(n - rise, 0), count - 1)]
