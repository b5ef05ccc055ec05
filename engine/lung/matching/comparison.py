"""Two bags compared: everything that the Compare view draws and `compare` prints."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.lung.matching.bags import Matching
from engine.method import Matrix


@dataclass(frozen=True, eq=False)
class Side:
    """One scan's ROIs. A shared cohort or a feature table gives no places."""

    # [ROI, filter, bin], each summing to 1. For a feature table, [instance, 1, column].
    histograms: NDArray[np.float32]
    # [ROI, 3] in the patient's LPS, and the extent of an ROI along z, y and x.
    centres_mm: Matrix | None = None
    size_mm: Matrix | None = None


@dataclass(frozen=True)
class Scale:
    """Typical values of `assignment` on real scans, against which to read one."""

    same_scan: float
    different_people: float


@dataclass(frozen=True, eq=False)
class BagComparison:
    a: Side
    b: Side
    # [ROI of a, ROI of b].
    costs: Matrix
    matchings: Mapping[str, Matching]
    filter_names: tuple[str, ...]
    scale: Scale | None = None

    @property
    def dissimilarity(self) -> float:
        return self.matchings["assignment"].value

    def summary(self) -> dict[str, object]:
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
