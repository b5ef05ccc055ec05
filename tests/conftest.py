import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.real_data import ROOT, SCRATCH, real_path
from tests.support.remembering import sitecustomize as remembering

# Compiled kernels and the template outlast a run, but stay apart from the user's own cache.
os.environ.setdefault("KINSCAN_CACHE", str(SCRATCH / "cache"))
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

pytest_plugins = ["tests.support.chest_study", "tests.support.quick_cohorts"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# These test the slow steps themselves, so nothing is remembered for them.
METHODS = [ROOT / "tests" / "engine" / name for name in ("brain", "demo", "lung", "registration")]
# With those, these cover threads and pools. Others share more steps if all run on one thread.
THREADED = [*METHODS, *(ROOT / "tests" / "engine" / name for name in ("cli", "test_executor.py"))]


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="kinscan-steps-")
        config.add_cleanup(folder.cleanup)
        os.environ["KINSCAN_TESTS_STEPS"] = folder.name
        paths = str(Path(remembering.__file__).parent), os.environ.get("PYTHONPATH")
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    is_of_method = any(map(item.path.is_relative_to, METHODS))
    os.environ[remembering.VARIABLE] = "" if is_of_method else os.environ["KINSCAN_TESTS_STEPS"]
    os.environ["KINSCAN_THREADS"] = "" if any(map(item.path.is_relative_to, THREADED)) else "1"


@pytest.fixture(scope="session", autouse=True)
def work_folder():
    """Stands in for the user's private folder, in this process and in all that it starts."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KINSCAN_WORK"] = f"{folder}/work"
        yield os.environ["KINSCAN_WORK"]


@pytest.fixture(autouse=True)
def no_work_is_left(work_folder):
    yield
    shutil.rmtree(work_folder, ignore_errors=True)


@pytest.fixture
def every_step_runs(monkeypatch):
    """For a test that needs the analyses to take their time."""
    monkeypatch.setenv(remembering.VARIABLE, "")


@pytest.fixture
def move_cache(monkeypatch):
    """move_cache(folder): from now on the cache is there, with nothing in it but the kernels."""
    from engine.compute.jit import CACHE
    from engine.files import cache_dir

    def move(folder):
        monkeypatch.setenv("KINSCAN_CACHE", str(folder))
        shutil.copytree(CACHE, cache_dir(CACHE.name), dirs_exist_ok=True)

    return move


@pytest.fixture(scope="session")
def real():
    """real("lung/lidc-0002") or real("brain/ixi/table.csv"): its path, or the test is skipped."""

    def find(name):
        path = real_path(name)
        if not path.exists():
            pytest.skip(f"{name} is not there: set KINSCAN_TEST_DATA to the folder of real scans")
        return path

    return find


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture
def kinscan(capsys):
    """Run a command in this process: kinscan("info", path, "--json").json."""
    from engine.cli.app import run
    from main import open_window

    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run(open_window, [str(argument) for argument in arguments])
        status = stop.value.code or 0
        del stop  # Its traceback would keep a cohort mapped, which a process's end does not.
        return Run(status, *capsys.readouterr())

    return call
