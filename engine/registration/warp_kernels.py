"""The loops of `warping`, which take eight voxels of a row at a time.

A `way` says where voxels land: it holds a field's nodes, their strides, the 3×4 matrix that follows
the field, and whether the nearest voxel is wanted.
"""

from typing import Any

import numpy as np
from numpy import float32, float64, int32
from numpy.typing import NDArray

from engine.compute.gaussian import Image
from engine.compute.jit import kernel
from engine.compute.lanes import (
    LANES,
    counting,
    floor,
    in_any,
    lanes_of,
    load,
    pairs,
    rint,
    store,
    where,
)


def row_for(width: int) -> tuple[NDArray[np.int32], Image]:
    """Room for `_locate_row`."""
    return np.zeros(width + LANES, int32), np.zeros((6, width + LANES), float32)


@kernel(lanes=True, inner=True)
def _times(m: Any, z: Any, y: Any, x: Any) -> Any:
    """Points under a 3×4 matrix."""
    return (
        z * m[0] + m[3] + y * m[1] + x * m[2],
        z * m[4] + m[7] + y * m[5] + x * m[6],
        z * m[8] + m[11] + y * m[9] + x * m[10],
    )


@kernel(lanes=True, inner=True)
def _within(points: Any, shape: Any, margin: float) -> Any:
    z, y, x = points
    inside = (min(min(z, y), x) >= -margin) & (shape[0] - 1 + margin >= z)
    return inside & (shape[1] - 1 + margin >= y) & (shape[2] - 1 + margin >= x)


@kernel(lanes=True, inner=True)
def _split(at: Any, length: int) -> Any:
    """Along one axis: the voxel below each point, and how far past it the point lies."""
    at = min(max(at, 0), length - 1)
    below = min(floor(at), length - 2)
    return lanes_of(below, int32), at - below


@kernel(lanes=True, inner=True)
def _cells(z: Any, y: Any, x: Any, shape: Any) -> Any:
    """The flat index of the corner below each point, and how far past it the point lies."""
    (k, fz), (j, fy), (i, fx) = _split(z, shape[0]), _split(y, shape[1]), _split(x, shape[2])
    return (k * shape[1] + j) * shape[2] + i, fz, fy, fx


@kernel(lanes=True, inner=True)
def _between(low: Any, high: Any, way: Any) -> Any:
    return low * (1 - way) + high * way


@kernel(lanes=True, inner=True)
def _corners(array: Any, start: int, cells: Any, shape: Any) -> Any:
    """The eight values around each cell, of the volume that begins at flat index `start`."""
    corner, row, above = cells[0], shape[2], start + shape[1] * shape[2]
    (a, b), (c, d) = pairs(array, start, corner), pairs(array, start + row, corner)
    (e, f), (g, h) = pairs(array, above, corner), pairs(array, above + row, corner)
    return a, b, c, d, e, f, g, h


@kernel(lanes=True, inner=True)
def _trilinear(corners: Any, cells: Any) -> Any:
    (a, b, c, d, e, f, g, h), (_, fz, fy, fx) = corners, cells
    low = _between(_between(a, b, fx), _between(c, d, fx), fy)
    return _between(low, _between(_between(e, f, fx), _between(g, h, fx), fy), fz)


@kernel(lanes=True, inner=True)
def _nearest(array: Any, cells: Any) -> Any:
    """The values at points that lie right on voxels."""
    corner, fz, fy, fx = cells
    rows = lanes_of(fz, int32) * array.shape[1] + lanes_of(fy, int32)
    left, right = pairs(array, 0, corner + rows * array.shape[2])
    return where(fx > 0, right, left)


@kernel(lanes=True, inner=True)
def _interpolate_row(nodes: Any, strides: Any, k: int, j: int, width: int, ways: Any) -> None:
    """Fill the first three of `ways` with a coarse field along one row of voxels."""
    (_, depth, height, count), room = nodes.shape, ways.shape[1]
    z, y = min(k / strides[0], depth - 1), min(j / strides[1], height - 1)
    low, near = min(int(z), depth - 2), min(int(y), height - 2)
    fz, fy = z - low, y - near
    for axis in range(3):
        for i in range(0, count, LANES):
            at, left = ((axis * depth + low) * height + near) * count + i, count - i
            below = _between(load(nodes, at, left), load(nodes, at + count, left), fy)
            at += height * count
            above = _between(load(nodes, at, left), load(nodes, at + count, left), fy)
            store(ways, (3 + axis) * room + i, LANES, _between(below, above, fz) * strides[axis])
    for i in range(0, width, LANES):
        node, fx = _split(lanes_of(counting() + i, float32) / strides[2], count)
        for axis in range(3):
            before, after = pairs(ways, (3 + axis) * room, node)
            store(ways, axis * room + i, LANES, _between(before, after, fx))


@kernel(lanes=True, inner=True)
def _locate_row(way: Any, k: int, j: int, width: int, shape: Any, corners: Any, ways: Any) -> None:
    """Note the `_cells` in which a row's voxels land, and in the fourth of `ways` if inside.

    The processor overlaps short loops better, so reading the image is left to another.
    """
    (nodes, strides, matrix, nearest), room = way, ways.shape[1]
    first, apart = (k * nodes.shape[2] + j) * width, nodes.size // 3
    if strides[0] * strides[1] * strides[2] > 1:
        _interpolate_row(nodes, strides, k, j, width, ways)
    for i in range(0, width, LANES):
        if strides[0] * strides[1] * strides[2] > 1:
            z, y = load(ways, i, LANES), load(ways, room + i, LANES)
            x = load(ways, 2 * room + i, LANES)
        else:
            z, y = load(nodes, first + i, width - i), load(nodes, first + apart + i, width - i)
            x = load(nodes, first + 2 * apart + i, width - i)
        z, y, x = _times(matrix, z + k, y + j, x + (counting() + i))
        if nearest:
            z, y, x = rint(z), rint(y), rint(x)
        inside = where(_within((z, y, x), shape, 0.5), lanes_of(1, float32), 0)
        corner, fz, fy, fx = _cells(z, y, x, shape)
        store(corners, i, LANES, corner)
        store(ways, i, LANES, fz)
        store(ways, room + i, LANES, fy)
        store(ways, 2 * room + i, LANES, fx)
        store(ways, 3 * room + i, LANES, inside)


@kernel(lanes=True, inner=True)
def _located(corners: Any, ways: Any, i: int) -> Any:
    """The `_cells` of a located row, from voxel `i` on."""
    room = ways.shape[1]
    fz, fy = load(ways, i, LANES), load(ways, room + i, LANES)
    return load(corners, i, LANES), fz, fy, load(ways, 2 * room + i, LANES)


@kernel(lanes=True)
def fill_warped(image: Any, way: Any, corners: Any, ways: Any, out: Any) -> None:
    (depth, height, width), shape, nearest = out.shape, image.shape, way[3]
    for k in range(depth):
        for j in range(height):
            _locate_row(way, k, j, width, shape, corners, ways)
            for i in range(0, width, LANES):
                cells = _located(corners, ways, i)
                if nearest:
                    values = _nearest(image, cells)
                else:
                    values = _trilinear(_corners(image, 0, cells, shape), cells)
                store(out, (k * height + j) * width + i, width - i, values)


@kernel(lanes=True)
def fill_labels(labels: Any, way: Any, corners: Any, ways: Any, out: Any) -> None:
    (depth, height, width), shape, nearest = out.shape, labels.shape, way[3]
    for k in range(depth):
        for j in range(height):
            _locate_row(way, k, j, width, shape, corners, ways)
            for i in range(0, width, LANES):
                cells = _located(corners, ways, i)
                if nearest:
                    won = _nearest(labels, cells)
                else:
                    won = _weightiest(_corners(labels, 0, cells, shape), cells)
                won = where(load(ways, 3 * ways.shape[1] + i, LANES) > 0, won, 0)
                store(out, (k * height + j) * width + i, width - i, won)


@kernel(lanes=True, inner=True)
def _weightiest(corners: Any, cells: Any) -> Any:
    """The label with the largest trilinear weight; of equals, the first."""
    a, b, c, d, e, f, g, h = corners
    won, most, one = a, lanes_of(0, float32), lanes_of(1, float32)
    for label in corners:
        has = (
            where(a == label, one, 0),
            where(b == label, one, 0),
            where(c == label, one, 0),
            where(d == label, one, 0),
            where(e == label, one, 0),
            where(f == label, one, 0),
            where(g == label, one, 0),
            where(h == label, one, 0),
        )
        weight = _trilinear(has, cells)
        won, most = where(weight > most, label, won), max(weight, most)
        if not in_any(most < 0.5):
            break
    return won


@kernel(lanes=True)
def fill_composed(then: Any, way: Any, corners: Any, ways: Any, out: Any) -> None:
    first, shape, size = way[0], then.shape[1:], then.size // 3
    for k in range(shape[0]):
        for j in range(shape[1]):
            _locate_row(way, k, j, shape[2], shape, corners, ways)
            for start in (0, size, 2 * size):
                for i in range(0, shape[2], LANES):
                    at, left = start + (k * shape[1] + j) * shape[2] + i, shape[2] - i
                    cells = _located(corners, ways, i)
                    further = _trilinear(_corners(then, start, cells, shape), cells)
                    store(out, at, left, load(first, at, left) + further)


@kernel(lanes=True, inner=True)
def _value_or_zero(image: Any, points: Any) -> Any:
    cells = _cells(points[0], points[1], points[2], image.shape)
    values = _trilinear(_corners(image, 0, cells, image.shape), cells)
    return where(_within(points, image.shape, 0.0), values, 0)


@kernel(lanes=True)
def fill_placed(image: Any, matrix: Any, wanted: Any, out: Any) -> None:
    depth, height, width = out.shape
    for k in range(depth):
        for j in range(height):
            for i in range(0, width, LANES):
                at = (k * height + j) * width + i
                points = _times(matrix, k, j, lanes_of(counting() + i, float64))
                these = load(wanted, at, width - i) > 0
                if in_any(these & _within(points, image.shape, 0.0)):
                    store(out, at, width - i, where(these, _value_or_zero(image, points), 0))


@kernel(lanes=True)
def fill_values(image: Any, points: Any, out: Any) -> None:
    count = len(out)
    for at in range(0, count, LANES):
        z, y = load(points, at, count - at), load(points, count + at, count - at)
        x = load(points, 2 * count + at, count - at)
        store(out, at, count - at, _value_or_zero(image, (z, y, x)))


@kernel(lanes=True)
def fill_layers(image: Any, matrix: Any, lowest: Any, wanted: Any, out: Any) -> None:
    rows, columns, count = out.shape
    for row in range(rows):
        for column in range(columns):
            for n in range(0, count if wanted[row, column] else 0, LANES):
                heights = lanes_of(counting() + n, float32) + lowest[row, column]
                points = _times(matrix, float32(row), float32(column), heights)
                at = (row * columns + column) * count + n
                store(out, at, count - n, _value_or_zero(image, points))
