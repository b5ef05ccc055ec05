"""The mask editor under a user's hands."""

import subprocess
import sys
from functools import partial

import kinscan
import numpy as np
import pytest
from PySide6.QtCore import QPointF

from engine.api.chest.images import TISSUE
from engine.api.reading import save_volume
from engine.cohort.storage.store import open_cohort
from engine.editing.labels import EDITED
from engine.scans.read import read_scan
from engine.scans.volume_files.notes import EDITED_MARK
from gui.editing.feature import MaskEditing
from gui.shell.exports import write_in_worker
from gui.slices.overlays import Cut
from tests.gui.cohort_driver import cohort_of as open_cohort_of
from tests.support.chest_phantom import BOWEL, plain_chest
from tests.support.real_data import ROOT
from tests.support.reports import cohort_of, one_slice, saved


def open_editor(user):
    tools = user.window.findChild(MaskEditing)
    user.click(tools.button)
    user.settle()
    return tools.bar, tools.editing.editor


def stroke(user, editor):
    """Drag the eraser through a lung in the axial view."""
    view, inside = user.window.view_page.views[0], np.argwhere(editor.labels)
    view.viewpoint.move_to(point := inside[len(inside) // 2])
    user.press("Shift+B")
    user.drag(view, view.to_screen(point), view.to_screen(point) + QPointF(5, 40))


def test_exports_after_an_edit_hold_it_as_drawn_and_say_so(launch, tmp_path, real):
    chest = saved(tmp_path / "chest.nii", plain_chest()[0])
    brain = real("brain/ixi/t1/IXI014-HH-1236.nii.gz")
    for path, command in ((chest, "Lung mask"), (brain, "Brain mask")):
        user, out = launch(path), tmp_path / f"{command[0]}.nii"
        bar, editor = open_editor(user)
        stroke(user, editor)
        user.click(bar.done)
        user.settle().menu(command)
        user.choose_file(out)
        assert np.array_equal(read_scan(out).voxels > 0, editor.labels > 0)
        assert EDITED_MARK.encode() in out.read_bytes()
        user.window.close()


def test_two_clicks_remove_a_piece_and_undo_and_revert_bring_it_back(launch, tmp_path):
    chest, lungs = plain_chest()
    path = saved(tmp_path / "chest.nii", chest)
    first = kinscan.edit(path)
    bowel = np.argwhere(BOWEL).mean(axis=0)
    first.paint([bowel], 46)
    first.keep()
    user = launch(path)
    scan, view = user.session.current, user.window.view_page.views[0]
    assert EDITED in user.text()
    with_bowel = scan.measures.ra950
    bar, editor = open_editor(user)
    view.viewpoint.move_to(bowel)

    user.click(view, view.to_screen(bowel))
    user.settle()
    assert "Remove" in bar.hint.text()
    assert np.array_equal(editor.labels, first.labels)
    user.click(view, view.to_screen(bowel))
    user.settle()
    assert not editor.labels[BOWEL].any()
    assert editor.labels[lungs > 0].astype(bool).mean() > 0.99
    assert scan.measures.ra950 < 0.1 < with_bowel
    found = kinscan.measure(path)
    assert scan.measures.regions == found.regions
    overlays = {each.name: each for each in view.viewpoint.overlays}
    for axis, index in enumerate(bowel.round().astype(int)):
        drawn = TISSUE[overlays["Emphysema"].codes(Cut(axis, index))]
        assert np.array_equal(drawn, TISSUE[found.images.every_voxel().codes.take(index, axis)])

    user.press("Ctrl+Z")
    assert np.array_equal(read_scan(scan.kept_edit).voxels, first.labels)
    user.click(bar.revert)
    user.settle()
    assert (scan.kept_edit, scan.measures.mask_edited) == (None, False)
    user.click(bar.undo)
    user.click(bar.done)
    assert user.settle().session.current.analysed.measures.ra950 == with_bowel
    assert np.array_equal(editor.labels, first.labels)
    assert not user.window.refusals


def test_a_fissure_is_moved_by_clicks_and_enter(launch, small):
    user = launch(small.healthy)
    bar, editor = open_editor(user)
    before, view = user.session.current.measures.regions, user.window.view_page.views[2]
    border = np.argwhere((editor.labels[1:] == 244) & (editor.labels[:-1] == 245))
    point = border[np.abs(border - border.mean(axis=0)).sum(axis=1).argmin()] + (3, 0, 0)
    view.viewpoint.move_to(point)
    user.click(bar.tools["fissure"])
    user.click(view, view.to_screen(point))
    user.settle().press("Return", view)
    after = user.settle().session.current.measures.regions
    assert after["left_lower"]["volume_ml"] > before["left_lower"]["volume_ml"] + 5
    user.click(bar.tools["brush"])
    user.click(bar.limited)
    assert user.fits_small_screen()
    assert (after["both"], after["right_lower"]) == (before["both"], before["right_lower"])
    user.click(bar.undo)
    assert user.session.current.measures.regions == before
    assert EDITED not in user.settle().text()


@pytest.fixture
def slices(tmp_path):
    return [saved(tmp_path / f"{name}.nii", one_slice(n)) for n, name in enumerate("ab")]


def test_a_members_edit_goes_into_its_cohort_even_if_made_without_it(launch, slices, tmp_path):
    folder = cohort_of(tmp_path / "cohort", slices, lambda index: {})
    user = launch(slices[0])
    stroke(user, open_editor(user)[1])
    user.drop(folder)
    cohort = open_cohort_of(user.settle())
    for name in "ba":
        cohort.show(name)
        if name == "b":
            stroke(user, open_editor(user.settle())[1])
        user.settle()
    for member, path in zip(open_cohort(folder).entries, slices, strict=True):
        assert member.facts.figures["mean_hu"] == kinscan.measure(path).mean_hu
        assert EDITED in member.facts.warnings
    assert not user.window.refusals


def test_undo_to_a_mask_whose_file_has_gone_is_an_edit_everywhere(launch, slices, tmp_path):
    kinscan.measure(slices[0], mask_out=(own := tmp_path / "own.nii"))
    user = launch(slices[0])
    user.menu("Load mask")
    user.choose_file(own)
    bar, editor = open_editor(user)
    stroke(user, editor)
    own.unlink()
    user.click(bar.undo)
    user.click(bar.done)
    shown, kept = user.settle().session.current.measures, kinscan.measure(slices[0])
    assert (shown.mask_edited, shown.regions) == (True, kept.regions)


def test_closing_waits_until_the_cohort_has_an_edit_or_its_revert(launch, slices, tmp_path, qtbot):
    folder = cohort_of(tmp_path / "cohort", slices, lambda index: {})

    def is_edited_after(*commands):
        user = launch(folder, slices[0])
        editor = open_editor(user)[1]
        for command in commands:
            stroke(user, editor) if command == "stroke" else user.menu(command)
        assert not user.window.close()
        qtbot.waitUntil(user.window.isHidden, timeout=60_000)
        assert not user.window.refusals
        return EDITED in open_cohort(folder)["a"].facts.warnings

    assert is_edited_after("stroke")
    assert is_edited_after("Revert mask", "Undo")
    assert not is_edited_after("Revert mask")


def test_a_window_stays_open_if_what_it_waited_for_was_not_saved(launch, slices, tmp_path):
    user = launch(slices[0])
    out = tmp_path / "no such folder" / "mask.nii"
    volume = user.session.current.volume
    write_in_worker(user.window, out, partial(save_volume, out, volume.voxels, volume, ()), "quick")
    assert not user.window.close()
    assert "does not exist" in user.settle().complaint()
    assert user.window.isVisible()
    assert user.window.close()


def test_an_edit_that_cannot_be_kept_or_a_refused_mask_changes_nothing(launch, slices, monkeypatch):
    user = launch(slices[0])
    editor = open_editor(user)[1]
    stroke(user, editor)
    before, figures = editor.labels.copy(), user.settle().session.current.measures.regions

    user.menu("Load mask")
    user.choose_file(slices[1])
    assert "not a mask" in user.complaint()
    assert user.session.current.measures.regions == figures

    monkeypatch.setenv("KINSCAN_WORK", str(slices[0] / "within a file"))
    stroke(user, editor)
    assert "cannot be kept" in user.complaint()
    assert np.array_equal(editor.labels, before)
    assert user.settle().session.current.measures.regions == figures


KILLED_WINDOW = """
import sys, numpy, psutil
from pathlib import Path
from PySide6.QtWidgets import QApplication
from gui.application import LaunchOptions, open_window
from gui.worker.lanes import Worker
from tests.gui.driver import Driver
from tests.gui.editing.test_editing_window import open_editor, stroke
application = QApplication([])
user = Driver(open_window(Worker(), LaunchOptions([Path(sys.argv[1])])), None).settle()
editor = open_editor(user)[1]
stroke(user, editor)
numpy.save(sys.argv[2], editor.labels)
psutil.Process().kill()
"""


def test_a_killed_window_loses_no_finished_edit(slices, tmp_path, monkeypatch):
    monkeypatch.setenv("KINSCAN_CONFIG", str(tmp_path / "config"))
    command = [sys.executable, "-c", KILLED_WINDOW, slices[0], tmp_path / "shown.npy"]
    assert subprocess.run(command, cwd=ROOT, timeout=120).returncode
    editor = kinscan.edit(slices[0])
    assert editor.state.is_edited
    assert np.array_equal(editor.labels, np.load(tmp_path / "shown.npy"))
