"""The shipped chest atlas, and its fit to a scan's air: first stretched, then deformed."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.threads import thread_map
from engine.lung.anatomy.coarse_grid import Cells, Coarse, Labels
from engine.registration.deformable import register, shrink
from engine.registration.imaging import Image
from engine.registration.warping import Field, at_rest, enlarge, warp
from resources import FOLDER

ATLAS_FILE = FOLDER / "chest_atlas.npz"
ATLAS_MM = 3.0

# Lung counts as wholly aerated from the first value down, so that a shallow breath looks alike.
AERATED_HU, SOLID_HU = -650.0, -150.0
STRETCH_CELL_MM, DEFORM_CELL_MM = 12.0, 5.0
DEFORM_LEVELS = ((10.0, 20), (5.0, 8))
TRIAL_STEPS, FINAL_STEPS = 5, 8
# Atlas lung on tissue may be diseased lung. Air outside the atlas's lungs has no such excuse.
SOLID_WEIGHT = 0.5
# Holds the size near the first guess where the scan shows too little to tell.
SIZE_STIFFNESS = 0.05
# The share of the lungs' air that may lie beyond each end of their extent.
STRAY_SHARE = 0.004
# Below this share of the lung, a side is missing, collapsed or consolidated.
SMALL_SIDE_SHARE = 0.2
# Another pose must leave at most this share of the upright one's mismatch to be believed.
CLEARLY_BETTER = 0.7


class Part(IntEnum):
    """What the atlas has at a place. 0 is anything further from the lungs."""

    RIGHT_UPPER = 1
    RIGHT_MIDDLE = 2
    RIGHT_LOWER = 3
    LEFT_UPPER = 4
    LEFT_LOWER = 5
    TRACHEA = 6
    BLOOD = 7  # deep inside the heart or the aorta
    AORTA = 8
    BETWEEN = 9  # the rest of the mediastinum, the spine, and the abdomen under the domes
    WALL = 10  # the innermost centimetre of the chest wall


@dataclass(frozen=True)
class Pose:
    """How the chest lies in the voxels, if not as the header says."""

    quarter_turns: int = 0  # about the long axis
    head_down: bool = False
    mirrored: bool = False

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """An upright array in this pose."""
        array = array[:, :, ::-1] if self.mirrored else array
        return np.rot90(array[::-1] if self.head_down else array, self.quarter_turns, (1, 2))

    def undone(self, array: NDArray[Any]) -> NDArray[Any]:
        """An upright view of an array that is in this pose."""
        turned = np.rot90(array, -self.quarter_turns, (1, 2))
        turned = turned[:, :, ::-1] if self.mirrored else turned
        return turned[::-1] if self.head_down else turned


UPRIGHT = Pose()


@dataclass(frozen=True, eq=False)
class Stretch:
    """The atlas posed, shifted and scaled along each axis onto a scan's cells."""

    pose: Pose
    size: NDArray[np.float64]  # of the scan's lungs along z, y and x; the atlas's are 1
    centre_mm: NDArray[np.float64]  # where the atlas's middle lies, from the first cell
    mismatch: float = np.inf

    def to_atlas(self, cell_mm: NDArray[np.float64]) -> NDArray[np.float64]:
        """The 4×4 matrix from the index of a cell of this size to the posed atlas's index."""
        middle = (np.array(self.pose.of(_atlas()[1]).shape) - 1) / 2
        matrix = np.diag([*(cell_mm / self.size / ATLAS_MM), 1.0])
        matrix[:3, 3] = middle - self.centre_mm / self.size / ATLAS_MM
        return matrix

    def parts(self, coarse: Coarse, field: Field | None = None) -> Labels:
        """The atlas's `Part` at each cell, after a further displacement by `field`."""
        field = at_rest(coarse.hu.shape) if field is None else field
        parts = np.ascontiguousarray(self.pose.of(_atlas()[1]), np.float32)
        return warp(parts, field, self.to_atlas(coarse.cell_mm), nearest=True).astype(np.uint8)


def aeration(hu: NDArray[Any]) -> Image:
    """From 0 for tissue to 1 for lung: the picture by which scan and atlas are matched."""
    return np.asarray(np.clip((hu - SOLID_HU) / (AERATED_HU - SOLID_HU), 0, 1), np.float32)


def is_lung(parts: Labels) -> Cells:
    return (parts > 0) & (parts <= Part.LEFT_LOWER)


@cache
def _atlas() -> tuple[Image, Labels]:
    with np.load(ATLAS_FILE) as stored:
        return stored["air"] / np.float32(255), stored["parts"]


@cache
def _blurred(pose: Pose, cell_mm: float) -> Image:
    return smooth(np.ascontiguousarray(pose.of(_atlas()[0])), 0.4 * cell_mm / ATLAS_MM)


def stretch_onto(coarse: Coarse, air: Image, known: Cells, midline: float) -> Stretch:
    """Fit the atlas's pose, place and size to the lungs' `air`, heeding only the `known` cells."""
    strides = np.maximum(np.rint(STRETCH_CELL_MM / coarse.cell_mm), 1).astype(int)
    strides = np.minimum(strides, np.array(air.shape) // 4)
    pictures = air, known.astype(np.float32)
    target, weight = thread_map(lambda picture: shrink(picture, strides), pictures)
    extent_mm, cut = _extent(air) * coarse.cell_mm, air[[0, -1]].sum(axis=(1, 2))
    cut = cut > 0.1 * air.sum(axis=(1, 2)).max()
    midline_mm = midline * coarse.cell_mm[2]
    whole = not cut.any()
    right_share = air[:, :, : int(midline) + 1].sum() / air.sum()
    if min(right_share, 1 - right_share) < SMALL_SIDE_SHARE:
        # That side's extent says little, so the other's is mirrored.
        extent_mm[:, 2] = midline_mm + np.abs(extent_mm[:, 2] - midline_mm).max() * np.r_[-1, 1]
        whole = False

    def fitted(start: Stretch, steps: int = TRIAL_STEPS) -> Stretch:
        return _descend(start, target, weight, coarse.cell_mm * strides, steps)

    def best(pose: Pose) -> Stretch:
        return min(map(fitted, _starts(pose, extent_mm, cut)), key=lambda fit: fit.mismatch)

    fit = best(UPRIGHT)
    if whole:
        poses = [Pose(*choice) for choice in product(range(4), (False, True))]
        others = thread_map(best, [*poses[1:], Pose(mirrored=True)])
        other = min(others, key=lambda fit: fit.mismatch)
        if other.mismatch < CLEARLY_BETTER * fit.mismatch:
            fit = other
    return fitted(fit, FINAL_STEPS)


def _extent(air: Image) -> NDArray[np.float64]:
    """[end, axis]: the indices between which nearly all the air lies."""
    ends = []
    for others in ((1, 2), (0, 2), (0, 1)):
        total = np.cumsum(air.sum(axis=others), dtype=float)
        ends.append(np.searchsorted(total / total[-1], (STRAY_SHARE, 1 - STRAY_SHARE)))
    return np.asarray(np.transpose(ends) + np.array([[-0.5], [0.5]]))


@cache
def _own_extent_mm(pose: Pose) -> NDArray[np.float64]:
    picture = pose.of(_atlas()[0])
    return np.asarray((_extent(picture) - (np.array(picture.shape) - 1) / 2) * ATLAS_MM)


def _starts(pose: Pose, extent_mm: NDArray[np.float64], cut: Cells) -> list[Stretch]:
    """First guesses: the extents matched, or several heights if the scan cuts the lungs."""
    own_mm = _own_extent_mm(pose)
    size = np.ptp(extent_mm, axis=0) / np.ptp(own_mm, axis=0)
    heights = [0.5]
    if cut.any():
        size[1:] = np.maximum(size[1:], 0.85)
        size[0] = max(size[0], size[1:].mean())
        heights = [0.1, 0.3, 0.5, 0.7, 0.9] if cut.all() else [float(cut[0])]
    starts = []
    for height in heights:
        along = np.array([height, 0.5, 0.5])
        anchor_mm, own_anchor_mm = (e[0] + along * (e[1] - e[0]) for e in (extent_mm, own_mm))
        starts.append(Stretch(pose, size, anchor_mm - size * own_anchor_mm))
    return starts


def _descend(
    start: Stretch, target: Image, weight: Image, cell_mm: NDArray[np.float64], steps: int
) -> Stretch:
    """Gauss-Newton steps on the squared difference, over three shifts and three log sizes."""
    picture, still = _blurred(start.pose, STRETCH_CELL_MM), at_rest(target.shape)
    places_mm = np.ix_(*(np.arange(n) * mm for n, mm in zip(target.shape, cell_mm, strict=True)))
    size, centre_mm, air = start.size, start.centre_mm, float(target.sum())
    stiffness = air * np.array([1e-7] * 3 + [SIZE_STIFFNESS] * 3)
    for _ in range(steps):
        moved = warp(picture, still, Stretch(start.pose, size, centre_mm).to_atlas(cell_mm))
        excess = moved - target
        weights = (weight * np.where(excess > 0, SOLID_WEIGHT, 1)).astype(np.float32).ravel()
        slopes = np.gradient(moved, *cell_mm)
        slopes = [
            *slopes,
            *(s * (p - c) for s, p, c in zip(slopes, places_mm, centre_mm, strict=True)),
        ]
        jacobian = np.array(slopes, np.float32).reshape(6, -1)
        weighted = jacobian * weights
        pull = np.einsum("an,n->a", weighted, excess.ravel())
        pull[3:] -= stiffness[3:] * np.log(size / start.size)
        step = np.linalg.solve(
            np.einsum("an,bn->ab", weighted, jacobian) + np.diag(stiffness), pull
        )
        centre_mm, size = (
            centre_mm + step[:3].clip(-15, 15),
            size * np.exp(step[3:].clip(-0.1, 0.1)),
        )
    return Stretch(start.pose, size, centre_mm, float((weights * excess.ravel() ** 2).sum()) / air)


def deformed_parts(stretch: Stretch, coarse: Coarse, air: Image, known: Cells) -> Labels:
    """The atlas's `Part` at each cell, once its lungs are deformed onto the scan's `air`."""
    strides = np.maximum(np.rint(DEFORM_CELL_MM / coarse.cell_mm), 1).astype(int)
    strides = np.minimum(strides, np.array(air.shape) // 4)
    cell_mm, fixed = coarse.cell_mm * strides, shrink(air, strides)
    picture = _blurred(stretch.pose, DEFORM_CELL_MM)
    moving = warp(picture, at_rest(fixed.shape), stretch.to_atlas(cell_mm))
    fixed += (1 - shrink(known.astype(np.float32), strides)) * moving
    field = register(fixed, moving, cell_mm, DEFORM_LEVELS).full()
    field *= strides.astype(np.float32).reshape(3, 1, 1, 1)
    return stretch.parts(coarse, enlarge(field, strides, air.shape))
