"""From a model's raw output to a score with an interval, by its out-of-fold outputs."""

import math
from dataclasses import dataclass

import numpy as np

from engine.learn.model import Vector
from engine.learn.statistics import means_by, with_interval
from engine.learn.targets import Target, codes
from engine.learn.trend import Z_95, Trend
from engine.method import Matrix

BOOTSTRAP_DRAWS = 200
NEWTON_STEPS = 12
RELIABILITY_BINS = 5


@dataclass(frozen=True, eq=False)
class Sigmoids:
    """Resemblance to each class at equal priors (Platt 1999), refitted on resampled subjects."""

    # [draw, output]. The first draw is the cohort itself.
    slopes: Matrix
    offsets: Matrix

    @classmethod
    def fit(cls, held_out: Matrix, target: Target, seed: int) -> "Sigmoids":
        owners = codes(target.subjects)
        subjects = owners.max() + 1
        random = np.random.default_rng(seed)
        draws = random.multinomial(subjects, np.full(subjects, 1 / subjects), BOOTSTRAP_DRAWS)
        counts = np.vstack([np.ones(subjects), draws])[:, owners] * target.shares
        classes = np.eye(len(target.classes))[target.values.astype(int)]
        counts = counts[(counts @ classes).all(axis=1)]
        weights = counts / (counts @ classes @ classes.T)
        fits = [
            _fit_sigmoid(outputs, members, counts, weights)
            for outputs, members in zip(held_out.T, target.columns.T, strict=True)
        ]
        return cls(*np.stack(fits, axis=2))

    def scores(self, outputs: Matrix) -> Matrix:
        """[scan, output], from 0 to 1. With several classes they sum to 1."""
        return self._squash(outputs * self.slopes[0] + self.offsets[0])

    def intervals(self, outputs: Matrix) -> Matrix:
        """[scan, output, (low, high)], at 95%."""
        drawn = self._squash(outputs[:, None] * self.slopes + self.offsets)
        low, high = np.quantile(drawn, [0.025, 0.975], axis=1)
        return np.stack([np.minimum(low, drawn[:, 0]), np.maximum(high, drawn[:, 0])], axis=-1)

    @staticmethod
    def _squash(logits: Matrix) -> Matrix:
        if logits.shape[-1] == 1:
            return _sigmoid(logits)
        return np.asarray(np.exp(_normalised(-np.logaddexp(0, -logits))))


@dataclass(frozen=True)
class Margin:
    """A number is its own score, and its prediction interval comes from out-of-fold errors."""

    half_width: float
    trend: Trend

    @classmethod
    def fit(cls, held_out: Matrix, target: Target) -> "Margin":
        errors = np.abs(held_out[:, 0] - target.values)
        # A new subject is one more draw, so the quantile is a little above 95% of the known ones.
        subjects = target.subject_counts()[0]
        level = min(1.0, 0.95 * (subjects + 1) / subjects)
        half_width = np.quantile(errors, level, weights=target.weights, method="inverted_cdf")
        return cls(float(half_width), Trend.fit(held_out[:, 0], target))

    def scores(self, outputs: Matrix) -> Matrix:
        return outputs

    def intervals(self, outputs: Matrix) -> Matrix:
        return np.stack([outputs - self.half_width, outputs + self.half_width], axis=-1)


Calibration = Sigmoids | Margin


@dataclass(frozen=True)
class Proportion:
    value: float
    ci95: tuple[float, float]

    @classmethod
    def of(cls, hits: float, count: int) -> "Proportion":
        """With Wilson's interval."""
        z = Z_95
        middle = (hits + z**2 / 2) / (count + z**2)
        margin = z * math.sqrt(hits * (count - hits) / count + z**2 / 4) / (count + z**2)
        return cls(hits / count, (max(0.0, middle - margin), min(1.0, middle + margin)))

    def describe(self) -> str:
        return with_interval(self.value, self.ci95, 2)


@dataclass(frozen=True)
class ReliabilityBin:
    mean_score: float
    # The positive share of its subjects, with the classes weighted equally as in the score.
    observed: float
    subjects: int


@dataclass(frozen=True)
class Operation:
    """How frozen scores fare on new subjects. Several classes are each taken against the rest."""

    positive: str
    # Of calling a subject positive if that class has the highest score: 0.5 or more, of two.
    sensitivity: Proportion
    specificity: Proportion
    # The mean squared error of the score, with the classes weighted equally.
    brier: float
    # Of the labels' log odds on the score's: ideally 1 and 0.
    calibration_slope: float
    calibration_intercept: float
    reliability: tuple[ReliabilityBin, ...]


def operation(scores: Matrix, target: Target) -> tuple[Operation, ...]:
    """One for each output whose class, and some other, is among the subjects."""
    units = target.units
    subjects = target.take(np.unique(units, return_index=True)[1])
    scores, weights = means_by(units, scores), subjects.weights
    calls = scores >= (0.5 if scores.shape[1] == 1 else scores.max(axis=1, keepdims=True))
    found = []
    for name, score, called, member in zip(
        target.output_classes, scores.T, calls.T, subjects.columns.T == 1, strict=True
    ):
        if member.all() or not member.any():
            continue
        logits = 2 * np.arctanh(np.clip(2 * score - 1, -1 + 1e-9, 1 - 1e-9))
        once = np.ones((1, len(score)))
        slope, intercept = _fit_sigmoid(logits, 1.0 * member, once, weights[None])[:, 0]
        bins = np.minimum(score * RELIABILITY_BINS, RELIABILITY_BINS - 1).astype(int)
        reliability = tuple(
            ReliabilityBin(
                float(np.average(score[inside], weights=weights[inside])),
                float(np.average(member[inside], weights=weights[inside])),
                int(inside.sum()),
            )
            for inside in (bins == number for number in np.unique(bins))
        )
        found.append(
            Operation(
                name,
                Proportion.of(int(called[member].sum()), int(member.sum())),
                Proportion.of(int((~called[~member]).sum()), int((~member).sum())),
                float(np.average((score - member) ** 2, weights=weights)),
                float(slope),
                float(intercept),
                reliability,
            )
        )
    return tuple(found)


def _sigmoid(logits: Matrix) -> Matrix:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def _normalised(logs: Matrix) -> Matrix:
    return np.asarray(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True))


def _fit_sigmoid(outputs: Vector, members: Vector, counts: Matrix, weights: Matrix) -> Matrix:
    """[(slope, offset), draw] by Newton's method, from `counts` and `weights` [draw, scan].

    Platt's softened labels keep the slope finite where the classes separate. It is never
    negative: outputs that point the wrong way give the same score to all.
    """
    positives, negatives = (counts @ side[:, None] for side in (members, 1 - members))
    soft = np.where(members, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    prior = np.average(members, weights=weights[0])
    centre, spread = outputs.mean(), outputs.std() or 1.0
    design = np.stack([(outputs - centre) / spread, np.ones_like(outputs)], axis=1)
    products = (design[:, :, None] * design[:, None, :]).reshape(-1, 4)
    fitted = np.zeros((len(counts), 2))
    for _ in range(NEWTON_STEPS):
        predicted = _sigmoid(fitted @ design.T)
        curvature = ((weights * predicted * (1 - predicted)) @ products).reshape(-1, 2, 2)
        gradient = (weights * (soft - predicted)) @ design
        fitted += np.linalg.solve(curvature + 1e-9 * np.eye(2), gradient[..., None])[..., 0]
    fitted[fitted[:, 0] < 0] = 0, math.log(prior / (1 - prior))
    return np.stack([fitted[:, 0] / spread, fitted[:, 1] - fitted[:, 0] * centre / spread])
