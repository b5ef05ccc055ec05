import os
import random
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
from pydicom.uid import JPEGLSLossless
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from engine.api.queries.searching import search
from engine.cohort.candidates import Candidate
from engine.cohort.query import shared_subjects
from engine.cohort.storage.index import INDEX_NAME, commit_mark, transaction
from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import Cohort, open_cohort
from engine.cohort.storage.writer import editing
from engine.cohort.subjects import group_subjects, with_patient_id
from engine.errors import CohortError, InputError
from engine.scans.read import find_series
from tests.support.dicom_phantom import encoded, save, slices
from tests.support.planted_cohorts import planted_scans, stored

FUZZ_CASES = int(os.environ.get("KINSCAN_FUZZ_CASES", 150))


def scipy_matrix(scans):
    def assignment(a, b):
        costs = cdist(a.features, b.features, "cityblock")
        return 50 * costs[linear_sum_assignment(costs)].mean()

    return np.array([[assignment(a, b) for _, b in scans] for _, a in scans])


def sql(folder, statement):
    with closing(sqlite3.connect(folder / INDEX_NAME)) as connection, connection:
        connection.execute(statement)


@pytest.fixture
def scans():
    return planted_scans(8)


@pytest.fixture
def folder(tmp_path, scans):
    return stored(tmp_path / "cohort", scans).folder


def test_the_matrix_does_not_depend_on_the_order_of_adding(tmp_path):
    scans = planted_scans(70)
    shuffled = random.Random(0).sample(scans, len(scans))
    stored(tmp_path / "c", shuffled[:3])
    cohort = stored(tmp_path / "c", shuffled[3:])
    np.testing.assert_allclose(cohort.matrix(), scipy_matrix(scans), rtol=1e-5)
    for measure in cohort.header.measures:
        direct = cohort.method.dissimilarities(cohort.stack, measures=[measure])[0]
        np.testing.assert_array_equal(cohort.matrix(measure), direct)


def test_a_members_distances_are_read_from_the_matrix_if_it_has_them_all(folder):
    with editing(folder) as writer:
        writer.remove(["s0002"])
    cohort = stored(folder, planted_scans(2, seed=5, prefix="a"))
    for scan, row in zip(cohort.scans, cohort.matrix(), strict=True):
        np.testing.assert_array_equal(cohort.stored_distances(scan), row)
    expected = search(folder, "s0003").neighbours
    sql(folder, "DELETE FROM distances WHERE key LIKE '%/5'")
    assert Cohort(folder).stored_distances(cohort["s0003"]) is None
    assert search(folder, "s0003").neighbours == expected


def test_one_more_scan_costs_one_row(folder):
    with editing(folder) as writer:
        writer.put(planted_scans(1, seed=5, prefix="new"))
        assert writer.complete_matrix() == 1
        assert writer.complete_matrix() == 0


def test_a_removed_scan_is_erased_and_an_open_reader_is_undisturbed(folder, scans):
    reader = Cohort(folder)
    with editing(folder) as writer:
        writer.remove(["s0002"])
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert scans[2][1].features.tobytes() not in content
    assert b"s0002" not in content
    assert len(list(folder.glob("arrays/*"))) == 7
    if os.name == "nt":  # The reader's file cannot be deleted, so the scan is erased within it.
        with pytest.raises(CohortError, match="s0002"):
            reader.matrix()
    else:
        np.testing.assert_allclose(reader.matrix(), scipy_matrix(scans), rtol=1e-5)
    rest = [*scans[:2], *scans[3:], *planted_scans(1, seed=5, prefix="t")]
    np.testing.assert_allclose(stored(folder, rest[-1:]).matrix(), scipy_matrix(rest), rtol=1e-5)


def test_only_a_scan_that_needs_no_compiled_decoder_is_spared_a_process(tmp_path):
    def may_crash(name, images, mask=""):
        save(images, tmp_path / name)
        return Candidate(Entry(name, mask=mask), find_series(tmp_path / name)).may_crash

    assert not may_crash("plain", slices())
    assert may_crash("jpeg", encoded(slices(), JPEGLSLossless))
    assert may_crash("masked", slices(), mask="lungs.nrrd")
    assert Candidate(Entry("unseen")).may_crash


def test_a_second_writer_is_told_that_the_cohort_is_busy(folder):
    with editing(folder), pytest.raises(CohortError, match="busy"), editing(folder):
        pass


def test_looking_for_changes_lets_no_other_program_write_under_a_reader(folder):
    def another_program_can_write():
        code = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN EXCLUSIVE')"
        run = subprocess.run([sys.executable, "-c", code, folder / INDEX_NAME], capture_output=True)
        return run.returncode == 0

    before = commit_mark(folder)
    with transaction(folder):
        assert commit_mark(folder) == before
        with transaction(folder):
            open_cohort(folder)
        assert not another_program_can_write()
    assert another_program_can_write()
    assert not [file for file in psutil.Process().open_files() if file.path.endswith(INDEX_NAME)]


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_only_the_owner_can_read_a_cohort(folder):
    assert not any(stat.S_IMODE(p.stat().st_mode) & 0o077 for p in (folder, *folder.rglob("*")))


def test_a_moved_cohort_opens_and_reading_changes_nothing(folder, tmp_path):
    expected = open_cohort(folder).matrix()
    moved = folder.rename(tmp_path / "elsewhere ü")
    before = {path: path.stat().st_mtime_ns for path in (moved, *moved.rglob("*"))}
    cohort = open_cohort(moved)
    np.testing.assert_array_equal(cohort.matrix(), expected)
    assert len(search(moved, "s0003").neighbours) == 5
    assert {path: path.stat().st_mtime_ns for path in (moved, *moved.rglob("*"))} == before


@pytest.mark.parametrize(
    ("statement", "remedy"),
    [
        ("PRAGMA user_version=3", "Upgrade Kinscan"),
        ("UPDATE scans SET value = x'7b7d' WHERE key = 's0001'", "backup"),
        ("CREATE TRIGGER t AFTER INSERT ON scans BEGIN DELETE FROM scans; END", "backup"),
    ],
)
def test_a_newer_or_tampered_index_gets_its_remedy(folder, statement, remedy):
    sql(folder, statement)
    with pytest.raises(CohortError, match=remedy):
        open_cohort(folder)


def test_damaged_distances_are_computed_again(folder, scans):
    sql(folder, "UPDATE distances SET value = zeroblob(length(value)) WHERE key LIKE '%/5'")
    np.testing.assert_allclose(open_cohort(folder).matrix(), scipy_matrix(scans), rtol=1e-5)


@pytest.mark.skipif(os.name == "nt", reason="links need an administrator")
@pytest.mark.parametrize("name", ["arrays", "features-0.bin", ".writing.lock"])
def test_a_link_cannot_lead_a_write_outside(folder, tmp_path, name):
    outside = tmp_path / "outside"
    (folder / name).touch()
    (folder / name).rename(outside)
    (folder / name).symlink_to(outside)
    with pytest.raises(CohortError, match="is a link"):
        stored(folder, planted_scans(1, prefix="new"))


def test_pickled_arrays_are_never_loaded(folder, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(folder / "arrays" / "0.npz", thumbnail=np.array([Payload()], object))
    with pytest.raises(CohortError, match="damaged"):
        search(folder, "s0000")
    assert not (tmp_path / "ran").exists()


def test_a_mutated_cohort_reads_right_or_is_refused(folder, tmp_path):
    def everything(cohort):
        features = [cohort.signature(scan).features.tobytes() for scan in cohort.scans]
        return cohort.entries, features, cohort.matrix().round(9).tobytes()

    expected, rng, refused = everything(Cohort(folder)), random.Random(0), 0
    copy = shutil.copytree(folder, tmp_path / "copy")
    for _ in range(FUZZ_CASES):
        path = copy / rng.choice([INDEX_NAME] * 3 + ["features-0.bin", "arrays/3.npz"])
        sound = path.read_bytes()
        content = bytearray(sound)
        if rng.random() < 0.15:
            del content[rng.randrange(len(content)) :]
        else:
            used = np.flatnonzero(np.frombuffer(sound, np.uint8))
            for _ in range(rng.choice([1, 2, 10])):
                content[rng.choice(used)] = rng.randrange(256)
        path.write_bytes(content)
        try:
            found = everything(Cohort(copy))  # Within an assert, pytest would keep it mapped.
            assert found == expected
        except InputError:
            refused += 1
        path.write_bytes(sound)
    assert 0 < refused < FUZZ_CASES


def test_subjects_join_by_name_content_and_patient_id():
    entries = [
        Entry("a", subject="x"),
        Entry("b", subject="x", patient="p"),
        Entry("c", patient="p"),
        Entry("d", fingerprint="f"),
        Entry("e", fingerprint="f"),
        Entry("f", subject="y", patient="q"),
        Entry("g", subject="z", patient="q"),
    ]
    assert "".join(group_subjects(entries).values()) == "aaaddfg"


def test_a_patient_id_that_all_share_joins_nobody():
    assert with_patient_id(Entry("a"), "Anonymous ", "salt") == Entry("a")
    one, other = (with_patient_id(Entry("a"), "12", salt) for salt in ("salt", "pepper"))
    assert one.patient != other.patient
    entries = [Entry(name, patient="same") for name in "abcd"]
    assert "".join(group_subjects(entries).values()) == "abcd"


def test_subjects_shared_between_cohorts_are_found(tmp_path, scans):
    scans[0] = (replace(scans[0][0], subject="x"), scans[0][1])
    others = planted_scans(3, seed=9, prefix="t")
    others[0] = (replace(others[0][0], subject="x"), others[0][1])
    others[1] = (others[1][0], scans[4][1])
    found = shared_subjects(stored(tmp_path / "a", scans), stored(tmp_path / "b", others))
    assert found == ["t0000", "t0001"]
