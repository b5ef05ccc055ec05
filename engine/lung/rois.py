"""Where a scan's regions of interest lie."""

import numpy as np
from numpy.typing import NDArray

from engine.lung.mask import LungMask
from engine.method import Matrix

Voxels = NDArray[np.int64]

POINTS_PER_ROI = 128
LLOYD_ROUNDS = 12


def random_voxels(mask: LungMask, count: int, rng: np.random.Generator) -> Voxels:
    """[count, zyx]: lung voxels drawn with equal chances."""
    labels = mask.labels[mask.box]
    areas = np.array([np.count_nonzero(plane) for plane in labels])
    voxels = [
        np.unravel_index(
            z * labels[0].size + rng.choice(np.flatnonzero(labels[z] > 0), n), labels.shape
        )
        for z, n in enumerate(rng.multinomial(count, areas / areas.sum()))
        if n
    ]
    return np.add(np.concatenate(voxels, axis=1).T, [span.start for span in mask.box])


def spread_evenly(points_mm: Matrix, count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Which of the points lie nearest the centres of `count` k-means clusters."""
    centres = points_mm[rng.choice(len(points_mm), count)]
    for _ in range(LLOYD_ROUNDS):
        nearest = ((centres**2).sum(axis=1) - 2 * points_mm @ centres.T).argmin(axis=1)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(nearest, axis, count) for axis in points_mm.T])
        centres = np.where(sizes, sums / np.maximum(sizes, 1), centres)
    return np.asarray(((points_mm**2).sum(axis=1) - 2 * centres @ points_mm.T).argmin(axis=1))
