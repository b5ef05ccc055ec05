"""A fitted model that is linear in a scan's dissimilarities, and so can be taken apart exactly."""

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
class Explanation:
    """One output as baseline + shares + terms, which add up to `raw`."""

    raw: float
    # The output of a typical reference scan.
    baseline: float
    # What each part (ROI, cell) and each whole-scan figure adds to that.
    shares: Vector
    terms: Vector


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

    def explain(
        self, parts: Matrix, terms: Vector, typical: Vector, typical_terms: Vector, output: int = 0
    ) -> Explanation:
        """Split an output over `parts` [part, training scan], whose columns sum to dissimilarities.

        `typical` and `typical_terms` are those of a typical reference scan, on which the shares
        are centred.
        """
        weights, term_weights = self.weights[:, output], self.term_weights[:, output]
        own, usual = self.scale(np.stack([terms, typical_terms]))
        whole = self.outputs(
            np.stack([parts.sum(axis=0), typical]), np.stack([terms, typical_terms])
        )
        return Explanation(
            raw=float(whole[0, output]),
            baseline=float(whole[1, output]),
            shares=(parts - typical / len(parts)) @ weights,
            terms=(own - usual) * term_weights,
        )
