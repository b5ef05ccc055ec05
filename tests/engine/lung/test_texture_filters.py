import numpy as np
import pytest
from scipy import ndimage

from engine.lung.texture.filters import Axis, Filter, responses
from tests.support.plain_texture import plain_responses

KINDS = ("density", "laplacian", "gradient", "curvature")
SPACINGS = [(1.0, 1.0, 1.0), (1.25, 0.7, 0.6), (0.8, 0.7)]


def coordinates_mm(spacing, extent_mm=70):
    """Along each axis, with the origin on the middle voxel."""
    lines = [np.arange(-(n := round(extent_mm / 2 / mm)), n + 1) * mm for mm in spacing]
    return np.meshgrid(*lines, indexing="ij")


def near_the_middle(hu, spacing, scale_mm, lung=None, reach=4):
    axes = [
        Axis(n // 2 - reach, 2 * reach + 1, 1, mm) for n, mm in zip(hu.shape, spacing, strict=True)
    ]
    lung = np.ones(hu.shape, bool) if lung is None else lung
    values = responses(hu, lung, axes, [Filter(kind, scale_mm) for kind in KINDS])
    return values, tuple(slice(axis.first, axis.first + axis.count) for axis in axes)


@pytest.mark.parametrize("spacing", [*SPACINGS, (5.0, 0.8, 0.8)])
@pytest.mark.parametrize("scale_mm", [0.6, 4.8])
def test_constant_lung_has_no_texture_even_beside_the_chest_wall(spacing, scale_mm):
    lung = sum(coordinates_mm(spacing)) < 1
    values, box = near_the_middle(np.where(lung, -900, 60), spacing, scale_mm, lung)
    assert np.isinf(values[:, ~lung[box]]).all()
    assert np.abs(values[:, lung[box]].T - [-900, 0, 0, 0]).max() < 1e-3


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("scale_mm", [0.6, 4.8])
def test_a_ramp_has_its_slope_and_no_bend(spacing, scale_mm):
    slopes = np.array([2.0, -3.0, 6.0][: len(spacing)])
    hu = -800 + np.tensordot(slopes, coordinates_mm(spacing), 1)
    (density, laplacian, gradient, curvature), box = near_the_middle(hu, spacing, scale_mm)
    np.testing.assert_allclose(density, hu[box], atol=1e-3)
    np.testing.assert_allclose(gradient, np.linalg.norm(slopes), rtol=1e-4)
    np.testing.assert_allclose([laplacian, curvature], 0, atol=1e-3)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("scale_mm", [0.6, 4.8])
def test_a_gaussian_blob_has_its_analytic_derivatives(spacing, scale_mm):
    squared, n = sum(np.square(coordinates_mm(spacing))), len(spacing)
    hu = -900 + 500 * np.exp(-squared / (2 * 7.0**2))
    values, box = near_the_middle(hu, spacing, scale_mm)
    squared, variance = squared[box], 7.0**2 + scale_mm**2
    blob = 500 * (7.0**2 / variance) ** (n / 2) * np.exp(-squared / (2 * variance))
    expected = [
        blob - 900,
        blob * (squared / variance - n) / variance,
        blob * np.sqrt(squared) / variance,
        (-blob / variance) ** n * (1 - squared / variance),
    ]
    for found, wanted in zip(values, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=0.02 * np.abs(wanted).max())


@pytest.mark.parametrize("spacing", SPACINGS[1:])
def test_filtering_one_roi_equals_filtering_everything(spacing):
    rng = np.random.default_rng(0)
    lung = sum(np.square(coordinates_mm(spacing, 50))) < 27**2
    hu = np.where(lung, -850 + 300 * ndimage.gaussian_filter(rng.normal(size=lung.shape), 1), 40)
    box = (slice(0, 17), slice(25, 66), slice(10, 40))[: len(spacing)]
    axes = [Axis(s.start, s.stop - s.start, 1, mm) for s, mm in zip(box, spacing, strict=True)]
    filters = [Filter("laplacian", 0.6), Filter("gradient", 4.8), Filter("curvature", 4.8)]
    found, expected = responses(hu, lung, axes, filters), plain_responses(hu, lung, spacing)
    for ours, plain in zip(found[:, lung[box]], expected[:, *box][:, lung[box]], strict=True):
        assert np.abs(ours - plain).mean() < 0.005 * np.abs(plain).mean()


def test_the_same_grid_in_millimetres_hides_the_pixel_size():
    found = []
    for pixel_mm in (0.5, 0.875):
        y, x = coordinates_mm((pixel_mm, pixel_mm))
        hu = -850 + 60 * np.sin(x / 2) * np.cos(y / 3)
        axes = [Axis(20 / pixel_mm, 20, 1.5 / pixel_mm, pixel_mm)] * 2
        found.append(responses(hu, hu < 0, axes, [Filter("laplacian", 0.6)]))
    np.testing.assert_allclose(*found, atol=0.02 * np.abs(found[0]).max())


@pytest.mark.parametrize("parenchyma_hu", [-900, -750])
def test_local_contrast_finds_a_hole_at_any_breath_and_none_beside_a_vessel(parenchyma_hu):
    y, x = coordinates_mm((1.0, 1.0), 120)
    hu = np.full(y.shape, float(parenchyma_hu))
    hu[np.hypot(y, x + 30) < 4] = (parenchyma_hu - 1050) / 2
    hu[np.hypot(y, x - 30) < 4] = 0
    contrast = responses(hu, hu < 1, [Axis(0, 121, 1, 1.0)] * 2, [Filter("contrast", 1.2)])[0]
    assert contrast[60, 30] == pytest.approx(0.52, abs=0.02)
    assert contrast[:, 60:].min() > 0.97
