from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from engine.demo.emphysema import Emphysema, plant_emphysema
from engine.lung.anatomy.mask import lung_mask
from engine.lung.density.calibration import Calibration
from engine.lung.density.denoising import smooth_within_edges
from engine.lung.density.image_quality import SHARPNESS_FREQUENCY, image_quality
from engine.lung.measurement import measure_lungs
from engine.scans.read import list_series, read_scan, read_series
from engine.scans.volume import Grid, Volume
from tests.studies.normalisation import CONFLUENT, PROTOCOLS, ra950s, some_slices
from tests.support.chest_phantom import quoted
from tests.support.lung_simulation import cut_out, rescan

MIXED = Emphysema("centrilobular", 0.1, (2, 20))


def discs(pixel_mm, blur_mm, noise_hu):
    """One slice of round lungs, drawn finely, blurred by a known Gaussian, then sampled."""
    fine_mm = pixel_mm / 3
    y, x = np.ogrid[-95:95:fine_mm, -165:165:fine_mm]
    hu = np.where(np.hypot(y, np.abs(x) - 75) < 60, np.float32(-850), np.float32(40))
    hu = ndimage.gaussian_filter(hu, blur_mm / fine_mm)[None, ::3, ::3]
    hu = hu + np.random.default_rng(0).normal(0, noise_hu, hu.shape)
    grid = Grid.upright(hu.shape, (1, pixel_mm, pixel_mm))
    return Volume(hu.astype(np.float32), grid, sampling="single")


@pytest.mark.parametrize("pixel_mm", [0.55, 0.95])
@pytest.mark.parametrize(("blur_mm", "noise_hu"), [(0.5, 40), (0.9, 10)])
def test_a_known_blur_and_noise_are_recovered(pixel_mm, blur_mm, noise_hu):
    volume = discs(pixel_mm, blur_mm, noise_hu)
    quality = image_quality(volume, lung_mask(volume), Calibration())
    gaussian = np.exp(-2 * (np.pi * blur_mm * SHARPNESS_FREQUENCY) ** 2)
    assert quality.sharpness == pytest.approx(gaussian, abs=0.06)
    assert quality.noise_hu == pytest.approx(noise_hu, rel=0.15)


def test_noise_comes_down_while_density_and_padding_stay():
    volume = discs(0.7, 0.5, 80)
    normalisation = measure_lungs(volume).normalisation
    block = np.random.default_rng(1).normal(-850, 80, (2, 80, 90)).astype(np.float32)
    block[:, :, :20] = -3024
    result = normalisation.apply(block)
    assert (result[:, :, :20] == -3024).all()
    assert result[:, :, 20:].mean() == pytest.approx(-850, abs=2)
    assert result[:, :, 20:].std() == pytest.approx(15, abs=4)


def test_smoothing_is_gaussian_where_the_guide_is_flat_and_stops_at_its_edges():
    image = np.random.default_rng(0).normal(0, 1, (40, 50)).astype(np.float32)
    sigmas, flat = np.array([1.5, 2.0]), np.zeros_like(image)
    y, x = np.mgrid[-3:4, -4:5]
    bell = np.exp(-0.5 * ((y / 1.5) ** 2 + (x / 2.0) ** 2))
    bell *= bell > 0.12
    plain = ndimage.correlate(image, bell / bell.sum(), mode="nearest")
    np.testing.assert_allclose(smooth_within_edges(image, flat, sigmas, 60), plain, atol=1e-5)
    step = flat + np.float32(100) * (np.arange(50) > 24)
    np.testing.assert_allclose(smooth_within_edges(step, step, sigmas, 60), step, atol=1e-3)


@cache
def healthy_and_diseased(path, disease=MIXED):
    healthy = some_slices(read_scan(path))
    return healthy, plant_emphysema(healthy, lung_mask(healthy).labels, disease, seed=3)[0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_protocol_goes_and_the_disease_stays(real, protocol):
    healthy, diseased = healthy_and_diseased(real("lung/lidc-0002"))
    before, after = ra950s(healthy, *protocol), ra950s(diseased, *protocol)
    assert before[1] == pytest.approx(ra950s(healthy, "standard", 0)[1], abs=0.5)
    assert after[1] == pytest.approx(ra950s(diseased, "standard", 0)[1], abs=1.0)
    assert after[1] - before[1] > 0.9 * (after[0] - before[0])


@pytest.mark.parametrize("protocol", [("standard", 55), ("bone", 20)])
def test_a_noisy_scan_keeps_nine_tenths_of_confluent_disease(real, protocol):
    _, diseased = healthy_and_diseased(real("lung/lidc-0002"), CONFLUENT)
    assert 0.9 < ra950s(diseased, *protocol)[1] / ra950s(diseased, "standard", 0)[1] < 1.1


def test_a_single_sharp_slice_is_normalised_too(real):
    single = cut_out(healthy_and_diseased(real("lung/lidc-0002"))[0], np.s_[4:5, :, :])
    sharp = measure_lungs(replace(rescan(single, kernel="lung"), acquisition=single.acquisition))
    assert sharp.facts.figures["ra950"] > 10
    assert quoted(sharp) == pytest.approx(quoted(measure_lungs(single)), abs=0.5)


def test_one_real_study_in_two_kernels(real):
    both = [measure_lungs(read_series(s)) for s in list_series(real("lung/petctdx-a0001"))]
    smooth, sharp = sorted(both, key=lambda lungs: lungs.facts.traits["kernel"])
    assert sharp.facts.figures["ra950"] > smooth.facts.figures["ra950"] + 10
    assert sharp.verdict.quote == "ra950_normalised"
    assert quoted(sharp) == pytest.approx(quoted(smooth), abs=0.5)
    assert quoted(sharp) == pytest.approx(smooth.facts.figures["ra950_normalised"], abs=0.5)
    assert sharp.facts.figures["volume_ml"] == pytest.approx(
        smooth.facts.figures["volume_ml"], 0.01
    )
