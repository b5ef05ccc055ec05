from PySide6.QtWidgets import QDialog

from tests.gui.cohort_driver import cohort_of
from tests.gui.driver import SMALL_SCREEN
from tests.support.planted_cohorts import planted_scans, stored


def test_every_dialog_of_the_menus_opens_within_a_small_screen(launch, small, tmp_path):
    user = launch(stored(tmp_path / "study", planted_scans(12)).folder, small.healthy)
    cohort, commands = cohort_of(user), user.window.commands
    cohort.choose(next(iter(cohort.snapshot.entries)))
    user.settle().window.resize(SMALL_SCREEN)
    titles = set()
    for name, action in commands.actions.items():
        if action.text().endswith("…") or name in ("Mouse and keys", "About Kinscan"):
            action.trigger()
        for dialog in [each for each in user.window.findChildren(QDialog) if each.isVisible()]:
            need = dialog.size().expandedTo(dialog.minimumSizeHint())
            assert need.boundedTo(SMALL_SCREEN) == need, name
            titles.add(dialog.windowTitle())
            dialog.reject()
    assert {"New cohort", "Identified report", "Share the cohort", "About Kinscan"} < titles
