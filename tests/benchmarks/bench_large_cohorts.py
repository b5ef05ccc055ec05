"""Commands as whole processes, on cohorts of the paper's size and of ten times that."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import Cohort
from engine.cohort.storage.writer import editing
from engine.files import cache_dir
from engine.lung.method import LungMethod
from engine.method import Settings, Signature
from tests.benchmarks.bench_commands import seconds, thin_ct
from tests.benchmarks.harness import KINSCAN, Row, in_turns, process, timed
from tests.support.real_lungs import PEOPLE, real_lung


def grown(method, signatures, folder, count):
    """Store noisy copies of real signatures with made-up labels, and time their matrix."""
    rng, scans = np.random.default_rng(0), []
    for number in range(count):
        source, label = signatures[number % len(signatures)], rng.integers(2)
        noise = rng.normal(0, 0.01, source.features.shape)
        noise[: rng.integers(len(noise) // 2) * label] += 0.005
        figures = {
            name: value and value * rng.normal(1, 0.1)
            for name, value in source.facts.figures.items()
        }
        facts = replace(source.facts, figures=figures, warnings=())
        # With one picture, the copies would count as one person.
        arrays = source.arrays | {"thumbnail": rng.permutation(source.arrays["thumbnail"])}
        copy = Signature(source.features + noise.astype(np.float32), facts, arrays)
        scans.append((Entry(f"copy-{number:04}", labels={"class": str(label)}), copy))
    with editing(folder, create_with=method) as writer:
        writer.put(scans)
        return timed(writer.complete_matrix, repeats=1, warm=False)


def score_seconds(folder, scan, repeats=1):
    command = [*KINSCAN, "score", folder, scan, "--target", "class", "--json"]
    run = process(command, repeats=repeats)
    assert json.loads(run.out)["explanation"], "A withheld score would be quicker."
    return run.seconds


def paper_sized(folder):
    ct, copy = thin_ct(), folder.with_name("copy")

    def commands(_):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(folder, copy)
        return {"add": [*KINSCAN, "add", copy, ct], "measure": [*KINSCAN, "measure", ct]}

    runs = in_turns(commands)
    extra = runs["add"].seconds - runs["measure"].seconds
    yield Row("300 lungs: `add` one CT, less `measure` of it", extra, at_most=0.5)
    # A real member, whose files are checked for changes.
    added = next(scan.id for scan in Cohort(copy).scans if scan.path)
    yield Row("300 lungs: `search` by id", seconds("search", copy, added, repeats=5), at_most=0.4)
    yield Row("300 lungs: `score` a CT", score_seconds(folder, ct, repeats=3))
    yield Row("300 lungs: `share`", seconds("share", folder, folder.with_name("shared"), repeats=1))


def ten_times(folder):
    size = "3,000 lungs"
    yield Row(
        f"{size}: opening, with the matrix", timed(lambda: Cohort(folder).matrix()), at_most=1
    )
    yield Row(f"{size}: `search` by id", seconds("search", folder, "copy-0007"))
    out = folder.with_name("matrix.csv")
    yield Row(f"{size}: `matrix`", seconds("matrix", folder, "--out", out, repeats=1))
    # An earlier run of this benchmark has left the same cohort's accuracy in the cache.
    shutil.rmtree(cache_dir("accuracy"))
    first, later = (score_seconds(folder, thin_ct(), repeats) for repeats in (1, 3))
    yield Row(f"{size}: the first `score` of a CT, which cross-validates and trains", first)
    yield Row(f"{size}: a later `score` of a CT", later, at_most=4)
    yield Row(
        f"{size}: `score` of a member, trained without it", score_seconds(folder, "copy-0007")
    )
    run = process([*KINSCAN, "evaluate", folder, "--target", "class"])
    yield Row(f"{size}: `evaluate`", run.seconds, at_most=60)
    yield Row(f"{size}: `evaluate`, memory", run.peak_gb, "GB", at_most=2)


def rows():
    method = LungMethod(Settings("lung"))
    signatures = [method.analyse(real_lung(person)).signature for person in PEOPLE]
    with tempfile.TemporaryDirectory() as work:
        for count, part in ((300, paper_sized), (3000, ten_times)):
            folder = Path(work) / str(count)
            matrix = grown(method, signatures, folder, count)
            yield Row(f"{count:,} lungs: the whole matrix", matrix)
            yield from part(folder)
