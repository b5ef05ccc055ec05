"""The import dialog asks what a command would refuse."""

from dataclasses import replace

from engine.cohort.store import open_cohort
from gui.cohort.dialogs.importing import ImportDialog
from tests.gui.cohort_driver import submit, type_into
from tests.support.planted_cohorts import planted_scans, stored
from tests.support.quick_cohorts import write_table


def test_labels_that_fit_two_sites_wait_for_the_choice_of_one(launch, tmp_path):
    places = [tmp_path / site / f"00{n}.nii" for site in ("north", "south") for n in (1, 2, 3)]
    scans = [
        (replace(entry, id=f"{path.parent.name}/{path.stem}", path=str(path)), signature)
        for (entry, signature), path in zip(planted_scans(6), places, strict=True)
    ]
    folder = stored(tmp_path / "study", scans).folder
    driver = launch(folder)
    driver.menu("Load labels")
    dialog = driver.find(ImportDialog)
    type_into(dialog.sheet.line, write_table(tmp_path / "t.csv", "id,arm", "1,A", "2,B", "3,A"))

    def reply(number):
        driver.qtbot.waitUntil(lambda: bool(dialog.question.replies), timeout=60_000)
        assert "north/001.nii, south/001.nii" in dialog.question.text.text()
        assert not dialog.go.isEnabled()
        driver.click(dialog.question.replies[number])
        driver.qtbot.waitUntil(dialog.go.isEnabled, timeout=60_000)

    reply(2)
    assert dialog.summary.text().startswith("6 scans of 3 people. Read t.csv.")
    driver.click(dialog.question.undo)
    reply(1)
    submit(driver)
    assert open_cohort(folder).labels("arm") == [None, None, None, "A", "B", "A"]
