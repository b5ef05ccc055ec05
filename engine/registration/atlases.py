"""Carrying atlases' labels onto a scan, and measuring the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.compute.progress import Progress, silent
from engine.compute.threads import side_by_side, thread_map
from engine.registration.cavities import inflation
from engine.registration.deformable import register, shrink, strides_for
from engine.registration.fusion import REACH, Carried, fuse
from engine.registration.imaging import Affine, Image, moved
from engine.registration.warping import CoarseField, Labels, enlarge, unmoved, warp, warp_labels
from engine.scans.volume import Grid, Volume

# Finer scans are fused at 1 mm, which bounds time and memory.
FINEST_MM = 0.9
# An atlas counts as coarser than the scan if its voxels are this many times as long.
COARSER_FROM = 1.4
# Labels may reach this far beyond the organ.
MARGIN_MM = 4.0
# An atlas is given the scan's mean brightness within a Gaussian of this width.
BRIGHTNESS_SIGMA_MM, BRIGHTNESS_VOXEL_MM = 6.0, 4.0
# Below this mean there is only background, whose brightness is left alone.
DARK = 0.02
# An atlas has the scan's levels, so their difference pulls it too, by this much.
SAMENESS = 10.0
# More steps, or a 1 mm level, gain nothing once fusion searches nearby patches.
COARSE_MM, STIFFNESS = 2.0, 1.2
ROUGH_LEVELS, FINE_LEVELS = ((8.0, 12), (4.0, 14)), ((COARSE_MM, 4),)


@dataclass(frozen=True, eq=False)
class Posed:
    """An organ's image, 0 outside it and about 1 in its brightest tissue, with its affine fit."""

    image: Image
    grid: Grid
    affine: Affine  # from a template's LPS mm to this image's

    def boxed(self) -> "Posed":
        """The box around the organ, in which it is segmented."""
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
        # A rim of zeros keeps an organ that the scan cuts off from going on beyond it.
        to_whole[:3, 3] += 1
        image = warp(np.pad(self.as_sharp_as(box), 1), unmoved(box.shape), to_whole)
        return Posed(image, box, self.affine)

    @cached_property
    def coarse(self) -> tuple[Image, Grid, NDArray[np.int_]]:
        """The image in voxels of about COARSE_MM, their grid, and how many of its own they span."""
        strides = strides_for(COARSE_MM, self.grid.spacing_mm)
        image = shrink(self.image, strides)
        return image, Grid(image.shape, self.grid.affine * [*strides, 1]), strides

    def as_sharp_as(self, other: Grid) -> Image:
        """The image, blurred along the axes where another grid is coarser."""
        excess = np.maximum((other.spacing_mm / self.grid.spacing_mm) ** 2 - 1, 0)
        return smooth(self.image, 0.3 * np.sqrt(excess)) if excess.any() else self.image


@dataclass(frozen=True, eq=False)
class Atlas:
    """A labelled image. `labels` lie on the image's grid."""

    posed: Posed
    labels: Labels
    # In the template's space: 1 in a cavity that may be far larger in another person.
    cavity: Volume | None = None


def label_from(
    atlases: Sequence[Callable[[], Atlas]], box: Posed, progress: Progress = silent
) -> tuple[Labels, Image]:
    """Label a boxed image from a set of atlases, each of which is loaded only while it is fitted.

    Returns the labels and the share of the vote that went to others.
    """
    started = count()

    def carry_one(load: Callable[[], Atlas]) -> Carried:
        progress("Registering atlases", 0.8 * next(started) / len(atlases))
        return carry(load(), box)

    carried = thread_map(carry_one, atlases)
    progress("Fusing labels", 0.8)
    return fuse(box.image, carried, box.grid.spacing_mm)


def fit(
    atlas: Posed, onto: Posed, sameness: float = 0, cavity: Volume | None = None
) -> tuple[Image, CoarseField, NDArray[Any]]:
    """Register an atlas to a boxed image: the arguments of `warp` that take it there."""
    to_atlas_mm = atlas.affine @ np.linalg.solve(onto.affine, onto.grid.affine)
    to_atlas = np.linalg.solve(atlas.grid.affine, to_atlas_mm)
    source, (fixed, grid, strides) = atlas.as_sharp_as(onto.grid), onto.coarse
    to_source = to_atlas * [*strides, 1]
    aligned = warp(source, unmoved(grid.shape), to_source)
    gain = _bright_level(onto.image) / _bright_level(aligned) if sameness else 1
    aligned *= gain
    in_template = moved(grid, np.linalg.inv(onto.affine).astype(float))
    field = inflation(fixed, aligned, cavity, in_template) if cavity else None
    pulls = sameness, STIFFNESS
    field = register(fixed, aligned, grid.spacing_mm, ROUGH_LEVELS, *pulls, field)
    # The last steps sample the atlas itself, whose sharp borders then need fewer of them.
    field = register(fixed / gain, source, grid.spacing_mm, FINE_LEVELS, *pulls, field, to_source)
    return source, CoarseField(field.nodes, field.strides * strides, onto.grid.shape), to_atlas


def _bright_level(image: Image) -> float:
    """The level of an organ's brightest tissue, which the size of its cavities hardly moves."""
    organ = image[::2, ::2, ::2]
    return float(np.percentile(organ[organ > DARK], 90)) if organ.max() > DARK else 1.0


def carry(atlas: Atlas, onto: Posed) -> Carried:
    """An atlas registered to a boxed image."""
    source, field, to_atlas = fit(atlas.posed, onto, SAMENESS, atlas.cavity)
    # Interpolation erodes thin structures and parts a label from the intensity that goes with it.
    # Only an atlas with larger voxels needs it, or they would show as blocks.
    nearest = bool((atlas.posed.grid.spacing_mm < COARSER_FROM * onto.grid.spacing_mm).all())
    image = warp(source, field, to_atlas, nearest=nearest)
    image *= _gain(image, onto)
    return Carried(image, warp_labels(atlas.labels, field, to_atlas, nearest=nearest))


def unboxed(labels: Labels, disagreement: Image, box: Grid, whole: Grid) -> tuple[Labels, Image]:
    """What was found in the box, on the scan's whole grid."""
    to_box, rest = np.linalg.solve(box.affine, whole.affine), unmoved(whole.shape)
    return side_by_side(
        lambda: warp_labels(labels, rest, to_box), lambda: warp(disagreement, rest, to_box)
    )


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


def _gain(image: Image, onto: Posed) -> Image:
    """What gives an image the brightness of another, on whose grid it lies."""
    wanted, grid, strides = onto.coarse
    again = strides_for(BRIGHTNESS_VOXEL_MM, grid.spacing_mm)
    sigma = BRIGHTNESS_SIGMA_MM / (grid.spacing_mm * again)
    sampled = image[*(slice(None, None, step) for step in strides)]
    have, want = (smooth(shrink(one, again), sigma) + DARK for one in (sampled, wanted))
    return enlarge(want / have, strides * again, image.shape)
