"""Where a scan's regions of interest lie."""

import numpy as np
from numpy.typing import NDArray

from engine.compute.l1 import Floats, l1_distances
from engine.lung.anatomy.mask import LungMask
from engine.method import Matrix

Indices = NDArray[np.intp]

# Each cut is across the longest of this many random directions: compact parts, yet other ones for
# every seed.
DIRECTIONS_TRIED = 8
EXCHANGE_ROUNDS = 5


def random_voxels(mask: LungMask, count: int, rng: np.random.Generator) -> Matrix:
    """[count, zyx]: lung voxels drawn with equal chances."""
    labels = mask.labels[mask.box]
    areas = np.array([np.count_nonzero(plane) for plane in labels])
    voxels = [
        (z, *divmod(pixel, labels.shape[2]))
        for z, drawn in enumerate(rng.multinomial(count, areas / areas.sum()))
        if drawn
        for pixel in rng.choice(np.flatnonzero(labels[z] > 0), drawn)
    ]
    return np.asarray(np.add(voxels, [span.start for span in mask.box]), float)


def spread_evenly(points_mm: Matrix, count: int, rng: np.random.Generator) -> Indices:
    """Halve the points into `count` equal parts, and give the index of each part's middle one.

    Both numbers are powers of two. Neighbours in the result come from the same larger part.
    """
    parts = np.arange(len(points_mm))[None]
    while True:
        offsets = points_mm[parts]
        offsets -= offsets.mean(axis=1, keepdims=True)
        each = np.arange(len(parts))
        if len(parts) >= count:
            return np.asarray(parts[each, (offsets**2).sum(axis=2).argmin(axis=1)])
        directions = rng.normal(size=(len(parts), DIRECTIONS_TRIED, 3))
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        spreads = (directions @ (offsets.mT @ offsets) * directions).sum(axis=2)
        along = offsets @ directions[each, spreads.argmax(axis=1), :, None]
        order = along[..., 0].argsort(axis=1)
        parts = np.take_along_axis(parts, order, axis=1).reshape(2 * len(parts), -1)


def representatives(candidates: Floats, count: int) -> Indices:
    """One ROI from each of `count` equal runs of candidates, together most like all of them.

    Exchanges lower the energy distance between the chosen and all candidates. The bag is then
    nearly as good a sample of the lung as all of them, and costs far less to match.
    """
    distances = l1_distances(candidates, candidates).astype(np.float64)
    to_all = count * distances.mean(axis=1)
    runs = np.arange(len(candidates)).reshape(count, -1)
    chosen = runs[:, 0].copy()
    to_chosen = distances[chosen].sum(axis=0)
    for part in list(range(count)) * EXCHANGE_ROUNDS:
        to_chosen -= distances[chosen[part]]
        chosen[part] = runs[part, (to_all - to_chosen)[runs[part]].argmin()]
        to_chosen += distances[chosen[part]]
    return chosen
