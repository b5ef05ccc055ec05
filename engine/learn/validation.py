"""Cross-validation of the default classifier."""

from collections.abc import Hashable, Sequence

import numpy as np

from engine.learn.folds import Fold, repeated_folds
from engine.learn.ridge import fit_ridge
from engine.learn.statistics import Estimate, accuracy
from engine.learn.targets import Target, make_target
from engine.method import Matrix


def ridge_outputs(
    matrix: Matrix | None, terms: Matrix | None, target: Target, fold: Fold
) -> Matrix:
    """[test scan, output] of the default classifier, fitted to the fold's training scans alone."""
    terms = np.empty((len(target), 0)) if terms is None else terms
    among = None if matrix is None else matrix[np.ix_(fold.train, fold.train)].astype(np.float64)
    model = fit_ridge(among, target.take(fold.train), terms[fold.train]).model
    shape = len(fold.test), len(fold.train)
    across = np.zeros(shape) if matrix is None else matrix[np.ix_(fold.test, fold.train)]
    return model.outputs(across, terms[fold.test])


def cross_validate(
    matrix: Matrix | None,
    labels: Sequence[object],
    subjects: Sequence[Hashable] | None = None,
    terms: Matrix | None = None,
    *,
    seed: int = 0,
    repeats: int | None = None,
) -> Estimate:
    """The default classifier's AUC or mean absolute error, as `evaluate` reports it."""
    target = make_target(labels, subjects)
    target.require_enough()
    scheme = repeated_folds(target, seed, repeats)
    outputs = np.concatenate([ridge_outputs(matrix, terms, target, fold) for fold in scheme.folds])
    estimate = accuracy(outputs, target, scheme)
    assert estimate is not None
    return estimate
