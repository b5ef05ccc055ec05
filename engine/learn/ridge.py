"""The default classifier: kernel ridge regression on dissimilarities and whole-scan figures.

The kernel is the double-centred dissimilarity matrix. How far to trust it, and the figures, is not
known beforehand, and on a small cohort the best setting of a search is mostly luck. So every
setting of a fixed grid is fitted, each is judged by leaving out one training subject at a time (in
closed form), and the models are averaged by how well they did. The average is linear again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from engine.learn.model import LinearModel, TermScale, Vector
from engine.learn.targets import Indices, Target, codes
from engine.method import Matrix

# Prior variance of what the dissimilarities explain, in units of the noise variance.
KERNEL_STRENGTHS = 10.0 ** np.arange(-1, 3.1, 0.5)
# Powers of the kernel's spectrum: 1 is the kernel itself, 2 the dissimilarity space.
POWERS = (1, 2)
# The same for the figures together, and for a figure that is used alone.
TERM_STRENGTHS = (0.3, 3.0, 30.0)
LONE_TERM_STRENGTH = 3.0
TEMPERATURE = 1.0
FLIP = False
# Bounds the memory of the blocks that are inverted at once, in elements for each setting.
BLOCK_ELEMENTS = 20_000


@dataclass(frozen=True, eq=False)
class RidgeFit:
    model: LinearModel
    # [training scan, output], each with its subject left out.
    held_out: Matrix


def fit_ridge(
    dissimilarities: Matrix | None, target: Target, terms: Matrix | None = None
) -> RidgeFit:
    """Fit to all pairs of the training scans, to their `terms` [scan, term], or to both."""
    terms = np.empty((len(target), 0)) if terms is None else terms
    scale = TermScale.fit(terms)
    weights, wanted, figures = target.weights, target.columns, scale(terms)
    root, fractions = np.sqrt(weights)[:, None], weights / weights.sum()
    spectrum, basis = _decompose(dissimilarities, weights)
    gains = _kernel_gains(spectrum, weights.sum())
    if dissimilarities is None:
        gains = gains[:1]
    priors = _term_priors(terms.shape[1])

    # In the kernel's eigenbasis its ridge is a diagonal. The figures join by Woodbury's identity.
    # Axes: kernel setting, term setting, then scan or eigenvector, then output or term.
    shrink = 1 / (1 + gains * spectrum)
    y, z = basis.T @ (root * wanted), basis.T @ (root * figures)
    shrunk_y, shrunk_z = (shrink[:, None, :, None] * part for part in (y, z))
    outer = priors[:, :, None] * priors[:, None, :]
    posterior = outer * np.linalg.inv(np.eye(z.shape[1]) + outer * (z.T @ shrunk_z))
    slopes = posterior @ (z.T @ shrunk_y)
    residual_y, residual_z = (_rotate(basis, part) for part in (shrunk_y, shrunk_z))
    errors = residual_y - residual_z @ slopes
    for scans in _subject_blocks(target.subjects):
        rows, lever = basis[scans], residual_z[:, :, scans]
        block = (
            np.stack([(rows * diagonal) @ rows.mT for diagonal in shrink])
            if scans.shape[1] > 1
            else (shrink @ (rows[:, 0] ** 2).T)[..., None, None]
        )
        block = block[:, None] - lever @ posterior[:, :, None] @ lever.mT
        errors[:, :, scans] = np.linalg.solve(block, errors[:, :, scans])

    votes = _votes((errors**2).sum(axis=(2, 3)), len(np.unique(target.subjects)))[..., None, None]
    term_weights = (votes * slopes).sum(axis=(0, 1))
    dual = (votes * gains[:, None, :, None] * (shrunk_y - shrunk_z @ slopes)).sum(axis=(0, 1))
    scan_weights = -root * (basis @ dual)
    intercept = fractions @ (wanted - figures @ term_weights)
    if dissimilarities is not None:
        intercept -= fractions @ dissimilarities @ scan_weights
    model = LinearModel(intercept, scan_weights, term_weights, scale)
    return RidgeFit(model, wanted - (votes * errors).sum(axis=(0, 1)) / root)


def _decompose(dissimilarities: Matrix | None, weights: Vector) -> tuple[Vector, Matrix]:
    """Eigenvalues and vectors of the weighted, centred kernel, without the constant direction."""
    root, count = np.sqrt(weights), len(weights)
    constant = root / np.linalg.norm(root)
    if dissimilarities is None:
        # A Householder reflection of the constant direction gives a basis of the rest.
        mirror = constant + np.eye(1, count)[0]
        return np.zeros(count - 1), (np.eye(count) - np.outer(mirror, mirror / mirror[0]))[:, 1:]
    means = dissimilarities @ weights / weights.sum()
    kernel = means[:, None] - dissimilarities
    kernel += means - means @ weights / weights.sum()
    # Sinks the constant direction below all others, so that it comes first.
    kernel -= 2 * np.abs(kernel).max() or 1
    kernel *= root
    kernel *= root[:, None]
    spectrum, basis = np.linalg.eigh(kernel)
    return spectrum[1:], basis[:, 1:]


def _kernel_gains(spectrum: Vector, total_weight: float) -> Matrix:
    """[setting, eigenvector]: the factor that takes an eigenvalue to its prior variance.

    The first setting ignores the dissimilarities. Negative eigenvalues, which a dissimilarity
    that is not Euclidean has, are ignored by all.
    """
    gains = [np.zeros_like(spectrum)]
    for power in POWERS:
        shape = np.sign(spectrum) * np.abs(spectrum) ** (power - 1)
        if not (FLIP and power == 2):
            shape = np.maximum(shape, 0)
        shape *= total_weight / (shape @ spectrum or 1)
        gains += [strength * shape for strength in KERNEL_STRENGTHS]
    return np.array(gains)


def _term_priors(count: int) -> Matrix:
    """[setting, term]: prior standard deviations of the slopes. The first ignores all terms."""
    if not count:
        return np.zeros((1, 0))
    together = np.outer([0, *TERM_STRENGTHS], np.full(count, 1 / count))
    return np.asarray(np.sqrt(np.vstack([together, LONE_TERM_STRENGTH * np.eye(count)])))


def _rotate(basis: Matrix, arrays: Matrix) -> Matrix:
    """`basis @ arrays` as one product, not one for each setting."""
    return np.moveaxis(np.tensordot(basis, arrays, (1, 2)), 0, 2)


def _subject_blocks(subjects: Indices) -> Iterator[Indices]:
    """[subject, its scans], for some subjects with equally many scans at a time."""
    owners = codes(subjects)
    order = np.argsort(owners, kind="stable")
    sizes = np.bincount(owners)[owners[order]]
    for size in np.unique(sizes):
        scans = order[sizes == size].reshape(-1, size)
        yield from np.array_split(scans, min(len(scans), 1 + scans.size * size // BLOCK_ELEMENTS))


def _votes(losses: Matrix, subjects: int) -> Matrix:
    """Each setting's weight: its held-out likelihood, with one observation for each subject."""
    evidence = -subjects / 2 / TEMPERATURE * np.log(losses + np.finfo(float).tiny)
    votes = np.exp(evidence - evidence.max())
    # Doing without the dissimilarities, or the terms, is as likely beforehand as using them.
    votes[0] *= max(1, len(votes) - 1)
    votes[:, 0] *= max(1, votes.shape[1] - 1)
    return np.asarray(votes / votes.sum())
