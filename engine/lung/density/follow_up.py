"""What changed between two scans of one patient, if they can be compared at all."""

from dataclasses import dataclass

from engine.lung.density.densitometry import COVERAGE_NAMES
from engine.lung.density.suitability import TRAIT_PHRASES, number
from engine.method import Facts

# Beyond this the breath moves RA950 more than years of disease do.
MOST_VOLUME_CHANGE = 0.10
# The factors by which two scans in one protocol may differ.
PROTOCOL_TOLERANCES = {"thickness_mm": 1.3, "pixel_mm": 1.4, "sharpness": 1.2, "noise_hu": 1.5}
# Noise below this moves no figure, however it differs.
NEGLIGIBLE_NOISE_HU = 10.0
TAG_PHRASES = {"scanner": "scanners", "kernel": "kernels", "kvp": "tube voltages"}


@dataclass(frozen=True)
class Change:
    """The later scan minus the earlier."""

    volume_ml: float
    volume_percent: float
    ra950: float  # percentage points
    pd15: float  # HU, as measured
    pd15_adjusted: float  # HU, with the later lung brought to the earlier volume


@dataclass(frozen=True)
class Progression:
    """The change between two scans, or the reasons why it cannot be told."""

    change: Change | None  # None if the scans are not comparable
    reasons: tuple[str, ...]  # why not, as sentences


def progression(earlier: Facts, later: Facts) -> Progression:
    """Give the change in volume and density, if protocol and breath were alike enough."""
    reasons = _protocol_differences(earlier, later)
    (before_ml, *before), (after_ml, *after) = (
        [facts.figures.get(name) or 0.0 for name in ("volume_ml", "ra950", "pd15")]
        for facts in (earlier, later)
    )
    for name, facts in (("earlier", earlier), ("later", later)):
        if reason := facts.traits.get("withheld"):
            reasons.append(f"The {name} scan has no figures. {reason}")
        elif not facts.figures.get("volume_ml"):
            shown = COVERAGE_NAMES[str(facts.traits.get("coverage", "part"))]
            reasons.append(f"The {name} scan shows only {shown}, so its breath depth is unknown.")
    if before_ml and after_ml and abs(after_ml / before_ml - 1) > MOST_VOLUME_CHANGE:
        reasons.append(
            f"The breath depth differs: the lungs hold {before_ml:,.0f} and {after_ml:,.0f} mL, "
            f"more than {MOST_VOLUME_CHANGE:.0%} apart."
        )
    if reasons:
        return Progression(None, tuple(reasons))
    # The lung as a sponge: its mass stays, so density (HU + 1000) falls as volume rises.
    adjusted_hu = (after[1] + 1000) * after_ml / before_ml - 1000
    change = Change(
        volume_ml=after_ml - before_ml,
        volume_percent=100 * (after_ml / before_ml - 1),
        ra950=after[0] - before[0],
        pd15=after[1] - before[1],
        pd15_adjusted=adjusted_hu - before[1],
    )
    return Progression(change, ())


def _protocol_differences(earlier: Facts, later: Facts) -> list[str]:
    def differ(name: str) -> bool:
        known = name in earlier.traits and name in later.traits
        return known and earlier.traits[name] != later.traits[name]

    reasons = []
    if differ("synthetic"):
        reasons.append("One scan is synthetic and the other is real.")
    if differ("contrast"):
        reasons.append("Only one scan was made with contrast agent.")
    for name, phrase in TAG_PHRASES.items():
        first, second = earlier.traits.get(name), later.traits.get(name)
        if differ(name) and "(untagged)" not in f"{first}{second}":
            reasons.append(f"The {phrase} differ: {first} and {second}.")
    for name, factor in PROTOCOL_TOLERANCES.items():
        a, b = number(earlier, name), number(later, name)
        floor = NEGLIGIBLE_NOISE_HU if name == "noise_hu" else 0.0
        if a is not None and b is not None and max(a, b) > factor * max(min(a, b), floor):
            reasons.append(f"The {TRAIT_PHRASES[name].format(f'{a:.3g}, then {b:.3g}')}.")
    return reasons
