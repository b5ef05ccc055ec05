"""Two brains' pyramids side by side: everything that explains their dissimilarity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.brain.pyramid.cells import OCTANT_NAMES, Pyramid, pyramid
from engine.brain.pyramid.matching import cell_matches
from engine.brain.pyramid.presets import Parameters
from engine.registration.imaging import Image

# In a cell with less than this, beside its level's mean, the share of matches is chance.
LEAST_FILLING = 0.15


@dataclass(frozen=True)
class Level:
    level: int
    weight: float  # w_l
    matches: float  # I_l, the histogram intersection
    new_matches: float  # N_l: those that the next finer level did not make
    similarity: float  # w_l N_l, normalised. The levels' sum is the normalised kernel.


@dataclass(frozen=True, eq=False)
class PyramidComparison:
    """Arrays run over the cells of `pyramid`, which also gives their geometry."""

    pyramid: Pyramid
    codes: int
    # [cell, bin]: one bin for each code and then, if the preset has them, for OCTANT_NAMES.
    counts_a: Image
    counts_b: Image
    cell_similarities: NDArray[np.float64]  # sum to the normalised kernel
    levels: tuple[Level, ...]
    dissimilarity: float

    @property
    def intersections(self) -> Image:
        """[cell, bin]: the matches."""
        return np.minimum(self.counts_a, self.counts_b)

    @property
    def agreement(self) -> Image:
        """How well each cell matches, from 0 to 1; NaN where it holds next to nothing."""
        mean = (self.counts_a + self.counts_b).sum(axis=1) / 2
        matches, levels = self.intersections.sum(axis=1), self.pyramid.levels
        filled = mean > LEAST_FILLING * (np.bincount(levels, mean) / np.bincount(levels))[levels]
        return np.asarray(np.divide(matches, mean, np.full_like(mean, np.nan), where=filled))

    def summary(self) -> dict[str, object]:
        return {"kernel": 1 - self.dissimilarity, "levels": [vars(one) for one in self.levels]}


def compare_pyramids(a: Image, b: Image, parameters: Parameters) -> PyramidComparison:
    cells, weights = pyramid(parameters), np.array(parameters.level_weights)
    similarities = cell_matches(a, b)
    norm = np.sqrt(a.sum(dtype=float) * b.sum(dtype=float))
    matches = np.bincount(cells.levels, similarities) * norm / np.diff(weights, prepend=0)
    new = -np.diff(matches, append=0)
    table = np.transpose([weights, matches, new, weights * new / norm]).tolist()
    levels = tuple(Level(level, *row) for level, row in enumerate(table))
    dissimilarity = 0.0 if np.array_equal(a, b) else float(1 - similarities.sum())
    codes = a.shape[1] - (len(OCTANT_NAMES) if parameters.tissue_weight else 0)
    return PyramidComparison(
        cells, codes, cells.counts(a), cells.counts(b), similarities, levels, dissimilarity
    )
