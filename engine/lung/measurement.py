"""From a chest CT to its mask, density figures and verdict: the one way in for every caller."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from engine.compute.progress import Progress, silent
from engine.compute.threads import side_by_side
from engine.editing.labels import marked_as_edited
from engine.errors import ScanError
from engine.lung.anatomy.lobes import Lobes, find_lobes
from engine.lung.anatomy.mask import LungMask, lung_mask
from engine.lung.density.answer import SIZE_FIGURES
from engine.lung.density.artefacts import clipped_at_hu, streaked_slices
from engine.lung.density.calibration import Calibration, calibration_of
from engine.lung.density.densitometry import (
    COVERAGE_NAMES,
    FIGURE_NAMES,
    LOBE_TITLES,
    Coverage,
    Densitometer,
    Region,
    coverage_of,
)
from engine.lung.density.holes import pattern_of
from engine.lung.density.image_quality import ImageQuality, blood_hu, image_quality
from engine.lung.density.normalisation import (
    Normalisation,
    SliceSample,
    normalisation_for,
    normalised_sample,
)
from engine.lung.density.suitability import Verdict, traits_of, verdict_on
from engine.method import Facts
from engine.scans.volume import Volume

# With more left out, the rest no longer stands for the lungs.
MOST_STREAKED_PERCENT = 33.0
PATTERN_FIGURES = (
    *SIZE_FIGURES,
    "largest_hole_mm",
    "subpleural_percent",
    "subpleural_lung_percent",
)

# How a scan was calibrated, its sharpness and noise, and its blood in HU.
Scanner = tuple[Calibration, ImageQuality, float | None]
# These go by the mask that they were found in. All edits of one scan ask for the same.
_fissure_warnings: WeakKeyDictionary[LungMask, tuple[str, ...]] = WeakKeyDictionary()
_scanners: WeakKeyDictionary[LungMask, Scanner] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class LungMeasurement:
    """A chest's mask, normalised slices and density figures."""

    mask: LungMask
    normalisation: Normalisation
    # Without the streaked slices, unless the figures are withheld.
    sample: SliceSample
    # Along z: the slices whose values no figure counts. All of them if the figures are withheld.
    untrusted: NDArray[np.bool_]
    # Keyed as REGION_NAMES. A region that the scan cannot give is left out; "both" never is.
    regions: Mapping[str, Region]
    # The figures of both lungs and of each lobe, the scan's traits, and all warnings.
    facts: Facts
    # Both are None until the lobes are sought, which sets one of them.
    lobes: Lobes | None = None
    why_no_lobes: str | None = None

    @property
    def verdict(self) -> Verdict:
        return verdict_on(self.facts)


def measure_lungs(
    volume: Volume,
    mask: NDArray[Any] | None = None,
    progress: Progress = silent,
    *,
    lobes: bool = False,
    meanwhile: Callable[[LungMeasurement], object] = id,
) -> LungMeasurement:
    """Measure the lungs, or raise ScanError if there are none.

    A `mask` on the scan's grid replaces the automatic one. `lobes` gives what `with_lobes` would
    add afterwards, but sooner: they are sought while the density is measured, and while
    `meanwhile` works on that measurement.
    """
    progress("Finding the lungs", 0.0)
    lungs = lung_mask(volume, mask)

    def density() -> LungMeasurement:
        measured = _measure_density(volume, lungs, progress)
        meanwhile(measured)
        return measured

    if not lobes:
        return density()
    return _by_lobe(volume, *side_by_side(density, partial(_lobes_or_why_not, volume, lungs)))


def with_lobes(volume: Volume, lungs: LungMeasurement) -> LungMeasurement:
    """Return the measurement with the lobes and their figures, or with why there are none."""
    if lungs.lobes or lungs.why_no_lobes:
        return lungs
    return _by_lobe(volume, lungs, _lobes_or_why_not(volume, lungs.mask))


def _measure_density(volume: Volume, lungs: LungMask, progress: Progress) -> LungMeasurement:
    progress("Checking air, kernel and noise", 0.6)
    # The border that an eraser leaves is no pleura, and says nothing of the scanner.
    calibration, quality, blood = _scanner_of(volume, lungs.corrects or lungs)
    progress("Measuring density", 0.7)
    normalisation = normalisation_for(volume, calibration, quality)
    sample = normalised_sample(volume, lungs, normalisation)
    coverage = coverage_of(volume, lungs)
    traits = traits_of(volume, quality, blood, coverage)

    untrusted = streaked_slices(volume, lungs, calibration, sample)
    streaked_percent = _percent_of_lung(untrusted, lungs)
    fault = _fault_in_values(clipped_at_hu(volume, lungs, calibration), streaked_percent)
    if reason := fault or lungs.withheld("density"):
        traits["withheld"], untrusted = reason, np.ones_like(untrusted)
        pattern: Mapping[str, float | None] = dict.fromkeys(PATTERN_FIGURES)
    else:
        if streaked_percent:
            traits["streaked_percent"] = round(streaked_percent, 1)
        sample = sample.without(untrusted)
        pattern = _pattern_figures(sample, lungs, normalisation)
    regions = Densitometer(volume, lungs, calibration, sample, untrusted).by_side_and_third()
    air_hu = None if calibration.reference == "none" else float(calibration.air_hu)
    warnings = *volume.warnings, *lungs.warnings, fault, *_limits(volume, coverage)
    facts = Facts(
        figures={**asdict(regions["both"].figures), "air_hu": air_hu, **pattern},
        traits=traits,
        warnings=tuple(filter(None, warnings)),
        doubt=lungs.doubt,
    )
    if lungs.is_edited:
        facts = marked_as_edited(facts)
    return LungMeasurement(lungs, normalisation, sample, untrusted, regions, facts)


def _scanner_of(volume: Volume, lungs: LungMask) -> Scanner:
    if lungs not in _scanners:
        calibration = calibration_of(volume, lungs)
        quality, blood = side_by_side(
            lambda: image_quality(volume, lungs, calibration),
            lambda: blood_hu(volume, lungs, calibration),
        )
        _scanners[lungs] = calibration, quality, blood
    return _scanners[lungs]


def _lobes_or_why_not(volume: Volume, mask: LungMask) -> Lobes | str:
    try:
        lobes = find_lobes(volume, mask)
    except ScanError as error:
        return str(error)
    if (automatic := mask.corrects) is None or not lobes.from_user:
        return lobes
    # A fissure that the image hardly shows is no surer for an edit elsewhere.
    if automatic not in _fissure_warnings:
        before = _lobes_or_why_not(volume, automatic)
        _fissure_warnings[automatic] = () if isinstance(before, str) else before.warnings
    return replace(lobes, warnings=_fissure_warnings[automatic])


def _by_lobe(volume: Volume, lungs: LungMeasurement, lobes: Lobes | str) -> LungMeasurement:
    if isinstance(lobes, str):
        return replace(lungs, why_no_lobes=lobes)
    calibration = lungs.normalisation.calibration
    counter = Densitometer(volume, lungs.mask, calibration, lungs.sample, lungs.untrusted)
    regions = counter.by_lobe(lobes.labels)
    figures = {
        f"{lobe}_{name}": figure
        for lobe, region in regions.items()
        for name, figure in asdict(region.figures).items()
    }
    facts = replace(
        lungs.facts,
        figures={**lungs.facts.figures, **figures},
        warnings=(*lungs.facts.warnings, *lobes.warnings),
    )
    return replace(lungs, regions={**lungs.regions, **regions}, facts=facts, lobes=lobes)


def stored_regions(facts: Facts) -> dict[str, dict[str, float | None]]:
    """Return the figures that a cohort keeps, by region: those of both lungs and of each lobe."""
    prefixes = {lobe: f"{lobe}_" for lobe in LOBE_TITLES if f"{lobe}_volume_ml" in facts.figures}
    return {
        region: {name: facts.figures.get(prefix + name) for name in FIGURE_NAMES}
        for region, prefix in {"both": "", **prefixes}.items()
    }


def _percent_of_lung(slices: NDArray[np.bool_], mask: LungMask) -> float:
    if not slices.any():
        return 0.0
    return float(100 * np.count_nonzero(mask.labels[slices]) / np.count_nonzero(mask.labels))


def _fault_in_values(floor_hu: float | None, streaked_percent: float) -> str | None:
    if floor_hu is not None:
        return (
            f"The values were cut off at {floor_hu:.0f} HU, so emphysema cannot be told from lung. "
            "Export the scan again with its full range."
        )
    if streaked_percent > MOST_STREAKED_PERCENT:
        return f"Streaks from metal cross the slices that hold {streaked_percent:.0f}% of the lung."
    return None


def _pattern_figures(
    sample: SliceSample, mask: LungMask, normalisation: Normalisation
) -> dict[str, float | None]:
    found = pattern_of(sample, mask, normalisation.pixel_mm)
    pleura = found.subpleural_percent, found.subpleural_lung_percent
    values = *found.percent_by_size[1:], found.largest_hole_mm, *pleura
    return dict(zip(PATTERN_FIGURES, values, strict=True))


def _limits(volume: Volume, coverage: Coverage) -> list[str]:
    limits = []
    if coverage != "whole":
        limits.append(
            f"The scan shows only {COVERAGE_NAMES[coverage]}. The density figures "
            "describe what was scanned, and there is no volume or mass."
        )
    if not volume.sides_known:
        limits.append("Left and right are uncertain, so there are no figures by side.")
    return limits
