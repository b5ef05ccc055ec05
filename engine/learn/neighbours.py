"""k-nearest-neighbour classifiers, of whole scans and of their single instances (ROIs)."""

import math

import numpy as np

from engine.l1 import Floats, l1_distances
from engine.learn.folds import Scheme
from engine.learn.targets import Indices, Target
from engine.method import Matrix, Stack
from engine.progress import Progress, silent
from engine.threads import thread_map

# The two sizes of neighbourhood: one, and the square root of the number of prototypes.
NEIGHBOURHOODS = ("1nn", "sqrt_nn")
FUSION_QUANTILES = {"min": 0.0, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9, "max": 1.0}
FUSIONS = ("mean", *FUSION_QUANTILES)


def neighbour_votes(distances: Matrix, labels: Matrix) -> Matrix:
    """[neighbourhood, scan, output]: the mean of `labels` [prototype, output] over the nearest."""
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : math.isqrt(len(labels))]
    return np.stack([labels[nearest[:, 0]], labels[nearest].mean(axis=1)])


def fused_instance_votes(
    queries: Stack, prototypes: Stack, target: Target, scheme: Scheme, progress: Progress = silent
) -> Matrix:
    """[neighbourhood, fusion, tested scan, output] when each instance takes its scan's label.

    Both stacks have a bag for every scan, and `prototypes` has no rows between its bags. A scan's
    instances are ranked once; each fold then reads its own training scans off that ranking.
    """
    sizes = prototypes.stops - prototypes.starts
    owners, labels = np.repeat(np.arange(len(target)), sizes), target.columns
    trained = np.zeros((len(scheme.folds), len(target)), bool)
    for mask, fold in zip(trained, scheme.folds, strict=True):
        mask[fold.train] = True
    totals = trained @ sizes
    tested = scheme.tested
    fold_of = np.repeat(np.arange(len(trained)), [len(fold.test) for fold in scheme.folds])
    fused = np.empty((len(NEIGHBOURHOODS), len(FUSIONS), len(tested), labels.shape[1]))

    def classify(scan: int) -> None:
        rows = np.flatnonzero(tested == scan)
        distances = l1_distances(queries[scan], prototypes.features)
        distances[:, (trained[fold_of[rows]].sum(axis=0) == 0)[owners]] = np.inf
        ranking = np.empty((len(distances), 0), np.int64)
        for row, fold in zip(rows, fold_of[rows], strict=True):
            count = math.isqrt(totals[fold])
            while (trained[fold][ranking].sum(axis=1) < count).any():
                ranking = owners[_nearest(distances, 2 * max(ranking.shape[1], count))]
            usable = trained[fold][ranking]
            nearest = ranking[usable & (usable.cumsum(axis=1) <= count)].reshape(-1, count)
            votes = np.stack([labels[nearest[:, 0]], labels[nearest].mean(axis=1)])
            fused[:, :, row] = _fuse(votes)

    scans = np.unique(tested)
    for batch in np.array_split(scans, math.isqrt(len(scans))):
        thread_map(classify, batch.tolist())
        progress("Classifying single ROIs", (np.searchsorted(scans, batch[-1]) + 1) / len(scans))
    return fused


def _nearest(distances: Floats, count: int) -> Indices:
    """Each row's `count` smallest columns in order, ties by column."""
    count = min(count, distances.shape[1])
    limits = np.partition(distances, count - 1, axis=1)[:, count - 1]
    nearest = np.empty((len(distances), count), np.int64)
    for found, row, limit in zip(nearest, distances, limits, strict=True):
        close = np.flatnonzero(row <= limit)
        found[:] = close[np.argsort(row[close], kind="stable")[:count]]
    return nearest


def _fuse(votes: Matrix) -> Matrix:
    """[neighbourhood, instance, output] to [neighbourhood, fusion, output]."""
    # A quantile is an order statistic, so that equal votes give exactly equal scores.
    ranks = np.round(np.array([*FUSION_QUANTILES.values()]) * (votes.shape[1] - 1)).astype(int)
    ordered = np.sort(votes, axis=1)
    return np.concatenate([ordered.mean(axis=1, keepdims=True), ordered[:, ranks]], axis=1)
