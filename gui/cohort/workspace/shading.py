"""A cohort's matrix as pixels. No Qt: the worker runs this."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.api.cohorts import Goal
from engine.api.cohorts.matrices import CohortMap, cohort_map
from engine.compute.progress import Progress

# One outlying scan must not squeeze all other pairs into one colour.
SHADED_PERCENTILES = (1, 99)
SAMPLED_SIDE = 200
# So few rows stay in the processor's cache.
ROWS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class ShadedMap(CohortMap):
    """With the sorted matrix in 256 shades, and the dissimilarities at their two ends."""

    shades: NDArray[np.uint8]
    shaded_range: tuple[float, float]


def shaded_map(folder: Path, measure: str, goal: Goal | None, progress: Progress) -> ShadedMap:
    found = cohort_map(folder, measure=measure, goal=goal, progress=progress)
    matrix, order = found.matrix, found.order
    stride = 1 + len(matrix) // SAMPLED_SIDE
    sample = matrix[::stride, ::stride]
    pairs = sample[sample > 0]
    low, high = map(float, np.percentile(pairs, SHADED_PERCENTILES)) if pairs.size else (0.0, 1.0)
    low = low if low < high else 0.0
    shades = np.empty(matrix.shape, np.uint8)
    for start in range(0, len(order), ROWS_AT_ONCE):
        band = slice(start, start + ROWS_AT_ONCE)
        scaled = ((matrix[order[band]] - low) * (255 / (high - low))).clip(0, 255)
        shades[band] = scaled.astype(np.uint8).take(order, 1)
    return ShadedMap(**vars(found), shades=shades, shaded_range=(low, high))
