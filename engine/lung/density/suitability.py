"""Whether a scan suits densitometry, and whether two scans were made alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from engine.lung.density.densitometry import COVERAGE_NAMES, Densitometry
from engine.lung.density.image_quality import ImageQuality
from engine.method import Facts
from engine.scans.volume import Volume

Trait = str | float | bool

# Standard body kernels keep 0.5 to 0.75 of the contrast at 4 mm; lung and bone kernels 1 or more.
SHARP_ABOVE = 0.88
# Beyond this, noise alone adds about a point of RA950 to a healthy lung.
NOISY_ABOVE_HU = 25.0
# Thicker slices and coarser pixels average small holes away.
THICK_ABOVE_MM = 2.6
COARSE_ABOVE_MM = 1.6
# Blood without contrast agent reads 30 to 60 HU.
ENHANCED_ABOVE_HU = 90.0
# Lungs at full inspiration average -800 HU or less.
SHALLOW_ABOVE_HU = -770.0

# How far, as a factor, a scan may lie outside a cohort's range and still be scored by it.
COHORT_TOLERANCES = {"thickness_mm": 1.7, "pixel_mm": 1.7, "sharpness": 1.4, "noise_hu": 2.5}
TRAIT_PHRASES = {
    "thickness_mm": "slice thickness is {} mm",
    "pixel_mm": "pixel size is {} mm",
    "sharpness": "kernel sharpness is {}",
    "noise_hu": "noise is {} HU",
}


@dataclass(frozen=True)
class Finding:
    aspect: Literal["sharpness", "noise", "thickness", "contrast", "inspiration"]
    suitable: bool | None  # None if neither tags nor voxels tell
    text: str


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]
    quote: Literal["ra950", "ra950_normalised"]
    sentence: str

    @property
    def suitable(self) -> bool:
        return all(finding.suitable is not False for finding in self.findings)


def traits_of(
    volume: Volume, quality: ImageQuality, blood_hu: float | None, density: Densitometry
) -> dict[str, Trait]:
    """How the scan was made. The voxels speak where the tags are empty, and for contrast."""
    tags, spacing_mm = volume.acquisition, volume.grid.spacing_mm
    in_plane = density.coverage in ("single", "gapped")
    sharpness = quality.sharpness
    looks = None if sharpness is None else "sharp" if sharpness > SHARP_ABOVE else "smooth"
    traits: dict[str, Trait | None] = {
        "synthetic": volume.synthetic,
        "coverage": density.coverage,
        "scanner": tags.scanner or None,
        "kernel": tags.kernel or (looks and f"{looks} (untagged)"),
        "kvp": tags.kvp,
        "thickness_mm": tags.thickness_mm or (None if in_plane else round(float(spacing_mm[0]), 2)),
        "pixel_mm": round(float(spacing_mm[1:].max()), 3),
        "sharpness": sharpness and round(sharpness, 2),
        "noise_hu": round(quality.noise_hu, 1),
        # A study's contrast tag is often copied to its plain series too.
        "contrast": tags.contrast if blood_hu is None else blood_hu > ENHANCED_ABOVE_HU,
    }
    return {name: trait for name, trait in traits.items() if trait is not None}


def number(facts: Facts, name: str) -> float | None:
    trait = facts.traits.get(name)
    return float(trait) if isinstance(trait, int | float) else None


def verdict_on(facts: Facts) -> Verdict:
    """Judge the protocol, and say which figure to quote."""
    findings = (
        _sharpness(number(facts, "sharpness")),
        _noise(number(facts, "noise_hu") or 0.0),
        _thickness(number(facts, "thickness_mm"), number(facts, "pixel_mm") or 0.0),
        _contrast(facts.traits.get("contrast")),
        _inspiration(facts.figures.get("mean_hu")),
    )
    raising, lowering = (
        " and ".join(finding.text for finding in group if finding.suitable is False)
        for group in (findings[:2], findings[2:])
    )
    if raising:
        sentence = f"Quote the normalised RA950: the standard one is inflated by {raising}."
    elif lowering:
        sentence = "Quote the standard RA950."
    else:
        sentence = "The scan suits densitometry. Quote the standard RA950."
    if lowering:
        sentence += f" Take it as a lower bound: emphysema can be hidden by {lowering}."
    return Verdict(findings, "ra950_normalised" if raising else "ra950", sentence)


def _sharpness(sharpness: float | None) -> Finding:
    if sharpness is None:
        return Finding("sharpness", None, "too little clean pleura to judge the kernel")
    smooth = sharpness <= SHARP_ABOVE
    kind = "smooth" if smooth else "sharp"
    return Finding("sharpness", smooth, f"a {kind} kernel (sharpness {sharpness:.2f})")


def _noise(noise_hu: float) -> Finding:
    low = noise_hu <= NOISY_ABOVE_HU
    return Finding("noise", low, f"{'low' if low else 'high'} noise ({noise_hu:.0f} HU)")


def _thickness(thickness_mm: float | None, pixel_mm: float) -> Finding:
    if pixel_mm > COARSE_ABOVE_MM:
        return Finding("thickness", False, f"coarse voxels ({pixel_mm:.2g} mm)")
    if thickness_mm is None:
        return Finding("thickness", None, "no slice thickness in the file")
    thin = thickness_mm <= THICK_ABOVE_MM
    return Finding("thickness", thin, f"{'thin' if thin else 'thick'} slices ({thickness_mm:g} mm)")


def _contrast(contrast: Trait | None) -> Finding:
    if contrast is None:
        return Finding("contrast", None, "too little blood in view to judge contrast")
    return Finding("contrast", not contrast, "contrast agent" if contrast else "no contrast agent")


def _inspiration(mean_hu: float | None) -> Finding:
    if mean_hu is None:
        return Finding("inspiration", None, "no density to judge the breath by")
    deep = mean_hu <= SHALLOW_ABOVE_HU
    kind = "a deep breath" if deep else "a shallow breath or dense lungs"
    return Finding("inspiration", deep, f"{kind} (mean {mean_hu:.0f} HU)")


def mismatches(scan: Facts, cohort: Sequence[Facts]) -> list[str]:
    """Reasons, as sentences, why a scan was made unlike every scan of a cohort."""
    reasons = []
    coverage, coverages = _categories("coverage", scan, cohort)
    if coverages:
        theirs = " or ".join(sorted(COVERAGE_NAMES[str(kind)] for kind in coverages))
        ours = COVERAGE_NAMES[str(coverage)]
        reasons.append(f"This scan shows {ours}, and the cohort's scans show {theirs}.")
    contrast, contrasts = _categories("contrast", scan, cohort)
    if contrasts:
        ours, theirs = ("with", "without") if contrast else ("without", "with")
        reasons.append(f"This scan was made {ours} contrast agent, and the cohort's {theirs}.")
    for name, factor in COHORT_TOLERANCES.items():
        value = number(scan, name)
        known = [other for facts in cohort if (other := number(facts, name)) is not None]
        if value is not None and known and not min(known) / factor <= value <= max(known) * factor:
            span = " to ".join(dict.fromkeys(f"{end:.3g}" for end in (min(known), max(known))))
            ours, theirs = (TRAIT_PHRASES[name].format(text) for text in (f"{value:.3g}", span))
            reasons.append(f"This scan's {ours}, and the cohort's {theirs}.")
    return reasons


def _categories(name: str, scan: Facts, cohort: Sequence[Facts]) -> tuple[Trait | None, set[Trait]]:
    """The scan's trait, and the cohort's if none of them is the same."""
    ours = scan.traits.get(name)
    theirs = {facts.traits[name] for facts in cohort if name in facts.traits}
    return ours, set() if ours is None or ours in theirs else theirs
