"""The window on cohorts: the demos' first and later runs, 3,000 scans, and choices."""

import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests.benchmarks.harness import KINSCAN, Row, process
from tests.support.real_data import SCRATCH

STARTED = time.perf_counter()
LARGE = 3000
FRAME_S, CHOICE_S = 1 / 30, 0.1


def rows():
    for kind in ("lung", "brain"):
        with tempfile.TemporaryDirectory() as folder:
            cold = _in_window("demo", kind, {"KINSCAN_CACHE": folder})["the scored cohort"]
        with tempfile.TemporaryDirectory() as folder:
            env = {"KINSCAN_CACHE": folder}
            process([*KINSCAN, "precompile"], env)
            first = _in_window("demo", kind, env)
            for what, limit in (("a picture", 5), ("a matching", 15), ("the scored cohort", 15)):
                yield Row(f"First {kind} demo ever: {what}", first[what], at_most=limit)
            yield Row("The same without `precompile`", cold, at_most=45)
            command = [*KINSCAN, "demo", kind, "--screenshot", f"{folder}/demo.png"]
            yield Row(f"Later {kind} demo, complete", process(command, env, 3).seconds, at_most=3)
            for what, seconds in _in_window("choices", kind, env).items():
                yield Row(
                    f"Choosing {what} ({kind})", 1000 * seconds, "ms", at_most=1000 * CHOICE_S
                )
    for what, seconds in _in_window("large", _large_cohort(), {}).items():
        limit = 1 if what.startswith("open") else CHOICE_S if "list" in what else FRAME_S
        yield Row(f"{LARGE:,} scans: {what}", 1000 * seconds, "ms", at_most=1000 * limit)


def _in_window(scene, argument, env):
    command = [sys.executable, "-m", __name__, scene, argument]
    return json.loads(process(command, env | {"QT_QPA_PLATFORM": "offscreen"}).out)


def _large_cohort():
    """Bags of 12 small ROIs: the window reads the matrix and the index, whatever the bags' size."""
    from engine.cohort.storage.store import open_cohort
    from engine.errors import CohortError
    from tests.support.planted_cohorts import planted_scans, stored

    folder = SCRATCH / "large-cohort"
    try:
        open_cohort(folder).recipe.method()
    except CohortError:
        shutil.rmtree(folder, ignore_errors=True)
        stored(folder, planted_scans(LARGE))
    return folder


@contextmanager
def _window(**request):
    from gui.launch import READERS
    from gui.worker.lanes import Worker

    with tempfile.TemporaryDirectory() as config, closing(Worker()) as worker:
        os.environ["KINSCAN_CONFIG"] = config
        worker.warm_up("quick", "gui.state.loading", *READERS)

        from PySide6.QtWidgets import QApplication

        from gui.application import LaunchOptions, collecting_on_this_thread, open_window
        from gui.cohort.feature import cohorts_of
        from gui.theme import apply_theme

        application = QApplication([])
        apply_theme(application)
        with collecting_on_this_thread():
            window = open_window(worker, LaunchOptions(**request))
            yield window, cohorts_of(window)
            window.close()


def _until(condition, start=None):
    """Seconds until the condition holds and the window has been drawn."""
    from PySide6.QtWidgets import QApplication

    start = start or time.perf_counter()
    while not condition():
        assert time.perf_counter() - start < 240, "The window never got there."
        QApplication.processEvents()
        time.sleep(0.001)
    QApplication.processEvents()
    return time.perf_counter() - start


def _median(window, act, condition=lambda: True, repeats=5):
    from gui.application import wait_until_idle

    seconds = []
    for turn in range(repeats):
        wait_until_idle(window.session.jobs)
        start = time.perf_counter()
        act(turn)
        seconds.append(_until(condition, start))
    return statistics.median(seconds)


def _matching(window, kind):
    from gui.brain.feature import Brains
    from gui.lung.compare.page import MatchingPage

    if kind == "lung":
        page = window.findChild(MatchingPage)
        return page and page.comparing.match
    return kind in window.compare_page.pages and window.findChild(Brains).pair.matched


def demo(kind):
    with _window(demo=kind) as (window, cohorts):
        return {
            "a picture": _until(lambda: any(s.volume for s in window.session.shown), STARTED),
            "a matching": _until(lambda: _matching(window, kind), STARTED),
            "the scored cohort": _until(lambda: cohorts.views.placing.score.value, STARTED),
        }


def choices(kind):
    with _window(demo=kind) as (window, cohorts):
        from gui.brain.feature import Brains

        gallery, placing = cohorts.views.neighbours.gallery, cohorts.views.placing

        def choose(turn):
            gallery.setCurrentIndex(gallery.model().index(turn))

        found = {"a neighbour": _median(window, choose, lambda: _matching(window, kind))}
        if kind == "brain":
            pair = window.findChild(Brains).pair
            found["a level"] = _median(window, pair.set_level)
            found["a cell"] = _median(window, lambda _: pair.next_worst())
            found["a region"] = _median(
                window,
                lambda _: (pair.next_worst(), pair.toggle_cell()),
                lambda: placing.neighbours.value,
            )
        window.session.show("view")
        found["a share"] = _median(
            window, cohorts.views.shares.choose, lambda: placing.similar.value
        )
        return found


def large(folder):
    with _window() as (window, cohorts):
        from PySide6.QtTest import QTest

        QTest.qWait(1500)
        start, cohort = time.perf_counter(), cohorts.cohort
        window.open_paths([Path(folder)])
        found = {"open, to the list": _until(lambda: cohort.snapshot, start)}
        found["open, to the matrix and map"] = _until(lambda: cohort.layout.shown, start)
        overview, scans = cohorts.views.page.overview, cohorts.views.list
        return found | {
            "point at a pair": _median(window, lambda n: overview.matrix.pointed.emit((n, 99 * n))),
            "zoom the matrix": _median(
                window, lambda _: overview.matrix.item.vb.scaleBy((0.8, 0.8))
            ),
            "zoom the map": _median(window, lambda _: overview.map.item.vb.scaleBy((0.8, 0.8))),
            "filter the list": _median(window, lambda n: scans.filter.setText(str(n))),
        }


if __name__ == "__main__":
    print(json.dumps({"demo": demo, "choices": choices, "large": large}[sys.argv[1]](sys.argv[2])))
