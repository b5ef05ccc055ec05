"""The coarse grid on which the lungs are found, and the way back to the scan's own voxels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.pieces import label_pieces
from engine.compute.threads import thread_map
from engine.scans.geometry import bounding_box
from engine.scans.volume import PADDING_BELOW_HU, Volume

Cells = NDArray[np.bool_]
Labels = NDArray[np.uint8]
Box = tuple[slice, slice, slice]

IN_PLANE = (1, 2)
ALL_AXES = (0, 1, 2)

# Fine enough to keep the lungs apart from the room, coarse enough to average noise away.
CELL_MM = 2.5
# Separate slices have no neighbours to settle doubts, and cost little.
PLANAR_CELL_MM = 1.7
# About half-way between lung and chest wall, so the border lies on the pleura.
LUNG_BELOW_HU = -400
AIR_HU = -1000
# Air reads within this of a scan's darkest cells. If those are further off, they are lung.
AIR_SPREAD_HU, MOST_OFFSET_HU = 30, 110
# A thinner slab shows too little of the lungs' shape to fit the atlas to.
LEAST_ATLAS_SLAB_MM, LEAST_ATLAS_CELLS = 40.0, 8


@dataclass(frozen=True, eq=False)
class Coarse:
    """In-plane block means of every `step[0]`-th slice."""

    hu: NDArray[np.float32]  # less `offset_hu`, so that air reads -1000
    unseen: Cells  # outside the field of view; `hu` reads as water there
    step: tuple[int, int, int]
    cell_mm: NDArray[np.float64]
    sources: NDArray[np.intp]  # the scan's slice for each of these
    planar: bool  # neighbouring slices do not touch
    filled: Cells  # [y, x] at full resolution: the scanner's constant fill around its field
    offset_hu: float  # how far above -1000 the scan's air reads

    @property
    def cell_cm2(self) -> float:
        return float(self.cell_mm[1] * self.cell_mm[2]) / 100

    @property
    def cell_ml(self) -> float:
        return float(self.cell_mm.prod()) / 1000

    @property
    def takes_atlas(self) -> bool:
        """Whether these cells are a volume that the atlas can be fitted to."""
        deep = len(self.hu) * self.cell_mm[0] >= LEAST_ATLAS_SLAB_MM
        return bool(deep and min(self.hu.shape) >= LEAST_ATLAS_CELLS and not self.planar)

    def cells_at(self, indices: Iterable[NDArray[Any]]) -> list[NDArray[np.intp]]:
        """For the scan's indices along z, y and x, those of the cells that hold them."""
        return [
            np.minimum((along + 0.5) // step, size - 1).astype(np.intp)
            for along, step, size in zip(indices, self.step, self.hu.shape, strict=True)
        ]

    def voxels_in(self, cells: Cells, shape: tuple[int, ...]) -> NDArray[np.intp]:
        """The flat indices of the voxels that the cells hold, in a scan of this shape."""
        holders = self.cells_at(np.arange(size) for size in shape)
        return voxels_held(cells, holders, (0, 0, 0), shape)

    def voxel_box(self, box: Box, shape: tuple[int, ...]) -> Box:
        """The voxels of a box of cells, in a scan of this shape."""
        z, y, x = (
            slice(span.start * step, size if span.stop == cells else span.stop * step)
            for span, step, cells, size in zip(box, self.step, self.hu.shape, shape, strict=True)
        )
        return z, y, x

    def sampled(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """The voxel in the middle of each cell."""
        z, y, x = (
            np.minimum(np.arange(cells) * step + (step - 1) // 2, size - 1)
            for cells, step, size in zip(self.hu.shape, self.step, voxels.shape, strict=True)
        )
        return np.asarray(voxels.take(z, 0).take(y, 1).take(x, 2))

    def cells(self, length_mm: float) -> int:
        """A length within the slice, as at least one cell."""
        return max(1, round(length_mm / self.cell_mm[2]))

    def cropped(self, box: Box) -> "Coarse":
        return replace(
            self, hu=self.hu[box].copy(), unseen=self.unseen[box], sources=self.sources[box[0]]
        )


def coarsen(volume: Volume) -> Coarse:
    voxels, spacing_mm = volume.voxels, volume.grid.spacing_mm
    planar = volume.sampling != "contiguous" or len(voxels) == 1
    steps = np.rint((PLANAR_CELL_MM if planar else CELL_MM) / spacing_mm)
    sz, sy, sx = (int(step) for step in np.clip(steps, 1, voxels.shape))
    sz = 1 if planar else sz
    ny, nx = voxels.shape[1] // sy, voxels.shape[2] // sx
    acquired = np.setdiff1d(np.arange(len(voxels)), volume.missing_slices)
    wanted = np.arange(0, len(voxels), sz) + (sz - 1) // 2
    sources = acquired[np.minimum(np.searchsorted(acquired, wanted), len(acquired) - 1)]
    filled = _constant_fill(voxels[sources[:: max(1, len(sources) // 4)]])
    hu = np.empty((len(sources), ny, nx), np.float32)
    unseen = np.empty(hu.shape, bool)

    def average(z: int) -> None:
        image = voxels[sources[z], : ny * sy, : nx * sx]
        seen = (image >= PADDING_BELOW_HU) & ~filled[: ny * sy, : nx * sx]
        rows = (image * seen).reshape(ny, sy, -1).sum(axis=1, dtype=np.float32)
        hu[z] = sum(rows[:, x::sx] for x in range(sx)) / (sy * sx)
        unseen[z] = ~seen[sy // 2 :: sy, sx // 2 :: sx]

    thread_map(average, range(len(sources)))
    step, offset_hu = (sz, sy, sx), _offset_of(hu)
    hu -= offset_hu
    return Coarse(hu, unseen, step, spacing_mm * step, sources, planar, filled, offset_hu)


def _offset_of(hu: NDArray[np.float32]) -> float:
    """How far above -1000 the air reads: the middle one of the darkest cells."""
    sample = smooth(hu[:: max(1, len(hu) // 16)], (0, 1, 1)).ravel()
    darkest = np.percentile(sample, 0.3)
    dark = sample[sample <= darkest + AIR_SPREAD_HU]
    offset_hu = float(np.median(dark)) - AIR_HU
    # Air makes a peak. Values that grow ever more common are the darkest of a lung.
    if offset_hu > 0 and np.count_nonzero(sample <= darkest + 2 * AIR_SPREAD_HU) > 2 * len(dark):
        return 0.0
    return offset_hu if abs(offset_hu) < MOST_OFFSET_HU else 0.0


def _constant_fill(slices: NDArray[Any]) -> Cells:
    """Some scanners pad with the value of air, which would join a cut lung to the room."""
    constant = (slices == slices[0, 0, 0]).all(axis=0)[None]
    pieces, _ = label_pieces(shrink(constant, IN_PLANE))
    corners = pieces[0, [0, 0, -1, -1], [0, -1, 0, -1]]
    fill = np.isin(pieces, corners[corners > 0])
    return np.asarray((grow(fill, IN_PLANE, 2) & constant)[0])


def grow(cells: NDArray[Any], axes: tuple[int, ...], times: int = 1) -> NDArray[Any]:
    """The maximum over face neighbours; ten times as fast as SciPy's general dilation."""
    for _ in range(times):
        old, cells = cells.ravel(), cells.copy()
        grown = cells.ravel()
        for axis in axes:
            # Shifted flat, which is several times faster. The edge that wraps around is put back.
            stride, lines = prod(cells.shape[axis + 1 :]), cells.swapaxes(0, axis)
            later, earlier = np.s_[stride:], np.s_[:-stride]
            for to, source, edge in ((later, earlier, lines[:1]), (earlier, later, lines[-1:])):
                kept = edge.copy()
                np.maximum(grown[to], old[source], out=grown[to])
                edge[:] = kept
    return cells


def shrink(cells: Cells, axes: tuple[int, ...], times: int = 1) -> Cells:
    """Erode, but not from the array's edge."""
    return ~grow(~cells, axes, times)


def label_slices(cells: Cells) -> tuple[NDArray[np.int32], int]:
    """Number the pieces of each slice. The count includes the background, 0."""
    pieces, count = label_pieces(cells, by_slice=True)
    return pieces, count + 1


def tally(pieces: NDArray[Any], count: int, where: Cells) -> NDArray[np.intp]:
    """How many of the cells `where` each piece has."""
    # Counted in runs of one number, which are far fewer than cells.
    numbers = pieces[where]
    starts = np.flatnonzero(np.append(numbers[:1] >= 0, numbers[1:] != numbers[:-1]))
    return np.bincount(numbers[starts], np.diff(starts, append=len(numbers)), count).astype(np.intp)


def indices_of(cells: Cells) -> NDArray[np.intp]:
    """[cell, axis], as `np.argwhere` gives them but several times as fast."""
    return np.transpose(np.unravel_index(np.flatnonzero(cells), cells.shape))


def voxels_held(
    cells: Cells, holders: Sequence[NDArray[np.intp]], corner: Sequence[int], shape: Sequence[int]
) -> NDArray[np.intp]:
    """The flat indices of the voxels in a few cells of any other grid.

    `holders` gives, along each axis, the cell of each voxel from `corner` on.
    """
    which = list(indices_of(cells).T)
    flat = np.zeros(len(which[0]), np.intp)
    for axis, (holder, start, size) in enumerate(zip(holders, corner, shape, strict=True)):
        edges = np.searchsorted(holder, np.arange(cells.shape[axis] + 1))
        first, counts = edges[which[axis]], np.diff(edges)[which[axis]]
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        flat = np.repeat(flat * size + start + first, counts) + within
        which[axis + 1 :] = [np.repeat(along, counts) for along in which[axis + 1 :]]
    return flat


def to_voxels(plane: NDArray[Any], coarse: Coarse, rows: slice, columns: slice) -> NDArray[Any]:
    """Enlarge one coarse slice to the given voxels."""
    y = np.minimum(np.arange(rows.start, rows.stop) // coarse.step[1], plane.shape[0] - 1)
    x = np.minimum(np.arange(columns.start, columns.stop) // coarse.step[2], plane.shape[1] - 1)
    return np.asarray(plane.take(x, axis=1).take(y, axis=0))


def refine(volume: Volume, coarse: Coarse, sides: Labels, barred: Cells) -> Labels:
    """Keep the inside of the coarse lungs, and decide their border voxel by voxel."""
    axes = ALL_AXES if coarse.step[0] > 1 else IN_PLANE
    inside = shrink(sides > 0, axes)
    reach = np.where(sides > 0, sides, grow(sides, axes) * ~barred)
    labels = np.zeros(volume.voxels.shape, np.uint8)
    below_hu = round(LUNG_BELOW_HU + coarse.offset_hu)
    # One byte a cell: the side, and above it a bit for cells that need no second look.
    coded = reach | (inside.view(np.uint8) << 2)

    def decide(z: int) -> None:
        if not reach[z].max():
            return
        _, rows, columns = coarse.voxel_box(bounding_box(reach[z : z + 1], margin=1), labels.shape)
        code = to_voxels(coded[z], coarse, rows, columns)
        side, sure = (code & 3) * ~coarse.filled[rows, columns], code > 3
        for fine_z in range(z * coarse.step[0], min(len(labels), (z + 1) * coarse.step[0])):
            image = volume.voxels[fine_z, rows, columns]
            lung = _is_dark(image, below_hu) if coarse.step[2] > 1 else image < below_hu
            lung = (lung | sure) & (image >= PADDING_BELOW_HU)
            np.multiply(side, lung.view(np.uint8), out=labels[fine_z, rows, columns])

    thread_map(decide, range(len(sides)))
    return labels


def _is_dark(image: NDArray[Any], below_hu: int) -> Cells:
    """Threshold the mean of five neighbours, so that noise does not fray the border."""
    # Flat, because whole rows add several times faster. Only the box's margin wraps around.
    flat, width = image.clip(-1200, 400).ravel(), image.shape[1]
    total = flat * 5
    inner = total[width:-width]
    np.add(flat[: -2 * width], flat[2 * width :], out=inner)
    for shift in (-1, 0, 1):
        inner += flat[width + shift :][: len(inner)]
    return np.asarray(total < 5 * below_hu).reshape(image.shape)
