"""Gaussian smoothing, plane by plane within the cache: several times as fast as SciPy's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.compute.jit import kernel

TRUNCATE_SIGMAS = 2.5


def smooth(array: NDArray[np.float32], sigma_voxels: ArrayLike) -> NDArray[np.float32]:
    """Smooth the last three axes, repeating the border. One sigma, or one for each axis."""
    volumes = np.ascontiguousarray(array).reshape(-1, *array.shape[-3:])
    z, y, x = map(_taps, np.broadcast_to(sigma_voxels, 3))
    out = np.empty_like(volumes)
    plane = np.empty(volumes[0, 0].size, np.float32)
    row = np.empty(array.shape[-1] + 2 * len(x), np.float32)
    for volume, smoothed in zip(volumes, out, strict=True):
        _smooth(volume.reshape(len(volume), -1), z, y, x, plane, row, smoothed)
    return out.reshape(array.shape)


def _taps(sigma: float) -> NDArray[np.float32]:
    """From the centre outwards. The centre's is halved, because it is added from both sides."""
    taps = np.exp(-0.5 * (np.arange(int(TRUNCATE_SIGMAS * sigma + 0.5) + 1) / max(sigma, 0.1)) ** 2)
    taps[0] /= 2
    return np.asarray(taps / (2 * taps.sum()), np.float32)


@kernel(fastmath=True)
def _add_pair(source: Any, a: Any, b: Any, weight: Any, out: Any, at: Any, count: Any) -> None:
    a, b, at = np.uint64(a), np.uint64(b), np.uint64(at)
    for i in range(np.uint64(count)):
        out[at + i] += weight * (source[a + i] + source[b + i])


@kernel(fastmath=True)
def _smooth(planes: Any, z: Any, y: Any, x: Any, plane: Any, row: Any, out: Any) -> None:
    depth, height, width = out.shape
    source, flat, size, margin = planes.reshape(-1), out.reshape(-1), plane.size, len(x)
    for k in range(depth):
        plane[:] = 0
        for t in range(len(z)):
            below, above = max(k - t, 0), min(k + t, depth - 1)
            _add_pair(source, below * size, above * size, z[t], plane, 0, size)
        flat[k * size : (k + 1) * size] = 0
        for j in range(height):
            row[:] = 0
            for t in range(len(y)):
                below, above = max(j - t, 0), min(j + t, height - 1)
                _add_pair(plane, below * width, above * width, y[t], row, margin, width)
            for t in range(margin):
                row[t], row[margin + width + t] = row[margin], row[margin + width - 1]
            for t in range(margin):
                _add_pair(row, margin - t, margin + t, x[t], flat, k * size + j * width, width)
