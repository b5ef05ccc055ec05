"""AUC and mean absolute error by subject, with intervals and paired tests."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from engine.learn.folds import Scheme
from engine.learn.model import Vector
from engine.learn.targets import Indices, Target, codes
from engine.method import Matrix


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, with the independent contributions (of subjects or folds) to its error.

    Two estimates from one scheme have matching contributions, so `a - b` is their paired difference.
    """

    value: float
    # Their squares sum to the variance.
    deviations: Vector
    # Of Student's t. None for a normal distribution.
    degrees_of_freedom: int | None = None
    limits: tuple[float, float] = (-np.inf, np.inf)

    def __sub__(self, other: "Estimate") -> "Estimate":
        deviations = self.deviations - other.deviations
        return Estimate(self.value - other.value, deviations, self.degrees_of_freedom)

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.deviations))

    @property
    def ci95(self) -> tuple[float, float]:
        quantile = NormalDist().inv_cdf(0.975)
        if self.degrees_of_freedom is not None:
            from scipy.special import stdtrit

            quantile = float(stdtrit(self.degrees_of_freedom, 0.975))
        margin = quantile * self.standard_error
        return max(self.limits[0], self.value - margin), min(self.limits[1], self.value + margin)

    @property
    def p_value(self) -> float:
        """Two-sided, against a true value of zero."""
        from scipy.special import ndtr, stdtr

        if self.standard_error == 0:
            return float(self.value == 0)
        below = -abs(self.value) / self.standard_error
        freedom = self.degrees_of_freedom
        return 2 * float(ndtr(below) if freedom is None else stdtr(freedom, below))


def accuracy(
    outputs: Matrix, target: Target, scheme: Scheme, strata: Indices | None = None
) -> Estimate | None:
    """AUC or mean absolute error of `outputs`, which has a row for each of `scheme.tested`.

    With `strata`, a code for each scan, only scans of one stratum are ranked against each other.
    None if there is nothing to rank.
    """
    return accuracies(outputs[None], target, scheme, strata)[0]


def accuracies(
    outputs: Matrix, target: Target, scheme: Scheme, strata: Indices | None = None
) -> list[Estimate | None]:
    """`accuracy` for each method of `outputs` [method, tested scan, output]."""
    strata = np.zeros(len(target), np.int64) if strata is None else strata
    if scheme.strata is not None:
        strata = strata * len(target) + scheme.strata
    limits = (0.0, 1.0 if target.classes else np.inf)
    tested = scheme.tested
    ends = np.cumsum([len(fold.test) for fold in scheme.folds])[:-1] if scheme.resampled else []
    found = []
    for rows in np.split(np.arange(len(tested)), ends):
        some, scans = outputs[:, rows], tested[rows]
        found.append(
            _delong(some, target.take(scans), strata[scans])
            if target.classes
            else _absolute_error(some, target.take(scans))
        )
    usable = [result for result in found if result is not None]
    if len(usable) < (2 if scheme.resampled else 1):
        return [None] * len(outputs)
    if scheme.resampled:
        # Folds share training scans, so their variance is corrected (Nadeau and Bengio 2003).
        by_fold, count = np.array([values for values, _ in usable]).T, len(usable)
        overlap = len(tested) / sum(len(fold.train) for fold in scheme.folds)
        values, freedom = by_fold.mean(axis=1), count - 1
        deviations = (by_fold - values[:, None]) * np.sqrt((1 / count + overlap) / freedom)
    else:
        values, deviations = usable[0]
        freedom = 0 if target.classes else deviations.shape[1] - 1
    return [
        Estimate(float(value), spread, freedom or None, limits)
        for value, spread in zip(values, deviations, strict=True)
    ]


def means_by(groups: Indices, values: Matrix) -> Matrix:
    """Average the first axis within groups, which are numbered from 0 without gaps."""
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return np.asarray((sums.T / np.bincount(groups)).T)


def roc_curve(scores: Vector, positive: Vector) -> Matrix:
    """[point, (false positive rate, true positive rate)], from (0, 0) to (1, 1)."""
    _, levels = np.unique(-scores, return_inverse=True)
    counts = np.stack([np.bincount(levels, 1 - positive), np.bincount(levels, positive)], axis=1)
    return np.vstack([[0, 0], counts.cumsum(axis=0) / counts.sum(axis=0)])


def _absolute_error(outputs: Matrix, target: Target) -> tuple[Vector, Matrix]:
    errors = means_by(target.units, np.abs(outputs[:, :, 0] - target.values).T)
    values, count = errors.mean(axis=0), len(errors)
    return values, (errors - values).T / np.sqrt(count * max(1, count - 1))


def _delong(outputs: Matrix, target: Target, strata: Indices) -> tuple[Vector, Matrix] | None:
    """AUCs [method] and their deviations [method, subject] (DeLong et al. 1988).

    A subject's scans of one class are averaged. Several classes give the mean AUC of each against
    the rest, and several strata the mean weighted by their pairs.
    """
    units = codes(target.units * (strata.max() + 1) + strata)
    first = np.unique(units, return_index=True)[1]
    scores = (
        means_by(units, outputs.swapaxes(0, 1))
        if len(first) < len(units)
        else outputs.swapaxes(0, 1)
    )
    owners, strata = codes(target.subjects)[first], strata[first]
    aucs, deviations = [], np.zeros((owners.max() + 1, len(outputs)))
    for output, members in enumerate(target.columns[first].T == 1):
        pairs, wins, spread = 0, np.zeros(len(outputs)), np.zeros_like(deviations)
        for stratum in np.intersect1d(strata[members], strata[~members]):
            high, low = members & (strata == stratum), ~members & (strata == stratum)
            above = _beaten(scores[high, :, output], scores[low, :, output])
            below = _beaten(-scores[low, :, output], -scores[high, :, output])
            pairs += len(above) * len(below)
            wins += above.sum(axis=0)
            for side, won in ((high, above), (low, below)):
                unbiased = np.sqrt(len(won) / max(1, len(won) - 1))
                np.add.at(spread, owners[side], (won - won.mean(axis=0)) * unbiased)
        if pairs:
            aucs.append(wins / pairs)
            deviations += spread / pairs
    return (np.mean(aucs, axis=0), deviations.T / len(aucs)) if aucs else None


def _beaten(scores: Matrix, rivals: Matrix) -> Matrix:
    """[unit, method]: how many rivals score lower, with a tie as half."""
    ranked = np.sort(rivals.T)
    counts = [
        row.searchsorted(own, "left") + row.searchsorted(own, "right")
        for row, own in zip(ranked, scores.T, strict=True)
    ]
    return np.array(counts).T / 2
