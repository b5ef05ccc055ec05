"""Predictions from one figure or one category, which use no dissimilarity."""

import numpy as np

from engine.learn.folds import Scheme
from engine.learn.model import Vector
from engine.learn.targets import Indices, Target
from engine.method import Matrix


def figure_outputs(figure: Vector, target: Target, scheme: Scheme) -> Matrix:
    """[tested scan, output]: the figure itself for two classes, else a line fitted in training.

    An unknown figure (NaN) counts as the training median.
    """
    outputs = []
    for fold in scheme.folds:
        known = figure[fold.train][np.isfinite(figure[fold.train])]
        filled = np.where(np.isfinite(figure), figure, np.median(known) if len(known) else 0)
        if len(target.classes) == 2:
            outputs.append(filled[fold.test, None])
            continue
        training = target.take(fold.train)
        root = np.sqrt(training.weights)[:, None]
        design = np.stack([filled - filled[fold.train].mean(), np.ones_like(filled)], axis=1)
        line = np.linalg.lstsq(root * design[fold.train], root * training.columns)[0]
        outputs.append(design[fold.test] @ line)
    return np.concatenate(outputs)


def mean_outputs(target: Target, scheme: Scheme) -> Matrix:
    """[tested scan, output]: the mean label of the training subjects, whatever the scan."""
    return category_outputs(np.zeros(len(target), np.int64), target, scheme)


def category_outputs(categories: Indices, target: Target, scheme: Scheme) -> Matrix:
    """[tested scan, output]: the mean label of the training scans of the same category."""
    outputs = []
    for fold in scheme.folds:
        training = target.take(fold.train)
        weights, labels = training.weights, training.columns
        # One imagined average subject in each category stands in where training has none.
        same = (categories[fold.test, None] == categories[fold.train]) * weights
        average = np.average(labels, axis=0, weights=weights)
        outputs.append((same @ labels + average) / (same.sum(axis=1, keepdims=True) + 1))
    return np.concatenate(outputs)
