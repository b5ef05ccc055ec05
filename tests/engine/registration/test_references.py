import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from engine.cohort.atlases.reference_distances import COARSE_MM
from engine.registration import references
from engine.registration.descent import minimise
from engine.registration.references import REFERENCES, Reference, meet
from tests.engine.registration.warp_phantoms import jacobians, textured_ball, wave, waved

SHAPE = (28, 32, 30)
BALL = textured_ball(SHAPE)
every_reference = pytest.mark.parametrize("reference", REFERENCES.values(), ids=REFERENCES)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_known_warp_is_recovered(name):
    halves = meet(waved(BALL, 1.5), BALL, COARSE_MM, REFERENCES[name]).halves
    in_waved, in_ball = np.indices(SHAPE) + halves
    truth = wave(in_waved, SHAPE, 1.5)
    error, size = (
        np.linalg.norm(v, axis=0)[BALL > 0.3] for v in (in_waved + truth - in_ball, truth)
    )
    # The stiffer ones stop short on purpose.
    assert error.mean() < (0.2 if "fine" in name else 0.45) * size.mean()


@every_reference
def test_distance_is_zero_on_itself_symmetric_and_grows_like_a_length(reference):
    lengths = [meet(BALL, waved(BALL, h), COARSE_MM, reference).length for h in (0.5, 1, 2)]
    assert meet(BALL, BALL.copy(), COARSE_MM, reference).length == 0
    # An energy would grow fourfold.
    assert np.divide(lengths[1:], lengths[:-1]) == pytest.approx(2, abs=0.25)
    swapped = meet(waved(BALL, 1), BALL, COARSE_MM, reference).length
    assert swapped == pytest.approx(lengths[1], rel=2e-3)


def test_the_elastic_distance_is_the_size_of_the_displacements_derivatives():
    meeting = meet(BALL, waved(BALL, 1.5), COARSE_MM, REFERENCES["elastic_fine"])
    displacement = meeting.halves[1] - meeting.halves[0]
    squares = sum(np.mean(np.diff(displacement, axis=axis) ** 2) * 3 for axis in (1, 2, 3))
    # Its own mean also counts the nodes just beyond the image.
    assert meeting.length == pytest.approx(np.sqrt(squares), rel=0.1)


def test_the_geodesic_of_a_shift_is_as_long_as_the_shift():
    shifted = np.roll(BALL, 2, axis=1)
    length = meet(BALL, shifted, COARSE_MM, Reference("lddmm", 1e-6)).length
    # Empty space may stay behind, so the mean over the grid is at most the shift.
    assert 0.7 * 2 * COARSE_MM < length <= 1.01 * 2 * COARSE_MM


@pytest.mark.parametrize("name", ["lddmm_fine", "lddmm_smooth"])
def test_lddmm_does_not_fold_between_unrelated_images(name):
    halves = meet(BALL, waved(textured_ball(SHAPE, 1), 3), COARSE_MM, REFERENCES[name]).halves
    assert np.abs(halves).max() > 1
    assert min(jacobians(half).min() for half in halves) > 0


@every_reference
def test_the_gradient_equals_finite_differences(reference):
    problem = references._Problem(np.stack([BALL, waved(BALL, 2)]), COARSE_MM, reference)
    size, rng = problem.steps * 3 * problem.scale.size, np.random.default_rng(0)
    point = minimise(problem.energy, size, 1.0) * np.float32(0.7)
    gradient = problem.energy(point)[1]
    step = (gradient * rng.uniform(0, 0.02, size)).astype(np.float32)
    change = problem.energy(point + step)[0] - problem.energy(point - step)[0]
    assert change / 2 == pytest.approx(gradient @ step, rel=0.02)


def test_descent_finds_the_floor_of_rosenbrocks_valley():
    found = minimise(lambda x: (rosen(x) / 100, (rosen_der(x) / 100).astype("f4")), 3, 1e-6)
    np.testing.assert_allclose(found, 1, atol=1e-2)
