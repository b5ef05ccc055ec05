"""Bin edges, and an ROI's filter responses as one row of features."""

from collections.abc import Sequence

import numpy as np

from engine.l1 import Floats
from engine.lung.recipes import Recipe
from engine.method import Matrix

# The outer bins of a cumulative histogram hold this share: a few small lesions in a whole lung.
TAIL_SHARE = 0.002
# Features are multiples of this, so single precision sums them without rounding. Ties between
# matchings are then true ties, and ROI shares add up exactly.
QUANTUM = 2.0**-20


def bin_edges(responses: Floats, recipe: Recipe) -> Matrix:
    """[filter, edge] from [filter, voxel]: equal-frequency, or finer tails if cumulative."""
    if recipe.cumulative:
        reach = np.log(1 / TAIL_SHARE - 1)
        levels = 1 / (1 + np.exp(np.linspace(reach, -reach, recipe.bins - 1)))
    else:
        levels = np.arange(1, recipe.bins) / recipe.bins
    return np.asarray(np.quantile(responses, levels, axis=1).T, np.float64)


def shares_below(responses: Floats, edges: Matrix) -> Matrix:
    """[filter, edge]: the share of [filter, voxel] below each edge."""
    ordered = np.sort(responses, axis=1)
    counts = list(map(np.searchsorted, ordered, edges.astype(np.float32)))
    return np.asarray(np.array(counts) / ordered.shape[1])


def features_of(below: Sequence[Matrix], recipe: Recipe) -> Floats:
    """[ROI, feature] from each ROI's `shares_below`."""
    if recipe.cumulative:
        # The arcsine gives every share the same sampling noise, so 0% and 2% are far apart.
        features = np.arcsin(np.sqrt(below))
    else:
        features = np.diff(below, prepend=0, append=1)
    features = features * _factors(recipe)
    return np.asarray(np.rint(features / QUANTUM) * QUANTUM, np.float32).reshape(len(below), -1)


def histograms_of(features: Floats, recipe: Recipe) -> Floats:
    """[ROI, filter, bin]: the plain histograms behind the features."""
    values = features.reshape(len(features), len(recipe.filters), -1) / _factors(recipe)
    if recipe.cumulative:
        values = np.diff(np.sin(values) ** 2, prepend=0, append=1).clip(0)
    return np.asarray(values, np.float32)


def _factors(recipe: Recipe) -> Matrix:
    """Either kind of histogram then costs at most twice its filter's weight."""
    weights = np.array([[each.weight] for each in recipe.filters])
    return np.asarray(weights * (4 / np.pi / (recipe.bins - 1) if recipe.cumulative else 1))
