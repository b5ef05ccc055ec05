"""Two bags compared: everything that the Compare view draws and `compare` prints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.method import Matrix

# Within this factor of a typical dissimilarity, a value reads as that one.
ALIKE_WITHIN = 1.4


@dataclass(frozen=True, eq=False)
class Matching:
    """A dissimilarity with the pairs of ROIs that decide it."""

    value: float
    # [pair, 2]: an ROI of the first bag and one of the second.
    pairs: NDArray[np.int64]
    costs: Matrix


@dataclass(frozen=True, eq=False)
class Side:
    """One scan's ROIs. A shared cohort or a feature table gives no places."""

    # [ROI, filter, bin], each summing to 1. For a feature table, [instance, 1, column].
    histograms: NDArray[np.float32]
    # [ROI, 3] in the patient's LPS, and the extent of an ROI along z, y and x.
    centres_mm: Matrix | None = None
    size_mm: Matrix | None = None
    # Each ROI's lobe, or else its lung.
    places: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scale:
    """Typical values of `assignment` on real scans, against which to read one."""

    same_scan: float
    different_people: float

    def reading(self, value: float, has_findings: bool = False) -> str:
        """Say in a sentence where a dissimilarity lies on this scale.

        A small lesion hardly moves it, so two scans with findings are never simply called alike.
        """
        if value <= self.same_scan * ALIKE_WITHIN:
            if has_findings:
                return "But for what one of them lacks, as alike as one scan sampled twice."
            return "As alike as one scan sampled twice."
        if value < self.different_people / ALIKE_WITHIN:
            return "More alike than two people typically are."
        if value <= self.different_people * ALIKE_WITHIN:
            return "About as unlike as two different people."
        return "More unlike than two people typically are."


@dataclass(frozen=True, eq=False)
class BagComparison:
    """The cost of every pair of two scans' ROIs, and the matching by each measure."""

    a: Side
    b: Side
    # [ROI of a, ROI of b].
    costs: Matrix
    matchings: Mapping[str, Matching]
    filter_names: tuple[str, ...]
    scale: Scale | None = None
    # [filter, edge]: the values between the histograms' bins. A feature table has none.
    edges: Matrix | None = None
    # What each filter's values are, with their unit.
    filter_axes: tuple[str, ...] = ()

    @property
    def dissimilarity(self) -> float:
        return self.matchings["assignment"].value

    @property
    def usual_cost(self) -> float | None:
        """What a matched pair costs between two typical people, if the scale is known."""
        matched = self.matchings["assignment"]
        if self.scale is None or not matched.value:
            return None
        return float(self.scale.different_people * matched.costs.mean() / matched.value)

    def costliest_first(self, measure: str) -> NDArray[np.int64]:
        """Return [pair, 2]: the ROIs that a measure matches, or all pairs if it matches none."""
        matching = self.matchings[measure]
        if len(matching.pairs):
            return matching.pairs[np.argsort(-matching.costs, kind="stable")]
        order = np.argsort(-self.costs, axis=None, kind="stable")
        return np.stack(np.unravel_index(order, self.costs.shape), axis=1)

    def summary(self) -> dict[str, Any]:
        matching = self.matchings["assignment"]
        return {
            "measures": {name: each.value for name, each in self.matchings.items()},
            "matches": [
                {
                    "a": roi_a,
                    "b": roi_b,
                    "cost": cost,
                    "a_mm": _centre_mm(self.a, roi_a),
                    "b_mm": _centre_mm(self.b, roi_b),
                }
                for (roi_a, roi_b), cost in zip(
                    matching.pairs.tolist(), matching.costs.tolist(), strict=True
                )
            ],
            "scale": None if self.scale is None else vars(self.scale),
        }


def _centre_mm(side: Side, roi: int) -> list[float] | None:
    return None if side.centres_mm is None else side.centres_mm[roi].round(2).tolist()
