"""All L1 distances between two sets of rows, in single precision."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from engine.compute.jit import kernel

Floats = NDArray[np.float32]

# Rows are padded to whole vectors, so that no loop ends in a slow scalar tail.
LANES = 32
CACHE_LINE_BYTES = 64
# One pass adds this many features, and for this many rows they stay in a core's fastest cache.
BLOCK_FEATURES = 8
STRIP_ROWS = 800


def l1_distances(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    """[row of a, row of b], on one thread and without the GIL. A pair always has one value."""
    distances = np.empty((len(a), len(b)), np.float32)
    for start in range(0, len(b), STRIP_ROWS):
        strip = b[start : start + STRIP_ROWS]
        padded = vector_rows(len(a), len(strip), np.float32)
        distances_to_strip(a, as_strip(strip), padded)
        distances[:, start : start + STRIP_ROWS] = padded[:, : len(strip)]
    return distances


def as_strip(rows: NDArray[Any]) -> Floats:
    """[feature, row]: about STRIP_ROWS rows, laid out once for many calls."""
    count, width = rows.shape
    strip = vector_rows(width + -width % BLOCK_FEATURES, count, np.float32)
    strip[:width, :count] = rows.T
    return strip


def distances_to_strip(rows: NDArray[Any], strip: Floats, out: Floats) -> None:
    """Fill the top left corner of `out`, which is at least as wide as the strip."""
    padded = np.zeros((len(rows), len(strip)), np.float32)
    padded[:, : rows.shape[1]] = rows
    _sum_differences(padded, strip, out)


def vector_rows(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros, each row padded to whole vectors and starting a cache line."""
    columns += -columns % LANES
    flat = np.zeros(rows * columns + CACHE_LINE_BYTES, dtype)
    skip = -flat.ctypes.data % CACHE_LINE_BYTES // flat.itemsize
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@kernel()
def _sum_differences(rows: Floats, strip: Floats, out: Floats) -> None:
    for block in range(len(strip) // BLOCK_FEATURES):
        first = BLOCK_FEATURES * block
        for i in range(len(rows)):
            for j in range(strip.shape[1]):
                total = out[i, j] if block else np.float32(0)
                for k in range(BLOCK_FEATURES):
                    total += abs(rows[i, first + k] - strip[first + k, j])
                out[i, j] = total
