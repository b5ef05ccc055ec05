"""AUC and mean absolute error by subject, with intervals and paired tests."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from engine.learn.folds import FEWEST_FOLDS, Scheme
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
    # Kept, so that an unpickled estimate is shown without loading SciPy.
    ci95: tuple[float, float] = field(init=False)

    def __post_init__(self) -> None:
        from scipy.special import stdtrit

        freedom, (lowest, highest) = self.degrees_of_freedom, self.limits
        quantile = float(
            NormalDist().inv_cdf(0.975) if freedom is None else stdtrit(freedom, 0.975)
        )
        margin = quantile * self.standard_error
        interval = max(lowest, self.value - margin), min(highest, self.value + margin)
        object.__setattr__(self, "ci95", interval)

    def __sub__(self, other: "Estimate") -> "Estimate":
        deviations = self.deviations - other.deviations
        limits = self.limits[0] - other.limits[1], self.limits[1] - other.limits[0]
        return Estimate(self.value - other.value, deviations, self.degrees_of_freedom, limits)

    @property
    def standard_error(self) -> float:
        return float(np.linalg.norm(self.deviations))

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
        if target.classes:
            # DeLong's method needs one score for each subject. Folds need not, and so give the
            # accuracy of a single scan, which is what a score is.
            averaged = not scheme.resampled
            found.append(
                _auc(_Cases.of(some.swapaxes(0, 1), target.take(scans), strata[scans], averaged))
            )
        else:
            found.append(_absolute_error(some, target.take(scans)))
    usable = [result for result in found if result is not None]
    if len(usable) < (2 if scheme.resampled else 1):
        return [None] * len(outputs)
    if scheme.resampled:
        # Folds share training scans, so their variance is corrected (Nadeau and Bengio 2003).
        by_fold, count = np.array([values for values, _ in usable]).T, len(usable)
        overlap = len(tested) / sum(len(fold.train) for fold in scheme.folds)
        values = by_fold.mean(axis=1)
        deviations = (by_fold - values[:, None]) * np.sqrt((1 / count + overlap) / (count - 1))
        # More folds and repeats bring no new subjects. With a degree of freedom for each, the
        # intervals missed chance one time in seven on shuffled labels.
        freedom = min(count, FEWEST_FOLDS) - 1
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
    """[point, (false, true positive rate)] from (0, 0) to (1, 1).

    The curves of repeats, strata and classes are averaged vertically. A single fold is too small
    for a curve, so a repeat's folds are pooled, and the area can differ a little from the AUC.
    """
    strata = np.zeros(len(target), np.int64) if scheme.strata is None else scheme.strata
    tested, curves, weights = scheme.tested, [], []
    for rows in np.arange(len(tested)).reshape(scheme.repeats, -1):
        scans = tested[rows]
        cases = _Cases.of(outputs[rows], target.take(scans), strata[scans], not scheme.resampled)
        for output, scores in enumerate(cases.scores.T):
            pairs = []
            for high, low in cases.opponents(output):
                levels = np.unique(-scores, return_inverse=True)[1]
                counts = np.array(
                    [np.bincount(levels, side * cases.weights) for side in (low, high)]
                )
                curves.append(np.vstack([[0, 0], counts.T.cumsum(axis=0) / counts.sum(axis=1)]))
                pairs.append(counts.sum(axis=1).prod())
            weights += [count / sum(pairs) for count in pairs]
    # Each step is approached from both sides, which keeps it vertical.
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]).round(12))
    beside = (steps[:, None] + [-1e-11, 1e-11]).ravel()
    rates = np.average([np.interp(beside, *curve.T) for curve in curves], axis=0, weights=weights)
    return np.stack([steps.repeat(2), rates], axis=1)


@dataclass(frozen=True, eq=False)
class _Cases:
    """What is ranked: scans weighted so that each subject counts once, or a subject's mean."""

    scores: Matrix
    weights: Vector
    # [case, output]: whether it is of that output's class.
    members: Mask
    subjects: Indices
    strata: Indices

    @classmethod
    def of(cls, outputs: Matrix, target: Target, strata: Indices, averaged: bool) -> "_Cases":
        units = codes(target.units * (strata.max() + 1) + strata)
        cases = units if averaged else np.arange(len(units))
        first = np.unique(cases, return_index=True)[1]
        # Rounded, or the same votes summed in another order would not tie.
        scores = means_by(cases, outputs).round(12)
        weights = np.bincount(cases) / np.bincount(units)[units[first]]
        members, subjects = target.columns[first] == 1, codes(target.subjects)[first]
        return cls(scores, weights, members, subjects, strata[first])

    def opponents(self, output: int) -> Iterator[tuple[Mask, Mask]]:
        """The members and the others, in each stratum that has both."""
        members, strata = self.members[:, output], self.strata
        for stratum in np.intersect1d(strata[members], strata[~members]):
            yield members & (strata == stratum), ~members & (strata == stratum)


def _absolute_error(outputs: Matrix, target: Target) -> tuple[Vector, Matrix]:
    errors = means_by(target.units, np.abs(outputs[:, :, 0] - target.values).T)
    values, count = errors.mean(axis=0), len(errors)
    return values, (errors - values).T / np.sqrt(count * max(1, count - 1))


def _auc(cases: _Cases) -> tuple[Vector, Matrix] | None:
    """AUCs [method], and DeLong's deviations [method, subject] if the cases are subjects' means.

    Several classes give the mean AUC of each against the rest, and several strata the mean
    weighted by their pairs.
    """
    weights, methods = cases.weights, cases.scores.shape[1]
    aucs: list[Vector] = []
    deviations = np.zeros((cases.subjects.max() + 1, methods))
    for output, scores in enumerate(np.moveaxis(cases.scores, 2, 0)):
        # Each side of each stratum: its cases, their rivals' weight, and how much of it they beat.
        sides = [
            (
                own,
                weights[other].sum(),
                _beaten(sign * scores[own], sign * scores[other], weights[other]),
            )
            for high, low in cases.opponents(output)
            for own, other, sign in ((high, low, 1), (low, high, -1))
        ]
        if not sides:
            continue
        pairs = sum(weights[own].sum() * rivals for own, rivals, _ in sides) / 2
        aucs.append(np.sum([weights[own] @ won for own, _, won in sides], axis=0) / (2 * pairs))
        for own, rivals, won in sides:
            unbiased = np.sqrt(len(won) / max(1, len(won) - 1))
            np.add.at(deviations, cases.subjects[own], (won - rivals * aucs[-1]) * unbiased / pairs)
    return (np.mean(aucs, axis=0).round(14), deviations.T / len(aucs)) if aucs else None


def _beaten(scores: Matrix, rivals: Matrix, weights: Vector) -> Matrix:
    """[case, method]: the weight of the rivals that score lower, with a tie as half."""
    beaten = np.empty_like(scores)
    order = np.argsort(rivals.T)
    below = np.pad(weights[order].cumsum(axis=1) / 2, [(0, 0), (1, 0)])
    ranked = np.take_along_axis(rivals.T, order, axis=1)
    for found, own, row, halves in zip(beaten.T, scores.T, ranked, below, strict=True):
        found[:] = halves[row.searchsorted(own, "left")] + halves[row.searchsorted(own, "right")]
    return beaten
