"""From a T1 head or stripped brain to a corrected, stripped image in template space."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.affine import fit_affine, movement_mm
from engine.brain.align.extraction import close_brain, flattened, rough_brain
from engine.brain.align.intensity import BRIGHTEST, Intensities, fit_intensities
from engine.brain.align.suitability import (
    GOOD_FIT,
    HOPELESS_FIT,
    Fit,
    check_coverage,
    check_fit,
    check_scan,
    measure_fit,
)
from engine.brain.align.template import GRID, RESOLUTION_MM, to_template
from engine.compute.gaussian import blur
from engine.compute.progress import Progress, silent
from engine.errors import ScanError
from engine.method import Arrays
from engine.registration.atlases import Posed
from engine.registration.imaging import Affine, Image, Mask, moved, regrid, resample
from engine.scans.volume import Grid, Volume

# No brain is larger, so a scan with less than this above its background is already stripped.
STRIPPED_BELOW_ML = 2300
SMALLEST_BRAIN_ML = 300
# The darkest tissue and the bridges to cut, for `rough_brain`. They are tried in turn until one
# fits well: the later ones suit blurred scans, dark grey matter and thin skulls.
ATTEMPTS = ((0.55, 4.0), (0.55, 7.0), (0.4, 4.0), (0.64, 5.0), (0.28, 5.0))
# The cut and the fit improve each other until the brain's surface moves less than this.
SETTLED_MM = 1.0
MOST_REFITS = 8
# A refit whose correlation falls by this much is growing into the scalp, and is dropped.
WORSE_BY = 0.02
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

    def posed(self, volume: Volume) -> Posed:
        """The stripped and corrected scan at full detail, with its fit to the template."""
        return Posed(self.native(volume), volume.grid, self.affine)

    def native(self, volume: Volume) -> Image:
        """The same stripping and corrections of the scan, on its own grid and at full detail."""
        grid = moved(GRID, self.affine)
        voxels = above_background(volume)
        inside = voxels > 0
        if not _is_stripped(voxels, volume.grid):
            inside = resample(blur(self.mask, 0.6), grid, volume.grid) > 0.5
        gain = resample(1 / self.intensities.white(), grid, volume.grid)
        result = np.zeros_like(voxels)
        result[inside] = self.intensities.standardise(voxels[inside] * gain[inside])
        return result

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
    fit: Fit
    was_stripped: bool
    share_outside: float


def normalise(
    volume: Volume, mask: NDArray[Any] | None = None, progress: Progress = silent
) -> Normalisation:
    """Strip, correct and align a scan, or raise ScanError with the reason why that fails.

    A brain `mask` on the scan's grid replaces the automatic one.
    """
    check_scan(volume)
    progress("Aligning to the template", 0.0)
    voxels = above_background(volume)
    if mask is not None:
        if np.count_nonzero(mask) * volume.grid.voxel_ml < SMALLEST_BRAIN_ML:
            raise ScanError("The mask is too small to be a brain. Give a whole-brain mask or none.")
        voxels *= mask != 0
    stripped = _is_stripped(voxels, volume.grid)
    affine, fit = _align(*regrid(voxels, volume.grid, RESOLUTION_MM, RESOLUTION_MM), stripped)

    progress("Correcting intensities", 0.7)
    head, intensities = _corrected(to_template(voxels, volume.grid, affine))
    if mask is None:
        head = close_brain(head)
    inside = head > 0 if mask is None else to_template(mask != 0, volume.grid, affine) > 0.1
    share_outside = check_coverage(head * inside, volume.grid, affine)
    # The cut is feathered, so that the mask's staircase makes no edges of its own.
    feathered = head * (2 * blur(inside, 0.8) - 1)
    levels = np.rint(feathered / LEVEL_STEP).clip(1, 255).astype(np.uint8) * inside
    return Normalisation(Normalised(levels, affine, intensities), fit, stripped, share_outside)


def _align(head: Image, grid: Grid, stripped: bool) -> tuple[Affine, Fit]:
    """Fit a rough brain, then fit again with the closer cuts that each fit allows."""
    tried: list[tuple[Affine, Fit]] = []
    for attempt in ([None] if stripped else []) + list(ATTEMPTS):
        rough = rough_brain(head, grid, *attempt) if attempt else _flat_brain(head, grid)
        if np.count_nonzero(rough) * grid.voxel_ml < SMALLEST_BRAIN_ML:
            continue
        affine, fit = _refined(head, grid, fit_affine(rough, grid))
        tried.append((affine, fit))
        if fit.quality >= GOOD_FIT:
            break
    tried.sort(key=lambda pair: -pair[1].quality)
    check_fit(tried[0][1] if tried else None, [fit for _, fit in tried])
    return tried[0]


def _refined(head: Image, grid: Grid, affine: Affine) -> tuple[Affine, Fit]:
    aligned = resample(head, grid, moved(GRID, affine))
    fit = measure_fit(aligned, affine)
    best = -1.0
    for _ in range(MOST_REFITS if fit.quality > HOPELESS_FIT else 0):
        corrected, _ = _corrected(aligned)
        refit = fit_affine(close_brain(corrected), moved(GRID, affine), affine)
        aligned = resample(head, grid, moved(GRID, refit))
        judged = measure_fit(aligned, refit)
        if judged.quality < best - WORSE_BY:
            break
        settled = movement_mm(refit - affine) < SETTLED_MM
        affine, fit, best = refit, judged, max(best, judged.quality)
        if settled or fit.is_another_contrast:
            break
    return affine, fit


def _flat_brain(brain: Image, grid: Grid) -> Image:
    tissue = brain > 0.05 * brain.max()
    return np.where(tissue, flattened(flattened(brain, tissue, grid), tissue, grid), 0)


def _corrected(aligned: Image) -> tuple[Image, Intensities]:
    intensities = fit_intensities(aligned)
    return intensities.standardise(aligned / intensities.white()), intensities


def above_background(volume: Volume) -> Image:
    """The scan with air, or whatever fills it after stripping, at zero."""
    sample = volume.voxels[::3, ::3, ::3]
    floor, middle = np.percentile(sample, (2, 50))
    voxels = np.subtract(volume.voxels, floor, dtype=np.float32)
    # A brain that was stripped and then z-scored lies on a background of mid grey.
    if middle > floor and np.mean(sample == middle) > 0.5:
        voxels = np.where(volume.voxels == middle, 0, voxels + (floor - sample.min()))
    return np.asarray(np.maximum(voxels, 0, out=voxels), np.float32)


def _is_stripped(voxels: Image, grid: Grid) -> bool:
    return bool(np.count_nonzero(voxels > 0) * grid.voxel_ml < STRIPPED_BELOW_ML)
