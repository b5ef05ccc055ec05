"""The default classifier, trained once and calibrated, ready for new scans."""

from dataclasses import dataclass

import numpy as np

from engine.learn.calibration import Calibration, Margin, Sigmoids
from engine.learn.folds import repeated_folds
from engine.learn.model import LinearModel, TermScale, Vector
from engine.learn.ridge import fit_ridge
from engine.learn.svm import svm_model
from engine.learn.targets import Target
from engine.method import Matrix


@dataclass(frozen=True, eq=False)
class Trained:
    model: LinearModel
    calibration: Calibration
    # [training scan, output], each from a model that did not train on its subject.
    held_out: Matrix
    # The dissimilarities and terms of a typical scan of the reference class, or of the cohort.
    typical: Vector
    typical_terms: Vector


def train(matrix: Matrix, terms: Matrix, target: Target, *, svm: bool, seed: int) -> Trained:
    """Kernel ridge on both, or the paper's SVM, which takes no terms."""
    if svm:
        model, held_out = svm_model(matrix, target), np.empty_like(target.columns)
        for fold in repeated_folds(target, seed, repeats=1).folds:
            inner = svm_model(matrix[np.ix_(fold.train, fold.train)], target.take(fold.train))
            held_out[fold.test] = inner.outputs(matrix[np.ix_(fold.test, fold.train)])
    else:
        fit = fit_ridge(matrix, target, terms)
        model, held_out = fit.model, fit.held_out
    reference = target.values == 0 if target.classes else np.ones(len(target), bool)
    # A new scan is no training scan's twin, so dissimilarities within a subject are not typical.
    others = target.subjects[reference, None] != target.subjects
    typical = np.average(matrix[reference], axis=0, weights=others * target.shares[reference, None])
    scale = TermScale.fit(terms[reference])
    typical_terms = np.where(np.isfinite(terms[reference]).any(axis=0), scale.medians, np.nan)
    calibration = (
        Sigmoids.fit(held_out, target, seed) if target.classes else Margin.fit(held_out, target)
    )
    return Trained(model, calibration, held_out, typical, typical_terms)
