"""How predictions of a number follow the truth, and a gap between them that allows for it.

Any imperfect model draws its predictions towards the mean, so the young look older and the old
younger. A plain gap would mostly restate the number itself.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from engine.learn.model import Vector
from engine.learn.statistics import means_by
from engine.learn.targets import Target

Z_95 = 1.959964


@dataclass(frozen=True)
class Trend:
    """The line, predicted = intercept + slope × actual, through held-out predictions."""

    slope: float
    intercept: float
    # The standard deviation of the corrected gaps of those predictions.
    gap_sd: float

    @classmethod
    def fit(cls, predicted: Vector, target: Target) -> "Trend":
        """Fit by least squares, with each subject counting once."""
        weights, actual = target.weights, target.values
        (variance, covariance), _ = np.cov(actual, predicted, aweights=weights)
        slope = covariance / variance if variance else 0.0
        intercept = np.average(predicted - slope * actual, weights=weights)
        squares = np.average((predicted - slope * actual - intercept) ** 2, weights=weights)
        return cls(float(slope), float(intercept), float(np.sqrt(squares)))

    def gaps(self, predicted: ArrayLike, actual: ArrayLike) -> Vector:
        """Each prediction less what is usually predicted for its actual number."""
        return np.asarray(np.subtract(predicted, self.intercept) - np.multiply(self.slope, actual))


@dataclass(frozen=True)
class Correlation:
    """Pearson's r between subjects' mean predictions and numbers, with Fisher's interval."""

    value: float
    ci95: tuple[float, float]

    @classmethod
    def of(cls, predicted: Vector, target: Target) -> "Correlation | None":
        """None if there are under four subjects, or either side does not vary."""
        pairs = means_by(target.units, np.column_stack([predicted, target.values]))
        if len(pairs) < 4 or not np.ptp(pairs, axis=0).all():
            return None
        r = float(np.corrcoef(pairs[:, 0], pairs[:, 1])[0, 1])
        z, margin = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)), Z_95 / np.sqrt(len(pairs) - 3)
        return cls(r, (float(np.tanh(z - margin)), float(np.tanh(z + margin))))
