"""The affine fit of a stripped brain to the template, by inverse compositional Gauss-Newton.

Each step regresses the scan's values at fixed template points on the template and its derivatives
by the parameters. That design never changes, so a step is one interpolation and one product.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.template import GRID, SPACING_MM, template
from engine.compute.gaussian import blur
from engine.registration.imaging import Affine, Image, dilate, values_at
from engine.scans.volume import Grid

# Blur in mm and number of points, coarse to fine.
LEVELS = ((8.0, 2_000), (4.0, 6_000), (2.0, 24_000))
# Heads nod far more than they turn or lean, so the coarsest level starts from several pitches.
START_PITCHES_DEGREES = (0, -30, 30)
MAX_STEPS = 30
CONVERGED_MM = 0.03
RADIUS_MM = 70.0
# Voxels around GRID, to hold the background that the coarsest level samples.
PADDING = 8


@dataclass(frozen=True, eq=False)
class _Level:
    sigma_mm: float
    points_mm: NDArray[np.float64]  # [4, point], homogeneous
    values: NDArray[np.float64]
    # [13, point]: from the scan's values to its gain and 12 parameters times that gain.
    affine_solver: NDArray[np.float64]
    similarity_solver: NDArray[np.float64]


def fit_affine(brain: Image, grid: Grid, start: Affine | None = None) -> Affine:
    """The affine from template mm to patient mm. With a `start`, only refine that."""
    coarse, *finer = _levels()
    if start is None:
        image = blur(brain, coarse.sigma_mm / grid.spacing_mm)
        fits = [
            _descend(image, grid, coarse, coarse.similarity_solver, guess)
            for guess in _guesses(brain, grid)
        ]
        start = max(fits, key=lambda fit: _correlation(image, grid, coarse, fit))
    for level in finer:
        image = blur(brain, level.sigma_mm / grid.spacing_mm)
        start = _descend(image, grid, level, level.affine_solver, start)
    return start


def movement_mm(change: Affine) -> float:
    """About how far the difference of two affines moves the brain's surface."""
    return float(abs(change * [RADIUS_MM, RADIUS_MM, RADIUS_MM, 1]).max())


def centroid_mm(weights: NDArray[np.generic], grid: Grid) -> NDArray[np.float64]:
    profiles = [weights.sum(axis=others, dtype=float) for others in ((1, 2), (0, 2), (0, 1))]
    return grid.index_to_patient_mm([np.arange(len(p)) @ p / p.sum() for p in profiles])


def _guesses(brain: Image, grid: Grid) -> list[Affine]:
    """Match centre and volume, at each starting pitch."""
    mask = template().mask
    size = np.cbrt(np.count_nonzero(brain) * grid.voxel_ml / (mask.sum() * GRID.voxel_ml))
    centre, template_centre = centroid_mm(brain > 0, grid), centroid_mm(mask, GRID)
    guesses = []
    for pitch in np.radians(START_PITCHES_DEGREES):
        guess = np.eye(4)
        guess[1:3, 1:3] = [[np.cos(pitch), -np.sin(pitch)], [np.sin(pitch), np.cos(pitch)]]
        guess[:3, :3] *= size
        guess[:3, 3] = centre - guess[:3, :3] @ template_centre
        guesses.append(guess)
    return guesses


def _sample(image: Image, grid: Grid, level: _Level, affine: Affine) -> Image:
    return values_at(image, np.linalg.solve(grid.affine, affine)[:3] @ level.points_mm)


def _correlation(image: Image, grid: Grid, level: _Level, affine: Affine) -> float:
    values = _sample(image, grid, level, affine)
    return float(np.corrcoef(values, level.values)[0, 1]) if values.std() > 0 else -1.0


def _descend(
    image: Image, grid: Grid, level: _Level, solver: NDArray[np.float64], affine: Affine
) -> Affine:
    for _ in range(MAX_STEPS):
        solution = solver @ _sample(image, grid, level, affine)
        if solution[0] <= 0:
            break  # nothing like the template is here; the caller's checks will say so
        step = np.eye(4)
        step[:3] += solution[1:].reshape(3, 4) / solution[0]
        length_mm = movement_mm(step - np.eye(4))
        # The linearisation holds for about the width of the blur.
        step = np.eye(4) + (step - np.eye(4)) * level.sigma_mm / max(level.sigma_mm, length_mm)
        affine = affine @ np.linalg.inv(step)
        if length_mm < CONVERGED_MM * level.sigma_mm / 2:
            break
    return affine


@cache
def _levels() -> list[_Level]:
    return [_level(sigma_mm, count) for sigma_mm, count in LEVELS]


def _level(sigma_mm: float, count: int) -> _Level:
    image = blur(np.pad(template().t1, PADDING), sigma_mm / SPACING_MM)
    # Background around the brain is sampled too, or the fit would shrink into the white matter.
    region = np.flatnonzero(dilate(np.pad(template().mask, PADDING), (4 + sigma_mm) / SPACING_MM))
    chosen = np.sort(np.random.default_rng(0).choice(region, count, replace=False))
    index = np.array(np.unravel_index(chosen, image.shape))
    values = image[tuple(index)].astype(float)
    steps_xyz = np.eye(3, dtype=int)[::-1, :, None]
    gradient = np.array([image[*(index + s)] - image[*(index - s)] for s in steps_xyz])
    points = GRID.affine @ np.vstack([index - PADDING, np.ones(count)])
    motion = (gradient[:, None] / (2 * SPACING_MM) * points).reshape(12, count)
    # A linear bias field is fitted alongside, and then ignored.
    nuisance = values * points[:3]

    def solver(basis: NDArray[np.float64]) -> NDArray[np.float64]:
        design = np.vstack([values, basis @ motion, nuisance])
        rows = np.linalg.solve(design @ design.T, design)
        return np.vstack([rows[0], basis.T @ rows[1 : 1 + len(basis)]])

    return _Level(sigma_mm, points, values, solver(np.eye(12)), solver(_similarity_basis()))


def _similarity_basis() -> NDArray[np.float64]:
    """Three shifts, three rotations and one scale, as changes to a 3×4 matrix."""
    basis = np.zeros((7, 3, 4))
    for axis in range(3):
        basis[axis, axis, 3] = 1
        basis[3 + axis, :, :3] = np.cross(np.eye(3), np.eye(3)[axis])
    basis[6, :, :3] = np.eye(3)
    return basis.reshape(7, 12)
