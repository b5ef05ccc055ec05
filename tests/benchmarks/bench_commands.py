"""Commands as whole processes."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from engine.scans.read import read_scan
from engine.scans.write import write_volume
from tests.benchmarks.harness import KINSCAN, Row, in_turns, process
from tests.support.real_data import real_path

REPORT_EXTRA_S = 1
ONLY_READING = "SimpleITK, only reading"
READ_WITH_SIMPLEITK = """
import sys
import SimpleITK as sitk
for folder in sys.argv[1:]:
    sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))
"""


def seconds(*arguments, repeats=3):
    return process([*KINSCAN, *arguments], repeats=repeats).seconds


def thin_ct():
    return next(real_path("lung/lidc-0002").rglob("*.dcm")).parent


def one_chest(work):
    ct = thin_ct()
    commands = {
        "read": [sys.executable, "-c", READ_WITH_SIMPLEITK, ct],
        "info": [*KINSCAN, "info", ct],
        "convert": [*KINSCAN, "convert", ct, work / "ct.nii"],
        "measure": [*KINSCAN, "measure", ct],
        "report": [*KINSCAN, "report", ct, "--out", work / "r.pdf"],
    }
    runs = in_turns(lambda _: commands)
    reading = {"peer": runs["read"].seconds, "peer_name": ONLY_READING}
    yield Row("`kinscan --help`", seconds("--help", repeats=7), at_most=0.3)
    yield Row("`info`, 261 DICOM slices", runs["info"].seconds, **reading)
    yield Row("`convert`, the same", runs["convert"].seconds, **reading)
    measured = runs["measure"]
    yield Row("`measure` with lobes, the same", measured.seconds, **reading, speedup=1 / 3)
    yield Row("`measure` with lobes, memory", measured.peak_gb, "GB", at_most=1)
    limit = measured.seconds + REPORT_EXTRA_S
    yield Row("`report`, the same", runs["report"].seconds, **reading, at_most=limit)


def two_chests(work):
    pair = [thin_ct()] * 2
    commands = {
        "read": [sys.executable, "-c", READ_WITH_SIMPLEITK, *pair],
        "compare": [*KINSCAN, "compare", *pair],
        "maps": [*KINSCAN, "compare", *pair, "--maps", work / "maps"],
    }
    runs = in_turns(lambda _: commands)
    reading = {"peer": runs["read"].seconds, "peer_name": ONLY_READING, "speedup": 1 / 3}
    yield Row("`compare`, two such CTs", runs["compare"].seconds, **reading)
    yield Row("The same with `--maps`", runs["maps"].seconds, **reading)
    yield from first_runs(work, ["compare", *pair], runs["compare"].seconds)


def brains(work):
    brain, other = (real_path(f"brain/oasis/{number}_t1.nii.gz") for number in (1000, 1001))
    commands = {
        "compare": [*KINSCAN, "compare", brain, other],
        "measure": [*KINSCAN, "measure", brain],
        "report": [*KINSCAN, "report", brain, "--out", work / "r.pdf"],
    }
    runs = in_turns(lambda _: commands)
    yield Row("`compare`, two 1 mm brains", runs["compare"].seconds)
    yield Row("`measure`, a 1 mm brain", measured := runs["measure"].seconds)
    yield Row("`report`, the same brain", runs["report"].seconds, at_most=measured + REPORT_EXTRA_S)


def first_runs(work, command, later_s):
    def run(cache, *arguments):
        """All that is compiled or computed once lies in the cache, so a new one is cold."""
        return process([*KINSCAN, *arguments], {"KINSCAN_CACHE": str(work / cache)}).seconds

    yield Row("`precompile`, as installing runs it", run("installed", "precompile"))
    yield Row("`precompile` again", run("installed", "precompile"))
    yield Row("The first `compare` after that", run("installed", *command), at_most=1.2 * later_s)
    yield Row("The first `compare` without it, compiling", run("cold", *command))


def batches(work):
    (work / "cts").mkdir()
    ct = read_scan(thin_ct())
    for number in range(20):
        write_volume(work / "cts" / f"{number}.nii", ct.voxels + np.int16(number), ct)
    table = real_path("brain/ixi/table.csv")
    for name, what in (("20 thin-slice CTs", [work / "cts"]), ("48 brains", ["--table", table])):
        one, two = (
            seconds("add", work / f"{name} {jobs}", *what, "--jobs", jobs, repeats=1)
            for jobs in (1, 2)
        )
        yield Row(f"`add`, {name}, two jobs", two, peer=one, peer_name="one job", speedup=1.7)
    cohort, head = work / "48 brains 2", real_path("brain/oasis/1000_t1.nii.gz")
    yield Row("`add` again, all 48 skipped", seconds("add", cohort, "--table", table))
    yield Row("`search`, a new 1 mm brain among 48", seconds("search", cohort, head))
    yield Row("`evaluate` age, 48 brains", seconds("evaluate", cohort, "--target", "age"))


def rows():
    with tempfile.TemporaryDirectory() as work:
        for part in (one_chest, two_chests, brains, batches):
            yield from part(Path(work))
