"""Registering the real pair of visits, against itk-elastix's defaults."""

from pathlib import Path

import numpy as np

from engine.compute.threads import borrowed_threads, thread_count, thread_map
from engine.lung.anatomy.mask import lung_mask
from engine.lung.density.calibration import Calibration
from engine.lung.follow_up.alignment import align
from engine.lung.follow_up.chests import Chest
from engine.scans.read import read_scan
from tests.benchmarks.harness import KINSCAN, PEERS_PYTHON, Row, process, timed
from tests.support.lung_visits import landmark_errors_mm
from tests.support.real_data import real_path


@borrowed_threads()
def register(volumes):
    """From the voxels to the field, with the lung masks that it needs."""
    chests = thread_map(lambda one: Chest.of(one, lung_mask(one).outline, Calibration()), volumes)
    return align(*chests, are_whole=False).displacement


def rows():
    paths = [real_path(f"lung/follow-up/{name}.nii.gz") for name in ("baseline", "followup")]
    volumes = [read_scan(path) for path in paths]
    error_mm = float(np.median(landmark_errors_mm(register(volumes))))
    yield Row("median landmark error", error_mm, "mm", at_most=1)
    threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(thread_count())}
    script = Path(__file__).with_name("elastix_defaults.py")
    seconds = float(process([PEERS_PYTHON, script, *paths], threads).out.split()[-1])
    peer = {"peer": seconds, "peer_name": "itk-elastix's defaults"}
    yield Row("masks and registration", timed(lambda: register(volumes)), **peer, speedup=10)
    whole = process([*KINSCAN, "follow-up", *paths], repeats=3)
    yield Row("`kinscan follow-up`, with lobes and figures", whole.seconds, **peer)
