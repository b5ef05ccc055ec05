"""The one way to compile a hot loop.

Kernels release the GIL, so run them under `thread_map`; numba's own `parallel=True` can abort
when called from two threads. Kernels that call each other must share a file, because numba's
cache only notices changes to the caller's file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from engine.files import cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])
CACHE = str(cache_dir("numba"))


def kernel(*, fastmath: bool = False, inline: bool = False) -> Callable[[Function], Function]:
    """Compile on first call and cache on disk. `fastmath` assumes that no value is inf or NaN."""
    compiler = numba.njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath=fastmath,
        inline="always" if inline else "never",
    )

    def decorate(function: Function) -> Function:
        # numba's default, beside the source, fails in a read-only installation. The folder is
        # read when a function is decorated, so other users of numba keep their own.
        config = cast(Any, numba.config)
        theirs, config.CACHE_DIR = config.CACHE_DIR, config.CACHE_DIR or CACHE
        try:
            return cast(Function, compiler(function))
        finally:
            config.CACHE_DIR = theirs

    return decorate
