"""The atlas, airways, lobes and checks, on a real chest with known lobes and on altered copies."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from engine.demo.emphysema import Emphysema, plant_emphysema
from engine.errors import ScanError
from engine.lung.anatomy.coarse_grid import grow, voxels_held
from engine.lung.anatomy.fine_grid import fine_grid
from engine.lung.anatomy.lobes import find_lobes
from engine.lung.anatomy.mask import LEFT, lung_mask
from engine.lung.measurement import measure_lungs, with_lobes
from engine.scans.geometry import bounding_box
from engine.scans.read import read_labels, read_scan
from engine.scans.volume import Grid, Volume
from tests.support.chest_phantom import X, Y, Z, dice, painted, plain_chest
from tests.support.chest_warps import lobe_dice, reference_lobes, sides_of, warped
from tests.support.lung_lesions import against_organs, kept_and_added, with_tissue
from tests.support.lung_simulation import cut_out


class Chest:
    """lidc-0009 at every second voxel, its manual labels, and ways to alter it."""

    def __init__(self, real):
        self.volume = read_scan(real("lung/lobes/lidc-0009.nii.gz"))
        self.labels = read_labels(real("lung/lobes/lidc-0009-lobes.nii.gz"), self.volume.grid)
        self.lobes = reference_lobes(self.labels)
        self.sides = sides_of(self.lobes)
        self.mask = lung_mask(self.volume)
        indices = np.indices(self.lobes.shape, sparse=True)
        self.mm = [i * mm for i, mm in zip(indices, self.volume.grid.spacing_mm, strict=True)]
        self.middle_mm = cache(self._middle_mm)

    def _middle_mm(self, lobe):
        return np.argwhere(self.lobes == lobe).mean(axis=0) * self.volume.grid.spacing_mm

    def ball(self, centre_mm, radius_mm):
        return sum((a - c) ** 2 for a, c in zip(self.mm, centre_mm, strict=True)) < radius_mm**2

    def filled(self, where, hu):
        noise = np.random.default_rng(0).integers(-15, 16, self.lobes.shape, np.int16)
        return painted(self.volume, where, hu + noise)

    def with_voxels(self, voxels):
        return replace(self.volume, voxels=np.ascontiguousarray(voxels))


@pytest.fixture(scope="module")
def chest(real):
    return Chest(real)


def fissure(lobes, one, other):
    a, b = lobes == one, lobes == other
    return a & ndimage.binary_dilation(b) | b & ndimage.binary_dilation(a)


def test_the_lungs_and_lobes_agree_with_the_manual_ones(chest):
    assert dice(chest.mask.outline, chest.sides) > 0.98
    assert chest.mask.findings == ()
    lobes = find_lobes(chest.volume, chest.mask)
    scores = lobe_dice(lobes.labels, chest.lobes)
    assert scores.mean() > 0.93
    assert scores.min() > 0.85
    assert np.array_equal(sides_of(lobes.labels), chest.mask.outline)
    # Where a fissure is said to show, it is where the manual one is.
    near = grow(chest.lobes == 4, (0, 1, 2), 2) & grow(chest.lobes == 5, (0, 1, 2), 2)
    left, guessed = fissure(lobes.labels, 4, 5), np.asarray(lobes.guessed)
    assert near[left & ~guessed].mean() > max(0.9, near[left & guessed].mean())


def test_fissures_are_followed_to_where_the_atlas_does_not_have_them(chest):
    volume, truth = warped(chest.volume, chest.lobes, seed=3)
    mask = lung_mask(volume)
    assert lobe_dice(mask.prior.parts, mask.prior.coarse.sampled(truth)).mean() < 0.75
    scores = lobe_dice(find_lobes(volume, mask).labels, truth)
    assert scores.mean() > 0.93
    assert scores.min() > 0.85


def test_fissures_that_do_not_show_are_marked_as_guessed(chest):
    volume = chest.filled((chest.sides > 0) & (chest.volume.voxels < -700), -860)
    lobes = find_lobes(volume, chest.mask)
    assert max(lobes.seen_share.values()) < 0.1
    pairs = (1, 2), (1, 3), (2, 3), (4, 5)
    borders = np.any([fissure(lobes.labels, *pair) for pair in pairs], axis=0)
    guessed = np.asarray(lobes.guessed)
    assert guessed[borders].mean() > 0.9
    assert not guessed[~borders].any()
    assert all(np.array_equal(lobes.guessed.plane(z), own) for z, own in enumerate(guessed))
    (warning,) = lobes.warnings
    assert "right oblique, right horizontal and left oblique fissures hardly show" in warning


def test_the_airways_reach_the_segmental_bronchi_and_into_no_hole(chest):
    manual, airways = chest.labels > 8, np.asarray(chest.mask.airways)
    assert airways[manual & (chest.volume.voxels < -900)].mean() > 0.95
    assert not chest.mask.outline[airways].any()
    # The manual tree ends in the segmental bronchi.
    beyond = airways & ~grow(manual, (0, 1, 2), 3)
    assert set(np.unique(chest.sides[beyond])) >= {1, 2}

    field = ndimage.gaussian_filter(np.random.default_rng(1).random(manual.shape, np.float32), 2)
    parenchyma = (chest.sides > 0) & (chest.volume.voxels < -780) & ~grow(airways, (0, 1, 2))
    holes = (field > np.median(field)) & parenchyma
    mask = lung_mask(chest.filled(holes, -990))
    assert (mask.labels[holes] > 0).mean() > 0.985
    assert mask.findings == ()


@pytest.mark.parametrize("offset_hu", [-80, 80])
def test_a_shift_of_all_values_leaves_the_mask_alone(chest, offset_hu):
    mask = lung_mask(chest.with_voxels(chest.volume.voxels + offset_hu))
    assert dice(mask.labels, chest.mask.labels) > 0.999
    assert dice(np.asarray(mask.airways), np.asarray(chest.mask.airways)) > 0.97


def test_gas_under_a_thin_diaphragm_or_in_place_of_a_lung_is_no_lung(chest):
    z, y, x = chest.middle_mm(5)
    under = np.maximum.accumulate((chest.sides == LEFT)[::-1])[::-1]
    stomach = chest.ball((z - 75, y - 25, x), 42) & under & ~grow(chest.sides > 0, (0, 1, 2))
    assert stomach.sum() * chest.volume.grid.voxel_ml > 100
    mask = lung_mask(chest.filled(stomach, -995))
    assert (mask.outline[stomach] > 0).mean() < 0.03
    assert dice(mask.labels, chest.mask.labels) > 0.995

    removed = chest.filled(grow(chest.mask.outline == LEFT, (1, 2)), 20)
    volume = painted(removed, chest.ball((z - 20, y - 15, x), 35), -995)
    mask = lung_mask(volume)
    assert np.mean(mask.outline[mask.outline > 0] == LEFT) < 0.01
    assert set(find_lobes(volume, mask).seen_share) == {"right_oblique", "right_horizontal"}


def test_tissue_before_the_spine_is_no_dense_lung_in_a_scan_of_one_side(real):
    volume = read_scan(real("lung/follow-up/followup.nii.gz"))
    mask = lung_mask(volume)
    assert not ((mask.outline > mask.labels) & (volume.voxels > -300)).any()


def test_dense_lung_and_a_cut_off_apex_are_inside_the_outline(chest):
    consolidated = (chest.lobes == 5) & (chest.mm[1] > chest.middle_mm(5)[1] + 5)
    mass = chest.ball(chest.middle_mm(3), 18)
    cut_mm = chest.middle_mm(1)[0] + 35
    band = (chest.lobes == 1) & (abs(chest.mm[0] - cut_mm) < 5)
    mask = lung_mask(chest.filled(grow(consolidated | mass | band, (1, 2)), 25))
    assert (mask.outline[consolidated] > 0).mean() > 0.7
    assert (mask.outline[mass] > 0).mean() > 0.95
    assert (mask.labels[consolidated | mass] > 0).mean() < 0.03
    assert (mask.labels[(chest.lobes == 1) & (chest.mm[0] > cut_mm + 8)] > 0).mean() > 0.9
    assert dice(mask.outline, chest.sides) > 0.96
    assert mask.findings == ()


def test_organs_stay_out_of_the_dense_lung_that_touches_them(real):
    volume, few = read_scan(real("lung/lctsc-s1-101")), np.s_[:, ::3, ::3]
    sides = read_labels(real("lung/lctsc-s1-101-lungs.nii.gz"), volume.grid)[few]
    volume = cut_out(volume, few)
    for organ, lesion in against_organs(volume, sides).items():
        mask = lung_mask(with_tissue(volume, lesion))
        kept, added_ml = kept_and_added(volume, sides, lesion, mask)
        assert kept > 0.78, organ
        assert added_ml < (30 if organ == "aorta" else 10), organ
        assert "border there is a guess" in mask.warnings[0], organ


@pytest.mark.parametrize("x_mm", [-60, 70])
def test_a_tumour_in_a_hilum_is_dense_lung(chest, x_mm):
    carina_mm = np.argwhere(chest.labels > 8).mean(axis=0) * chest.volume.grid.spacing_mm
    tumour = chest.ball(carina_mm + np.array([-30, 0, x_mm]), 22) & (chest.sides > 0)
    mask = lung_mask(with_tissue(chest.volume, tumour))
    assert (mask.outline > mask.labels)[tumour].mean() > 0.9


def test_a_mass_that_could_be_a_raised_dome_is_not_passed_over_in_silence(chest):
    centre = np.argwhere(chest.sides == 1).mean(axis=0).astype(int)
    centre[0] = np.flatnonzero(chest.sides[:, centre[1], centre[2]])[0]
    mass = chest.ball(centre * chest.volume.grid.spacing_mm + (20, 0, -10), 35) & (chest.sides > 0)
    assert "diaphragm" in lung_mask(with_tissue(chest.volume, mass)).warnings[0]
    assert chest.mask.warnings == ()


def test_pleural_gas_is_named_and_a_bulla_is_lung(chest):
    left = chest.mask.outline == LEFT
    gas = left & (chest.mm[2] > chest.middle_mm(4)[2] + 28)
    bulla = chest.ball(chest.middle_mm(1) + np.array([20, 0, -15]), 28) & (chest.lobes == 1)
    mask = lung_mask(chest.filled(gas | bulla, -995))
    assert "pleural gas" in mask.withheld("density")
    assert (mask.outline[gas] > 0).mean() < 0.15
    assert (mask.labels[bulla] > 0).mean() > 0.97


def test_confluent_paraseptal_holes_and_a_destroyed_lung_are_no_pleural_gas(chest):
    paraseptal, _ = plant_emphysema(
        chest.volume, chest.mask.labels, Emphysema("paraseptal", 0.3), 1
    )
    destroyed = chest.filled((chest.sides > 0) & (chest.volume.voxels < -650), -985)
    for volume in (paraseptal, replace(destroyed, voxels=destroyed.voxels + 74)):
        mask = lung_mask(volume)
        assert mask.findings == ()
        assert dice(mask.labels, chest.mask.labels) > 0.98


@pytest.mark.parametrize(
    ("alter", "word", "lost", "kept"),
    [
        (lambda hu: hu[::-1], "upside down", "thirds", "volume"),
        (lambda hu: hu[:, ::-1, ::-1], "turned", "sides", "thirds"),
        (lambda hu: np.rot90(hu, 1, (1, 2)), "turned", "sides", "volume"),
    ],
    ids=["reversed", "half turn", "quarter turn"],
)
def test_a_wrong_orientation_withholds_what_depends_on_it(chest, alter, word, lost, kept):
    voxels = np.ascontiguousarray(alter(chest.volume.voxels))
    volume = Volume(voxels, Grid.upright(voxels.shape, chest.volume.grid.spacing_mm))
    mask = lung_mask(volume)
    assert word in mask.withheld(lost)
    assert mask.withheld(kept) is mask.withheld("density") is None
    assert dice(mask.outline > 0, alter(chest.mask.outline) > 0) > 0.98
    with pytest.raises(ScanError, match="header"):
        find_lobes(volume, mask)


@pytest.mark.parametrize(
    ("spacing_mm", "is_wrong"), [((1, 1, 1), True), ((5, 1.56, 1.56), True), ((1.5, 1, 1), False)]
)
def test_a_wrong_spacing_withholds_the_volume_and_a_child_keeps_it(chest, spacing_mm, is_wrong):
    mask = lung_mask(replace(chest.volume, grid=Grid.upright(chest.lobes.shape, spacing_mm)))
    assert bool(mask.withheld("volume")) == is_wrong
    assert mask.withheld("density") is None


def test_hollow_lungs_and_air_that_is_not_shaped_like_lungs_are_withheld():
    assert "hollow" in lung_mask(plain_chest(-995)[0]).withheld("density")
    volume, lungs = plain_chest()
    two_discs = (np.hypot(Y / 75, X / 120) < 1) & (abs(abs(Z) - 70) < 20)
    volume = painted(painted(volume, lungs > 0, 40), two_discs, -850)
    assert "atlas" in lung_mask(volume).withheld("density")


def test_a_users_lobes_are_kept_and_their_airways_left_out(chest):
    shuffled = np.array([0, 9, 9, 9, 30, 2, 11, 1, 7, 3])[np.minimum(chest.labels, 9)]
    mask = lung_mask(chest.volume, shuffled)
    assert np.array_equal(mask.outline, chest.sides)
    assert np.array_equal(mask.airways, chest.labels > 8)
    lobes = find_lobes(chest.volume, mask)
    assert lobes.from_user
    assert np.array_equal(lobes.labels, chest.lobes)


def test_a_users_lungs_are_divided_and_their_label_for_holes_stays_lung(chest):
    holes = chest.ball(chest.middle_mm(1), 6) | chest.ball(chest.middle_mm(5), 5)
    volume = chest.filled(holes, -990)
    mask = lung_mask(volume, np.where(holes, 3, chest.sides))
    assert mask.labels[holes].all()
    assert lobe_dice(find_lobes(volume, mask).labels, chest.lobes).min() > 0.85


@pytest.mark.parametrize(
    "move", [lambda m: np.roll(m, 5, 2), lambda m: np.roll(m, -6, 0), lambda m: m[:, :, ::-1]]
)
def test_a_users_mask_that_is_out_of_place_is_refused(chest, move):
    with pytest.raises(ScanError, match="does not fit the scan"):
        lung_mask(chest.volume, move(chest.sides))


@pytest.mark.parametrize(("slices", "reason"), [(np.s_[70:], "whole"), (np.s_[70:71], "volume")])
def test_a_part_of_the_lungs_is_found_but_has_no_lobes(chest, slices, reason):
    volume = cut_out(chest.volume, (slices, slice(None), slice(None)))
    mask = lung_mask(volume)
    assert dice(mask.labels, chest.sides[slices]) > 0.97
    assert mask.findings == ()
    with pytest.raises(ScanError, match=reason):
        find_lobes(volume, mask)


def test_the_real_stomach_and_the_air_behind_the_patient_stay_out(real):
    volume = read_scan(real("lung/hard/ricord-stomach.nii.gz"))
    mask = lung_mask(volume)
    assert np.mean(volume.voxels[mask.labels > 0] < -950) < 0.01
    assert np.count_nonzero(mask.labels) < 0.95 * np.count_nonzero(mask.outline)
    assert (mask.cut_off, mask.findings) == (False, ())
    # The consolidation is at the back of the right lung. It touches the hilum and the liver, and
    # the aorta lies on the left ribs.
    dense_ml = (mask.outline > mask.labels) * volume.grid.voxel_ml
    front = (mask.box[1].start + mask.box[1].stop) // 2
    assert 130 < dense_ml.sum() < 220
    assert dense_ml[mask.outline == LEFT].sum() < 5
    assert dense_ml[:, :front].sum() < 5


def test_the_real_apex_beyond_a_tumour_is_lung(real):
    volume = read_scan(real("lung/hard/lung1-001.nii.gz"))
    contours = read_labels(real("lung/hard/lung1-001-lungs.nii.gz"), volume.grid)
    labels = lung_mask(volume).labels
    assert dice(labels, contours) > 0.96
    apex = bounding_box(contours == 1)[0].stop - 7
    assert (labels[apex:][contours[apex:] == 1] == 1).mean() > 0.8


def test_the_fine_grid_agrees_with_scipy_and_maps_back():
    voxels = np.random.default_rng(0).integers(-1000, 100, (9, 20, 24), np.int16)
    volume, box = Volume(voxels, Grid.upright(voxels.shape, (2, 1, 1))), np.s_[1:8, 2:19, 3:22]
    fine = fine_grid(volume, box, (3, 1.3, 1.7), 0, offset_hu=10)
    places = np.meshgrid(*fine.places, indexing="ij")
    expected = ndimage.map_coordinates(voxels.astype(float), places, order=1) - 10
    assert fine.hu == pytest.approx(expected, abs=0.01)

    cells, holders = fine.hu[:3, :4, :5] > -450, [np.arange(n) // 2 for n in (5, 8, 9)]
    held = np.flatnonzero(cells[np.ix_(*holders)])
    assert np.array_equal(np.sort(voxels_held(cells, holders, (0, 0, 0), (5, 8, 9))), held)


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 6, 1), (2, 1, 3)])
@pytest.mark.parametrize("axes", [(0,), (2,), (1, 2), (0, 1, 2)])
def test_growing_is_dilation_and_does_not_wrap_around(shape, axes):
    labels = np.random.default_rng(0).integers(0, 200, shape[::-1], np.uint8).T
    cross = np.zeros((3, 3, 3), bool)
    for axis in axes:
        cross.swapaxes(0, axis)[:, 1, 1] = True
    expected = ndimage.grey_dilation(labels, footprint=cross, mode="constant")
    assert np.array_equal(grow(labels, axes), expected)


def test_lobes_sought_beside_the_density_are_those_sought_after_it(chest):
    beside = measure_lungs(chest.volume, lobes=True)
    after = with_lobes(chest.volume, replace(beside, lobes=None, regions={}))
    assert np.array_equal(beside.lobes.labels, after.lobes.labels)
    assert beside.facts.figures == after.facts.figures
    assert beside.regions["left_lower"].figures == after.regions["left_lower"].figures
