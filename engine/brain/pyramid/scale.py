"""What dissimilarities are usual, from a rescan to a stranger. tests/studies/brain_pairs.py."""

from dataclasses import dataclass

from engine.brain.pyramid.presets import PRESETS


@dataclass(frozen=True)
class Scale:
    # The medians for one head scanned twice, and for two people.
    rescan: float
    strangers: float
    # The largest for one person, the smallest for two, and the 95th percentile for two.
    furthest_rescan: float
    nearest_strangers: float
    far_strangers: float
    # The median share of two people's edges that have no match, at each level.
    strangers_unmatched: tuple[float, ...]

    def reading(self, dissimilarity: float) -> str:
        if dissimilarity <= self.furthest_rescan:
            return "As alike as two scans of one head."
        if dissimilarity < self.nearest_strangers:
            return "Further apart than a rescan, but closer than two people."
        if dissimilarity <= self.far_strangers:
            return "As far apart as two people."
        return "Further apart than 19 in 20 pairs of people."


SCALES = {
    PRESETS["default"]: Scale(0.01, 0.1, 0.03, 0.06, 0.12, (0, 0, 0, 0, 0)),
    PRESETS["paper"]: Scale(0.01, 0.1, 0.03, 0.06, 0.12, (0, 0, 0, 0, 0)),
}
