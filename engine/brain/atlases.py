"""Carrying atlases' labels onto a scan, and measuring the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain.fusion import REACH, Carried, fuse
from engine.brain.imaging import Affine, Image
from engine.brain.normalisation import Normalised
from engine.brain.registration import register, shrink
from engine.brain.smoothing import smooth
from engine.brain.warping import Labels, at_rest, warp, warp_labels
from engine.scans.volume import Grid, Volume

# Finer scans are fused at 1 mm, which bounds time and memory.
FINEST_MM = 0.9
# Labels may reach this far beyond the brain mask.
MARGIN_MM = 4.0
# An atlas is given the scan's mean brightness within a Gaussian of this width.
BRIGHTNESS_SIGMA_MM = 4.0
# Below this mean there is only background, whose brightness is left alone. White matter is at 1.
DARK = 0.02


@dataclass(frozen=True, eq=False)
class Brain:
    """A stripped and corrected image at full detail."""

    image: Image
    grid: Grid
    affine: Affine  # from template LPS mm to this image's

    @classmethod
    def of(cls, volume: Volume, normalised: Normalised) -> "Brain":
        return cls(normalised.native(volume), volume.grid, normalised.affine)

    def boxed(self) -> "Brain":
        """The box around the brain, in which it is segmented."""
        spacing_mm = self.grid.spacing_mm
        scale = np.where(spacing_mm < FINEST_MM, 1 / spacing_mm, 1)
        inside = self.image > 0
        spans = [np.flatnonzero(inside.any(axis=axes)) for axes in ((1, 2), (0, 2), (0, 1))]
        low, high = np.array([span[[0, -1]] for span in spans]).T
        margin = np.ceil(np.maximum(MARGIN_MM / spacing_mm, REACH * scale))
        depth, height, width = map(int, (high - low + 2 * margin) // scale + 1)
        to_whole = np.diag([*scale, 1.0])
        to_whole[:3, 3] = low - margin
        box = Grid((depth, height, width), self.grid.affine @ to_whole)
        return Brain(warp(self.as_sharp_as(box), at_rest(box.shape), to_whole), box, self.affine)

    def as_sharp_as(self, other: Grid) -> Image:
        """The image, blurred along the axes where another grid is coarser."""
        excess = np.maximum((other.spacing_mm / self.grid.spacing_mm) ** 2 - 1, 0)
        return smooth(self.image, 0.3 * np.sqrt(excess))


def carry(atlas: Brain, labels: Labels, onto: Brain) -> Carried:
    """Register an atlas, with `labels` on its grid, to a boxed brain."""
    to_atlas_mm = atlas.affine @ np.linalg.solve(onto.affine, onto.grid.affine)
    to_atlas = np.linalg.solve(atlas.grid.affine, to_atlas_mm)
    source, spacing_mm = atlas.as_sharp_as(onto.grid), onto.grid.spacing_mm
    field = register(onto.image, warp(source, at_rest(onto.grid.shape), to_atlas), spacing_mm)
    image = warp(source, field, to_atlas)
    image *= _gain(image, onto.image, spacing_mm)
    return Carried(image, warp_labels(labels, field, to_atlas))


def label(box: Brain, atlases: Sequence[Carried], whole: Grid) -> tuple[Labels, Image]:
    """Fused labels and the atlases' disagreement, on the scan's `whole` grid."""
    labels, disagreement = fuse(box.image, atlases, box.grid.spacing_mm)
    to_box, rest = np.linalg.solve(box.grid.affine, whole.affine), at_rest(whole.shape)
    return warp_labels(labels, rest, to_box), warp(disagreement, rest, to_box)


def voxel_counts(labels: NDArray[Any]) -> dict[int, int]:
    """By label number, without the background."""
    numbers, counts = np.unique(labels[labels != 0], return_counts=True)
    return dict(zip(numbers.tolist(), counts.tolist(), strict=True))


def dice(labels: NDArray[Any], reference: NDArray[Any]) -> dict[int, float]:
    """Overlap of each label that the reference has."""
    found, shared = voxel_counts(labels), voxel_counts(labels[labels == reference])
    return {
        number: 2 * shared.get(number, 0) / (count + found.get(number, 0))
        for number, count in voxel_counts(reference).items()
    }


def _gain(image: Image, wanted: Image, spacing_mm: NDArray[np.float64]) -> Image:
    strides = np.maximum(np.rint(2 / spacing_mm), 1).astype(int)
    sigma = BRIGHTNESS_SIGMA_MM / (spacing_mm * strides)
    have, want = (smooth(shrink(one, strides), sigma) + DARK for one in (image, wanted))
    return warp(want / have, at_rest(image.shape), np.diag([*(1 / strides), 1.0]))
