"""The one way to compile a hot loop.

Kernels release the GIL, so run them under `thread_map`; numba's own `parallel=True` can abort
when called from two threads. Kernels that call each other must share a file, because the cache
only notices changes to the caller's file.
"""

import pickle
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, compiler, serialize
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys
from numpy.typing import NDArray
from xxhash import xxh3_128

from engine.files import cache_dir, read_cached, write_cached

Function = TypeVar("Function", bound=Callable[..., Any])
CACHE = cache_dir("kernels")
SHARED_SOURCES = __file__, Path(__file__).with_name("lanes.py")


def kernel(
    *, fastmath: bool = False, inline: bool = False, inner: bool = False, lanes: bool = False
) -> Callable[[Function], Function]:
    """Compile on first call and cache on disk. `fastmath` assumes that no value is inf or NaN.

    An `inner` kernel can only be called by others and is stored with them, so it compiles faster.
    One that works on `lanes` can make no arrays, and so spends no time on counting references.
    """
    compiled = cast(Any, numba.njit)(
        nogil=True,
        error_model="numpy",
        fastmath=fastmath,
        inline="always" if inline else "never",
        forceinline=lanes and inner,
        _nrt=not lanes,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=inner,
    )

    def decorate(function: Function) -> Function:
        dispatcher = compiled(function)
        if not inner:
            dispatcher._cache = _KernelCache(function)
        return cast(Function, dispatcher)

    return decorate


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view for a kernel, which would else be compiled again for a read-only array."""
    view = array.view()
    view.flags.writeable = False
    return view


def stored_path(module: str, name: str, argument_types: str) -> Path:
    """Return the file for a kernel as its source now is. This does not import its module."""
    processor = cpu_target.target_context.codegen().magic_tuple()
    made_for = module, argument_types, processor, numba.__version__, sys.version
    key = xxh3_128(repr(made_for).encode())
    for source in (*SHARED_SOURCES, cast(Any, find_spec(module)).origin):
        key.update(Path(source).read_bytes())
    return CACHE / f"{name}-{key.hexdigest()}"


class _KernelCache(caching.NullCache):
    """One checked file for each kernel, argument types and processor, wherever Kinscan lies.

    numba's own cache cannot recover from a damaged file, and before it loads a kernel it imports
    the whole compiler, which takes longer than many commands.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: object, target_context: Any) -> object:
        if (stored := read_cached(self._path(sig))) is None:
            return None
        rtsys.initialize(target_context)
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(stored))

    def save_overload(self, sig: object, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # Those are addresses of this process.
            write_cached(self._path(sig), serialize.dumps(cres._reduce()))

    def _path(self, sig: object) -> Path:
        return stored_path(self._function.__module__, self._function.__name__, repr(sig))
