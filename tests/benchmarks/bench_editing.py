"""The mask editor and the 3-D view under mouse events.

The chest is a real one, resampled to 512 x 512 x 600 voxels.
"""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.scans.read import read_scan
from engine.scans.volume import Grid
from engine.scans.write import write_volume
from tests.benchmarks.harness import Row
from tests.support.real_data import real_path

SLICES, MOVES, STROKES = 600, 30, 3


def large_chest(path):
    volume = read_scan(real_path("lung/lidc-0002"))
    voxels = volume.voxels[np.arange(SLICES) * len(volume.voxels) // SLICES]
    spacing_mm = volume.grid.spacing_mm * (len(volume.voxels) / SLICES, 1, 1)
    grid = Grid.upright(voxels.shape, spacing_mm)
    write_volume(path, voxels, replace(volume, grid=grid, file_grid=None))
    return path


def seconds(action, until=lambda: True):
    """From an action until the window has drawn it, and then until a condition holds."""
    from PySide6.QtWidgets import QApplication

    start = time.perf_counter()
    action()
    QApplication.processEvents()
    while not until():
        time.sleep(0.002)
        QApplication.processEvents()
    return time.perf_counter() - start


def editing_rows(user):
    from PySide6.QtCore import QPointF
    from PySide6.QtTest import QTest

    from gui.editing.feature import MaskEditing
    from tests.gui.driver import LEFT, PLAIN

    tools, view = user.window.findChild(MaskEditing), user.window.view_page.views[0]
    user.click(tools.button)
    user.settle()
    editing, start = tools.editing, view.to_screen((300, 250, 370))
    measuring = editing.measuring

    def stroke():
        places = [(start + QPointF(0, 3 * step)).toPoint() for step in range(MOVES)]
        QTest.mousePress(view, LEFT, PLAIN, places[0])
        moves = [seconds(lambda at=at: QTest.mouseMove(view, at)) for at in places]
        kept = seconds(lambda: QTest.mouseRelease(view, LEFT, PLAIN, places[-1]))
        figures = kept + seconds(tuple, lambda: measuring.partial or measuring.value)
        overlays = figures + seconds(tuple, lambda: measuring.value)
        undone = seconds(editing.undo)
        user.settle()
        return np.percentile(moves, 95), kept, figures, overlays, undone

    for name, is_ball in (("15 mm disc", False), ("15 mm ball", True)):
        tools.hand.set(tool="eraser", is_ball=is_ball)
        times = np.median([stroke() for _ in range(STROKES)], axis=0)
        move, kept, figures, overlays, undone = times
        yield Row(f"A move of a {name}, 95th percentile", 1000 * move, "ms", at_most=16)
    yield Row("From letting go until the edit is on disk", 1000 * kept, "ms")
    yield Row("From letting go until all figures are shown", figures, at_most=1)
    yield Row("From letting go until emphysema and dense lung are redrawn", overlays, at_most=1)
    yield Row("Undo", 1000 * undone, "ms")
    for tool in ("piece", "fissure"):
        tools.hand.set(tool=tool)
        shown = seconds(lambda: user.click(view, start), lambda: editing.proposal.state != "busy")
        yield Row(f"From a click until the {tool} is proposed", shown)


def turning_rows(user):
    from PySide6.QtCore import QPoint
    from PySide6.QtTest import QTest

    from gui.lung.solid.view import SolidView
    from tests.gui.driver import LEFT, PLAIN

    user.session.display.change(solid=True)
    view = user.settle().find(SolidView)

    def turn(at):
        before = view.frame
        return seconds(lambda: QTest.mouseMove(view, at), lambda: view.frame is not before)

    seconds(tuple, lambda: view.frame and view.frame.pixels.shape[1] > view.width())
    places = [view.rect().center() + QPoint(6 * step, step) for step in range(2 * MOVES)]
    QTest.mousePress(view, LEFT, PLAIN, places[0])
    frame_ms = 1000 * np.median(list(map(turn, places[1:])))
    QTest.mouseRelease(view, LEFT, PLAIN, places[-1])
    user.session.display.change(solid=False)
    yield Row("A frame of the 3-D view while it is dragged", frame_ms, "ms", at_most=33)


def brain_rows(user):
    from PySide6.QtCore import QPointF

    from gui.brain.feature import Brains
    from gui.editing.feature import MaskEditing

    user.window.open_paths([min(real_path("brain/bids").glob("*/anat/*.nii.gz"))])
    tools, view = user.settle().window.findChild(MaskEditing), user.window.view_page.views[0]
    user.click(tools.button)
    structures = user.settle().window.findChild(Brains).structures
    tools.hand.set(tool="eraser", is_ball=True)

    def stroke(step):
        before, start = structures.measures, view.to_screen(view.viewpoint.cursor)
        ends = [start + QPointF(30 * step, down) for down in (0, 60)]
        return seconds(lambda: user.drag(view, *ends), lambda: structures.measures is not before)

    followed = np.median(list(map(stroke, range(STROKES))))
    yield Row("From a stroke in a 1 mm T1 until its structures are shown", followed, at_most=1)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(KINSCAN_WORK=folder, KINSCAN_CONFIG=folder)
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        from PySide6.QtWidgets import QApplication

        from gui.application import LaunchOptions, open_window
        from gui.theme import apply_theme
        from gui.worker.lanes import Worker
        from tests.gui.driver import Driver

        apply_theme(QApplication.instance() or QApplication([]))
        worker = Worker()
        window = open_window(worker, LaunchOptions([large_chest(Path(folder) / "chest.nii")]))
        try:
            window.resize(1366, 768)
            user = Driver(window, None).settle()
            for scene in (turning_rows, editing_rows, brain_rows):
                yield from scene(user)
        finally:
            window.close()
            worker.close()
