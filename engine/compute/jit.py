"""The one way to compile a hot loop.

Kernels release the GIL, so run them under `thread_map`; numba's own `parallel=True` can abort
when called from two threads. Kernels that call each other must share a file, because numba's
cache only notices changes to the caller's file.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from engine.files import cache_dir

# Read by numba at import. Its default, beside the source, fails in a read-only installation.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_dir("numba")))

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*, fastmath: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compile on first call and cache on disk. `fastmath` assumes that no value is inf or NaN."""
    compiler = numba.njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath=fastmath,
        inline="always" if inline else "never",
    )
    return cast(Callable[[Function], Function], compiler)
