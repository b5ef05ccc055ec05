"""Bias field and tissue levels of an aligned brain.

Expectation maximisation with the template's tissue priors and a polynomial field, after
Van Leemput et al., IEEE Trans. Med. Imaging 18(10), 1999.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from engine.brain.align.template import GRID, SPACING_MM, template
from engine.brain.derived import derived
from engine.compute.gaussian import blur, separable
from engine.registration.imaging import Image

# Where a corrected image has grey matter; white matter is at 1.
GREY_LEVEL = 0.65
# Vessels and fat are cut off here.
BRIGHTEST = 1.5
# Stretching less contrast than this to GREY_LEVEL would only magnify noise.
MAX_GREY_RATIO = 0.92
DEGREE = 4
POINT_COUNT = 20_000
ROUNDS = 15
# An affine fit leaves gyri unmatched, so the priors are blurred and never quite rule a tissue out.
PRIOR_BLUR_MM = 2.5
PRIOR_FLOOR = 0.03
# Thin cortex is darkened by the fluid beside it, which a field would take for bias.
GREY_TRUST = 0.3


@dataclass(frozen=True, eq=False)
class Intensities:
    """How a scanner rendered the tissues."""

    log_white: NDArray[np.float64]  # Legendre coefficients of white matter's level over GRID
    # A polynomial runs wild outside the points that it was fitted to, so it is held to this range.
    log_range: tuple[float, float]
    grey_ratio: float  # grey matter over white matter

    def white(self) -> Image:
        """The scan's value for white matter at each voxel of GRID."""
        return np.asarray(np.exp(separable(self.log_white, _axis_terms()).clip(*self.log_range)))

    def standardise(self, relative: Image, out: Image | None = None) -> Image:
        """From values relative to white matter to those with grey matter at GREY_LEVEL too."""
        out = np.empty_like(relative) if out is None else out
        # A plane at a time stays in the processor's cache.
        for plane, result in zip(relative, out, strict=True):
            below = plane * np.float32(GREY_LEVEL / self.grey_ratio)
            above = 1 + (plane - 1) * np.float32((1 - GREY_LEVEL) / (1 - self.grey_ratio))
            np.clip(np.where(plane < self.grey_ratio, below, above), 0, BRIGHTEST, out=result)
        return out


def fit_intensities(aligned: Image) -> Intensities:
    """Fit to a head or brain on GRID. Zeros, which stripping leaves, are not counted."""
    where, priors, terms = _points()
    values = aligned.ravel()[where]
    seen = values > 0.1 * np.percentile(values, 75)
    # Unlike indexing, `compress` keeps each row contiguous, which halves the time below.
    logs, priors, terms = np.log(values[seen]), priors.compress(seen, 1), terms.compress(seen, 1)
    field, weights = np.zeros_like(logs), priors / priors.sum(axis=0)
    for _ in range(ROUNDS):
        totals = weights.sum(axis=1)
        means = weights @ (logs - field) / totals
        squares = (logs - field - means[:, None]) ** 2
        variances = (weights * squares).sum(axis=1) / totals + 1e-4
        weights = priors * np.exp(-0.5 * squares / variances[:, None]) / np.sqrt(variances)[:, None]
        weights = (weights + 1e-12) / (weights + 1e-12).sum(axis=0)
        # Fluid is mostly partial volume, and says nothing about the field.
        precisions = weights[1:] / variances[1:, None] * [[GREY_TRUST], [1]]
        precision = precisions.sum(axis=0)
        residual = precision * logs - means[1:] @ precisions
        weighted = terms * np.sqrt(precision)
        coefficients = np.linalg.lstsq(weighted @ weighted.T, terms @ residual)[0]
        field = coefficients @ terms
    cube = np.zeros((DEGREE + 1,) * 3)
    cube[*_powers()] = coefficients
    cube[0, 0, 0] += means[2]
    log_range = float(field.min() + means[2]), float(field.max() + means[2])
    return Intensities(cube, log_range, min(float(np.exp(means[1] - means[2])), MAX_GREY_RATIO))


def _axis_terms() -> list[NDArray[np.float64]]:
    return [np.asarray(legvander(np.linspace(-1, 1, n), DEGREE), float) for n in GRID.shape]


def _powers() -> NDArray[np.intp]:
    """[axis, term]: the degrees whose sum is at most DEGREE."""
    return np.argwhere(np.indices((DEGREE + 1,) * 3).sum(axis=0) <= DEGREE).T


@derived
def _points() -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
    """Flat indices inside the brain, with their priors [tissue, point] and terms [term, point]."""
    maps = template()
    inside = np.flatnonzero(maps.grown(-3))
    where = np.sort(np.random.default_rng(0).choice(inside, POINT_COUNT, replace=False))
    tissues = blur(np.stack([maps.csf, maps.grey, maps.white]), PRIOR_BLUR_MM / SPACING_MM)
    index = np.unravel_index(where, GRID.shape)
    factors = [t[i][:, p] for t, i, p in zip(_axis_terms(), index, _powers(), strict=True)]
    priors = tissues.reshape(3, -1)[:, where].astype(float) + PRIOR_FLOOR
    return where, priors, np.ascontiguousarray(np.prod(factors, axis=0).T)
