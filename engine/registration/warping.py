"""Images, label maps and fields sampled between their voxels, as every registration needs.

A field is float32 [axis, z, y, x] and counts in voxels of its own grid. Beyond the border an
array repeats its outermost voxels. A field has at least two voxels along every axis.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import float32, float64, int32
from numpy.typing import NDArray

from engine.compute.gaussian import Image, separable
from engine.compute.jit import read_only
from engine.registration import warp_kernels as kernels

Field = NDArray[np.float32]
Labels = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class CoarseField:
    """A field of `shape` that is held only at every so many voxels, and counts in those steps."""

    nodes: Field
    strides: NDArray[np.int_]
    shape: tuple[int, ...]

    def at(self, strides: NDArray[np.int_]) -> "CoarseField":
        """The same displacements at other nodes."""
        factors = self.strides / strides
        if (factors == 1).all():
            return self
        scaled = self.nodes * factors.astype(np.float32).reshape(3, 1, 1, 1)
        nodes = enlarge(scaled, factors, tuple(-(-np.array(self.shape) // strides)))
        return CoarseField(nodes, strides, self.shape)

    def full(self) -> Field:
        return self.at(np.ones(3, int)).nodes

    def within(self, box: tuple[slice, ...]) -> Field:
        """The part of `full` in a box of voxels."""
        sizes = zip(self.shape, self.nodes.shape[1:], self.strides, box, strict=True)
        scaled = self.nodes * self.strides.astype(np.float32).reshape(3, 1, 1, 1)
        return separable(scaled, [tents(*size)[span] for *size, span in sizes])


def at_rest(shape: tuple[int, ...]) -> Field:
    """The field that moves nothing."""
    return np.zeros((3, *shape), np.float32)


def unmoved(shape: tuple[int, ...]) -> CoarseField:
    """As `at_rest`, without the memory."""
    return CoarseField(at_rest((2, 2, 2)), np.array(shape) + 1, shape)


def as_coarse(field: Field | CoarseField) -> CoarseField:
    if isinstance(field, CoarseField):
        return field
    return CoarseField(field, np.ones(3, int), field.shape[1:])


def warp(
    image: Image, field: Field | CoarseField, to_image: NDArray[Any], *, nearest: bool = False
) -> Image:
    """`image` at x + field(x), which the 4×4 `to_image` takes to the image's own voxels."""
    return _warped(kernels.fill_warped, _fixed(image), field, to_image, nearest)


def warp_labels(
    labels: NDArray[Any],
    field: Field | CoarseField,
    to_labels: NDArray[Any],
    *,
    nearest: bool = False,
) -> Labels:
    """As `warp`, taking the label with the largest trilinear weight. Outside is label 0."""
    return _warped(kernels.fill_labels, _fixed(labels, int32), field, to_labels, nearest)


def _warped(
    fill: Any, array: NDArray[Any], field: Field | CoarseField, matrix: NDArray[Any], nearest: bool
) -> NDArray[Any]:
    field, (array, matrix) = as_coarse(field), _two_deep(array, matrix)
    out, nodes = np.empty(field.shape, array.dtype), _fixed(field.nodes)
    way = nodes, tuple(field.strides.astype(float32)), _numbers(matrix, float32), nearest
    fill(array, way, *kernels.row_for(max(out.shape[2], nodes.shape[3])), out)
    return out


def placed(
    image: NDArray[Any],
    to_image: NDArray[Any],
    shape: tuple[int, ...],
    only: NDArray[np.bool_] | bool,
) -> Image:
    """`image` where the 4×4 `to_image` takes the voxels of `shape`, but zero beyond its border.

    It is zero too outside the mask `only`, which saves the time for those voxels.
    """
    out, wanted = np.zeros(shape, float32), np.empty(shape, np.int8)
    wanted[:] = only
    image, to_image = _two_deep(_fixed(image), to_image)
    kernels.fill_placed(image, _numbers(to_image, float64), wanted, out)
    return out


def layers(
    image: Image, to_image: NDArray[Any], lowest: Image, count: int, only: NDArray[np.bool_] | bool
) -> Image:
    """As `placed`, at (row, column, `lowest` + layer): so many layers above a curved surface.

    `lowest` and `only` go by row and column.
    """
    out, wanted = np.zeros((*lowest.shape, count), float32), np.empty(lowest.shape, bool)
    wanted[:] = only
    image, to_image = _two_deep(_fixed(image), to_image)
    kernels.fill_layers(image, _numbers(to_image, float32), _fixed(lowest), wanted, out)
    return out


def values_at(image: Image, index_zyx: NDArray[np.floating]) -> Image:
    """Trilinear values at points [3, ...]; zero outside the image."""
    out = np.empty(index_zyx.shape[1:], np.float32)
    points = _fixed(index_zyx, float64).reshape(3, -1)
    kernels.fill_values(_fixed(image), points, out.reshape(-1))
    return out


def tents(voxels: int, nodes: int, step: float, first: float = 0) -> NDArray[np.float32]:
    """[voxel, node]: linear interpolation between nodes that lie `step` voxels apart.

    The first voxel lies at node `first`.
    """
    apart = np.clip(first + np.arange(voxels) / step, 0, nodes - 1)[:, None] - np.arange(nodes)
    return np.asarray(np.maximum(1 - np.abs(apart), 0), np.float32)


def enlarge(array: Image, factors: NDArray[Any], shape: tuple[int, ...]) -> Image:
    """The last three axes on a grid with `factors` times as many voxels, cut to `shape`."""
    return separable(array, list(map(tents, shape, array.shape[-3:], factors)))


def compose(first: Field, then: Field) -> Field:
    """The displacement of moving by `first` and, from where that lands, by `then`."""
    out = np.empty(first.shape, np.float32)
    way = _fixed(first), (float32(1),) * 3, _numbers(np.eye(4), float32), False
    kernels.fill_composed(_fixed(then), way, *kernels.row_for(first.shape[-1]), out)
    return out


def _fixed(array: NDArray[Any], dtype: type = float32) -> NDArray[Any]:
    """An input in the one form that the kernels are compiled for."""
    return read_only(np.ascontiguousarray(array, dtype))


def _two_deep(array: NDArray[Any], matrix: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Split a lone slice in two, since the kernels read pairs of voxels and check no index."""
    for axis in np.flatnonzero(np.equal(array.shape, 1)):
        array, matrix = read_only(array.repeat(2, axis)), matrix.astype(float64)
        matrix[axis] = 2 * matrix[axis] + [0, 0, 0, 0.5]
    return array, matrix


def _numbers(matrix: NDArray[Any], dtype: type) -> tuple[Any, ...]:
    """A tuple stays in registers, where an array would be read again after every write."""
    return tuple(matrix[:3].astype(dtype).ravel())
