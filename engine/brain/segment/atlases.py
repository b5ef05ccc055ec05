"""Carrying atlases' labels onto a scan, and measuring the result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.normalisation import Normalised
from engine.brain.imaging import Affine, Image
from engine.compute.gaussian import smooth
from engine.registration.deformable import register, shrink
from engine.registration.fusion import REACH, Carried
from engine.registration.warping import Field, Labels, at_rest, enlarge, warp, warp_labels
from engine.scans.volume import Grid, Volume

# Cached volumes and overlaps are kept under this number. Raise it when segmentations change.
VERSION = 2
# Finer scans are fused at 1 mm, which bounds time and memory.
FINEST_MM = 0.9
# An atlas counts as coarser than the scan if its voxels are this many times as long.
COARSER_FROM = 1.4
# Labels may reach this far beyond the brain mask.
MARGIN_MM = 4.0
# An atlas is given the scan's mean brightness within a Gaussian of this width.
BRIGHTNESS_SIGMA_MM = 6.0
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


def fit(atlas: Brain, onto: Brain) -> tuple[Image, Field, NDArray[Any]]:
    """Register an atlas to a boxed brain: the arguments of `warp` that take it there."""
    to_atlas_mm = atlas.affine @ np.linalg.solve(onto.affine, onto.grid.affine)
    to_atlas = np.linalg.solve(atlas.grid.affine, to_atlas_mm)
    source = atlas.as_sharp_as(onto.grid)
    aligned = warp(source, at_rest(onto.grid.shape), to_atlas)
    field = register(onto.image, aligned, onto.grid.spacing_mm)
    return source, field, to_atlas


def carry(atlas: Brain, labels: Labels, onto: Brain) -> Carried:
    """An atlas, with `labels` on its grid, registered to a boxed brain."""
    source, field, to_atlas = fit(atlas, onto)
    # Interpolation erodes thin structures and parts a label from the intensity that goes with it.
    # Only an atlas with larger voxels needs it, or they would show as blocks.
    nearest = bool((atlas.grid.spacing_mm < COARSER_FROM * onto.grid.spacing_mm).all())
    image = warp(source, field, to_atlas, nearest=nearest)
    image *= _gain(image, onto.image, onto.grid.spacing_mm)
    return Carried(image, warp_labels(labels, field, to_atlas, nearest=nearest))


def unboxed(labels: Labels, disagreement: Image, box: Grid, whole: Grid) -> tuple[Labels, Image]:
    """What was found in the box, on the scan's whole grid."""
    to_box, rest = np.linalg.solve(box.affine, whole.affine), at_rest(whole.shape)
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
    return enlarge(want / have, strides, image.shape)
