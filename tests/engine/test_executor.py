import os
import time

import psutil
import pytest

from engine.compute.executor import CRASH_REASON, Compute, Failure, run_jobs
from engine.compute.threads import thread_count
from engine.errors import InputError, ScanError


def square_or_misbehave(number):
    if number == 3:
        os._exit(1)
    if number == 5:
        raise ScanError("Five is refused.")
    if number == 6:
        raise KeyError("six")
    return number * number


def test_a_crash_or_error_fails_that_item_alone():
    results = dict(run_jobs(square_or_misbehave, range(9), Compute(jobs=2)))
    assert results.pop(3) == Failure(CRASH_REASON)
    assert results.pop(5) == Failure("Five is refused.")
    assert "KeyError" in results.pop(6).reason
    assert results == {number: number * number for number in (0, 1, 2, 4, 7, 8)}


def test_leaving_early_ends_the_running_jobs():
    def workers():
        return {p.pid for p in psutil.Process().children() if "spawn_main" in str(p.cmdline())}

    before = workers()
    jobs = run_jobs(time.sleep, [0, 600, 600], Compute(jobs=2))
    assert next(jobs) == (0, None)
    assert workers() - before
    jobs.close()
    assert not workers() - before


def test_jobs_respect_the_cpus_allotted(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert thread_count() == Compute(jobs=64).cpus == 1


def test_a_malformed_scheduler_address_is_refused():
    with pytest.raises(InputError, match="No Dask scheduler"):
        list(run_jobs(abs, [1], Compute(scheduler="nonsense://127.0.0.1:1")))
