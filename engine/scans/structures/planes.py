"""Structures that were drawn plane by plane, brought onto a scan's slices."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from engine.errors import ScanError
from engine.scans.volume import Grid

# Positions are rounded text. A figure that leans more than this would belong to two slices.
FLAT_WITHIN_VOXELS = 0.5
SAME_PLANE_VOXELS = 0.05
# Planes further apart than the thickest slices were drawn singly, and stand for no others.
THICKEST_PLANE_MM = 10.5

Points = NDArray[np.float64]


def flat_axis(figures_zyx: Sequence[Points]) -> int:
    """Return the axis of the scan along which each figure, given by its corners, is flat."""
    extents = np.max([np.ptp(points, axis=0) for points in figures_zyx], axis=0)
    if extents.min() > FLAT_WITHIN_VOXELS:
        raise ScanError(
            "The structures were drawn on slices that lie at an angle to this scan’s. "
            "Open the series on which they were drawn."
        )
    return int(extents.argmin())


def stack(
    heights: Points,
    draw: Callable[[Sequence[int], tuple[int, ...]], NDArray[np.bool_]],
    axis: int,
    onto: Grid,
    step_mm: float = 0.0,
) -> NDArray[np.bool_]:
    """Give each slice along `axis` the nearest plane of figures, if one is near enough.

    `heights` are the figures' indices along the axis, and `draw` makes a slice of some shape from
    the figures of one plane. Without `step_mm`, the planes' distance is taken from the heights.
    """
    order = np.argsort(heights)
    planes = np.split(order, np.flatnonzero(np.diff(heights[order]) > SAME_PLANE_VOXELS) + 1)
    levels = heights[[plane[0] for plane in planes]]
    gaps, slice_mm = np.diff(levels), onto.spacing_mm[axis]
    step = step_mm / slice_mm or (float(np.percentile(gaps, 10)) if len(gaps) else 1.0)
    step = max(1.0, step) if step * slice_mm <= THICKEST_PLANE_MM else 1.0
    # A plane reaches halfway to a neighbour, and half a step where it has none.
    reach = np.concatenate([[step], np.where(gaps < 1.5 * step, gaps, step), [step]]) / 2
    borders = np.ceil([levels - reach[:-1] - 1e-3, levels + reach[1:] - 1e-3])
    starts, stops = borders.clip(0, onto.shape[axis]).astype(int)
    voxels = np.zeros(onto.shape, bool)
    slices = np.moveaxis(voxels, axis, 0)
    for plane, start, stop in zip(planes, starts, stops, strict=True):
        if start < stop:
            slices[start:stop] = draw(plane.tolist(), slices.shape[1:])
    return voxels


def inside(polygons: Sequence[Points], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return the pixels whose centres lie within an odd number of polygons of (row, column)."""
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    first, last = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0)).clip(0, shape[0]).astype(int)
    counts = last - first
    edges = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(edges)) - (np.cumsum(counts) - counts - first)[edges]
    start, along = starts[edges], (ends - starts)[edges]
    columns = start[:, 1] + (rows - start[:, 0]) * along[:, 1] / along[:, 0]
    crossings = np.zeros((shape[0], shape[1] + 1), np.uint8)
    np.bitwise_xor.at(crossings, (rows, np.ceil(columns).clip(0, shape[1]).astype(int)), 1)
    return np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1].astype(bool)
