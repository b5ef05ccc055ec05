"""What every benchmark shares. A module `bench_<area>.py` has `rows()`, which yields Rows."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import psutil

from tests.support.real_data import ROOT

KINSCAN = [sys.executable, str(ROOT / "main.py")]
# antspyx, lapx and napari pin other versions than ours, so they have an environment of their own.
PEERS_PYTHON = os.environ.get("KINSCAN_PEERS_PYTHON", str(ROOT / ".venv-peers" / "bin" / "python"))
# How many times the usual size a job has, where its growth is measured.
SCALE = 10 if os.environ.get("KINSCAN_BENCH_HUGE") else 2


@dataclass(frozen=True)
class Row:
    """One figure; less is better. Its target is a limit of its own, or a ratio to the peer's."""

    what: str
    ours: float
    unit: str = "s"
    peer: float | None = None
    peer_name: str = ""
    at_most: float | None = None
    # peer / ours must reach this. "At most 2.5 times the peer" is 1 / 2.5.
    speedup: float | None = None

    @property
    def met(self):
        return (self.at_most is None or self.ours <= self.at_most) and (
            self.speedup is None or self.peer / self.ours >= self.speedup
        )


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_gb: float
    out: str


def timed(function, repeats=3, warm=True):
    """Median wall seconds of `function()`, after one unmeasured call if `warm`."""
    if warm:
        function()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def process(command, env=None, repeats=1):
    """Run a whole process from the project's root, and return the run of median wall time."""
    return _median([_run(command, env or {}) for _ in range(repeats)])


def in_turns(commands_of, rounds=7):
    """Run the processes that `commands_of(round)` names, and return each one's median run.

    A machine's speed drifts, and a process is quicker straight after one that has freed much
    memory. So those that are compared take turns in a shuffled order, after an unmeasured round.
    """
    runs = {}
    for turn in range(1 + rounds):
        commands = commands_of(turn)
        for name in random.Random(turn).sample(list(commands), len(commands)):
            runs.setdefault(name, []).append(_run(commands[name], {}))
    return {name: _median(each[1:]) for name, each in runs.items()}


def _median(runs):
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def _run(command, env):
    with tempfile.TemporaryFile("w+") as out:
        start = time.perf_counter()
        child = psutil.Popen(list(map(str, command)), stdout=out, cwd=ROOT, env=os.environ | env)
        peak = 0
        while child.poll() is None:
            try:
                peak = max(peak, child.memory_info().rss)
            except psutil.NoSuchProcess:
                break
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        if child.wait():
            raise subprocess.CalledProcessError(child.returncode, command)
        out.seek(0)
        return Finished(seconds, peak / 1e9, out.read())
