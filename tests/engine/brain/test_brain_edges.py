import numpy as np
import pytest
from scipy import ndimage
from scipy.special import ndtr

from engine.brain.pyramid.codebook import label, learn_codebook
from engine.brain.pyramid.edges import STRONG_STEP, WEAK_STEP, diffuse, find_edges
from engine.compute.gaussian import blur
from engine.registration.imaging import regrid
from engine.scans.volume import Grid

SPACING_MM = 1.5
POINTS_MM = (np.indices((48, 48, 48)) - 23.3) * SPACING_MM
AXIS = np.array([2, 1, 2]) / 3


def solid(depth_mm):
    return ndtr(depth_mm / 1.2).astype("f4")


def inner_edges(image):
    """Points, normals and curvatures of the edges away from the faces of the box."""
    edges = find_edges(image, SPACING_MM, 1.5)
    inner = ((edges.index_zyx > 5) & (edges.index_zyx < 42)).all(axis=0)
    assert inner.sum() > 200
    points = POINTS_MM[:, *edges.index_zyx[:, inner]]
    return points, edges.normals_zyx[:, inner], edges.curvatures_per_mm[:, inner]


@pytest.mark.parametrize("radius_mm", [10, 20])
@pytest.mark.parametrize("bright", [1, -1])
def test_a_sphere_has_two_curvatures_of_one_over_its_radius(radius_mm, bright):
    image = solid(bright * (radius_mm - np.linalg.norm(POINTS_MM, axis=0)))
    points, normals, curvatures = inner_edges(image)
    radii = np.linalg.norm(points, axis=0)
    assert abs(radii - radius_mm).max() < SPACING_MM
    assert np.allclose(normals, -bright * points / radii, atol=0.05)
    assert np.allclose(np.median(curvatures * radii, axis=1), bright, atol=0.1)


def test_an_oblique_cylinder_is_flat_along_its_axis():
    def radii(points):
        return np.linalg.norm(np.cross(points, AXIS, axis=0), axis=0)

    points, normals, curvatures = inner_edges(solid(12 - radii(POINTS_MM)))
    assert abs(AXIS @ normals).max() < 0.05
    assert np.allclose(np.median(curvatures * radii(points), axis=1), [1, 0], atol=0.07)


def test_a_weak_edge_is_kept_only_if_it_continues_a_strong_one():
    ball, weak = solid(20 - np.linalg.norm(POINTS_MM, axis=0)), (WEAK_STEP + STRONG_STEP) / 2
    assert find_edges(ball * weak, SPACING_MM, 1.5).steps.size == 0
    fading = ball * np.interp(POINTS_MM[0], (-10, 20), (weak, 0.5))
    assert POINTS_MM[0][*find_edges(fading, SPACING_MM, 1.5).index_zyx].min() < -18


def test_diffusion_removes_noise_and_keeps_the_step_between_tissues():
    clean = np.where(POINTS_MM[0] > 0, 1, 0.65)
    filtered = diffuse(clean + np.random.default_rng(0).normal(0, 0.03, clean.shape))
    assert (filtered - clean).std() < 0.015
    assert filtered[24].mean() - filtered[23].mean() > 0.32


def test_blur_equals_scipys():
    image = np.random.default_rng(0).random((9, 14, 11))
    expected = ndimage.gaussian_filter(image, (0.8, 2, 1.3), mode="constant")
    assert np.allclose(blur(image, (0.8, 2, 1.3)), expected, atol=1e-5)


def test_regridding_keeps_positions():
    grid = Grid.upright((30, 41, 52), (3, 1, 0.8), (5, -7, 11))

    def ramp(on):
        return (on.index_to_patient_mm(np.indices(on.shape).T) @ [1, 2, 3]).T

    image, new = regrid(ramp(grid), grid, 2, 2)
    inner = (slice(4, -4),) * 3
    assert np.allclose(new.spacing_mm, 2)
    assert np.allclose(image[inner], ramp(new)[inner], atol=0.5)


def test_a_codebook_finds_planted_clusters_and_labels_them_hard_or_soft():
    random, centres = np.random.default_rng(0), np.eye(5, dtype="f4")[[2, 1, 0]]
    truth = random.integers(3, size=600)
    descriptors = centres[truth] + random.normal(0, 0.05, (600, 5)).astype("f4")
    codebook = learn_codebook(descriptors, 3)
    found = np.linalg.norm(centres[:, None] - codebook, axis=2).argmin(axis=1)
    assert np.allclose(codebook[found], centres, atol=0.02)
    assert np.array_equal(label(descriptors, codebook, 0), np.eye(3)[:, found[truth]])
    gaussians = np.exp(-((descriptors - codebook[:, None]) ** 2).sum(axis=2) / (2 * 0.5**2))
    assert np.allclose(label(descriptors, codebook, 0.5), gaussians / gaussians.sum(0), atol=1e-5)
