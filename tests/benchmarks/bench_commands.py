"""Commands as whole processes, and cohorts up to ten times the paper's."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.cohort.records import Entry
from engine.cohort.store import Cohort, open_cohort
from engine.cohort.writer import editing
from engine.method import Signature
from engine.scans.read import read_scan
from engine.scans.write import write_volume
from tests.benchmarks.harness import KINSCAN, Row, process, timed
from tests.support.real_data import real_path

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


def single_scans(work):
    ct, brain = thin_ct(), real_path("brain/oasis/1000_t1.nii.gz")
    other_brain = real_path("brain/oasis/1001_t1.nii.gz")
    for pair in ((ct, ct), (brain, other_brain)):
        seconds("compare", *pair, repeats=1)  # Compiles.
    read_one, read_two = (
        process([sys.executable, "-c", READ_WITH_SIMPLEITK, *[ct] * count], repeats=3).seconds
        for count in (1, 2)
    )
    reading = {"peer": read_one, "peer_name": "SimpleITK, only reading"}
    yield Row("`kinscan --help`", seconds("--help", repeats=7), at_most=0.3)
    yield Row("`info`, 261 DICOM slices", seconds("info", ct), **reading)
    yield Row("`convert`, the same", seconds("convert", ct, work / "ct.nii"), **reading)
    measured = process([*KINSCAN, "measure", ct], repeats=5)
    yield Row("`measure` with lobes, the same", measured.seconds, **reading, speedup=1 / 3)
    yield Row("`measure` with lobes, memory", measured.peak_gb, "GB", at_most=1)
    yield Row("`report`, the same", seconds("report", ct, "--out", work / "r.pdf"), **reading)
    yield Row(
        "`compare`, two such CTs",
        seconds("compare", ct, ct),
        **reading | {"peer": read_two},
        speedup=1 / 4,
    )
    cold = process([*KINSCAN, "compare", ct, ct], {"KINSCAN_CACHE": str(work / "cold")})
    yield Row("The same, first run ever, compiling", cold.seconds)
    yield Row("`compare`, two 1 mm brains", seconds("compare", brain, other_brain))
    yield Row(
        "`report`, a 1 mm brain", seconds("report", brain, "--out", work / "r.pdf", repeats=1)
    )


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
    brains, head = work / "48 brains 2", real_path("brain/oasis/1000_t1.nii.gz")
    yield Row("`add` again, all 48 skipped", seconds("add", brains, "--table", table))
    yield Row("`search`, a new 1 mm brain among 48", seconds("search", brains, head))
    yield Row("`evaluate` age, 48 brains", seconds("evaluate", brains, "--target", "age"))


def grown(model, folder, count):
    """A cohort of noisy copies of real signatures, with made-up labels."""
    rng = np.random.default_rng(0)
    signatures = [model.signature(scan) for scan in model.scans]
    scans = []
    for number in range(count):
        source = signatures[number % len(signatures)]
        noise = rng.normal(0, 0.01, source.features.shape).astype(np.float32)
        entry = Entry(f"copy-{number:04}", labels={"class": str(rng.integers(2))})
        facts = replace(source.facts, warnings=())
        scans.append((entry, Signature(source.features + noise, facts)))
    with editing(folder, create_with=model.method) as writer:
        writer.put(scans)
        return timed(writer.complete_matrix, repeats=1, warm=False)


def large_cohorts(work):
    model, scan = open_cohort(work / "20 thin-slice CTs 2"), work / "ct.nii"
    for count in (300, 3000):
        folder, size = work / str(count), f"{count:,} lungs"
        yield Row(f"{size}: the whole matrix", grown(model, folder, count))
        opening = timed(lambda folder=folder: Cohort(folder).matrix())
        yield Row(f"{size}: opening, with the matrix", opening, at_most=1)
        yield Row(f"{size}: `search` by id", seconds("search", folder, "copy-0007"))
        yield Row(
            f"{size}: `matrix`", seconds("matrix", folder, "--out", work / "m.csv", repeats=1)
        )
        target = ["--target", "class"]
        yield Row(f"{size}: `score` a CT", seconds("score", folder, scan, *target, repeats=1))
        yield Row(f"{size}: `add` one CT", seconds("add", folder, scan, repeats=1))
    yield Row("300 lungs: `share`", seconds("share", work / "300", work / "shared", repeats=1))


def rows():
    with tempfile.TemporaryDirectory() as work:
        for part in (single_scans, batches, large_cohorts):
            yield from part(Path(work))
