"""A planted affine is recovered from a cloud of blobs, whatever is missing from the scan."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from engine.registration.affine import Pattern, best_pose, fit_affine
from engine.scans.volume import Grid

GRID = Grid.upright((48, 48, 48), (3, 3, 3), (-70.5,) * 3)
RADII = np.linalg.norm(np.indices(GRID.shape) - 23.5, axis=0)
NOISE = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID.shape), 2)
TEMPLATE = np.float32((1 + 0.3 * NOISE / NOISE.std()) * (RADII < 17))
PATTERNS = [Pattern.of(TEMPLATE, GRID, RADII < 21, blur_mm, 3000) for blur_mm in (8, 4, 2)]
CORNERS = np.vstack([(np.indices((2, 2, 2)).reshape(3, 8) - 0.5) * 60, np.ones(8)])


def turned(degrees):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    return affine


@pytest.mark.parametrize("fault", ["none", "short field of view", "erased", "bias", "upside down"])
def test_a_planted_affine_is_recovered(fault):
    planted = turned((170, 0, 0) if fault == "upside down" else (10, -6, 8))
    planted[:3] += [[0.05, 0.03, 0, 4], [0, -0.06, 0, -5], [0, 0.02, 0, 3]]
    matrix = np.linalg.inv(planted @ GRID.affine) @ GRID.affine
    scan, grid = 700 * ndimage.affine_transform(TEMPLATE, matrix, order=1), GRID
    if fault == "short field of view":
        scan, grid = scan[:33], Grid((33, 48, 48), GRID.affine)
    elif fault == "erased":
        scan[:18, :18] = 0
    elif fault == "bias":
        scan *= np.linspace(0.6, 1.4, 48, dtype=np.float32)
    start = best_pose(PATTERNS[0], scan, grid, [np.eye(4), turned((180, 0, 0))])
    found = fit_affine(PATTERNS[1:], scan, grid, start)
    assert abs((found - planted) @ CORNERS).max() < 0.6
