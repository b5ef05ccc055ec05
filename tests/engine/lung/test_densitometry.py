from dataclasses import replace

import numpy as np
import pytest

from engine.lung.anatomy.mask import LEFT, RIGHT
from engine.lung.density.densitometry import Densitometer
from engine.lung.measurement import measure_lungs
from tests.support.chest_phantom import SHAPE, Y, Z, painted, plain_chest
from tests.support.lung_simulation import cut_out

PLAIN, LUNGS = plain_chest()
CHEST = painted(PLAIN, LUNGS > 0, np.random.default_rng(1).normal(-880 - 0.3 * Z, 50, SHAPE))


@pytest.mark.parametrize("fractional", [False, True])
@pytest.mark.parametrize(("name", "sides"), [("both", (1, 2)), ("right", 1), ("left", 2)])
def test_figures_agree_with_plain_numpy(name, sides, fractional):
    volume = CHEST
    if fractional:
        fractions = np.random.default_rng(2).random(SHAPE, np.float32)
        volume = replace(CHEST, voxels=CHEST.voxels + fractions)
    found = measure_lungs(volume, LUNGS).regions[name].figures
    hu = volume.voxels[np.isin(LUNGS, sides)].astype(float)
    assert found.volume_ml == pytest.approx(hu.size * 0.02)
    assert found.mean_hu == pytest.approx(hu.mean(), abs=0.02)
    assert found.mass_g == pytest.approx(((hu + 1000) / 1000).sum() * 0.02, rel=1e-3)
    below = [100 * (hu < limit).mean() for limit in (-950, -910, -856)]
    assert [found.ra950, found.ra910, found.ra856] == pytest.approx(below)
    assert found.pd15 == pytest.approx(np.percentile(hu, 15), abs=0.51 * fractional)


def test_thirds_share_the_volume_and_know_up_from_down():
    regions = {name: each.figures for name, each in measure_lungs(CHEST, LUNGS).regions.items()}
    upper, middle, lower = thirds = [regions[name] for name in ("upper", "middle", "lower")]
    assert sum(third.volume_ml for third in thirds) == pytest.approx(regions["both"].volume_ml)
    assert upper.volume_ml == pytest.approx(lower.volume_ml, rel=0.1)
    assert upper.ra950 > middle.ra950 > lower.ra950


@pytest.mark.parametrize(("name", "side"), [("right", RIGHT), ("left", LEFT)])
def test_the_histogram_agrees_with_numpy(name, side):
    centres, percent = measure_lungs(CHEST, LUNGS).regions[name].scanned.curve(bin_hu=20)
    hu = CHEST.voxels[side == LUNGS]
    counts, _ = np.histogram(hu, np.append(centres - 10, centres[-1] + 10))
    assert percent == pytest.approx(100 * counts / hu.size)


def test_padding_inside_a_users_mask_is_not_emphysema():
    padded = painted(PLAIN, Y > 30, -2000)
    figures = measure_lungs(padded, LUNGS).facts.figures
    assert figures["ra950"] == 0
    assert figures["ra950_normalised"] < 0.1


def test_a_part_that_was_scanned_more_coarsely_weighs_as_much_as_it_fills():
    diseased = painted(PLAIN, (Z > 20) & (LUNGS > 0), -1000)
    whole = measure_lungs(diseased, LUNGS).facts.figures
    uneven = measure_lungs(replace(diseased, missing_slices=tuple(range(1, 30, 2))), LUNGS)
    for name in ("ra950", "ra950_normalised"):
        assert uneven.facts.figures[name] == pytest.approx(whole[name], abs=1.5)


def test_missing_slices_add_their_volume_but_not_their_values():
    made_up = painted(PLAIN, (np.abs(Z - 2.5) < 5) & (LUNGS > 0), -1000)
    figures = measure_lungs(replace(made_up, missing_slices=(28, 29))).facts.figures
    assert figures["ra950"] < 0.05
    assert figures["volume_ml"] == pytest.approx(np.count_nonzero(LUNGS) * 0.02, rel=0.01)


@pytest.mark.parametrize(
    ("volume", "coverage"),
    [
        (cut_out(PLAIN, np.s_[30:31, :, :]), "single"),
        (cut_out(PLAIN, np.s_[::4, :, :], "gapped"), "gapped"),
        (cut_out(PLAIN, np.s_[25:, :, :]), "part"),
        (replace(PLAIN, missing_slices=tuple(range(20, 28)), has_large_gap=True), "part"),
    ],
)
def test_an_incomplete_scan_gets_densities_but_no_volume(volume, coverage):
    lungs = measure_lungs(volume)
    assert lungs.facts.traits["coverage"] == coverage
    assert lungs.facts.figures["pd15"] == pytest.approx(-860, abs=2)
    assert {(r.volume_ml, r.mass_g) for r in lungs.regions.values()} == {(None, None)}
    assert ("upper" in lungs.regions) == (coverage == "gapped")
    assert any("no volume or mass" in warning for warning in lungs.facts.warnings)


def test_uncertain_sides_get_no_figures():
    regions = measure_lungs(replace(PLAIN, sides_known=False)).regions
    assert not {"right", "left"} & set(regions)


def test_lobes_and_dense_lung_are_counted_apart():
    lungs = measure_lungs(CHEST, LUNGS)
    lobes = np.where(LUNGS == RIGHT, 1 + 2 * (Z < 0), 4 * (LUNGS == LEFT)).astype(np.uint8)
    dense = (lobes == 3) & (Y > 30)
    volume, mask = painted(CHEST, dense, 20), replace(lungs.mask, labels=LUNGS * ~dense)
    calibration = lungs.normalisation.calibration
    found = Densitometer(volume, mask, calibration, lungs.sample, lungs.untrusted).by_lobe(lobes)
    assert list(found) == ["right_upper", "right_lower", "left_upper"]
    lower, hu = found["right_lower"].figures, volume.voxels[lobes == 3]
    assert lower.volume_ml == pytest.approx(hu.size * 0.02)
    assert lower.dense_percent == pytest.approx(100 * dense.sum() / hu.size)
    assert lower.mass_g == pytest.approx((hu / 1000 + 1).sum() * 0.02, rel=1e-3)
    assert lower.ra950 == pytest.approx(100 * np.mean(hu[hu < 0] < -950))
    assert found["left_upper"].figures == lungs.regions["left"].figures


def test_high_attenuation_is_the_share_between_its_limits():
    hazy = (LUNGS > 0) & (Z > 40)
    figures = measure_lungs(painted(PLAIN, hazy, -500), LUNGS).facts.figures
    assert figures["haa_percent"] == pytest.approx(
        100 * hazy.sum() / np.count_nonzero(LUNGS), abs=2
    )
