"""A linear model's output, taken apart exactly into what each part of a scan adds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engine.learn.model import LinearModel, TermScale, Vector
from engine.learn.targets import Target
from engine.method import Matrix

# A sigmoid's mean slope is integrated at this many points, each by a difference this wide.
PATH_POINTS, NUDGE = 96, 1e-5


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
class Reference:
    """The training scans that shares are centred on: the reference class, or for a number all."""

    # Each training scan's weight in it.
    members: Vector
    # Of a typical member.
    dissimilarities: Vector
    terms: Vector

    @classmethod
    def of(cls, matrix: Matrix, terms: Matrix, target: Target) -> "Reference":
        inside = target.values == 0 if target.classes else np.ones(len(target), bool)
        members = inside * target.shares
        # A new scan is no training scan's twin, so pairs within a subject are not typical.
        others = target.subjects[inside, None] != target.subjects
        typical = np.average(matrix[inside], axis=0, weights=others * members[inside, None])
        known = np.isfinite(terms[inside]).any(axis=0)
        return cls(members, typical, np.where(known, TermScale.fit(terms[inside]).medians, np.nan))


def explain(
    model: LinearModel,
    reference: Reference,
    parts: Matrix,
    terms: Vector,
    *,
    output: int = 0,
    matched: bool = True,
) -> Explanation:
    """Split an output over `parts` [part, training scan], whose columns sum to dissimilarities.

    Parts that come from a matching (`matched`) are fixed only up to a level that all share. Spread
    evenly, that level would hide the disease in any scan that has more of it than most training
    scans. So it goes to the parts in proportion to how much they differ from the reference scans.
    """
    weights, both_terms = model.weights[:, output], np.stack([terms, reference.terms])
    both = np.stack([parts.sum(axis=0), reference.dissimilarities])
    raw, baseline = model.outputs(both, both_terms)[:, output]
    shares = (parts - reference.dissimilarities / len(parts)) @ weights
    unlike = parts @ reference.members
    unlike -= unlike.min()
    if matched and unlike.any():
        shares += shares.sum() * (unlike / unlike.sum() - 1 / len(parts))
    own, usual = model.scale(both_terms)
    return Explanation(
        float(raw), float(baseline), shares, (own - usual) * model.term_weights[:, output]
    )


def on_score_scale(
    outputs: Sequence[Explanation], scores_of: Callable[[Matrix], Matrix], output: int
) -> Explanation:
    """Turn the explanations of all raw `outputs` into one whose parts add up to one's score.

    Each raw output counts by the score's mean slope on the way from the typical scan to this one.
    """
    start, end = np.transpose([(each.baseline, each.raw) for each in outputs])
    points, weights = np.polynomial.legendre.leggauss(PATH_POINTS)
    path = start + np.outer((points + 1) / 2, end - start)
    slopes = np.array(
        [
            weights @ (scores_of(path + nudge) - scores_of(path - nudge))[:, output] / (4 * NUDGE)
            for nudge in NUDGE * np.eye(len(outputs))
        ]
    )
    own, typical = scores_of(np.stack([end, start]))[:, output].tolist()
    shares = slopes @ np.array([each.shares for each in outputs])
    return Explanation(own, typical, shares, slopes @ np.array([each.terms for each in outputs]))
