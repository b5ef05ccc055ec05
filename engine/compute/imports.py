"""Quicker imports, for Kinscan's own processes."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# Kinscan never uses these. SciPy imports the first two, numba the third, and pydicom the others.
UNUSED = ("numpy.f2py", "numpy.testing", "yaml", "pydicom.examples", "PIL.ImageCms")


class _Postponing:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in UNUSED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def postpone_unused_imports() -> None:
    """From now on, each of UNUSED is loaded only if something in it is asked for."""
    sys.meta_path.insert(0, _Postponing)


def import_to_stay(*modules: str) -> None:
    """Import modules without searching their many objects for garbage again and again."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.unfreeze()  # That has made them old, without a search.
        gc.enable()
