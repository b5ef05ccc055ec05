"""From a 1 mm file to its signature, against ANTs' affine; and queries against many signatures."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from engine.brain.align.template import fine_template
from engine.brain.method import BrainMethod
from engine.compute.threads import thread_count, thread_ranges
from engine.method import Settings, Stack
from engine.scans.read import read_scan
from engine.scans.volume import Volume
from engine.scans.write import write_volume
from tests.benchmarks.harness import PEERS_PYTHON, Row, process, timed
from tests.support.brain_rescans import reposed
from tests.support.real_data import real_path

METHOD = BrainMethod(Settings("brain"))
STRIPPED = real_path("brain/oasis/1000_t1.nii.gz")
ONE_SIGNATURE = """
import pathlib, sys
from engine.method import Settings
from engine.methods import make_method
from engine.scans.read import read_scan
make_method(Settings("brain")).analyse(read_scan(pathlib.Path(sys.argv[1])))
"""


def signature_of(path):
    return METHOD.analyse(read_scan(path)).signature


def signature_rows(folder):
    fine, fixed, head = fine_template(), folder / "template.nii.gz", folder / "head.nii.gz"
    write_volume(fixed, fine.t1, Volume(fine.t1, fine.grid))
    enlarged = reposed(read_scan(real_path("brain/ixi/t1/IXI014-HH-1236.nii.gz")), spacing_mm=1)
    write_volume(head, enlarged.voxels.astype(np.int16), enlarged)
    threads = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(thread_count())}
    script = Path(__file__).with_name("ants_affine.py")
    ants = process([PEERS_PYTHON, script, STRIPPED, fixed], threads)
    peer = {"peer": float(ants.out.split()[-1]), "peer_name": "ANTs affine alone", "speedup": 15}
    yield Row("1 mm brain, file to signature", timed(lambda: signature_of(STRIPPED)), **peer)
    fresh = process([sys.executable, "-c", ONE_SIGNATURE, STRIPPED], repeats=3)
    yield Row("the same in a new process", fresh.seconds, **peer)
    fresh = process([sys.executable, "-c", ONE_SIGNATURE, head], repeats=3)
    yield Row("whole head enlarged to 1 mm, in a new process", fresh.seconds)
    yield Row("its peak memory", fresh.peak_gb, "GB", at_most=1)


def query_rows():
    features = signature_of(STRIPPED).features
    yield Row("one signature's features", features.nbytes / 1000, "kB", at_most=250)
    scales = np.random.default_rng(0).uniform(0.5, 1.5, (10_000, 1, features.shape[1]))
    edges = np.arange(len(scales) + 1) * len(features)
    scaled = features * scales.astype(np.float32)
    stack = Stack(scaled.reshape(-1, features.shape[1]), edges[:-1], edges[1:])
    query, thousand = Stack.of([features]), stack.take(range(1000))
    seconds = timed(lambda: METHOD.dissimilarities(query, thousand), 9)
    yield Row("query against 1,000 brains", 1000 * seconds, "ms", at_most=20)
    cells = METHOD.pyramid.around_ventricles()
    seconds = timed(lambda: METHOD.within(features, cells, thousand), 9)
    yield Row("the same on the ventricles alone", 1000 * seconds, "ms", at_most=20)
    seconds = timed(lambda: METHOD.dissimilarities(query, stack), 9)
    one_pass = timed(lambda: thread_ranges(lambda a, b: scaled[a:b].max(), len(scaled)), 9)
    peer_name = "one pass over their memory, on as many threads"
    yield Row("query against 10,000", 1000 * seconds, "ms", 1000 * one_pass, peer_name, speedup=0.5)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from signature_rows(Path(folder))
    yield from query_rows()
