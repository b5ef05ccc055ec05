"""How a mismatch changes with the fields that `warping` applies, for fits that descend it."""

from typing import Any

import numpy as np
from numpy import float32, uint64
from numpy.typing import NDArray

from engine.compute.jit import kernel
from engine.registration.imaging import Image
from engine.registration.warping import Field


def compose_gradients(first: Field, then: Field, gradient: Field) -> tuple[Field, Field]:
    """Carry a gradient with respect to `compose(first, then)` back to its two arguments."""
    of_first, of_then = gradient.copy(), np.zeros_like(then)
    _compose_gradients(first, then, of_first, of_then)
    return of_first, of_then


def mismatch(images: Image, fields: Field, where: NDArray[np.bool_]) -> tuple[float, Field]:
    """Half the summed squared difference of two images, each moved by its field; its gradient."""
    gradient = np.zeros_like(fields)
    return _mismatch(images, fields, where, gradient), gradient


@kernel(fastmath=True, inner=True)
def _cell(z: Any, y: Any, x: Any, shape: Any) -> Any:
    """The flat index of the corner below a point, and how far past it the point lies."""
    z = min(max(z, float32(0)), float32(shape[0] - 1))
    y = min(max(y, float32(0)), float32(shape[1] - 1))
    x = min(max(x, float32(0)), float32(shape[2] - 1))
    k, j, i = min(int(z), shape[0] - 2), min(int(y), shape[1] - 2), min(int(x), shape[2] - 2)
    return (k * shape[1] + j) * shape[2] + i, z - float32(k), y - float32(j), x - float32(i)


@kernel(fastmath=True, inner=True)
def _sample(flat: Any, start: Any, cell: Any, shape: Any) -> Any:
    """Trilinear value and its slopes along z, y and x. Unsigned indices skip numba's wraparound."""
    corner, fz, fy, fx = cell
    at, one = uint64(start + corner), uint64(1)
    row, plane = uint64(shape[2]), uint64(shape[1] * shape[2])
    a, b, c, d = flat[at], flat[at + row], flat[at + plane], flat[at + plane + row]
    da, db = flat[at + one] - a, flat[at + row + one] - b
    dc, dd = flat[at + plane + one] - c, flat[at + plane + row + one] - d
    a, b, c, d = a + fx * da, b + fx * db, c + fx * dc, d + fx * dd
    low, high = a + fy * (b - a), c + fy * (d - c)
    dx_low, dx_high = da + fy * (db - da), dc + fy * (dd - dc)
    dy = (b - a) + fz * ((d - c) - (b - a))
    return low + fz * (high - low), high - low, dy, dx_low + fz * (dx_high - dx_low)


@kernel(fastmath=True, inner=True)
def _corner(number: Any, cell: Any, shape: Any) -> Any:
    """The flat index and trilinear weight of one of a cell's eight corners."""
    corner, fz, fy, fx = cell
    k, j, i, one = number >> 2, (number >> 1) & 1, number & 1, float32(1)
    weight = (fz if k else one - fz) * (fy if j else one - fy) * (fx if i else one - fx)
    return corner + (k * shape[1] + j) * shape[2] + i, weight


@kernel(fastmath=True, inner=True)
def _moved(field: Any, k: Any, j: Any, i: Any) -> Any:
    z, y, x = field[0, k, j, i], field[1, k, j, i], field[2, k, j, i]
    return z + float32(k), y + float32(j), x + float32(i)


@kernel(fastmath=True)
def _compose_gradients(first: Any, then: Any, of_first: Any, of_then: Any) -> None:
    flat, shape, size = then.reshape(-1), then.shape[1:], then.size // 3
    spread = of_then.reshape(-1)
    for k in range(shape[0]):
        for j in range(shape[1]):
            for i in range(shape[2]):
                pull = of_first[0, k, j, i], of_first[1, k, j, i], of_first[2, k, j, i]
                if pull[0] == 0 and pull[1] == 0 and pull[2] == 0:
                    continue
                z, y, x = _moved(first, k, j, i)
                cell = _cell(z, y, x, shape)
                for axis in range(3):
                    _, dz, dy, dx = _sample(flat, axis * size, cell, shape)
                    of_first[0, k, j, i] += pull[axis] * dz
                    of_first[1, k, j, i] += pull[axis] * dy
                    of_first[2, k, j, i] += pull[axis] * dx
                    for number in range(8):
                        at, weight = _corner(number, cell, shape)
                        spread[uint64(axis * size + at)] += weight * pull[axis]


@kernel(fastmath=True)
def _mismatch(images: Any, fields: Any, where: Any, gradient: Any) -> float:
    flat, shape, total = images.reshape(-1), where.shape, 0.0
    field_a, field_b = fields[0], fields[1]
    for k in range(shape[0]):
        for j in range(shape[1]):
            for i in range(shape[2]):
                if where[k, j, i]:
                    z, y, x = _moved(field_a, k, j, i)
                    a = _sample(flat, 0, _cell(z, y, x, shape), shape)
                    z, y, x = _moved(field_b, k, j, i)
                    b = _sample(flat, where.size, _cell(z, y, x, shape), shape)
                    difference = a[0] - b[0]
                    total += difference * difference
                    for axis in range(3):
                        gradient[0, axis, k, j, i] = difference * a[axis + 1]
                        gradient[1, axis, k, j, i] = -difference * b[axis + 1]
    return total / 2
