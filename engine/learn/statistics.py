"""AUC and mean absolute error by subject, with intervals and paired tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from engine.learn.folds import Scheme
from engine.learn.model import Vector
from engine.learn.targets import Indices, Mask, Target, codes
from engine.method import Matrix


@dataclass(frozen=True, eq=False)
class Estimate:
    """A figure, with the independent contributions (of subjects or folds) to its error.

    Estimates from one scheme have matching contributions, so `a - b` is their paired difference.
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

    def describe(self, decimals: int = 3) -> str:
        return with_interval(self.value, self.ci95, decimals)


def with_interval(value: float, interval: tuple[float, float], decimals: int = 3) -> str:
    """Such as "0.817 (0.768 to 0.866)". Small figures get more decimals, and large ones fewer."""
    size = max(map(abs, interval))
    if size > 1 or 1e-9 < size < 0.01:
        decimals = max(0, 2 - math.floor(math.log10(size)))
    middle, low, high = (f"{number:z.{decimals}f}" for number in (value, *interval))
    return f"{middle} ({low} to {high})"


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
    found = []
    for rows in scheme.batches:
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


def roc_curve(outputs: Matrix, target: Target, scheme: Scheme) -> Matrix:
    """[point, (false, true positive rate)] from (0, 0) to (1, 1), whose area is the AUC.

    It is the vertical average over whatever the AUC averages: folds, strata and classes.
    """
    strata = np.zeros(len(target), np.int64) if scheme.strata is None else scheme.strata
    tested, curves, weights = scheme.tested, [], []
    for rows in scheme.batches:
        scores, members, _, places = _by_unit(
            outputs[rows], target.take(tested[rows]), strata[tested[rows]]
        )
        for score, member in zip(scores.T, members.T, strict=True):
            pairs = []
            for high, low in _opponents(member, places):
                levels = np.unique(-score[high | low])
                counts = [
                    np.sort(-score[side]).searchsorted(levels, "right") for side in (low, high)
                ]
                curves.append(np.vstack([[0, 0], np.transpose(counts) / [low.sum(), high.sum()]]))
                pairs.append(high.sum() * low.sum())
            weights += [count / sum(pairs) for count in pairs]
    # Each step is approached from both sides, which keeps it vertical.
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    beside = (steps[:, None] + [-1e-12, 1e-12]).ravel()
    rates = np.average([np.interp(beside, *curve.T) for curve in curves], axis=0, weights=weights)
    return np.stack([steps.repeat(2), rates], axis=1)


def _absolute_error(outputs: Matrix, target: Target) -> tuple[Vector, Matrix]:
    errors = means_by(target.units, np.abs(outputs[:, :, 0] - target.values).T)
    values, count = errors.mean(axis=0), len(errors)
    return values, (errors - values).T / np.sqrt(count * max(1, count - 1))


def _delong(outputs: Matrix, target: Target, strata: Indices) -> tuple[Vector, Matrix] | None:
    """AUCs [method] and their deviations [method, subject] (DeLong et al. 1988).

    A subject's scans of one class are averaged. Several classes give the mean AUC of each against
    the rest, and several strata the mean weighted by their pairs.
    """
    scores, memberships, owners, strata = _by_unit(outputs.swapaxes(0, 1), target, strata)
    aucs, deviations = [], np.zeros((owners.max() + 1, len(outputs)))
    for output, members in enumerate(memberships.T):
        pairs, wins, spread = 0, np.zeros(len(outputs)), np.zeros_like(deviations)
        for high, low in _opponents(members, strata):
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


def _by_unit(
    outputs: Matrix, target: Target, strata: Indices
) -> tuple[Matrix, Mask, Indices, Indices]:
    """Each unit's mean outputs, membership of the outputs' classes, subject and stratum."""
    units = codes(target.units * (strata.max() + 1) + strata)
    first = np.unique(units, return_index=True)[1]
    # Rounding, or the same votes averaged over other numbers of scans would not tie.
    scores = means_by(units, outputs).round(12)
    return scores, target.columns[first] == 1, codes(target.subjects)[first], strata[first]


def _opponents(members: Mask, strata: Indices) -> Iterator[tuple[Mask, Mask]]:
    """The members and the others of each stratum that has both."""
    for stratum in np.intersect1d(strata[members], strata[~members]):
        yield members & (strata == stratum), ~members & (strata == stratum)


def _beaten(scores: Matrix, rivals: Matrix) -> Matrix:
    """[unit, method]: how many rivals score lower, with a tie as half."""
    ranked = np.sort(rivals.T)
    counts = [
        row.searchsorted(own, "left") + row.searchsorted(own, "right")
        for row, own in zip(ranked, scores.T, strict=True)
    ]
    return np.asarray(np.array(counts).T / 2)
