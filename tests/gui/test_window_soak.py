"""Seeded random use of the window. KINSCAN_SOAK=2000 makes it long, and `-s` shows the memory."""

import os
import random
from contextlib import suppress

import numpy as np
import psutil
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from engine.scans.read import read_scan
from gui.editing.feature import MaskEditing
from gui.follow_up.page import FollowUpPage
from gui.lung.compare.page import MatchingPage
from gui.lung.density_section import DensitySection
from gui.slices.view import SliceView
from gui.state.session import MOST_SCANS_IN_MEMORY
from tests.gui.driver import pid_of

ACTIONS = int(os.environ.get("KINSCAN_SOAK", "120"))
KEYS = [*"][120SOXREWC", "Ctrl+1", "Ctrl+2", "Ctrl+2", "Ctrl+3", "Ctrl+W", "Ctrl+W", "Down"]
EDITING_KEYS = [*"MKBF", "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "Return"]
MOST_GROWTH_MB = 30
# A scan's voxels, mask, two painted volumes and two of its tissue; a pair's two maps on each scan.
MOST_MAPPED_FILES = 6 * MOST_SCANS_IN_MEMORY + 4


def act(user, paths, chance):
    window, lanes = user.window, user.session.jobs.worker.lanes
    lungs = window.findChild(MatchingPage)
    editing = window.findChild(MaskEditing).editing
    follow_ups = window.findChildren(FollowUpPage)
    surfaces = [*window.findChildren(SliceView), lungs.band.picture]
    surface = chance.choice([each for each in surfaces if each.isVisible()] or [window.status])

    def somewhere():
        return QPointF(chance.random() * surface.width(), chance.random() * surface.height())

    def edit():
        if not editing.scan:
            user.press("Ctrl+1", window)
            user.settle().press("M", window)
        user.settle().press(chance.choice(["B", "Shift+B"]), window)
        for view in (view for view in window.view_page.views if view.isVisible()):
            user.drag(view, view.rect().center(), somewhere())
        if box := window.findChild(QMessageBox):
            box.accept()

    def double_click():
        QTest.mouseDClick(surface, Qt.MouseButton.LeftButton)
        QTest.mouseRelease(surface, Qt.MouseButton.LeftButton)

    def kill():
        if pid := pid_of(lanes[chance.choice(["quick", "analysis"])]):
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()

    weighted = {
        lambda: user.drop(*chance.sample(paths, chance.choice([1, 1, 2, 3]))): 8,
        lambda: user.drop(*chance.sample(paths[:3], 2)): 4,
        lambda: user.press(chance.choice(KEYS), window): 30,
        lambda: user.wheel(surface, chance.randint(-9, 9)): 8,
        lambda: user.click(surface, somewhere()): 8,
        lambda: user.drag(surface, somewhere(), somewhere()): 8,
        double_click: 2,
        lambda: lungs.band.measures.setCurrentIndex(chance.randrange(4)): 4,
        lambda: window.compare_page.tabs.setCurrentIndex(chance.randrange(2)): 3,
        lambda: [page.planes.setCurrentIndex(chance.randrange(4)) for page in follow_ups]: 1,
        window.compare_page.swap.click: 3,
        lambda: user.qtbot.wait(chance.randrange(60)): 10,
        edit: 4,
        lambda: user.press(chance.choice(EDITING_KEYS), window): 8,
        user.settle: 6,
        lambda: user.press("Esc", window): 1.5,
        kill: 1,
    }
    chance.choices(list(weighted), list(weighted.values()))[0]()


def assert_nothing_is_stale(user, truths):
    """Whatever is shown under a scan's name comes from that scan's file."""
    window, session = user.window, user.session
    for view in window.findChildren(SliceView):
        if view.isVisible() and view.volume:
            caption = view.viewpoint.caption.partition(" · ")[0].rpartition(": ")[2]
            name = caption or window.scan_section.name.text()
            assert np.array_equal(view.volume.voxels[10], truths[name][10])
    density = window.findChild(DensitySection)
    if density.isVisible() and (analysed := session.current.analysed):
        lungs = truths[session.current.name][analysed.images["mask"].voxels > 0]
        measures = density.measures
        assert abs(measures.ra950 - 100 * np.mean(lungs < -950)) < 1e-6
        assert density.table.rows[0][2] == measures.headline[0].value
        assert measures.mask_edited == bool(session.current.kept_edit)
    editing = window.findChild(MaskEditing).editing
    if editing.is_ready and editing.editor.state.is_edited:
        assert editing.scan is session.current
        assert np.array_equal(read_scan(editing.scan.kept_edit).voxels, editing.editor.labels)
    if match := window.findChild(MatchingPage).comparing.match:
        for bag, scan in zip(match.pictures, session.pair, strict=True):
            places_mm = scan.volume.grid.index_to_patient_mm(bag.centres_zyx)
            assert np.allclose(places_mm, scan.analysed.signature.arrays["roi_centres_mm"])


def test_random_use_leaves_nothing_stale_and_nothing_behind(launch, small, worker):
    of_other_tests = set(worker.folder.iterdir())
    paths = list(vars(small).values())
    truths = {path.stem: read_scan(path).voxels for path in paths if path != small.damaged}
    user, chance, memory_mb = launch(small.healthy, small.later), random.Random(0), []
    for _ in range(ACTIONS):
        act(user, paths, chance)
        assert_nothing_is_stale(user, truths)
        memory_mb.append(psutil.Process().memory_info().rss / 1e6)
    quarters = [float(np.median(part)) for part in np.array_split(memory_mb, 4)]
    print(f"{ACTIONS} actions; median MB in each quarter: {np.round(quarters)}")
    assert quarters[3] - quarters[1] < MOST_GROWTH_MB

    user.window.compare_page.tabs.setCurrentIndex(0)
    user.drop(small.healthy, small.diseased)
    assert user.settle().find(MatchingPage).comparing.match is not None
    assert len(set(worker.folder.iterdir()) - of_other_tests) <= MOST_MAPPED_FILES
    workers = {p.pid for p in psutil.Process().children(True) if "spawn_main" in str(p.cmdline())}
    assert workers <= set(map(pid_of, worker.lanes.values()))
