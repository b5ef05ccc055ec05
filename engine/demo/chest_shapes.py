"""Smooth-edged shapes on the synthetic chest's grid. Points are (z, y, x) in millimetres."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Image = NDArray[np.float32]
Points = NDArray[np.float64]

SHAPE = (156, 236, 296)
SPACING_MM = np.array([2.0, 1.25, 1.25])
# z rises from the lowest slice; y and x run backwards and to the left from the chest's centre.
ORIGIN_MM = -(np.array(SHAPE) - 1) / 2 * SPACING_MM * (0, 1, 1)
Z_MM, Y_MM, X_MM = (
    (ORIGIN_MM[axis] + index * SPACING_MM[axis]).astype(np.float32)
    for axis, index in enumerate(np.indices(SHAPE, sparse=True))
)


def cover(depth_mm: NDArray[Any]) -> Image:
    """The share of a voxel that a shape fills, from how deep inside it the voxel lies."""
    share = depth_mm * np.float32(0.7)
    share += 0.5
    return np.asarray(share.clip(0, 1, out=share), np.float32)


def blend(image: Image, share: NDArray[Any], value: Any) -> None:
    image += share * (value - image)


@dataclass(frozen=True, eq=False)
class Canvas:
    """A chest being drawn: the tissues, and the share of each voxel that is left for lung."""

    hu: Image
    lung: Image

    def ellipsoid(
        self,
        centre_mm: ArrayLike,
        radii_mm: ArrayLike,
        hu: float,
        *,
        turn: float = 0.0,
        rind_hu: float | None = None,
    ) -> None:
        """Draw over everything, lung too. `turn` is in radians about z."""
        centre, radii = np.asarray(centre_mm, np.float32), np.asarray(radii_mm, np.float32)
        reach = (np.array([radii[0], *[radii[1:].max()] * 2]) if turn else radii) + 3
        low, high = ((centre + sign * reach - ORIGIN_MM) / SPACING_MM for sign in (-1, 1))
        z, y, x = (
            slice(max(0, int(a)), max(0, int(b) + 2)) for a, b in zip(low, high, strict=True)
        )
        dy, dx = Y_MM[:, y] - centre[1], X_MM[:, :, x] - centre[2]
        cos, sin = float(np.cos(turn)), float(np.sin(turn))
        plane = ((cos * dy + sin * dx) / radii[1]) ** 2 + ((cos * dx - sin * dy) / radii[2]) ** 2
        depth_mm = (1 - np.sqrt(plane + ((Z_MM[z] - centre[0]) / radii[0]) ** 2)) * radii.min()
        share = cover(depth_mm)
        self.lung[z, y, x] *= 1 - share
        if rind_hu is not None:
            blend(self.hu[z, y, x], share, rind_hu)
            share = cover(depth_mm - 1.8)
        blend(self.hu[z, y, x], share, hu)

    def tube(self, starts_mm: Points, ends_mm: Points, radius_mm: float, hu: float) -> None:
        """Draw straight tubes over everything, lung too."""
        index, share = tube_voxels(starts_mm, ends_mm, radius_mm)
        self.hu.flat[index] += share * (hu - self.hu.flat[index])
        self.lung.flat[index] *= 1 - share


def tube_voxels(
    starts_mm: Points, ends_mm: Points, radius_mm: float
) -> tuple[NDArray[np.intp], Image]:
    """The flat indices of the voxels that some tubes touch, each once, and the shares filled."""
    lengths_mm = np.linalg.norm(ends_mm - starts_mm, axis=1)
    beads = np.ceil(lengths_mm / max(1.2, 0.4 * radius_mm)).astype(int) + 1
    tube = np.repeat(np.arange(len(beads)), beads)
    along = (np.arange(len(tube)) - (np.cumsum(beads) - beads)[tube]) / beads[tube]
    centres = (
        starts_mm[tube] + along[:, None] * (ends_mm - starts_mm)[tube] - ORIGIN_MM
    ) / SPACING_MM
    # A tube thinner than a voxel is drawn a voxel wide, and fainter.
    drawn_mm = max(radius_mm, 0.9)
    squares: Any = np.float32(0)
    index: Any = 0
    for axis, reach in enumerate(np.ceil((drawn_mm + 0.3) / SPACING_MM).astype(int)):
        cells = np.floor(centres[:, axis, None]).astype(np.int32) + np.arange(1 - reach, reach + 1)
        cells = cells.clip(0, SHAPE[axis] - 1)
        form = [len(cells), *(2 * reach if other == axis else 1 for other in range(3))]
        away_mm = ((cells - centres[:, axis, None]) * SPACING_MM[axis]).astype(np.float32)
        squares = squares + away_mm.reshape(form) ** 2
        index = index * SHAPE[axis] + cells.reshape(form)
    touched = squares < (drawn_mm + 0.7) ** 2
    # Sorting by voxel and then by distance puts each voxel's nearest bead first.
    keys = np.sort(index[touched] * 2**16 + (np.sqrt(squares[touched]) * 1000).astype(np.intp))
    keys = keys[np.diff(keys >> 16, prepend=-1) > 0]
    share = cover(drawn_mm - (keys & 0xFFFF).astype(np.float32) / 1000)
    return keys >> 16, share * np.float32((radius_mm / drawn_mm) ** 2)


def curve(*corners_mm: ArrayLike) -> tuple[Points, Points]:
    """The starts and ends of segments that round off a path's corners (Chaikin's method)."""
    points = np.array(corners_mm, float)
    for _ in range(2):
        cuts = points[:-1, None] + np.array([[0.25], [0.75]]) * np.diff(points, axis=0)[:, None]
        points = np.concatenate([points[:1], cuts.reshape(-1, 3), points[-1:]])
    return points[:-1], points[1:]


def branches(root_mm: ArrayLike, targets_mm: Points, levels: int) -> list[tuple[Points, Points]]:
    """A tree that fills the space of its targets by halving it: each level's starts and ends.

    There must be a multiple of 2**levels targets.
    """
    tips, groups = np.array([root_mm], float), targets_mm[None]
    tree = []
    for level in range(levels):
        # Split each group across its branch's way, along its widest spread.
        centred = groups - groups.mean(axis=1, keepdims=True)
        way = groups.mean(axis=1) - tips
        way /= np.linalg.norm(way, axis=1, keepdims=True) + 1e-9
        centred -= 0.6 * (centred @ way[:, :, None]) * way[:, None]
        across = centred[np.arange(len(tips)), (centred**2).sum(axis=2).argmax(axis=1)]
        order = (centred @ across[:, :, None]).argsort(axis=1)
        groups = np.take_along_axis(groups, order, axis=1).reshape(2 * len(tips), -1, 3)
        starts = np.repeat(tips, 2, axis=0)
        tips = starts + (0.3 + 0.5 * level / levels) * (groups.mean(axis=1) - starts)
        tree.append((starts, tips))
    return tree


def smooth_noise(rng: np.random.Generator, cell_mm: float) -> Image:
    """A random field on the whole grid with a spread near 1 and blobs of about `cell_mm`."""
    z, y, x = (
        _interpolation(size, step_mm / cell_mm)
        for size, step_mm in zip(SHAPE, SPACING_MM, strict=True)
    )
    field = rng.standard_normal((z.shape[1], y.shape[1], x.shape[1]), np.float32)
    return np.asarray(y @ np.tensordot(z, field, axes=1) @ x.T)


def _interpolation(size: int, step: float) -> Image:
    distance = np.arange(size)[:, None] * step + 1 - np.arange(size * step + 3)
    weights = np.exp(-1.5 * distance**2) * (np.abs(distance) < 2.5)
    return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True), np.float32)
