"""Three tissues without labelled scans: the template's maps as priors for the scan's intensities.

The template is an average, too blurred for its patches to match one person's folds.
"""

import numpy as np

from engine.brain.align.template import CSF, GREY, WHITE, fine_template
from engine.compute.gaussian import smooth
from engine.registration.atlases import Posed, fit
from engine.registration.imaging import Image
from engine.registration.warping import Labels, warp

TISSUE_NAMES = {CSF: "CSF", GREY: "grey matter", WHITE: "white matter"}
PURE_ABOVE = 0.8
# Most voxels where the template has fluid also hold some brighter tissue.
PURE_FLUID_PERCENTILE = 10
# Distances to the nearest level understate the variance around the true one by about this.
SPREAD = 2.0
# No tissue is quite ruled out anywhere, so that a fold which the template lacks is still found.
PRIOR_FLOOR = 0.02
# Neighbours within this distance share their evidence, which removes the speckle of noise.
COHERENCE_MM = 0.6


def classify_tissues(box: Posed) -> tuple[Labels, Image]:
    """Labels of a boxed brain, and the probability that each voxel is of another tissue."""
    maps = fine_template()
    _, field, to_template = fit(Posed(maps.t1, maps.grid, np.eye(4)), box)
    priors = np.stack([warp(one, field, to_template) for one in (maps.csf, maps.grey, maps.white)])
    inside = np.flatnonzero((priors.sum(axis=0) > 0.5) & (box.image > 0))
    values, prior = box.image.take(inside), priors.reshape(3, -1).take(inside, axis=1)
    # Levels are those of pure tissue, so that a mixed voxel goes to what it holds more of.
    pure = [values[one >= min(PURE_ABOVE, one.max())] for one in prior]
    levels = np.array([np.percentile(pure[0], PURE_FLUID_PERCENTILE), *map(np.median, pure[1:])])
    squares = (values - levels[:, None]) ** 2
    least = squares.min(axis=0)
    shares = (prior + PRIOR_FLOOR) * np.exp((least - squares) / (2 * SPREAD * least.mean()))
    shares /= shares.sum(axis=0)
    priors[:] = 0
    for whole, share in zip(priors, shares, strict=True):
        whole.put(inside, share)
    shares = smooth(priors, COHERENCE_MM / box.grid.spacing_mm).reshape(3, -1).take(inside, 1)
    labels, doubt = np.zeros(box.grid.shape, np.int32), np.zeros_like(box.image)
    labels.put(inside, np.array(list(TISSUE_NAMES))[shares.argmax(axis=0)])
    doubt.put(inside, 1 - shares.max(axis=0) / shares.sum(axis=0))
    return labels, doubt
