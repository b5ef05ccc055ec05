"""From a file's stored numbers to a Volume's voxels, without a second copy of the scan."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.scans.geometry import file_order_view, upright_grid
from engine.scans.sources import reading
from engine.scans.volume import PADDING_HU, Grid

INT16 = np.iinfo(np.int16)
# Only CT has values this far below zero.
CT_HAS_VALUES_BELOW = -500


class NeedsFloatError(Exception):
    """Raised by `rescale_into` for values that int16 cannot hold."""


def assemble(file_grid: Grid, fill: Callable[[NDArray[Any]], None]) -> NDArray[Any]:
    """Upright voxels, which `fill` writes in the file's axis order by `rescale_into`.

    They are int16 where that is exact. Otherwise `fill` runs again, on float32.
    """

    def filled(dtype: type) -> NDArray[Any]:
        with reading("The scan"):
            voxels: NDArray[Any] = np.empty(upright_grid(file_grid).shape, dtype)
        fill(file_order_view(voxels, file_grid))
        return voxels

    try:
        return filled(np.int16)
    except NeedsFloatError:
        pass  # Leaving the handler frees the first attempt.
    with np.errstate(over="ignore", invalid="ignore"):
        return _made_finite(filled(np.float32))


def rescale_into(
    out: NDArray[Any], stored: NDArray[Any], slope: float = 1.0, intercept: float = 0.0
) -> None:
    """Write `stored * slope + intercept`."""
    if out.dtype == np.float32:
        out[...] = (
            stored if (slope, intercept) == (1, 0) else stored * np.float64(slope) + intercept
        )
        return
    whole = all(float(n).is_integer() and abs(n) <= INT16.max for n in (slope, intercept))
    if stored.dtype.kind == "f" or not whole:
        raise NeedsFloatError
    if (slope, intercept) == (1, 0) and np.can_cast(stored.dtype, np.int16):
        out[...] = stored
        return
    ends = [int(end) * slope + intercept for end in (stored.min(), stored.max())]
    if min(ends) < INT16.min or max(ends) > INT16.max:
        raise NeedsFloatError
    # The results fit, so steps that wrap around in 16 bits still end on the right value.
    same_bits = stored.dtype == np.uint16
    narrow = stored.view(np.int16) if same_bits else stored.astype(np.int16, copy=False)
    np.add(narrow if slope == 1 else narrow * np.int16(slope), np.int16(intercept), out=out)


def _made_finite(voxels: NDArray[np.float32]) -> NDArray[np.float32]:
    """NaN and infinity mean that nothing was measured: padding in a CT, else background."""
    spoilt = [plane for plane in voxels if not np.isfinite(plane).all()]
    if spoilt:
        is_ct = any(((p < CT_HAS_VALUES_BELOW) & np.isfinite(p)).mean() > 0.01 for p in voxels)
        for plane in spoilt:
            plane[~np.isfinite(plane)] = PADDING_HU if is_ct else 0
    return voxels
