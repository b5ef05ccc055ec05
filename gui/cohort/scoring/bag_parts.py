"""ROIs, or a feature table's instances, as the parts of a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.method import Arrays, Method, Stack
from gui.cohort.scoring.parts import Likeness, Places


@dataclass(frozen=True)
class BagParts:
    """See `Parts`."""

    noun: str

    def places(self, method: Method, arrays: Arrays) -> Places:
        centres = np.asarray(arrays["roi_centres_mm"], float)
        names = [f"{self.noun} {roi + 1}" for roi in range(len(centres))]
        return Places(centres, np.tile(arrays["roi_size_mm"], (len(centres), 1)), names)

    def similar(
        self, method: Method, features: NDArray[Any], part: int, others: Stack, count: int
    ) -> list[Likeness]:
        parts, costs = method.counterparts(features, part, others)
        return [Likeness(at, parts[at], costs[at]) for at in costs.argsort()[:count].tolist()]
