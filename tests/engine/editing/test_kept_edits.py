"""A kept edit is used and named by every door, and by no other scan."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import kinscan as api
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from pandas import read_csv
from pydicom import dcmread

from engine.api.cohorts.matrices import matrix
from engine.cohort import adding
from engine.cohort.storage.store import open_cohort
from engine.cohort.storage.writer import Writer
from engine.editing.labels import EDITED
from engine.report.figures import figure_of
from engine.scans.volume_files.notes import EDITED_MARK, SYNTHETIC_MARK
from tests.support.dicom_structures import write_chest
from tests.support.reports import Pdf, one_slice, saved


def keep_an_edit(scan):
    """Erase a ball from the middle of the mask, and return the editor."""
    editor = api.edit(scan)
    inside = np.argwhere(editor.labels)
    editor.erase([inside[len(inside) // 2]], 40)
    editor.keep()
    return editor


def description(path):
    if path.suffix == ".nrrd":
        return sitk.ReadImage(path).GetMetaData("NRRD_content")
    return nibabel.load(path).header["descrip"].item().decode()


def test_volume_files_say_if_an_edit_had_a_part(tmp_path):
    scan = write_chest(tmp_path / "chest")
    other = saved(tmp_path / "other.nii", replace(api.read(scan), synthetic=True))

    def descriptions(out):
        out.mkdir()
        api.measure(scan, mask_out=out / "mask.nrrd")
        api.measure(other, mask_out=out / "synthetic.nii")
        api.compare(scan, other, maps=out)
        api.follow_up(scan, other, maps=out)
        return {path.name: description(path) for path in out.iterdir()}

    before = descriptions(tmp_path / "before")
    assert set(before.values()) == {"Kinscan", SYNTHETIC_MARK}
    assert {"mask.nrrd", "a.nii.gz", "displacement.nii.gz"} < set(before)
    keep_an_edit(scan)
    after = descriptions(tmp_path / "after")
    assert after == {name: f"{text}; {EDITED_MARK}" for name, text in before.items()}


def test_a_chests_figures_change_by_the_edit_alone_and_say_so(kinscan, tmp_path, work_folder):
    scan = write_chest(tmp_path / "Doe")
    before, editor = api.measure(scan), api.edit(scan)
    unchanged = api.measure(scan, mask=editor.mask)
    assert (unchanged.regions, unchanged.warnings) == (before.regions, (EDITED, *before.warnings))
    editor.erase([(30, 75, 125)], 40)
    editor.keep()

    outputs = "--out", tmp_path / "a.csv", "--dicom-out", tmp_path / "filed"
    found = kinscan("measure", shutil.move(scan, tmp_path / "moved"), *outputs, "--json").json
    assert found["volume_ml"] == pytest.approx(before.volume_ml - np.pi / 6 * 4**3, abs=2)
    assert found["regions"]["right"] == before.regions["right"]
    assert (found["mask_edited"], found["provenance"]["settings"]["mask"]) == (True, "edited")
    assert EDITED in found["warnings"]
    assert EDITED in (tmp_path / "a.csv").read_text(encoding="utf-8")
    assert EDITED.encode() in (tmp_path / "filed" / "sr.dcm").read_bytes()
    seg = dcmread(tmp_path / "filed" / "seg.dcm")
    assert seg.ContentDescription == "Edited by hand"
    assert seg.SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    (file,) = Path(work_folder).iterdir()
    assert b"Doe" not in os.fsencode(file.name) + file.read_bytes()


def test_an_edit_can_be_ignored_or_forgotten_and_reaches_no_changed_scan(kinscan, tmp_path):
    path, other = (saved(tmp_path / f"{n}.nii", one_slice(n)) for n in (1, 2))
    before = api.measure(path).to_json()
    editor = keep_an_edit(path)
    assert api.measure(api.read(path)).regions == api.measure(path).regions != before["regions"]
    assert kinscan("measure", path, "--mask", "automatic", "--json").json == before
    compared = api.compare(other, path)
    assert compared.edits == api.follow_up(other, path).edits == f"B: {EDITED}"
    assert set(compared.table()["edits"]) == {f"B: {EDITED}"}
    assert "edits" not in replace(compared, warnings=("Other",)).table()
    assert "edited by hand" in figure_of(compared).get_suptitle()
    assert EDITED not in kinscan("compare", other, path, "--mask-b", "automatic", "--json").out
    api.report(path, tmp_path / "report.pdf")
    assert Pdf.at(tmp_path / "report.pdf").text.count("edited by hand") == 2

    voxels = editor.scan.voxels.copy()
    voxels[0, 0, 0] += 1
    assert not api.measure(replace(editor.scan, voxels=voxels)).mask_edited
    (file := editor.keep()).write_bytes(file.read_bytes()[:-40])
    assert "damaged" in kinscan("measure", path).err
    api.forget_edit(path)
    assert api.measure(path).to_json() == before


def test_a_brain_keeps_its_head_and_loses_what_was_erased(real, tmp_path):
    scan = api.read(real("brain/ixi/t1/IXI014-HH-1236.nii.gz"))
    editor = api.edit(scan)
    automatic, whole = api.measure(scan), api.measure(scan, mask=editor.mask)
    assert whole.structures == automatic.structures
    assert np.array_equal(whole.labels.voxels, automatic.labels.voxels)
    z, y, x = np.argwhere(editor.labels).mean(axis=0)
    editor.erase([(z + 15, y, x + 14)], 30)
    files = {f"{name}_out": tmp_path / f"{name}.nii" for name in ("mask", "labels", "aligned")}
    erased = api.measure(scan, mask=editor.mask, **files)
    assert all(EDITED_MARK in description(path) for path in files.values())
    before, after = whole.facts, erased.facts
    within = editor.labels > 0
    assert np.array_equal(erased.labels.voxels, whole.labels.voxels * within)
    lost_ml = np.count_nonzero(whole.labels.voxels[~within]) * scan.grid.voxel_ml
    total_ml = [sum(each.volumes_ml.values()) for each in (whole, erased)]
    assert total_ml[0] - total_ml[1] == pytest.approx(lost_ml, rel=0.05)
    assert erased.total("cerebellum").ml == whole.total("cerebellum").ml
    assert before.figures["brain_ml"] - after.figures["brain_ml"] == pytest.approx(14.1, abs=2.5)
    assert after.figures["icv_ml"] == before.figures["icv_ml"]
    assert not after.traits["stripped"]
    assert EDITED in after.warnings


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Two members, of which "a" had an edit when it was added."""
    monkeypatch.setattr(
        adding, "run_jobs", lambda job, items, *_, **__: ((i, job(i)) for i in items)
    )
    paths = [saved(tmp_path / f"{name}.nii", one_slice(n)) for n, name in enumerate("ab")]
    keep_an_edit(paths[0])
    return api.Cohort.create(tmp_path / "cohort", paths, kind="lung")


def masks_in(study):
    return list(study.folder.glob("mask-*"))


def test_a_cohort_has_its_own_copy_until_the_member_goes(study, tmp_path):
    expected = api.measure(tmp_path / "a.nii").ra950
    api.forget_edit(tmp_path / "a.nii")
    study.add(rebuild=True)
    a, b = study.scans().to_json()["scans"]
    assert (a["ra950"], a["mask_edited"], b["mask_edited"]) == (expected, True, None)
    assert "edited by hand: 1" in study.search("b").table()["edits"][0]
    out, note = tmp_path / "m.csv", tmp_path / "m.csv.edits.txt"
    matrix(study.folder, out=out, jobs=1)
    assert read_csv(out, index_col="id").shape == (2, 2)
    assert note.read_text() == "The cohort has masks that were edited by hand: 1.\n"
    assert len(masks_in(study)) == 1
    study.remove("a")
    matrix(study.folder, out=out, jobs=1)
    assert not note.exists()
    assert not masks_in(study)


def test_a_member_whose_scan_has_changed_loses_its_edit(study, tmp_path):
    saved(tmp_path / "a.nii", one_slice(3))
    assert EDITED not in study.search("a").warnings
    study.add([tmp_path / "a.nii"])
    assert EDITED not in open_cohort(study.folder)["a"].facts.warnings
    assert not masks_in(study)


def test_an_interrupted_update_leaves_the_cohort_whole(study, tmp_path, monkeypatch):
    before, file = study.matrix(), keep_an_edit(tmp_path / "b.nii").keep()

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "put", interrupt)
        with pytest.raises(KeyboardInterrupt):
            study.set_mask("b", file)
    assert np.array_equal(study.matrix(), before)
    assert not open_cohort(study.folder)["b"].mask
    study.set_mask("b", file)
    assert study.matrix()[0, 1] != before[0, 1]
    assert len(masks_in(study)) == 2
