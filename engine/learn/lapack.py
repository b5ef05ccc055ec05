"""LAPACK routines that run beside other threads, which SciPy's wrappers would keep waiting."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def lapack(name: str, *arguments: bytes | int | NDArray[Any]) -> int:
    """Call a routine with all its arguments but the last, `info`, which is returned.

    Matrices are read in Fortran's order, which is the same for a symmetric one.
    """
    info = np.zeros(1, np.intc)
    arrays = [
        np.asarray(one, np.intc if isinstance(one, int) else None) for one in (*arguments, info)
    ]
    assert all(one.flags.forc and one.dtype != np.float32 for one in arrays)
    _routine(name)(*(ctypes.c_void_p(one.ctypes.data) for one in arrays))
    return int(info[0])


@cache
def _routine(name: str) -> Any:
    from scipy.linalg import cython_lapack

    capsule, thing = cython_lapack.__pyx_capi__[name], ctypes.py_object
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, thing)(("PyCapsule_GetName", ctypes.pythonapi))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, thing, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.CFUNCTYPE(None)(address_of(capsule, name_of(capsule)))
