"""`import kinscan`, as its page in the docs describes it."""

import os
import re
import shutil
import subprocess
import sys

import kinscan
import numpy as np
import pytest

from engine.compute.threads import LIMIT_VARIABLE
from tests.support.real_data import ROOT
from tests.support.released_cohorts import released

UNTOUCHED = """
import logging, os, sys, warnings
import matplotlib, numpy

def settings():
    printing = numpy.geterr(), numpy.get_printoptions()
    logs = logging.root.level, list(logging.root.handlers)
    return dict(os.environ), list(warnings.filters), printing, logs, matplotlib.rcParams.copy()

before = settings()
import kinscan
assert settings() == before
assert not {"scipy", "numba", "PySide6", "pandas"} & set(sys.modules)
import engine.compute.l1, numba
assert dict(os.environ) == before[0] and not numba.config.CACHE_DIR
"""


def run_script(text, folder):
    (folder / "script.py").write_text(text)
    unset = ("OPENBLAS_NUM_THREADS", "NUMBA_CACHE_DIR")
    env = {name: value for name, value in os.environ.items() if name not in unset}
    run = subprocess.run(
        [sys.executable, "script.py"], cwd=folder, env=env, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


def test_the_pages_examples_run_as_a_plain_script(chest_study, tmp_path):
    shutil.copytree(chest_study / "scans", tmp_path / "scans")
    for name in ("visitor.nii", "labels.csv"):
        shutil.copy(chest_study / name, tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    checks = "assert len(study) == 10 and score.score > 0.5 and accuracy.mean() > 0.7\n"
    run_script("".join([*examples, checks]), tmp_path)
    assert all((tmp_path / name).stat().st_size for name in ("matching.png", "roc.png"))


def test_importing_changes_no_setting_and_loads_nothing_heavy(tmp_path):
    run_script(UNTOUCHED, tmp_path)


def test_a_call_leaves_no_thread_limit_behind(tmp_path, monkeypatch):
    monkeypatch.delenv(LIMIT_VARIABLE, raising=False)
    (tmp_path / "bags.csv").write_text("bag,label,x,y\na,1,0,1\na,1,2,2\nb,0,5,1\nb,0,4,3\n")
    cohort = kinscan.Cohort.create(str(tmp_path / "c"), features=tmp_path / "bags.csv", jobs=1)
    assert LIMIT_VARIABLE not in os.environ
    assert cohort.ids == ["a", "b"]
    assert cohort.labels("label").tolist() == [1.0, 0.0]


def test_a_shared_cohort_opens_and_a_folder_that_is_none_does_not(tmp_path):
    matrix = kinscan.Cohort.open(str(released("shared", tmp_path))).matrix()
    np.testing.assert_array_equal(matrix, matrix.T)
    assert matrix.shape == (10, 10)
    with pytest.raises(kinscan.CohortError):
        kinscan.Cohort.open(tmp_path)


def test_every_use_case_and_its_results_load_without_scipy_or_numba(tmp_path):
    script = """
import importlib, pkgutil, sys
import engine.api
for module in pkgutil.walk_packages(engine.api.__path__, "engine.api."):
    importlib.import_module(module.name)
    assert not {"scipy", "numba"} & set(sys.modules), module.name
"""
    run_script(script, tmp_path)
