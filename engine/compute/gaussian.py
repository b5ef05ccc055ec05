"""The one Gaussian: smoothing of whole volumes, and its weights as a matrix for single places.

A narrow one slides plane by plane within the cache, several times as fast as SciPy's. A wide one
is three small matrix products, whose time does not depend on the width.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.compute.jit import kernel

Image = NDArray[np.float32]

# Beyond this many sigmas lies a 16,000th of the weight, and beyond the rough reach an 80th.
REACH_SIGMAS, ROUGH_REACH_SIGMAS = 4.0, 2.5
# From this reach in voxels on, matrix products are the faster.
WIDE_FROM = 12


def bell(offsets: NDArray[Any], sigma: float) -> NDArray[np.float64]:
    """Gaussian weights at these offsets, 1 at the centre."""
    return np.asarray(np.exp(-0.5 * (offsets / max(sigma, 1e-3)) ** 2))


def blur(image: NDArray[Any], sigma_voxels: ArrayLike) -> Image:
    """Smooth the last three axes, with zeros beyond the border. One sigma, or one for each axis."""
    sigmas = np.broadcast_to(sigma_voxels, 3)
    if REACH_SIGMAS * sigmas.mean() >= WIDE_FROM:
        return separable(image, list(map(gaussian_matrix, image.shape[-3:], sigmas)))
    return _slide(image, sigmas, REACH_SIGMAS, beyond=0)


def smooth(image: NDArray[Any], sigma_voxels: ArrayLike) -> Image:
    """As `blur`, but repeating the border and reaching less far: for fields and local means."""
    return _slide(image, np.broadcast_to(sigma_voxels, 3), ROUGH_REACH_SIGMAS, beyond=1)


def gaussian_matrix(length: int, sigma_voxels: float) -> NDArray[np.float32]:
    """[new, old]: `blur` along one axis."""
    taps = np.append(_taps(sigma_voxels, REACH_SIGMAS), 0)
    taps[0] *= 2
    offsets = abs(np.subtract.outer(np.arange(length), np.arange(length)))
    return np.asarray(taps[np.minimum(offsets, len(taps) - 1)], np.float32)


def separable(image: NDArray[Any], matrices: Sequence[NDArray[Any]]) -> Image:
    """Apply one [new, old] matrix along each of the last three axes."""
    along_z, along_y, along_x = (np.asarray(matrix, np.float32) for matrix in matrices)
    *lead, depth, height, width = image.shape
    planes = along_z @ np.asarray(image, np.float32).reshape(*lead, depth, height * width)
    rows = along_y @ planes.reshape(-1, height, width)
    result = rows.reshape(-1, width) @ along_x.T
    return np.asarray(result.reshape(*lead, len(along_z), len(along_y), len(along_x)))


def _taps(sigma: float, reach_sigmas: float) -> Image:
    """From the centre outwards. The centre's is halved, because it is added from both sides."""
    taps = bell(np.arange(int(reach_sigmas * sigma + 0.5) + 1), sigma)
    taps[0] /= 2
    return np.asarray(taps / (2 * taps.sum()), np.float32)


def _slide(image: NDArray[Any], sigmas: NDArray[Any], reach_sigmas: float, beyond: int) -> Image:
    """Beyond the border lie the outermost voxels, times `beyond`."""
    volumes = np.ascontiguousarray(image, np.float32).reshape(-1, *image.shape[-3:])
    taps = tuple(_taps(sigma, reach_sigmas) for sigma in sigmas)
    out = np.empty_like(volumes)
    plane = np.empty(volumes[0, 0].size, np.float32)
    row = np.empty(image.shape[-1] + 2 * len(taps[2]), np.float32)
    for volume, smoothed in zip(volumes, out, strict=True):
        _convolve(volume.reshape(-1), taps, np.float32(beyond), plane, row, smoothed)
    return out.reshape(image.shape)


@kernel(fastmath=True)
def _add_pair(source: Any, a: Any, b: Any, out: Any, at: Any, count: Any) -> None:
    """Add two runs of `source` to one of `out`. Each of `a` and `b` is a start and a weight."""
    first, second, at = np.uint64(a[0]), np.uint64(b[0]), np.uint64(at)
    for i in range(np.uint64(count)):
        out[at + i] += a[1] * source[first + i] + b[1] * source[second + i]


@kernel(fastmath=True)
def _run(index: Any, count: Any, length: Any, weight: Any, beyond: Any) -> Any:
    """The start and weight of one of `count` runs, or of the stand-in for one past the border."""
    inside = min(max(index, 0), count - 1)
    return inside * length, weight if inside == index else weight * beyond


@kernel(fastmath=True)
def _convolve(source: Any, taps: Any, beyond: Any, plane: Any, row: Any, out: Any) -> None:
    (depth, height, width), (z, y, x) = out.shape, taps
    flat, size, margin = out.reshape(-1), plane.size, len(x)
    for k in range(depth):
        plane[:] = 0
        for t in range(len(z)):
            below = _run(k - t, depth, size, z[t], beyond)
            _add_pair(source, below, _run(k + t, depth, size, z[t], beyond), plane, 0, size)
        flat[k * size : (k + 1) * size] = 0
        for j in range(height):
            row[:] = 0
            for t in range(len(y)):
                below = _run(j - t, height, width, y[t], beyond)
                _add_pair(
                    plane, below, _run(j + t, height, width, y[t], beyond), row, margin, width
                )
            left, right = beyond * row[margin], beyond * row[margin + width - 1]
            for t in range(margin):
                row[t], row[margin + width + t] = left, right
            for t in range(margin):
                at = k * size + j * width
                _add_pair(row, (margin - t, x[t]), (margin + t, x[t]), flat, at, width)
