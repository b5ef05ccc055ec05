"""Grey erosion and dilation by a ball, as SciPy gives them but several times as fast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def eroded(image: NDArray[Any], ball: NDArray[np.bool_]) -> NDArray[Any]:
    """The minimum under a ball, each of whose rows is one run around its middle."""
    return _extreme(np.minimum, image, ball)


def dilated(image: NDArray[Any], ball: NDArray[np.bool_]) -> NDArray[Any]:
    """The maximum under such a ball."""
    return _extreme(np.maximum, image, ball)


def _extreme(pick: np.ufunc, image: NDArray[Any], ball: NDArray[np.bool_]) -> NDArray[Any]:
    """The extreme of a run is that of the next shorter one and of its two new ends."""
    reach, (depth, height, width) = np.array(ball.shape) // 2, image.shape
    padded, lengths = np.pad(image, np.c_[reach, reach], "symmetric"), ball.sum(axis=2)
    runs, out = padded[..., reach[2] :][..., :width].copy(), image.copy()
    for half in range(reach[2] + 1):
        for start in {reach[2] - half, reach[2] + half}:
            pick(runs, padded[..., start : start + width], out=runs)
        for z, y in np.argwhere(lengths == 2 * half + 1):
            pick(out, runs[z : z + depth, y : y + height], out=out)
    return out
