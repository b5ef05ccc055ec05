import threading
import time

import pytest

from engine.compute import threads
from engine.compute.threads import side_by_side, thread_map

PATIENCE_S = 30


@pytest.fixture(autouse=True)
def three_cpus(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 3)


def test_nested_work_keeps_its_order_and_leaves_no_thread():
    before = threading.active_count()
    found = thread_map(lambda row: thread_map(lambda n: (row, n), range(20)), range(9))
    assert found == [[(row, n) for n in range(20)] for row in range(9)]
    assert threading.active_count() <= before


def test_inner_work_gets_no_help_while_all_cpus_are_busy():
    together = threading.Barrier(3, timeout=PATIENCE_S)

    def inner(_):
        time.sleep(0.001)
        return threading.get_ident()

    def outer(_):
        together.wait()
        used = set(thread_map(inner, range(10)))
        together.wait()
        return used == {threading.get_ident()}

    assert all(thread_map(outer, range(3)))


def test_a_job_that_ends_early_lends_its_cpu_to_the_other():
    started, together = threading.Event(), threading.Barrier(3, timeout=PATIENCE_S)

    def long_job():
        started.set()
        return thread_map(lambda _: together.wait(), range(3))

    _, places = side_by_side(lambda: started.wait(PATIENCE_S), long_job)
    assert sorted(places) == [0, 1, 2]


def test_the_first_items_error_is_raised_even_if_another_comes_sooner():
    failed = threading.Event()

    def fail(item):
        if item:
            failed.set()
        failed.wait(PATIENCE_S)
        raise IndexError(item)

    with pytest.raises(IndexError, match="0"):
        thread_map(fail, range(50))
