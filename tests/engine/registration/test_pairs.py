"""Displacements, against an affine move whose inverse and volume are known."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from engine.registration.pairs import Carrier, displacement_of, inverse, volume_ratio
from engine.registration.warping import at_rest
from engine.scans.volume import Grid

GRID = Grid.upright((41, 44, 38), (2.5, 2, 2), (-38, -44, -50))
OTHER = Grid.upright((20, 20, 20), (2, 2, 2), (-5, -25, 10))
MOVE = np.eye(4)
MOVE[:3, :3] = Rotation.from_rotvec((5, -8, 12), degrees=True).as_matrix() * (1.1, 0.9, 1.6)
MOVE[:3, 3] = 15, -5, 30
FORTH = displacement_of(at_rest(GRID.shape), GRID, MOVE)


def test_points_go_there_and_back_and_the_volume_is_the_determinant():
    points = np.random.default_rng(0).uniform(-8, 8, (50, 3))
    there = points @ MOVE[:3, :3].T + MOVE[:3, 3]
    assert FORTH.moved(points) == pytest.approx(there, abs=1e-3)
    assert inverse(FORTH, OTHER).moved(there) == pytest.approx(points, abs=0.01)
    assert volume_ratio(FORTH) == pytest.approx(1.1 * 0.9 * 1.6, abs=1e-3)


def test_an_image_is_carried_from_where_points_land_and_labels_end_with_their_grid():
    x_mm = OTHER.index_to_patient_mm(np.moveaxis(np.indices(OTHER.shape), 0, -1))[..., 0]
    landed = FORTH.moved(GRID.index_to_patient_mm(np.moveaxis(np.indices(GRID.shape), 0, -1)))
    off_centre = np.abs(OTHER.patient_mm_to_index(landed) - 9.5).max(axis=-1)
    carrier, inside = Carrier(FORTH, GRID), off_centre < 9.5
    assert carrier.values(x_mm, OTHER)[inside] == pytest.approx(landed[inside][:, 0], abs=0.01)
    labels = carrier.labels(np.ones(OTHER.shape, bool), OTHER)
    assert labels[inside].all()
    assert not labels[off_centre > 10.01].any()
