"""The default classifier: one ridge regression on the dissimilarities, one on whole-scan figures.

On a small cohort the best setting of a search is mostly luck. So every setting of a fixed grid is
fitted and judged by leaving out one training subject at a time (in closed form), and the settings
are averaged by how well they did. The two regressions are blended in the same way.

They are fitted apart because a joint fit leaves the dissimilarities only what the figures miss,
and the ROIs' shares would then no longer point at the disease. The result is linear in both.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.learn.decompositions import Diagonal, Tridiagonal, decomposed
from engine.learn.folds import Fold
from engine.learn.model import LinearModel, TermScale, Vector
from engine.learn.targets import Indices, Target, codes
from engine.method import Matrix

# The prior variance of what a regression explains, in units of the noise variance.
KERNEL_STRENGTHS = 10.0 ** np.arange(-1, 3.1, 0.5)
TERM_STRENGTHS = 10.0 ** np.arange(-1, 2.1, 0.5)
# [blend, (dissimilarities, figures)]. Sums above 1 serve where the two know different things.
BLENDS = np.array(
    [(sum_ * x, sum_ * (1 - x)) for sum_ in (1, 1.2, 1.4) for x in np.linspace(0, 1, 11)]
)
# The grades need only order the plain cases, and bolder ones cost AUC. The penalty is per subject.
GRADING_PENALTY, GRADING_ROUNDS = 0.25, 10


@dataclass(frozen=True, eq=False)
class RidgeFit:
    model: LinearModel
    # [training scan, output], each with its subject left out.
    held_out: Matrix


@dataclass(frozen=True, eq=False)
class _Fits:
    """Regressions of the weighted, centred labels: [setting, input or scan, output]."""

    slopes: Matrix
    # With each scan's subject left out.
    errors: Matrix

    def averaged(self, subjects: int) -> tuple[Matrix, Matrix]:
        votes = _votes(self.errors, subjects)
        return np.tensordot(votes, self.slopes, 1), np.tensordot(votes, self.errors, 1)


def fit_ridge(
    dissimilarities: Matrix | None,
    target: Target,
    terms: Matrix | None = None,
    on_kernel: "_Regression | None" = None,
) -> RidgeFit:
    """Fit to all pairs of the training scans, to their `terms` [scan, term], or to both.

    Nearly all the time goes to preparing `on_kernel`, which fits that differ in terms can share.
    """
    terms = np.empty((len(target), 0)) if terms is None else terms
    scale = TermScale.fit(terms)
    figures, subjects = scale(terms), len(np.unique(target.subjects))
    wanted = _graded(target, figures) if target.classes else target.columns
    labels = _Labels(target, wanted)
    scan_weights = np.zeros_like(labels.centred)
    term_weights = np.zeros((terms.shape[1], scan_weights.shape[1]))
    errors = []
    if dissimilarities is not None:
        on_kernel = on_kernel or _on_kernel(dissimilarities, target)
        duals, missed = on_kernel.fit(labels).averaged(subjects)
        scan_weights = -labels.root * duals
        errors.append(missed)
    if figures.any() or not errors:
        term_weights, missed = _on_figures(figures, labels).averaged(subjects)
        errors.append(missed)
    if len(errors) == 2:
        blended = labels.centred - np.tensordot(BLENDS, labels.centred - np.array(errors), 1)
        blend, missed = _Fits(BLENDS, blended).averaged(subjects)
        scan_weights, term_weights = blend[0] * scan_weights, blend[1] * term_weights
    intercept = labels.fractions @ (wanted - figures @ term_weights)
    if dissimilarities is not None:
        intercept -= labels.fractions @ dissimilarities @ scan_weights
    model = LinearModel(intercept, scan_weights, term_weights, scale)
    return RidgeFit(model, wanted - missed / labels.root)


def _graded(target: Target, figures: Matrix) -> Matrix:
    """The labels, moved beyond 0 or 1 where the figures make a scan a very plain case.

    Least squares would pull severe scans back to 1, and the score would stop rising with disease.
    These rounds minimise the squared hinge loss on the figures, which has no such pull.
    """
    members, design = target.columns == 1, np.column_stack([np.ones(len(figures)), figures])
    weighted = design.T * target.weights
    penalty = GRADING_PENALTY * weighted[0].sum() * np.diag(np.arange(design.shape[1]) > 0)
    solver, wanted = np.linalg.solve(weighted @ design + penalty, weighted), target.columns
    for _ in range(GRADING_ROUNDS):
        fitted = design @ (solver @ wanted)
        wanted = np.where(members, np.maximum(fitted, 1), np.minimum(fitted, 0))
    return wanted


class _Labels:
    """The target as a weighted least-squares problem with a free intercept."""

    def __init__(self, target: Target, wanted: Matrix) -> None:
        weights = target.weights
        self.total = weights.sum()
        self.fractions = weights / self.total
        self.root = np.sqrt(weights)[:, None]
        self.centred = self.centre(wanted)
        self.blocks = list(_subject_blocks(target.subjects))

    def centre(self, columns: Matrix) -> Matrix:
        return np.asarray(self.root * (columns - self.fractions @ columns))


class _Regression:
    """Ridge with one kernel at several strengths, for any labels of the same scans and weights."""

    def __init__(self, kernel: Diagonal | Tridiagonal, labels: _Labels, strengths: Vector) -> None:
        self._kernel, self._strengths = kernel, labels.total * strengths
        constant, self._blocks = np.sqrt(labels.fractions), []
        for scans in labels.blocks:
            by_intercept = constant[scans, None] * constant[scans][:, None]
            self._blocks.append((scans, kernel.unfitted(scans, self._strengths) - by_intercept))

    def fit(self, labels: _Labels) -> _Fits:
        """The slopes are the dual ones."""
        errors, duals = self._kernel.fit(labels.centred, self._strengths)
        for scans, unfitted in self._blocks:
            errors[:, scans] = np.linalg.solve(unfitted, errors[:, scans])
        return _Fits(duals, errors)


def _on_kernel(dissimilarities: Matrix, target: Target) -> _Regression:
    """The kernel is the double-centred matrix, negated.

    In dissimilarity space a scan left out in closed form would still be a prototype, and its error
    would look far too small.
    """
    labels = _Labels(target, target.columns)
    means = dissimilarities @ labels.fractions
    kernel = np.subtract(means[:, None], dissimilarities, order="C")
    kernel += means - means @ labels.fractions
    kernel *= labels.root
    kernel *= labels.root.T
    return _Regression(decomposed(kernel), labels, KERNEL_STRENGTHS)


def _on_figures(figures: Matrix, labels: _Labels) -> _Fits:
    """All figures together, and each alone in case the others are noise."""
    centred = labels.centre(figures)
    alone = [centred * one for one in np.eye(figures.shape[1])[figures.any(axis=0)]]
    slopes, errors = [], []
    for inputs in (centred, *alone):
        basis, lengths, _ = np.linalg.svd(inputs, full_matrices=False)
        fits = _Regression(Diagonal(lengths**2, basis), labels, TERM_STRENGTHS).fit(labels)
        slopes.append(inputs.T @ fits.slopes)
        errors.append(fits.errors)
    return _Fits(np.concatenate(slopes), np.concatenate(errors))


def _subject_blocks(subjects: Indices) -> Iterator[Indices]:
    """[subject, its scans], for all subjects with equally many scans at a time."""
    owners = codes(subjects)
    order = np.argsort(owners, kind="stable")
    sizes = np.bincount(owners)[owners[order]]
    for size in np.unique(sizes):
        yield order[sizes == size].reshape(-1, size)


def _votes(errors: Matrix, subjects: int) -> Vector:
    """Each setting's weight: its held-out likelihood, with one observation for each subject."""
    evidence = -subjects / 2 * np.log((errors**2).sum(axis=(1, 2)) + np.finfo(float).tiny)
    votes = np.exp(evidence - evidence.max())
    return np.asarray(votes / votes.sum())


def ridge_outputs(
    matrix: Matrix | None, term_sets: Sequence[Matrix | None], target: Target, fold: Fold
) -> Matrix:
    """Return [set of terms, test scan, output] of models that saw the training scans alone."""
    among, on_kernel, training = None, None, target.take(fold.train)
    across = np.zeros((len(fold.test), len(fold.train)))
    if matrix is not None:
        among, across = (
            matrix[scans].take(fold.train, axis=1) for scans in (fold.train, fold.test)
        )
        on_kernel = _on_kernel(among, training)
    outputs = []
    for given in term_sets:
        terms = np.empty((len(target), 0)) if given is None else given
        model = fit_ridge(among, training, terms[fold.train], on_kernel).model
        outputs.append(model.outputs(across, terms[fold.test]))
    return np.stack(outputs)
