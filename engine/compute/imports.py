"""Spare Kinscan's own processes the modules that libraries import for work that it never asks."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# SciPy imports the first two with all of NumPy, numba the third, and pydicom the others.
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
