"""One 1 mm OASIS scan from five atlases, against picsl-greedy given the same five."""

import json
import tempfile
from pathlib import Path

from engine.brain.segment.tissues import TISSUE_NAMES
from engine.compute.threads import thread_count
from engine.files import write_csv
from engine.registration.atlases import dice
from engine.scans.read import read_labels, read_scan
from tests.benchmarks.harness import KINSCAN, PEERS_PYTHON, Row, process
from tests.support.real_data import real_path

SCAN = "1000"


def file_of(scan, part):
    return real_path(f"brain/oasis/{scan}_{part}.nii.gz")


def segmented(folder, part):
    """The timed command and its label map. The scan is new to the cohort, so it is aligned too.

    No run leaves anything of the scan or the atlases for the next.
    """
    cohort, table, out = folder / part, folder / f"{part}.csv", folder / f"{part}.nii.gz"
    ids = sorted(path.name.split("_")[0] for path in file_of(SCAN, "t1").parent.glob("*_t1.*"))
    atlases = [(one, file_of(one, "t1"), file_of(one, part)) for one in ids if one != SCAN]
    write_csv(table, ["id", "path", "labelmap"], atlases)
    process([*KINSCAN, "add", cohort, "--table", table])
    command = [*KINSCAN, "segment", cohort, file_of(SCAN, "t1"), "--out", out, "--json"]
    return process(command, repeats=3), out


def overlaps(path):
    grid = read_scan(file_of(SCAN, "t1")).grid
    return dice(read_labels(path, grid), read_labels(file_of(SCAN, "tissue"), grid))


def tissue_rows(script_name, peer_name):
    """Three tissues, beside a peer's script in this folder."""
    with tempfile.TemporaryDirectory() as name:
        tissues, ours = segmented(Path(name), "tissue")
        atlases, theirs = json.loads(tissues.out)["atlases"], Path(name) / "peer.nii.gz"
        files = [file_of(one, part) for one in atlases for part in ("t1", "tissue")]
        script = Path(__file__).with_name(script_name)
        threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(thread_count())}
        peer = process([PEERS_PYTHON, script, file_of(SCAN, "t1"), theirs, *files], threads)
        seconds = float(peer.out.split()[-1])
        what = "segment a 1 mm scan, 3 tissues"
        yield Row(what, tissues.seconds, "s", seconds, peer_name, speedup=20)
        yield Row("its peak memory", tissues.peak_gb, "GB", peer.peak_gb, peer_name, at_most=2)
        our_dice, their_dice = overlaps(ours), overlaps(theirs)
        for label, tissue in TISSUE_NAMES.items():
            missed = [100 * (1 - found[label]) for found in (our_dice, their_dice)]
            yield Row(f"1 − Dice, {tissue}", missed[0], "%", missed[1], peer_name, speedup=1)


def rows():
    with tempfile.TemporaryDirectory() as name:
        structures, _ = segmented(Path(name), "structures")
    yield Row("segment a 1 mm scan, 140 structures", structures.seconds, at_most=20)
    yield Row("its peak memory", structures.peak_gb, "GB", at_most=2)
    yield from tissue_rows("greedy_voting.py", "picsl-greedy + voting")
