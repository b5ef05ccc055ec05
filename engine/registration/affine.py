"""The affine fit of a template to a scan, by inverse compositional Gauss-Newton.

Each step regresses the scan's values at fixed template points on the template and its derivatives
by the parameters. Points outside the scan do not count, so a template
is not squashed into a short field of view.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import smooth
from engine.registration.imaging import Affine, Image, Mask
from engine.registration.warping import values_at
from engine.scans.volume import Grid

Numbers = NDArray[np.float64]

MOST_STEPS = 30
# A fit has converged when no point moves by this share of the blur.
CONVERGED_SHARE = 0.015
# A point whose residual is this many times the median counts half: an erased face, a tumour.
OUTLIER_MEDIANS = 4.0
# With less of the template than this inside the scan, a fit means nothing.
LEAST_SHARE_SEEN = 0.3


@dataclass(frozen=True, eq=False)
class Pattern:
    """A template at one blur, sampled at the points where it is compared with a scan."""

    blur_mm: float
    points_mm: Numbers  # [4, point], homogeneous
    # [term, point]: the template's values, then what else may explain a scan's without a movement.
    shading: Numbers
    motion: Numbers  # [12, point]: the values' derivatives by the entries of the affine

    @classmethod
    def of(cls, image: Image, grid: Grid, region: Mask, blur_mm: float, count: int) -> "Pattern":
        """Sample `count` seeded points of a `region` of the template."""
        blurred = smooth(image, blur_mm / grid.spacing_mm)
        chosen = np.sort(np.random.default_rng(0).choice(np.flatnonzero(region), count, False))
        index = np.unravel_index(chosen, image.shape)
        values = blurred[index].astype(float)
        per_voxel = np.array(np.gradient(blurred)).reshape(3, -1)[:, chosen]
        per_mm = np.linalg.inv(grid.affine[:3, :3]).T @ per_voxel
        points = grid.affine @ np.vstack([*index, np.ones(count)])
        # An offset and a linear bias field are fitted alongside, and then ignored.
        centred = points[:3] - points[:3].mean(axis=1, keepdims=True)
        shading = np.vstack([values, np.ones(count), values * centred])
        return cls(blur_mm, points, shading, (per_mm[:, None] * points).reshape(12, count))


def best_pose(
    pattern: Pattern, image: Image, grid: Grid, starts: Sequence[Affine], known: Mask | None = None
) -> Affine:
    """Shift, turn and scale the template from each start, and return the best of these fits."""
    blurred = _blurred(image, grid, pattern, known)
    fits = [_descend(pattern, blurred, grid, start, _similarity_basis()) for start in starts]
    return max(fits, key=lambda fit: _likeness(pattern, blurred, grid, fit))


def fit_affine(
    patterns: Sequence[Pattern], image: Image, grid: Grid, start: Affine, known: Mask | None = None
) -> Affine:
    """Refine all twelve parameters of `start`, from template mm to the scan's, coarse to fine.

    Where only some voxels hold measurements, `known` marks them.
    """
    for pattern in patterns:
        start = _descend(pattern, _blurred(image, grid, pattern, known), grid, start, np.eye(12))
    return start


def _blurred(image: Image, grid: Grid, pattern: Pattern, known: Mask | None) -> Image:
    """The image at a pattern's blur, and NaN where it is not known."""
    sigma = pattern.blur_mm / grid.spacing_mm
    if known is None or known.all():
        return smooth(image, sigma)
    total, weight = smooth(np.stack([image * known, known], dtype=np.float32), sigma)
    return np.asarray(np.divide(total, weight, np.full_like(total, np.nan), where=known))


def _sample(pattern: Pattern, image: Image, grid: Grid, affine: Affine) -> tuple[Image, Mask]:
    index = np.linalg.solve(grid.affine, affine)[:3] @ pattern.points_mm
    inside = (index.T >= 0) & (np.subtract(grid.shape, 1) >= index.T)
    values = values_at(image, index)
    return np.nan_to_num(values), inside.all(axis=1) & ~np.isnan(values)


def _likeness(pattern: Pattern, image: Image, grid: Grid, affine: Affine) -> float:
    """Correlation, lowered for a fit that has slid out of the scan and has less to explain."""
    values, seen = _sample(pattern, image, grid, affine)
    if seen.mean() < LEAST_SHARE_SEEN or not np.ptp(values[seen]):
        return -1.0
    return float(np.corrcoef(values[seen], pattern.shading[0, seen])[0, 1] * seen.mean() ** 0.25)


def _descend(pattern: Pattern, image: Image, grid: Grid, affine: Affine, basis: Numbers) -> Affine:
    design = np.vstack([pattern.shading, basis @ pattern.motion])
    trust = np.ones(design.shape[1])
    for _ in range(MOST_STEPS):
        values, seen = _sample(pattern, image, grid, affine)
        if seen.mean() < LEAST_SHARE_SEEN:
            break
        weighted = design * (trust * seen)
        solution = np.linalg.lstsq(weighted @ design.T, weighted @ values)[0]
        if solution[0] <= 0:
            break  # nothing like the template is here; the caller's checks will say so
        residuals = abs(values - solution @ design)
        trust = 1 / (1 + (residuals / (OUTLIER_MEDIANS * np.median(residuals[seen]) + 1e-9)) ** 2)
        change = np.zeros((4, 4))
        change[:3] = (solution[len(pattern.shading) :] @ basis).reshape(3, 4) / solution[0]
        longest_mm = abs(change @ pattern.points_mm).max()
        # The linearisation holds for about the width of the blur.
        change *= pattern.blur_mm / max(pattern.blur_mm, longest_mm)
        affine = affine @ np.linalg.inv(np.eye(4) + change)
        if longest_mm < CONVERGED_SHARE * pattern.blur_mm:
            break
    return affine


def _similarity_basis() -> Numbers:
    """Three shifts, three rotations and one scale, as changes to a 3×4 matrix."""
    basis = np.zeros((7, 3, 4))
    for axis in range(3):
        basis[axis, axis, 3] = 1
        basis[3 + axis, :, :3] = np.cross(np.eye(3), np.eye(3)[axis])
    basis[6, :, :3] = np.eye(3)
    return basis.reshape(7, 12)
