"""A two-dimensional map of a dissimilarity matrix."""

import numpy as np
from numpy.typing import NDArray

from engine.method import Matrix

# Subspace iteration: a few spare directions make the two largest converge in a few passes.
DIRECTIONS, PASSES = 16, 6


def map_2d(matrix: NDArray[np.floating]) -> Matrix:
    """[scan, (x, y)] by classical scaling, in the dissimilarity's units. It uses no labels."""
    points = np.zeros((len(matrix), 2))
    if len(matrix) < 2:
        return points
    squares = np.square(matrix)

    def inner_products(vectors: Matrix) -> Matrix:
        product = squares @ (vectors - vectors.mean(axis=0)).astype(squares.dtype)
        return np.asarray((product.mean(axis=0) - product) / 2)

    basis = np.random.default_rng(0).normal(size=(len(matrix), DIRECTIONS))
    for _ in range(PASSES):
        basis = np.linalg.qr(inner_products(basis)).Q
    variances, axes = np.linalg.eigh(basis.T @ inner_products(basis))
    points[:] = (basis @ axes * np.sqrt(np.maximum(variances, 0)))[:, :-3:-1]
    # The long tail points right and up, so that one more scan does not mirror the map.
    return points * np.where((points**3).sum(axis=0) < 0, -1, 1)
