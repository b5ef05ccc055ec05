"""A few real scans of each source. `python -m tests.studies.brain_test_bed` runs them all."""

from dataclasses import replace
from functools import cache

import nibabel
import numpy as np
import pytest

from engine.brain.align.normalisation import Normalised
from engine.brain.align.suitability import check_scan
from engine.brain.method import BrainMethod
from engine.errors import ScanError
from engine.method import Settings, Stack
from engine.scans.read import read_labels, read_scan
from engine.scans.volume import Acquisition, Grid
from tests.support.brain_rescans import CHANGES, biased, template_overlap, with_voxels

# The hardest three to cut out, and an ordinary one.
HEADS = ("IXI211-HH-1568", "IXI257-HH-1724", "IXI538-HH-2411", "IXI080-HH-1341")
FILES = {
    **{name: f"brain/ixi/t1/{name}.nii.gz" for name in HEADS},
    **{name: f"brain/oasis/{name}_t1.nii.gz" for name in ("1003", "1023", "1004", "1024", "1001")},
    "sub-04": "brain/bids/sub-04/anat/sub-04_T1w.nii.gz",
}
METHOD = BrainMethod(Settings("brain"))
HEAD = HEADS[3]


@pytest.fixture(scope="module")
def scan(real):
    return cache(lambda name: read_scan(real(FILES[name])))


@pytest.fixture(scope="module")
def signature(scan):
    return cache(lambda name: METHOD.analyse(scan(name)).signature)


@pytest.fixture(scope="module")
def tissues(real, scan):
    return lambda name: read_labels(real(f"brain/ixi/tissue/{name}.nii.gz"), scan(name).grid)


@pytest.fixture(scope="module")
def ranking(signature):
    stack = Stack.of([signature(name).features for name in FILES])

    def rank(query):
        distances = METHOD.dissimilarities(Stack.of([query.features]), stack)[0, 0]
        return [list(FILES)[index] for index in np.argsort(distances)]

    return rank


@pytest.mark.parametrize("name", HEADS)
def test_the_fit_moves_the_label_map_onto_the_template(name, scan, signature, tissues):
    affine = signature(name).arrays["affine"]
    assert template_overlap(tissues(name), scan(name).grid, affine) > 0.94
    assert not signature(name).facts.warnings
    labelled_ml = np.count_nonzero(tissues(name)) * scan(name).grid.voxel_ml
    assert signature(name).facts.figures["icv_ml"] == pytest.approx(labelled_ml, rel=0.04)


@pytest.mark.parametrize(("first", "second"), [("1003", "1023"), ("1004", "1024")])
def test_a_real_rescan_ranks_first(first, second, signature, ranking):
    assert ranking(signature(first))[:2] == [first, second]
    assert ranking(signature(second))[:2] == [second, first]
    volumes = [signature(name).facts.figures["brain_ml"] for name in (first, second)]
    assert volumes[0] == pytest.approx(volumes[1], rel=0.03)


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_scan_ranks_first(change, scan, ranking):
    assert ranking(METHOD.analyse(CHANGES[change](scan(HEAD))).signature)[0] == HEAD


def test_another_axis_order_gives_the_same_signature(real, signature, tmp_path):
    image = nibabel.load(real(FILES[HEAD])).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(nibabel.Nifti1Image(image.get_fdata(dtype="f4"), image.affine), tmp_path / "a.nii")
    other = METHOD.analyse(read_scan(tmp_path / "a.nii")).signature
    assert METHOD.compare(other, signature(HEAD)).dissimilarity < 1e-3


def test_a_stripped_and_z_scored_copy_ranks_first(scan, tissues, ranking):
    voxels, brain = scan(HEAD).voxels, tissues(HEAD) > 0
    copy = with_voxels(scan(HEAD), (voxels - voxels[brain].mean()) / voxels[brain].std() * brain)
    result = METHOD.analyse(copy).signature
    assert ranking(result)[0] == HEAD
    assert result.facts.figures["head_ml"] is None


def test_a_given_mask_replaces_the_automatic_one(scan, signature, tissues):
    mask = tissues(HEAD) > 0
    mask[: np.argwhere(mask)[:, 0].min() + 10] = False
    masked = Normalised.from_arrays(METHOD.analyse(scan(HEAD), mask=mask).signature.arrays)
    automatic = Normalised.from_arrays(signature(HEAD).arrays)
    assert masked.mask[:12].sum() < automatic.mask[:12].sum() / 3
    with pytest.raises(ScanError, match="mask is too small"):
        METHOD.analyse(scan(HEAD), mask=np.zeros_like(mask))


def test_the_native_image_is_stripped_and_free_of_a_planted_bias(scan, tissues):
    head, labels = biased(scan(HEAD)), tissues(HEAD)
    native = Normalised.from_arrays(METHOD.analyse(head).signature.arrays).native(head)
    # The label maps' grey matter also covers a rim as dark as fluid, which is no brain.
    plain = scan(HEAD).voxels
    assert (native[(labels > 1) & (plain > np.median(plain[labels == 1]))] > 0).mean() > 0.99
    assert (labels[native > 0.5] > 0).mean() > 0.98
    white, half = labels == 3, labels.shape[1] // 2
    for side in (np.s_[:, :half], np.s_[:, half:]):
        assert np.median(native[side][white[side]]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("fluid_grey_white", "reason"), [((2.6, 1.35, 1), "T2-weighted"), ((0.2, 1.25, 1), "FLAIR")]
)
def test_another_contrast_is_refused_from_its_voxels(fluid_grey_white, reason, scan, tissues):
    labels, voxels = tissues(HEAD), scan(HEAD).voxels
    scalp = voxels / np.median(voxels[labels == 3])
    painted = np.where(labels > 0, np.take([0, *fluid_grey_white], labels), scalp)
    with pytest.raises(ScanError, match=reason):
        METHOD.analyse(with_voxels(scan(HEAD), painted))


def test_a_brain_that_faces_backwards_is_a_failed_fit(scan):
    with pytest.raises(ScanError, match="could be aligned"):
        METHOD.analyse(with_voxels(scan(HEAD), scan(HEAD).voxels[:, ::-1]))


def test_a_brain_cut_off_by_the_field_of_view_is_refused(scan):
    whole = scan("1003")
    grid = Grid((115, *whole.grid.shape[1:]), whole.grid.affine)
    with pytest.raises(ScanError, match="cut off"):
        METHOD.analyse(with_voxels(whole, whole.voxels[:115], grid))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"acquisition": Acquisition(modality="CT")}, "is a CT"),
        ({"acquisition": Acquisition(modality="MR", weighting="FLAIR")}, "marked as FLAIR"),
        ({"sampling": "single"}, "single slice"),
        ({"voxels": np.zeros((120, 120, 90), "f4")}, "blank"),
    ],
)
def test_tags_and_geometry_can_rule_a_scan_out(change, reason, scan):
    with pytest.raises(ScanError, match=reason):
        METHOD.analyse(replace(scan(HEAD), **change))


@pytest.mark.parametrize("name", [f"ixi/tissue/{HEAD}", "oasis/1003_structures"])
def test_a_label_map_is_refused(name, real):
    with pytest.raises(ScanError, match="label map"):
        METHOD.analyse(read_scan(real(f"brain/{name}.nii.gz")))


@pytest.mark.parametrize("name", [HEAD, "1003", "sub-04"])
def test_an_eight_bit_t1_with_repeated_slices_is_no_label_map(name, scan):
    voxels = scan(name).voxels
    eight_bit = (voxels * (255 / voxels.max())).astype(np.uint8)
    check_scan(with_voxels(scan(name), eight_bit))
    check_scan(with_voxels(scan(name), eight_bit[np.arange(len(voxels)) // 5 * 5]))


def test_a_ct_without_tags_is_refused(real):
    with pytest.raises(ScanError, match="is a CT"):
        METHOD.analyse(read_scan(real("lung/coarse/4dlung-113.nii.gz")))


def test_only_a_scan_of_another_protocol_mismatches_a_cohort(signature):
    cohort = [signature(name).facts for name in HEADS[:3]]
    assert METHOD.mismatches(signature(HEAD).facts, cohort) == []
    reasons = " ".join(METHOD.mismatches(signature("1003").facts, cohort))
    for cause in ("skull-stripped", "another sequence"):
        assert cause in reasons


@pytest.mark.parametrize(("voxel_mm", "is_withheld"), [(0.9, False), (3.5, True)])
def test_a_finer_scan_than_the_cohort_is_scored(voxel_mm, is_withheld, signature):
    facts = signature(HEAD).facts
    other = replace(facts, traits={**facts.traits, "voxel_mm": voxel_mm})
    assert ("voxels" in " ".join(METHOD.mismatches(other, [facts]))) == is_withheld
