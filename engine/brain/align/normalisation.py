"""From a T1 head or stripped brain to a corrected, stripped image in template space."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.extraction import cut_brain
from engine.brain.align.field_of_view import covered
from engine.brain.align.head import HeadFit, fit_head
from engine.brain.align.intensity import BRIGHTEST, Intensities, fit_intensities
from engine.brain.align.suitability import (
    GOOD_FIT,
    Fit,
    check_coverage,
    check_fit,
    check_outline,
    check_scan,
    is_enhanced,
    measure_fit,
)
from engine.brain.align.template import GRID, SPACING_MM, common_sharpness, template, to_template
from engine.brain.derived import derived
from engine.compute.gaussian import blur
from engine.compute.progress import Progress, silent
from engine.compute.threads import side_by_side
from engine.editing.labels import is_edited
from engine.errors import ScanError
from engine.kept import scan_key
from engine.method import Arrays
from engine.registration.affine import Pattern, fit_affine
from engine.registration.atlases import Posed
from engine.registration.imaging import Affine, Image, Mask, dilate, moved, resample
from engine.scans.volume import Grid, Volume

# No brain is larger, so a scan with less than this above its background may be stripped.
STRIPPED_BELOW_ML = 2300
# Resampling a stripped brain leaves ripples around it, below this share of its brightest values.
BACKGROUND_SHARE = 0.02
SMALLEST_BRAIN_ML = 300
# A scan that came stripped keeps its own border, where that lies within this of ours.
OWN_BORDER_MM = 3.0
# The mask is cut below a half on the scan's grid, or smoothing would shave the crowns of gyri.
NATIVE_LEVEL = 0.33
# With a smaller share of brain than this, a scan is a closely cropped head and not a stripped one.
LEAST_SHARE_BRAIN = 0.9
# The last fit, of brain to brain: the blur and the number of points of each level.
BRAIN_LEVELS = ((4.0, 6_000), (2.0, 24_000))
# The template's intracranial volume, set so that the 48 labelled IXI heads get theirs on average.
TEMPLATE_INTRACRANIAL_ML = 2030
CUT_OFF_ABOVE = 0.006
COARSE_ABOVE_MM = 2.5
# One step of the stored 8-bit image. Its zero is kept for what lies outside the brain.
LEVEL_STEP = np.float32(BRIGHTEST / 255)


@dataclass(frozen=True, eq=False)
class Normalised:
    """A brain on GRID, stripped and without bias, and how it got there."""

    levels: NDArray[np.uint8]
    affine: Affine  # from template LPS mm to the patient's LPS mm
    intensities: Intensities

    @property
    def image(self) -> Image:
        """White matter is at 1, grey matter at GREY_LEVEL and everything outside `mask` at 0."""
        return self.levels * LEVEL_STEP

    @property
    def mask(self) -> Mask:
        return self.levels > 0

    def stood_in(self) -> Mask:
        """Where the scan did not reach, so that the image holds the template's own levels."""
        return blur(self.mask & (abs(self.image - _stand_in()) < LEVEL_STEP), 1.0) > 0.5

    def posed(self, volume: Volume) -> Posed:
        """The stripped and corrected scan at full detail, with its fit to the template."""
        return Posed(self.native(volume), volume.grid, self.affine)

    def native_mask(self, volume: Volume) -> Mask:
        """The brain, with its sulci and ventricles, on the scan's own grid."""
        return self._mask_on(above_background(volume), volume.grid)

    def _mask_on(self, voxels: Image, onto: Grid) -> Mask:
        grid, own = moved(GRID, self.affine), voxels > 0
        if _may_be_stripped(own, onto):
            near = dilate(self.mask, OWN_BORDER_MM / SPACING_MM)
            kept = resample(near, grid, onto, own) > 0.5
            if np.count_nonzero(kept) > LEAST_SHARE_BRAIN * np.count_nonzero(own):
                return np.asarray(kept)
        return resample(blur(self.mask, 0.6), grid, onto) > NATIVE_LEVEL

    def native(self, volume: Volume) -> Image:
        """The same stripping and corrections of the scan, on its own grid and at full detail."""
        voxels = above_background(volume)
        inside = self._mask_on(voxels, volume.grid)
        voxels *= resample(
            1 / self.intensities.white(), moved(GRID, self.affine), volume.grid, inside
        )
        return self.intensities.standardise(voxels, out=voxels)

    def to_arrays(self) -> Arrays:
        fitted = self.intensities
        return {
            "aligned": self.levels,
            "affine": self.affine,
            "bias": fitted.log_white,
            "tissue_levels": np.array([*fitted.log_range, fitted.grey_ratio]),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Normalised":
        """From a signature's arrays."""
        low, high, grey_ratio = map(float, arrays["tissue_levels"])
        intensities = Intensities(arrays["bias"], (low, high), grey_ratio)
        return cls(arrays["aligned"], arrays["affine"], intensities)


@dataclass(frozen=True, eq=False)
class Normalisation:
    """A normalised brain, with what was seen on the way and is not stored."""

    brain: Normalised
    head: Image  # on GRID and uncut, with white matter at 1. It may show a face.
    uncut: Image  # the same, at the levels of `brain.image`
    fit: Fit
    was_stripped: bool
    has_contrast: bool
    share_outside: float
    # From the fit of the skull or, in a stripped scan, of the brain, which atrophy has shrunk.
    intracranial_ml: float
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Unedited:
    """A scan as it is without its edit, with the automatic mask on its own grid."""

    volume: Volume
    normalisation: Normalisation
    mask: Mask

    def change_by(self, edited: NDArray[Any]) -> NDArray[np.int8]:
        """Return 1 where an edited mask adds to the automatic one, and -1 where it takes away."""
        return np.subtract(edited > 0, self.mask, dtype=np.int8)


_last_unedited: dict[object, Unedited] = {}


def unedited(volume: Volume, progress: Progress = silent) -> Unedited:
    """Normalise a scan as if it had no mask. Edits come in a row, so the last scan's is kept."""
    key = scan_key(volume), volume.acquisition, volume.sampling, volume.missing_slices
    if (last := _last_unedited.get(key)) is None:
        found = _normalise(volume, None, progress)
        # A copy, since the caller's voxels may be a mapped file that is to be deleted.
        own = replace(volume, voxels=volume.voxels.copy())
        _last_unedited.clear()
        last = _last_unedited[key] = Unedited(own, found, found.brain.native_mask(volume))
    return last


def normalise(
    volume: Volume, mask: NDArray[Any] | None = None, progress: Progress = silent
) -> Normalisation:
    """Strip, correct and align a scan, or raise ScanError with the reason why that fails.

    A brain `mask` on the scan's grid replaces the automatic one. One that was edited leaves the
    head and its alignment as they are, so that the figures change only by the edit.
    """
    if mask is not None and is_edited(mask):
        with suppress(ScanError):  # The edit may have begun from a mask of the user's.
            return _recut(unedited(volume, progress), mask)
    return _normalise(volume, mask, progress)


def _recut(before: Unedited, edited: NDArray[Any]) -> Normalisation:
    whole = before.normalisation
    grid = moved(GRID, whole.brain.affine)
    added = resample(before.change_by(edited), before.volume.grid, grid)
    inside = np.where(np.abs(added) > 0.5, added > 0, whole.brain.mask)
    return replace(
        whole,
        brain=replace(whole.brain, levels=_levels(whole.uncut, inside)),
        intracranial_ml=float(max(whole.intracranial_ml, inside.sum() * grid.voxel_ml)),
    )


def _levels(image: Image, inside: Mask) -> NDArray[np.uint8]:
    """Cut the brain out, feathered so that the mask's staircase makes no edges of its own."""
    feathered = image * (2 * blur(inside, 0.8) - 1)
    return np.asarray(np.rint(feathered / LEVEL_STEP).clip(1, 255).astype(np.uint8) * inside)


def _normalise(volume: Volume, mask: NDArray[Any] | None, progress: Progress) -> Normalisation:
    check_scan(volume)
    progress("Aligning to the template", 0.0)
    voxels = above_background(volume)
    if mask is not None:
        if np.count_nonzero(mask) * volume.grid.voxel_ml < SMALLEST_BRAIN_ML:
            raise ScanError("The mask is too small to be a brain. Give a whole-brain mask or none.")
        voxels *= mask != 0
    (head, fit), (smooth, smooth_grid) = side_by_side(
        lambda: _best_fit(voxels, volume.grid), lambda: common_sharpness(voxels, volume.grid)
    )
    progress("Finding the brain", 0.3)

    def aligned_by(affine: Affine) -> tuple[Image, Mask]:
        onto = moved(GRID, affine)
        seen = covered(smooth_grid, head.padding, onto)
        return np.maximum(resample(smooth, smooth_grid, onto), 0), seen

    aligned, seen = aligned_by(head.affine)
    share_outside = check_coverage(aligned, seen)
    if mask is None:
        expected, image = side_by_side(head.expected_brain, lambda: _corrected(aligned, seen)[0])
        inside = cut_brain(image, expected)
    else:
        image, _ = _corrected(aligned, seen)
        inside = np.where(seen, to_template(mask != 0, volume.grid, head.affine) > 0.1, image > 0)

    progress("Correcting intensities", 0.7)
    # The skull placed the template. Brains are compared by their own fit, skull or no skull.
    placed = moved(GRID, head.affine)
    affine = fit_affine(_brain_patterns(), image * inside, placed, head.affine)
    inside = resample(inside, placed, moved(GRID, affine)) > 0.5
    if mask is None:
        check_outline(inside)
    aligned, seen = aligned_by(affine)
    image, intensities = _corrected(aligned, seen)
    relative = aligned / intensities.white()
    has_contrast = bool(volume.acquisition.contrast) or is_enhanced(relative)
    scaled_ml = TEMPLATE_INTRACRANIAL_ML * np.linalg.det(head.affine)
    return Normalisation(
        Normalised(_levels(image, inside), affine, intensities),
        relative,
        image,
        fit,
        head.stripped,
        has_contrast,
        share_outside,
        float(max(scaled_ml, inside.sum() * moved(GRID, affine).voxel_ml)),
        _warnings(volume, fit, share_outside, has_contrast),
    )


def _best_fit(voxels: Image, grid: Grid) -> tuple[HeadFit, Fit]:
    """Fit the template's head, or first its brain alone if the scan holds little enough."""
    tissue = voxels > BACKGROUND_SHARE * np.percentile(voxels[::3, ::3, ::3], 98)
    tried = []
    for stripped in (True, False) if _may_be_stripped(tissue, grid) else (False,):
        head = fit_head(voxels, grid, stripped)
        tried.append((head, measure_fit(head)))
        if tried[-1][1].quality >= GOOD_FIT:
            break
    head, fit = max(tried, key=lambda pair: pair[1].quality)
    check_fit(fit, [sign for _, sign in tried])
    return head, fit


@derived
def _brain_patterns() -> list[Pattern]:
    maps = template()
    # Background around the brain is sampled too, or the fit would shrink into the white matter.
    return [
        Pattern.of(maps.t1, GRID, maps.grown(4 + blur_mm), blur_mm, count)
        for blur_mm, count in BRAIN_LEVELS
    ]


def _corrected(aligned: Image, seen: Mask) -> tuple[Image, Intensities]:
    """The standardised image, with the template standing in where the scan does not reach."""
    intensities = fit_intensities(aligned)
    image = intensities.standardise(aligned / intensities.white())
    return np.where(seen, image, _stand_in()), intensities


@derived
def _stand_in() -> Image:
    t1 = template().t1
    intensities = fit_intensities(t1)
    return intensities.standardise(t1 / intensities.white())


def _warnings(
    volume: Volume, fit: Fit, share_outside: float, has_contrast: bool
) -> tuple[str, ...]:
    warnings = []
    if fit.correlation < GOOD_FIT:
        warnings.append("The brain fits the template poorly. Check the alignment in the viewer.")
    if share_outside > CUT_OFF_ABOVE:
        warnings.append(f"About {share_outside:.0%} of the brain lies outside the scan.")
    if (step_mm := volume.grid.spacing_mm.max()) > COARSE_ABOVE_MM:
        warnings.append(f"Slices {step_mm:.1f} mm apart blur the gyri.")
    if has_contrast:
        warnings.append(
            "This scan appears to be contrast-enhanced. Vessels and the choroid plexus can pass "
            "for brain tissue."
        )
    return tuple(warnings)


def above_background(volume: Volume) -> Image:
    """The scan with air, or whatever fills it after stripping, at zero."""
    sample = volume.voxels[::3, ::3, ::3]
    floor, middle = np.percentile(sample, (2, 50))
    voxels = np.subtract(volume.voxels, floor, dtype=np.float32)
    # A brain that was stripped and then z-scored lies on a background of mid grey.
    if middle > floor and np.mean(sample == middle) > 0.5:
        voxels = np.where(volume.voxels == middle, 0, voxels + (floor - sample.min()))
    return np.asarray(np.maximum(voxels, 0, out=voxels), np.float32)


def _may_be_stripped(tissue: Mask, grid: Grid) -> bool:
    return bool(np.count_nonzero(tissue) * grid.voxel_ml < STRIPPED_BELOW_ML)
