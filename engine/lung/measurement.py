"""From a chest CT to its mask, density figures and verdict: the one way in for every caller."""

from dataclasses import asdict, dataclass
from typing import Any

from numpy.typing import NDArray

from engine.compute.progress import Progress, silent
from engine.compute.threads import side_by_side
from engine.lung.anatomy.mask import LungMask, lung_mask
from engine.lung.density.densitometry import COVERAGE_NAMES, Densitometry, densitometry
from engine.lung.density.image_quality import blood_hu, image_quality
from engine.lung.density.normalisation import (
    KernelNormalisation,
    normalisation_for,
    normalised_figures,
)
from engine.lung.density.suitability import Verdict, traits_of, verdict_on
from engine.method import Facts
from engine.scans.volume import Volume


@dataclass(frozen=True, eq=False)
class LungMeasurement:
    mask: LungMask
    densitometry: Densitometry
    normalisation: KernelNormalisation
    ra950_normalised: float
    pd15_normalised: float
    # Both lungs' figures, the scan's traits, and the warnings of the file and the mask.
    facts: Facts

    @property
    def verdict(self) -> Verdict:
        return verdict_on(self.facts)

    def table(self) -> tuple[list[str], list[list[object]]]:
        """A header and one row a region, for export. Each row says how far it can be trusted."""
        regions, verdict = self.densitometry.regions, self.verdict
        normalised = ("ra950_normalised", "pd15_normalised")
        notes = {
            "coverage": self.densitometry.coverage,
            "synthetic": self.facts.traits["synthetic"],
            "quote": verdict.quote,
            "verdict": verdict.sentence,
        }
        rows: list[list[object]] = [
            [
                name,
                *asdict(row).values(),
                *(self.facts.figures[key] if name == "both" else None for key in normalised),
                *notes.values(),
            ]
            for name, row in regions.items()
        ]
        return ["region", *asdict(regions["both"]), *normalised, *notes], rows


def measure_lungs(
    volume: Volume, mask: NDArray[Any] | None = None, progress: Progress = silent
) -> LungMeasurement:
    """Raise ScanError if there are no lungs. A `mask` on the scan's grid replaces the automatic."""
    progress("Finding the lungs", 0.0)
    lungs = lung_mask(volume, mask)
    progress("Measuring density", 0.5)
    quality, density = side_by_side(
        lambda: image_quality(volume, lungs), lambda: densitometry(volume, lungs)
    )
    progress("Evening out kernel and noise", 0.7)
    normalisation = normalisation_for(volume, quality)
    normalised = normalised_figures(volume, lungs, normalisation)
    facts = Facts(
        figures=asdict(density.regions["both"])
        | {"ra950_normalised": normalised.ra950, "pd15_normalised": normalised.pd15},
        traits=traits_of(volume, quality, blood_hu(volume, lungs), density),
        warnings=(*volume.warnings, *lungs.warnings, *_limits(volume, density)),
        doubt=lungs.doubt,
    )
    return LungMeasurement(lungs, density, normalisation, normalised.ra950, normalised.pd15, facts)


def _limits(volume: Volume, density: Densitometry) -> list[str]:
    limits = []
    if density.coverage != "whole":
        limits.append(
            f"The scan shows only {COVERAGE_NAMES[density.coverage]}. The density figures "
            "describe what was scanned, and there is no volume or mass."
        )
    if not volume.sides_known:
        limits.append("Left and right are uncertain, so there are no figures by side.")
    return limits
