"""The paper's classifier: a linear SVM with C = 1 in dissimilarity space.

Unscaled dissimilarities make the margin nearly hard and the problem ill-conditioned, which costs
libsvm's pairwise steps up to millions of iterations. Newton steps do not mind. Guessing which
scans lie on the margin, and correcting the guess, takes a few of them; an interior-point method
takes over where the guesses do not settle.

Both solve the dual: minimise b'Kb/2 - y'b with sum(b) = 0 and low <= b <= high. A number is fitted
by the same problem, as support vector regression with epsilon = 0 on the standardised target.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.learn.lapack import lapack
from engine.learn.model import LinearModel, TermScale, Vector
from engine.learn.targets import Target
from engine.method import Matrix

# For each scan: -1 at its lower bound, 0 on the margin, 1 at its upper bound.
Sides = NDArray[np.int8]

TRADE_OFF = 1.0
MARGIN_TOLERANCE = 1e-7
MOST_GUESSES = 15
MOST_INTERIOR_STEPS = 60
# Added to the diagonal, as a share of the trace, so that twin scans leave it positive definite.
JITTER = 1e-14


@dataclass(frozen=True, eq=False)
class SvmFit:
    """outputs = gram[scan, training scan] @ duals + intercept."""

    duals: Matrix
    intercept: Vector
    # [output, training scan]: a first guess for a similar problem. It changes no result.
    sides: Sides


def fit_svm(gram: Matrix, target: Target, guess: Sides | None = None) -> SvmFit:
    """Fit to the training scans' inner products. Several classes are each set against the rest."""
    if target.classes:
        wanted, centre, spread = 2 * target.columns.T - 1, 0.0, 1.0
    else:
        centre, spread = target.values.mean(), target.values.std() or 1.0
        wanted = (target.columns.T - centre) / spread
    # A constant changes no solution that sums to zero, and lifts the centring's zero eigenvalue.
    trace = gram.trace() or 1.0
    kernel = gram + trace / len(gram) ** 2
    kernel.flat[:: len(gram) + 1] += JITTER * trace
    solutions = []
    for output, y in enumerate(wanted):
        low = -TRADE_OFF * (y < 0 if target.classes else np.ones_like(y))
        high = TRADE_OFF * (y > 0 if target.classes else np.ones_like(y))
        sides = np.zeros(len(y), np.int8) if guess is None else guess[output]
        solutions.append(
            _by_guessing(kernel, y, low, high, sides) or _interior(kernel, y, low, high)
        )
    duals, intercepts, found = map(np.array, zip(*solutions, strict=True))
    return SvmFit(spread * duals.T, spread * intercepts + centre, found)


def svm_model(dissimilarities: Matrix, target: Target) -> LinearModel:
    """Fit to all pairs of the training scans."""
    means = dissimilarities.mean(axis=0)
    points = dissimilarities - means
    fit = fit_svm(points @ points.T, target)
    weights = points.T @ fit.duals
    no_terms = np.empty((0, len(fit.intercept)))
    return LinearModel(
        fit.intercept - means @ weights, weights, no_terms, TermScale.fit(no_terms.T)
    )


def _by_guessing(
    kernel: Matrix, y: Vector, low: Vector, high: Vector, sides: Sides
) -> tuple[Vector, float, Sides] | None:
    """The primal-dual active-set method (Hintermüller, Ito and Kunisch 2002), if it converges."""
    for _ in range(MOST_GUESSES):
        free = np.flatnonzero(sides == 0)
        if not len(free):
            return None
        duals = np.where(sides < 0, low, high)
        duals[free] = 0
        rows = kernel[free]
        right = np.stack([y[free] - rows @ duals, np.ones(len(free))])
        count, solved = len(free), right.T
        if lapack("dposv", b"L", count, 2, rows.take(free, axis=1), count, solved, count):
            return None
        intercept = (solved[:, 0].sum() + duals.sum()) / solved[:, 1].sum()
        duals[free] = solved[:, 0] - intercept * solved[:, 1]
        slack = kernel @ duals + intercept - y
        better = np.where(sides * slack > MARGIN_TOLERANCE, 0, sides)
        better[duals < low], better[duals > high] = -1, 1
        if np.array_equal(better, sides):
            return duals, _intercept(slack - intercept, duals, low, high, intercept), sides
        sides = better
    return None


def _interior(kernel: Matrix, y: Vector, low: Vector, high: Vector) -> tuple[Vector, float, Sides]:
    """Mehrotra's predictor-corrector method. Arrays of two rows are for the two bounds."""
    from scipy.linalg.lapack import dpotrs

    outward = np.array([[-1.0], [1.0]])
    duals, intercept = (low + high) / 2, 0.0
    room = np.stack([duals - low, high - duals])
    prices = np.full_like(room, np.abs(kernel @ duals - y).mean() + 1)
    for _ in range(MOST_INTERIOR_STEPS):
        slack, gap = kernel @ duals + intercept - y, (room * prices).mean()
        if gap < MARGIN_TOLERANCE**1.5 * np.abs(duals).mean():
            break
        system = kernel.copy()
        system.flat[:: len(y) + 1] += (prices / room).sum(axis=0)
        if lapack("dpotrf", b"L", len(y), factor := system.T, len(y)):
            break  # Rounding has overtaken the barrier, so this is as close as it gets.
        level = dpotrs(factor, np.ones_like(y), lower=1)[0]
        aim = np.zeros_like(room)
        for predicting in (True, False):
            step = dpotrs(factor, -slack - (outward * aim / room).sum(axis=0), lower=1)[0]
            rise = (step.sum() + duals.sum()) / level.sum()
            step -= rise * level
            room_step = -outward * step
            price_step = (aim - prices * room_step) / room - prices
            length = 1 / max(
                1, -(room_step / room).min() / 0.995, -(price_step / prices).min() / 0.995
            )
            if predicting:
                reached = ((room + length * room_step) * (prices + length * price_step)).mean()
                aim = gap * (reached / gap) ** 3 - room_step * price_step
        duals, intercept = duals + length * step, intercept + length * rise
        room, prices = room + length * room_step, prices + length * price_step
    bound = room < prices * np.abs(duals).mean()
    slack = kernel @ duals - y
    return (
        duals,
        _intercept(slack, duals, low, high, intercept),
        np.diff(bound.astype(np.int8), axis=0)[0],
    )


def _intercept(slack: Vector, duals: Vector, low: Vector, high: Vector, found: float) -> float:
    """With no scan on the margin a range of intercepts is optimal. Take its middle, like libsvm."""
    near = 1e-6 * np.abs(duals).mean()
    can_rise, can_fall = duals < high - near, duals > low + near
    if (can_rise & can_fall).any() or not (can_rise.any() and can_fall.any()):
        return float(found)
    return float(-(slack[can_rise].min() + slack[can_fall].max()) / 2)
