import numpy as np
import pytest
from scipy import ndimage

from engine.compute.gaussian import separable, smooth
from engine.registration.imaging import resample
from engine.registration.warping import (
    CoarseField,
    at_rest,
    compose,
    enlarge,
    layers,
    placed,
    unmoved,
    values_at,
    warp,
    warp_labels,
)
from engine.scans.volume import Grid
from tests.engine.registration.warp_phantoms import sampled

SHAPE = (7, 9, 11)
MATRIX = np.array([[1.1, 0.1, 0, -1], [-0.1, 0.9, 0.2, 0.5], [0, 0.1, 1.2, 0.3], [0, 0, 0, 1]])


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def landing(field):
    return np.tensordot(MATRIX[:3, :3], np.indices(SHAPE) + field, 1) + MATRIX[:3, 3:, None, None]


@pytest.mark.parametrize("sigma", [0.45, 2.0, (0, 1.0, 6.0)])
def test_smoothing_equals_scipys(sigma):
    field = noise(3, *SHAPE)
    expected = ndimage.gaussian_filter(field, sigma, mode="nearest", truncate=2.5, axes=(1, 2, 3))
    np.testing.assert_allclose(smooth(field, sigma), expected, atol=1e-5)


def test_warping_equals_scipys_also_beyond_the_border():
    image, field = noise(8, 6, 12), 2 * noise(3, *SHAPE, seed=1)
    np.testing.assert_allclose(
        warp(image, field, MATRIX), sampled(image, landing(field)), atol=1e-4
    )


@pytest.mark.parametrize("strides", [(2, 2, 2), (1, 4, 3)])
def test_a_coarse_field_warps_as_the_field_between_its_nodes(strides):
    steps, image = np.reshape(strides, (3, 1, 1, 1)), noise(8, 6, 12)
    nodes = noise(3, *-(-np.array(SHAPE) // strides), seed=1)
    field = steps * [sampled(axis, np.indices(SHAPE) / steps) for axis in nodes]
    coarse, box = CoarseField(nodes, np.array(strides), SHAPE), np.s_[1:5, 3:20, 0:9]
    np.testing.assert_allclose(coarse.full(), field, atol=1e-5)
    np.testing.assert_allclose(coarse.within(box), field[:, *box], atol=1e-5)
    for given, moves in ((coarse, field), (unmoved(SHAPE), 0)):
        expected = sampled(image, landing(moves))
        np.testing.assert_allclose(warp(image, given, MATRIX), expected, atol=1e-4)


def test_values_at_points_equal_scipys_also_outside_and_beside_unknown_voxels():
    image, points = noise(*SHAPE), 4 + 3 * noise(3, 7, 31, seed=1)
    image[4, 4, 4] = np.nan
    expected = ndimage.map_coordinates(image, points, order=1)
    assert np.isnan(expected).any()
    assert (expected == 0).any()
    np.testing.assert_allclose(values_at(image, points), expected, atol=1e-6)


def test_layers_above_a_surface_equal_scipys_and_are_zero_where_unwanted():
    image, lowest = noise(8, 10, 16), noise(*SHAPE[:2], seed=1)
    points = landing(np.multiply.outer([0, 0, 1], lowest)[..., None])
    expected, only = ndimage.map_coordinates(image, points, order=1), lowest < 1
    assert 0.5 < np.mean(expected != 0) < 1
    found = layers(image, MATRIX, lowest, SHAPE[2], only)
    np.testing.assert_allclose(found, expected * only[..., None], atol=1e-4)


def test_composing_follows_one_field_and_then_the_other():
    first, then = noise(3, *SHAPE), noise(3, *SHAPE, seed=1)
    expected = first + [sampled(axis, np.indices(SHAPE) + first) for axis in then]
    np.testing.assert_allclose(compose(first, then), expected, atol=1e-4)


def test_enlarging_interpolates_between_the_old_voxels():
    image, factors = noise(4, 9, 4), np.array([2, 1, 3])
    expected = sampled(image, np.indices(SHAPE) / factors[:, None, None, None])
    np.testing.assert_allclose(enlarge(image, factors, SHAPE), expected, atol=1e-5)


def test_a_warped_label_is_the_one_with_the_most_weight():
    numbers = np.array([3, 300, 70_000], np.int32)
    labels, field = np.random.default_rng(0).choice(numbers, SHAPE), noise(3, *SHAPE)
    points = landing(field)
    weights = np.array([sampled((labels == number).astype(float), points) for number in numbers])
    inside = ((points >= -0.5) & (points <= np.reshape(SHAPE, (3, 1, 1, 1)) - 0.5)).all(axis=0)
    assert 0.2 < inside.mean() < 0.9
    assert np.array_equal(warp_labels(labels, field, MATRIX), numbers[weights.argmax(0)] * inside)
    assert np.array_equal(warp_labels(labels, at_rest(SHAPE), np.eye(4)), labels)


def test_nearest_warping_keeps_each_label_with_its_own_voxel():
    numbers, field = np.arange(1, 694, dtype=np.int32).reshape(SHAPE), noise(3, *SHAPE)
    labels = warp_labels(numbers, field, MATRIX, nearest=True)
    image = warp(numbers.astype(np.float32), field, MATRIX, nearest=True)
    expected = ndimage.map_coordinates(numbers, landing(field), order=0, mode="grid-constant")
    assert np.array_equal(labels, expected)
    assert np.array_equal(image[labels > 0], labels[labels > 0])


def test_every_third_plane_is_smoothed_as_among_all():
    np.testing.assert_array_equal(smooth(noise(*SHAPE), 1.5, 3), smooth(noise(*SHAPE), 1.5)[::3])


@pytest.mark.parametrize("matrix", [MATRIX, np.eye(4)])
def test_resampling_equals_scipys_up_to_the_border_and_is_zero_beyond(matrix):
    image = noise(6, 8, 9)
    found = resample(image, Grid(image.shape, np.eye(4)), Grid(SHAPE, matrix))
    expected = ndimage.affine_transform(image, matrix, output_shape=SHAPE, order=1)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    only = noise(*SHAPE) > 1
    some = resample(image, Grid(image.shape, np.eye(4)), Grid(SHAPE, matrix), only)
    assert np.array_equal(some, found * only)


@pytest.mark.parametrize("new", [3, 150])
def test_matrices_apply_along_each_axis_also_where_they_are_mostly_zero(new):
    image = noise(2, *SHAPE)
    matrices = [np.triu(noise(new, old), -60) for old in SHAPE]
    expected = np.einsum("czyx,kz,jy,ix->ckji", image, *matrices, optimize=True)
    np.testing.assert_allclose(separable(image, matrices), expected, atol=1e-3)


@pytest.mark.parametrize("axis", range(3))
def test_a_lone_slice_lands_on_its_own_plane(axis):
    labels = np.expand_dims(np.arange(1, 37).reshape(6, 6), axis)
    to_labels = np.eye(4)
    to_labels[axis, 3] = -2
    expected = np.pad(labels, [(2, 3) if along == axis else (0, 0) for along in range(3)])
    assert np.array_equal(warp_labels(labels, at_rest((6, 6, 6)), to_labels), expected)
    assert np.allclose(placed(labels, to_labels, (6, 6, 6), True), expected)
