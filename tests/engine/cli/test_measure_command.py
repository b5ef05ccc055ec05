import csv

import nibabel
import numpy as np
import pytest

from tests.support.chest_phantom import SPACING_MM, dice, plain_chest

CHEST, LUNGS = plain_chest()


def save(path, voxels):
    """As another program would: axes in (x, y, z), running right, forwards and up."""
    image = nibabel.Nifti1Image(voxels[:, ::-1, ::-1].T, np.diag([*SPACING_MM[::-1], 1]))
    nibabel.save(image, path)
    return path


@pytest.fixture
def scan(tmp_path):
    return save(tmp_path / "chest.nii", CHEST.voxels)


def test_json_csv_and_mask_agree_with_the_phantom(kinscan, scan, tmp_path):
    mask, table = tmp_path / "mask.nii.gz", tmp_path / "figures.csv"
    result = kinscan("measure", scan, "--mask-out", mask, "--out", table, "--json").json
    assert result["volume_ml"] == pytest.approx(np.count_nonzero(LUNGS) * 0.02, rel=0.01)
    assert result["pd15"] == pytest.approx(-860, abs=1)
    assert max(result["ra950"], result["ra950_normalised"]) < 0.2
    assert result["verdict"]["quote"] in result

    written = nibabel.load(mask)
    assert np.allclose(written.affine, nibabel.load(scan).affine)
    assert dice(np.asarray(written.dataobj).T[:, ::-1, ::-1], LUNGS) > 0.99
    rows = {row["region"]: row for row in csv.DictReader(table.read_text().splitlines())}
    assert float(rows["left"]["volume_ml"]) == result["regions"]["left"]["volume_ml"]


def test_printed_figures_are_rounded_as_in_the_window(kinscan, scan):
    lines = kinscan("measure", scan).out.splitlines()
    cells = next(line for line in lines if line.startswith("Both lungs")).split()[2:]
    assert [len(cell.partition(".")[2]) for cell in cells] == [0, 0, 0, 1, 1, 1, 0, 1, 1]


def test_a_users_mask_replaces_the_automatic_one(kinscan, scan, tmp_path):
    mask = save(tmp_path / "left.nii", (LUNGS == 2).astype(np.uint8))
    result = kinscan("measure", scan, "--mask", mask, "--json").json
    assert result["regions"]["right"] is None
    assert result["volume_ml"] == pytest.approx(np.count_nonzero(LUNGS == 2) * 0.02)


def test_a_single_slice_is_labelled_and_has_no_volume(kinscan, tmp_path):
    single = save(tmp_path / "slice.nii", CHEST.voxels[30:31])
    assert kinscan("measure", single, "--json").json["volume_ml"] is None
    printed = kinscan("measure", single)
    assert "Densitometry of a single slice" in printed.out
    assert "Quote the" in printed.out


@pytest.mark.parametrize("option", ["--mask-out", "--out"])
def test_the_scan_is_never_overwritten(kinscan, scan, option):
    before = scan.read_bytes()
    assert kinscan("measure", scan, option, scan).status == 2
    assert scan.read_bytes() == before


def test_a_scan_without_lungs_is_refused(kinscan, tmp_path):
    run = kinscan("measure", save(tmp_path / "raw.nii", CHEST.voxels.clip(-1024) + 1024))
    assert (run.status, run.out) == (2, "")
    assert "Hounsfield" in run.err


def test_a_threshold_is_counted_in_every_region_and_must_suit_lung(kinscan, scan):
    result = kinscan("measure", scan, "--threshold", "-855", "--json").json
    below = 100 * np.mean(CHEST.voxels[LUNGS == 2] < -855)
    assert result["threshold_hu"] == -855
    assert result["regions"]["left"]["below_threshold"] == pytest.approx(below, abs=0.5)
    assert result["below_threshold"] == result["regions"]["both"]["below_threshold"]
    assert kinscan("measure", scan, "--threshold", "950").status == 2


def test_lobes_are_saved_as_they_are_measured(kinscan, real, tmp_path):
    saved = tmp_path / "lobes.nii"
    scan = real("lung/lobes/lidc-0009.nii.gz")
    result = kinscan("measure", scan, "--lobes-out", saved, "--json").json
    labels, hu = (np.asarray(nibabel.load(path).dataobj) for path in (saved, scan))
    voxel_ml = np.prod(nibabel.load(scan).header.get_zooms()) / 1000
    names = ("right_upper", "right_middle", "right_lower", "left_upper", "left_lower")
    for label, name in enumerate(names, 1):
        figures, lobe = result["regions"][name], hu[labels == label]
        assert figures["volume_ml"] == pytest.approx(lobe.size * voxel_ml, rel=1e-4)
        assert figures["pd15"] == pytest.approx(np.percentile(lobe, 15), abs=1)
    assert "never-smokers" in result["answer"][0]
    assert list(result["citations"]) == ["Hoffman 2014"]


def test_a_withheld_scan_prints_its_reason_and_no_density(kinscan, tmp_path):
    clipped = save(tmp_path / "clipped.nii", CHEST.voxels.clip(-855))
    result = kinscan("measure", clipped, "--json").json
    assert (result["verdict"]["quote"], result["ra950"], result["pd15_normalised"]) == (None,) * 3
    assert "cut off at -855 HU" in kinscan("measure", clipped).out
