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
