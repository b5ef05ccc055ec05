"""Routine 3 mm T1s, whose marrow and scalp are as bright as white matter."""

from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from engine.api.brain.alignment import save_alignment
from engine.brain.align.normalisation import Normalised
from engine.brain.align.suitability import check_outline
from engine.brain.align.template import GRID, fine_template, template
from engine.brain.align.thumbnail import OUTLINE_RGB, outline_thumbnail
from engine.brain.method import BrainMethod
from engine.errors import InputError, ScanError
from engine.method import Settings, Stack
from engine.scans.read import read_labels, read_scan
from tests.support.brain_rescans import reposed, with_voxels

HEADS = ("ms01-visit1", "ms01-visit2", "ms03-visit2", "ms04-visit1")
METHOD = BrainMethod(Settings("brain"))


@pytest.fixture(scope="module")
def scan(real):
    return cache(lambda name: read_scan(real(f"brain/clinic/{name}.nii.gz")))


@pytest.fixture(scope="module")
def signature(scan):
    return cache(lambda name: METHOD.analyse(scan(name)).signature)


@pytest.mark.parametrize("name", ["ms01-visit1", "ms01-visit2", "ms04-visit1"])
def test_the_saved_mask_is_the_brain(name, real, scan, signature, tmp_path):
    save_alignment("mask", tmp_path / "mask.nii", scan(name), signature(name).arrays)
    ours, theirs = (
        read_labels(path, scan(name).grid) > 0
        for path in (tmp_path / "mask.nii", real(f"brain/clinic/{name}-brain.nii.gz"))
    )
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.95
    native = Normalised.from_arrays(signature(name).arrays).native(scan(name))
    assert not native[~ours].any()


def test_two_visits_agree_and_lie_far_nearer_than_strangers(signature):
    first, second = (signature(name).facts.figures for name in HEADS[:2])
    for figure in ("brain_ml", "icv_ml"):
        assert first[figure] == pytest.approx(second[figure], rel=0.03)
    matrix = METHOD.dissimilarities(Stack.of([signature(name).features for name in HEADS]))[0]
    assert matrix[0, 1] < 0.3 * matrix[:2, 2:].mean()


def test_contrast_is_named(signature):
    """Model-labelled: both second visits show an enhancing choroid plexus and mucosa."""
    for name in HEADS:
        facts, is_enhanced = signature(name).facts, name.endswith("visit2")
        assert facts.traits["contrast"] is is_enhanced
        assert ("contrast-enhanced" in " ".join(facts.warnings)) is is_enhanced


def test_itk_aligns_the_scan_by_the_saved_transform(real, scan, signature, tmp_path):
    name, aligned = HEADS[3], tmp_path / "aligned.nii"
    save_alignment("aligned", aligned, scan(name), signature(name).arrays)
    ours = sitk.ReadImage(aligned)
    original = sitk.ReadImage(real(f"brain/clinic/{name}.nii.gz"), sitk.sitkFloat32)
    values, inside = sitk.GetArrayFromImage(ours), fine_template().grown(-8)
    assert np.corrcoef(values[inside], fine_template().t1[inside])[0, 1] > 0.5
    for path in (tmp_path / "affine.tfm", tmp_path / "affine.mat"):
        save_alignment("transform", path, scan(name), signature(name).arrays)
        theirs = sitk.GetArrayFromImage(sitk.Resample(original, ours, sitk.ReadTransform(path)))
        assert np.corrcoef(values[inside], theirs[inside])[0, 1] > 0.85
    with pytest.raises(InputError, match="names no ITK transform"):
        save_alignment("transform", aligned, scan(name), signature(name).arrays)


def test_a_stack_that_was_resampled_into_a_cube_of_zeros_gives_the_same(scan, signature):
    padded, plain = (
        METHOD.analyse(reposed(scan(HEADS[0]), (15, 5, 0))).signature,
        signature(HEADS[0]),
    )
    for figure in ("brain_ml", "icv_ml"):
        assert padded.facts.figures[figure] == pytest.approx(plain.facts.figures[figure], rel=0.015)
    assert METHOD.compare(padded, plain).dissimilarity < 0.03


def test_a_brain_whose_top_was_padded_with_zeros_is_refused(scan):
    voxels = scan(HEADS[3]).voxels.copy()
    voxels[-10:] = 0
    with pytest.raises(ScanError, match="cut off"):
        METHOD.analyse(with_voxels(scan(HEADS[3]), voxels))


def test_an_outline_of_an_unlikely_shape_is_refused():
    check_outline(template().grown(2))
    with pytest.raises(ScanError, match="unlikely shape"):
        check_outline(template().grown(10))


def test_the_thumbnail_shows_the_outline_and_the_skull_but_nothing_further_out():
    picture = outline_thumbnail(np.ones(GRID.shape, np.float32), template().mask)
    for view in np.split(picture, [GRID.shape[2]], axis=1):
        outline = (view == OUTLINE_RGB).all(axis=2)
        beyond_mm = 1.75 * ndimage.distance_transform_edt(~ndimage.binary_fill_holes(outline))
        assert view[beyond_mm < 4].all()
        assert not view[beyond_mm > 15].any()
    # Where the sagittal view would have the nose and mouth: below -50 mm, in front of 45.
    assert not picture[-24:, 96:116].any()
