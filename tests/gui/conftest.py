import gc
from pathlib import Path

import pytest
from PySide6.QtCore import QEvent

from gui.application import LaunchOptions, collecting_on_this_thread, open_window
from gui.theme import apply_theme
from gui.worker.lanes import Worker
from tests.gui.driver import Driver
from tests.gui.small_scans import write_small_scans


@pytest.fixture(scope="session")
def worker():
    """One for all tests, because its processes take seconds to warm up."""
    worker = Worker()
    yield worker
    worker.close()


@pytest.fixture(scope="session")
def themed(qapp):
    apply_theme(qapp)
    return qapp


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return write_small_scans(tmp_path_factory.mktemp("small"))


@pytest.fixture
def launch(themed, qtbot, worker, tmp_path, monkeypatch):
    """launch(path, ..., demo=, preset=): a Driver of the real window, with its own preferences."""
    monkeypatch.setenv("KINSCAN_CONFIG", str(tmp_path / "config"))
    windows = []

    def start(*paths, settle=True, **options):
        windows.append(
            open_window(worker, LaunchOptions([Path(path) for path in paths], **options))
        )
        driver = Driver(windows[-1], qtbot)
        driver.activate()
        return driver.settle() if settle else driver

    with collecting_on_this_thread():
        yield start
        for window in windows:
            if not window.close():  # It was saving.
                window.close()
            window.deleteLater()
        windows.clear()
        themed.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
