"""The usual dissimilarities from a rescan to a stranger, by tests/studies/brain_pairs.py."""

from dataclasses import dataclass

from engine.brain.pyramid.presets import PRESETS


@dataclass(frozen=True)
class Scale:
    """Typical dissimilarities of real brains, against which to read one."""

    # The medians for one head scanned twice, and for two people.
    rescan: float
    strangers: float
    # Just above the largest for one person, just below the smallest for two, and two people's
    # 95th percentile.
    furthest_rescan: float
    nearest_strangers: float
    far_strangers: float
    # The median share of two people's edges that have no match, at each level.
    strangers_unmatched: tuple[float, ...]

    @property
    def sentence(self) -> str:
        return f"A rescan gives about {self.rescan:g}, and two people {self.strangers:g}."

    def reading(self, dissimilarity: float) -> str:
        if dissimilarity <= self.furthest_rescan:
            return "As alike as two scans of one head."
        if dissimilarity < self.nearest_strangers:
            return "Further apart than a rescan, but closer than two people."
        if dissimilarity <= self.far_strangers:
            return "As far apart as two people."
        return "Further apart than 19 in 20 pairs of people."


SCALES = {
    PRESETS["default"]: Scale(0.015, 0.094, 0.03, 0.07, 0.111, (0.025, 0.047, 0.088, 0.162, 0.272)),
    PRESETS["paper"]: Scale(0.11, 0.28, 0.15, 0.25, 0.305, (0.026, 0.053, 0.105, 0.211, 0.423)),
}
