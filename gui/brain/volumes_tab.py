"""A brain cohort's tab with the volumes of every scan."""

from collections.abc import Mapping

from PySide6.QtWidgets import QWidget

from engine.api.brain.cohort_volumes import CohortVolumes, cohort_volumes
from engine.api.cohorts import title_of
from engine.words import capitalised
from gui.brain.segment import atlas_count_field
from gui.cohort.state import OpenCohort
from gui.state.jobs import Answer
from gui.widgets.controls import button, column, fill, icon_button, toolbar
from gui.widgets.pending import Pending
from gui.widgets.table import Column, TableView
from gui.widgets.text import Notes
from gui.worker.process import api_task


def _volume_column(key: str, names: Mapping[int, str]) -> Column:
    """The column for a key of `CohortVolumes.rows`, such as "ml_2" or "atlases"."""
    figure, _, label = key.partition("_")
    if not label:
        return Column(title_of(key), key=key)
    name = capitalised(names.get(int(label), f"label {label}"))
    unit, style = ("mL", ",.1f") if figure == "ml" else ("Dice", ".3f")
    return Column(f"{name}\n{unit}", style, key=key)


class VolumesTab(QWidget):
    def __init__(self, cohort: OpenCohort) -> None:
        super().__init__()
        self._cohort = cohort
        self.measuring: Answer[CohortVolumes] = Answer(cohort.session.jobs, "batch")
        self._shown: CohortVolumes | None = None
        self.k = atlas_count_field()
        self.table = TableView(
            "volumes", "mL of each label, and Dice. Double-click a scan to open it."
        )
        self.table.opened.connect(lambda row: cohort.show(str(self.table.rows[row][0])))
        self.notes = Notes()
        self.pending = Pending(column((self.table, 1), self.notes))
        self.go = button("Segment all", "A stopped run resumes", self.start, "primary")
        self.export = icon_button("export", "Save this table as CSV", self.table.export)
        fill(self, toolbar(self.go, self.k, None, self.export), (self.pending, 1))
        self.measuring.changed.connect(self._reflect)
        cohort.changed.connect(self._reflect)
        self._reflect()

    def start(self) -> None:
        if snapshot := self._cohort.snapshot:
            self.measuring.clear()
            task = api_task(cohort_volumes, snapshot.folder, k=self.k.value())
            self.measuring.ask(snapshot.revision, "Segmenting the cohort", task)

    def _reflect(self) -> None:
        snapshot, found = self._cohort.snapshot, self.measuring.value
        self.export.setEnabled(found is not None)
        if self.measuring.state == "empty":
            advice = "Each scan is labelled from the other subjects, in a few seconds."
            self.pending.show_empty("Volumes of every scan", advice)
        elif not snapshot or snapshot.revision != self.measuring.key:
            self.measuring.clear()
        else:
            self.pending.show_answer(self.measuring, "No volumes")
            if found and found is not self._shown:
                self._shown = found
                table = found.rows()
                columns = [_volume_column(key, found.names) for key in table.header]
                self.table.show_rows(columns, table.rows)
                failures = [f"{name}: {reason}" for name, reason in found.failed.items()]
                self.table.notes = [*failures, *found.warnings]
                self.notes.say(self.table.notes[:3])
