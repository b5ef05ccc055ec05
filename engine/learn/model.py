"""A fitted model that is linear in a scan's dissimilarities and its scaled figures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.method import Matrix

Vector = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class TermScale:
    """Standardises whole-scan figures. An unknown figure (NaN) counts as the training median.

    Figures such as RA950 have long tails, in which a few severe scans would decide the slope.
    An inverse hyperbolic sine draws the tails in, yet keeps rising beyond the training range.
    """

    medians: Vector
    widths: Vector
    spreads: Vector

    @classmethod
    def fit(cls, terms: Matrix) -> "TermScale":
        medians, widths = np.zeros(terms.shape[1]), np.full(terms.shape[1], np.inf)
        for index, column in enumerate(terms.T):
            known = np.sort(column[np.isfinite(column)])
            if len(known):
                low, medians[index], high = known[np.arange(1, 4) * len(known) // 4]
                widths[index] = high - low or (known.std() if known[0] < known[-1] else np.inf)
        spreads = cls(medians, widths, np.ones_like(widths))(terms).std(axis=0)
        return cls(medians, widths, np.where(spreads > 0, spreads, 1))

    def __call__(self, terms: Matrix) -> Matrix:
        offsets = np.where(np.isfinite(terms), terms - self.medians, 0)
        return np.arcsinh(offsets / self.widths) / self.spreads


@dataclass(frozen=True, eq=False)
class LinearModel:
    """outputs = intercept + dissimilarities @ weights + scale(terms) @ term_weights."""

    intercept: Vector
    # [training scan, output]
    weights: Matrix
    # [term, output]
    term_weights: Matrix
    scale: TermScale

    def outputs(self, dissimilarities: Matrix, terms: Matrix | None = None) -> Matrix:
        """[scan, output], from [scan, training scan] and [scan, term]."""
        outputs = self.intercept + dissimilarities @ self.weights
        return outputs if terms is None else outputs + self.scale(terms) @ self.term_weights
