import csv
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

from engine.cohort.adding import set_mask
from engine.cohort.storage.index import is_cohort
from engine.cohort.storage.store import open_cohort
from engine.demo.brain import synthetic_brain
from engine.scans.write import write_volume
from tests.support.chest_phantom import plain_chest
from tests.support.real_data import ROOT

NAMES = [f"case-{number}" for number in range(6)]
KINSCAN = [sys.executable, str(ROOT / "main.py")]


def write_chest(path, number):
    volume, lungs = plain_chest(-900 + 15 * number)
    write_volume(path, volume.voxels, replace(volume, synthetic=True))
    return volume, lungs


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Six chests of growing density, their labels, and the cohort of an unbroken run."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "scans").mkdir()
    for number, name in enumerate(NAMES):
        write_chest(folder / "scans" / f"{name}.nii", number)
    rows = [f"{name},{'AB'[n % 2]},1.2.840.99.{n},=1+{n % 2}" for n, name in enumerate(NAMES)]
    (folder / "labels.csv").write_text("\n".join(["id,group,origin,formula", *rows]))
    command = [*KINSCAN, "add", "cohort", "scans", "--table", "labels.csv"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def cohort(study, tmp_path):
    return shutil.copytree(study / "cohort", tmp_path / "cohort")


def assert_same_matrix(folder, study):
    expected = open_cohort(study / "cohort").matrix()
    np.testing.assert_array_equal(open_cohort(folder).matrix(), expected)


def read_csv(path):
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))


def test_matrix_search_and_compare_agree(kinscan, study, tmp_path):
    assert kinscan("matrix", study / "cohort", "--out", tmp_path / "m.csv").status == 0
    header, *rows = read_csv(tmp_path / "m.csv")
    assert header[1:] == [row[0] for row in rows] == NAMES
    first, second = (study / "scans" / f"{name}.nii" for name in NAMES[:2])
    pair = kinscan("compare", first, second, "--json").json
    assert pair["dissimilarity"] == pytest.approx(float(rows[0][2]))
    assert {"measures", "matches", "warnings", "provenance"} <= pair.keys()
    by_file = kinscan("search", study / "cohort", first, "-k", 3, "--json").json["neighbours"]
    assert [found["id"] for found in by_file] == NAMES[:3]
    assert by_file[1]["dissimilarity"] == pytest.approx(pair["dissimilarity"])
    by_id = kinscan("search", study / "cohort", NAMES[0], "-k", 2, "--json").json["neighbours"]
    assert by_id == by_file[1:]


def test_add_skips_what_is_done_and_carries_on_past_bad_scans(kinscan, study, cohort, tmp_path):
    (tmp_path / "broken.nii").write_bytes((study / "scans" / "case-0.nii").read_bytes()[:9000])
    brain = synthetic_brain(0).volume
    write_volume(tmp_path / "brain.nii", brain.voxels, brain)
    write_chest(tmp_path / "new.nii", 7)
    run = kinscan("add", cohort, study / "scans", tmp_path / "*.nii", "--json")
    assert run.status == 3
    assert (run.json["added"], run.json["skipped"]) == (["new"], NAMES)
    reasons = {scan["id"]: scan["reason"] for scan in run.json["failed"]}
    assert reasons.keys() == {"brain", "broken"}
    assert "brain MRI" in reasons["brain"]
    kinscan("scans", cohort, "--out", tmp_path / "scans.csv")
    header, *rows = read_csv(tmp_path / "scans.csv")
    table = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    assert table["broken"]["reason"] == reasons["broken"]
    assert float(table["case-2"]["mean_hu"]) == pytest.approx(-870, abs=5)
    assert (table["case-1"]["group"], table["case-1"]["formula"]) == ("B", "'=1+1")


def test_a_changed_file_is_noticed_and_a_namesake_replaces_nothing(kinscan, study, tmp_path):
    def density(name):
        return open_cohort(tmp_path / "c")[name].facts.figures["mean_hu"]

    write_chest(tmp_path / "case-0.nii", 2)
    kinscan("add", tmp_path / "c", tmp_path / "case-0.nii")
    write_chest(tmp_path / "case-0.nii", 4)
    assert kinscan("add", tmp_path / "c", tmp_path / "case-0.nii", "--json").json["added"]
    (namesake,) = kinscan("add", tmp_path / "c", study / "scans/case-0.nii", "--json").json["added"]
    assert (density("case-0"), density(namesake)) == pytest.approx((-840, -900), abs=5)


def test_other_settings_need_a_rebuild_which_keeps_the_labels(kinscan, study, cohort):
    run = kinscan("add", cohort, study / "scans", "--preset", "paper")
    assert run.status == 2
    assert "--rebuild" in run.err
    run = kinscan("add", cohort, "--rebuild", "--preset", "paper", "--learn-vocabulary", "--json")
    assert run.json["added"] == NAMES
    rebuilt = open_cohort(cohort)
    assert (rebuilt.settings.preset, rebuilt.labels("group")) == ("paper", list("ABABAB"))
    assert len(list(cohort.glob("features-*"))) == 1
    twin = cohort.with_name("twin")
    kinscan("add", twin, study / "scans" / "case-3.nii", "--like", cohort)
    np.testing.assert_array_equal(open_cohort(twin).stack[0], rebuilt.stack[3])


def test_scans_can_be_removed_excluded_and_relabelled(kinscan, cohort, tmp_path):
    kinscan("remove", cohort, "case-0")
    kinscan("exclude", cohort, "case-1", "--reason", "motion")
    (tmp_path / "new.csv").write_text("id;group;fev1\n2;C;1,5\n3;;2,5\n")
    assert kinscan("relabel", cohort, "--table", tmp_path / "new.csv").status == 2
    kinscan("relabel", cohort, "--table", tmp_path / "new.csv", "--id-pattern", r"\d+")
    now = open_cohort(cohort)
    assert now.labels("group") == ["C", None, "A", "B"]
    assert now.labels("fev1") == ["1.5", "2.5", None, None]
    kinscan("exclude", cohort, "case-1", "--undo")
    assert [scan.id for scan in open_cohort(cohort).scans] == NAMES[1:]
    assert kinscan("remove", cohort, "case-2", "nobody").status == 2
    assert "case-2" in open_cohort(cohort)


def test_moved_scans_still_serve_and_are_relinked_with_their_masks(kinscan, tmp_path):
    (old := tmp_path / "old").mkdir()
    volume, lungs = write_chest(old / "a.nii", 0)
    write_volume(old / "mask.nii", lungs * (lungs == 1), volume)
    (old / "t.csv").write_text("id,path,mask\nx,a.nii,mask.nii\n")
    kinscan("add", tmp_path / "c", "--table", old / "t.csv")
    figures = open_cohort(tmp_path / "c")["x"].facts.figures
    assert figures["mean_hu"] == pytest.approx(volume.voxels[lungs == 1].mean(), abs=0.01)
    new = old.rename(tmp_path / "new")
    assert kinscan("search", tmp_path / "c", new / "a.nii", "--json").json["neighbours"]
    assert "relink" in kinscan("add", tmp_path / "c", "--rebuild").err
    assert kinscan("relink", tmp_path / "c", new, "--json").json["relinked"] == ["x"]
    entry = open_cohort(tmp_path / "c")["x"]
    assert (entry.path, entry.mask) == (str(new / "a.nii"), str(new / "mask.nii"))


def test_a_corrected_mask_is_kept_with_the_cohort_until_it_is_dropped(kinscan, cohort, tmp_path):
    def volume_ml():
        return open_cohort(moved)["case-0"].facts.figures["volume_ml"]

    automatic_ml = open_cohort(cohort)["case-0"].facts.figures["volume_ml"]
    volume, lungs = plain_chest()
    write_volume(tmp_path / "right.nii", lungs == 1, volume)
    set_mask(cohort, "case-0", tmp_path / "right.nii")
    (tmp_path / "right.nii").unlink()
    moved = cohort.rename(tmp_path / "moved")
    assert kinscan("add", moved, "--rebuild").status == 0
    assert volume_ml() == pytest.approx((lungs == 1).sum() * volume.grid.voxel_ml)
    set_mask(moved, "case-0", None)
    assert volume_ml() == automatic_ml
    assert not list(moved.glob("mask-*"))


def test_a_shared_copy_searches_alike_and_names_nothing(kinscan, study, tmp_path):
    out = tmp_path / "shared"
    assert kinscan("share", study / "cohort", out, "--target", "origin").status == 2
    assert not out.exists()
    named = "--target", "group", "--target", "formula"
    assert kinscan("share", study / "cohort", out, *named, "--json").json["left_out"] == ["origin"]
    content = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    fingerprint = open_cohort(study / "cohort").scans[0].fingerprint
    for private in ("case-", study.name, "1.2.840", fingerprint):
        assert private.encode() not in content
    scan = study / "scans" / "case-2.nii"
    ours, theirs = (kinscan("search", c, scan, "--json").json for c in (study / "cohort", out))
    for mine, shared in zip(ours["neighbours"], theirs["neighbours"], strict=True):
        assert shared["dissimilarity"] == mine["dissimilarity"]
        assert shared["labels"]["group"] == mine["labels"]["group"]
        assert shared["same_subject"] == mine["same_subject"]


def test_no_output_replaces_an_input(kinscan, study, cohort):
    for victim in (study / "scans" / "case-0.nii", cohort / "cohort.sqlite", study / "labels.csv"):
        before = victim.read_bytes()
        assert kinscan("matrix", cohort, "--out", victim).status == 2
        assert victim.read_bytes() == before
    assert kinscan("add", study / "scans", study / "scans").status == 2


def test_a_dry_run_shows_the_join_and_writes_nothing(kinscan, study, tmp_path):
    table = ["--table", study / "labels.csv"]
    planned = kinscan("add", tmp_path / "c", study / "scans", *table, "--dry-run", "--json").json
    assert [scan["labels"]["group"] for scan in planned["planned"]] == list("ABABAB")
    assert not (tmp_path / "c").exists()


def test_bags_from_a_feature_table(kinscan, tmp_path):
    (tmp_path / "f.csv").write_text("bag,label,x,y\na,1,0,0\na,1,4,0\nb,0,4,1\nb,0,0,2\n")
    add = ["add", tmp_path / "c", "--features", tmp_path / "f.csv", "--preset", "paper", "--json"]
    assert kinscan(*add).json["added"] == kinscan(*add).json["skipped"] == ["a", "b"]
    assert open_cohort(tmp_path / "c").matrix()[0, 1] == pytest.approx(50 * (1 + 2) / 2)


def finished(folder):
    return {scan.id for scan in open_cohort(folder).scans} if is_cohort(folder) else set()


def survivors_of_killing(parent):
    parent.suspend()
    workers = parent.children()
    parent.kill()
    parent.wait()
    survivors = []
    for worker in psutil.wait_procs(workers, timeout=10)[1]:
        # Windows creates a process suspended, so one whose parent dies just then never starts.
        if sys.platform == "win32" and worker.num_threads() == 1:
            os.kill(worker.pid, signal.SIGTERM)
        elif worker.status() != psutil.STATUS_ZOMBIE:
            survivors.append(worker)
    return survivors


@pytest.mark.usefixtures("every_step_runs")
def test_a_killed_add_loses_nothing_and_resumes(kinscan, study, tmp_path):
    rng, folder = random.Random(0), tmp_path / "c"
    for wanted in (0, 1, 3):
        child = psutil.Popen([*KINSCAN, "add", folder, study / "scans"], stdout=subprocess.DEVNULL)
        while child.poll() is None and (not folder.exists() or len(finished(folder)) < wanted):
            time.sleep(0.01)
        before = finished(folder)
        time.sleep(rng.uniform(0, 0.1))
        if child.poll() is None:
            assert not survivors_of_killing(child)
        assert before <= finished(folder)
    before = finished(folder)
    assert set(kinscan("add", folder, study / "scans", "--json").json["skipped"]) == before
    assert_same_matrix(folder, study)


def test_add_out_of_disk_loses_nothing_and_resumes(kinscan, study, tmp_path):
    resource = pytest.importorskip("resource")
    limit = (study / "cohort" / "features-0.bin").stat().st_size * 7 // 12
    full = subprocess.run(
        [*KINSCAN, "add", tmp_path / "c", study / "scans"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert full.returncode == 2
    assert "free some space" in full.stderr
    assert len(finished(tmp_path / "c")) == 3
    assert len(kinscan("add", tmp_path / "c", "--json").json["added"]) == 3
    assert_same_matrix(tmp_path / "c", study)


def test_dask_gives_the_same_matrix_also_when_a_worker_dies(study, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        address = ["--scheduler", cluster.scheduler_address]
        child = subprocess.Popen(
            [*KINSCAN, "add", tmp_path / "c", study / "scans", *address, "--kind", "lung"]
        )
        while not all(w.processing for w in list(cluster.scheduler.workers.values())):
            assert child.poll() is None
            time.sleep(0.01)
        psutil.Process(cluster.workers[0].pid).kill()
        assert child.wait(timeout=120) == 0
    assert_same_matrix(tmp_path / "c", study)


def test_commands_load_no_qt_and_compare_no_scikit_learn(study):
    scans = sorted((study / "scans").iterdir())[:2]
    command = [sys.executable, "-X", "importtime", ROOT / "main.py", "compare", *scans]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " numba" in imports
    assert "PySide6" not in imports
    assert "sklearn" not in imports
