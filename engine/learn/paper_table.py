"""One line of the paper's Table 1: five classifiers on one dissimilarity (Sørensen 2010, 4.3)."""

import numpy as np

from engine.learn.folds import Scheme
from engine.learn.neighbours import NEIGHBOURHOODS, neighbour_votes
from engine.learn.svm import fit_svm
from engine.learn.targets import Target
from engine.method import Matrix

CLASSIFIERS = ("svm", *(f"space_{size}" for size in NEIGHBOURHOODS), *NEIGHBOURHOODS)


def table_line(matrix: Matrix, target: Target, scheme: Scheme) -> Matrix:
    """[classifier, tested scan, output], from `matrix` [scan, possible prototype]."""
    points = matrix - matrix[: matrix.shape[1]].mean(axis=0)
    whole = points @ points.T
    labels, outputs = target.columns, []
    sides = np.zeros(labels.T.shape, np.int8)
    for fold in scheme.folds:
        # Held-out scans are no prototypes, so their dimensions are taken out of the inner products.
        unused = np.ones(len(matrix), bool)
        unused[fold.train] = False
        dropped = points[:, unused[: matrix.shape[1]]]
        kept = dropped[fold.train]
        gram = whole[fold.train].take(fold.train, axis=1)
        gram -= kept @ kept.T
        across = whole[fold.test].take(fold.train, axis=1) - dropped[fold.test] @ kept.T

        fit = fit_svm(gram, target.take(fold.train), sides[:, fold.train])
        sides[:, fold.train] = fit.sides
        direct = matrix[fold.test].take(fold.train, axis=1)
        outputs.append(
            [
                across @ fit.duals + fit.intercept,
                *neighbour_votes(gram.diagonal() - 2 * across, labels[fold.train]),
                *neighbour_votes(direct, labels[fold.train]),
            ]
        )
    return np.concatenate(outputs, axis=1)
