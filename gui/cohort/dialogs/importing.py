"""One dialog from a folder of scans and a spreadsheet to a cohort that is being evaluated."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, cast

from PySide6.QtWidgets import QScrollArea, QWidget

from engine.api.cohorts import Goal, is_cohort
from engine.api.cohorts.adding import Selection, add, plan
from engine.api.cohorts.labelling import AmbiguityError, Labelling, TableOptions, relabel
from engine.compute.progress import Progress
from gui.cohort.dialogs.filling import (
    ask_table,
    begin,
    fill_with,
    folder_beside,
    objection_to,
    preview_timer,
)
from gui.cohort.dialogs.importing_question import QuestionBox, or_question
from gui.cohort.state import OpenCohort
from gui.state.jobs import Answer
from gui.widgets.controls import Choice, button, column, row
from gui.widgets.dialogs import ask_folder
from gui.widgets.forms import Form, PathField, text_field
from gui.widgets.pending import Pending
from gui.widgets.series_filters import ProtocolFields
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, Notes, as_caption
from gui.worker.process import api_task, publish

Purpose = Literal["create", "add", "label"]

TITLES: dict[Purpose, tuple[str, str]] = {
    "create": ("New cohort", "Create and evaluate"),
    "add": ("Add scans", "Add"),
    "label": ("Load labels", "Load"),
}
ADVICE = "Scans are referred to, never copied or changed. Names and birth dates are not stored."
USUAL_SUBJECT = "Automatic: a column of people, their folders, BIDS or PatientID"
NO_TARGET = "Nothing yet"
TAKEN = ("Best of each study", "All series")
WARNINGS_SHOWN = 3


class ImportDialog(Form):
    def __init__(self, cohort: OpenCohort, purpose: Purpose, evaluate: Callable[[], None]) -> None:
        self._cohort, self._purpose, self._evaluate = cohort, purpose, evaluate
        self.previewing: Answer[Labelling | AmbiguityError] = Answer(cohort.session.jobs, "batch")
        self._listed: Labelling | None = None
        hint = "DICOM, NIfTI or BIDS. Not needed if the spreadsheet has a path column."
        self.scans = PathField("The folder that holds the scans", ask_folder, hint)
        self.sheet = PathField(
            "The labels, one row a person, visit or scan", ask_table, "CSV, TSV or XLSX"
        )
        self.id_column = Choice("The column that names each scan", self._wait, ["Automatic"])
        tip = "A regular expression for the part of a scan's name that the id column holds"
        self.pattern = text_field(tip, hint=r"The whole name. \d+ takes its first number.")
        tip = "The column that tells which scans are of one person. It is stored only as a hash."
        self.subject = Choice(tip, self._wait, [USUAL_SUBJECT])
        self.target = Choice("The column to evaluate once the scans are in", str)
        self.target.setPlaceholderText(NO_TARGET)
        self.folder = PathField("A new folder, where the cohort is kept", ask_folder)
        matching = row((self.id_column, 2), Label("Pattern", "muted"), (self.pattern, 4))
        self.protocol = ProtocolFields(partial(self._wait, None))
        self.number = text_field("Take only the series of this number or id", hint="Any")
        self.taken = Choice("Which of the series that pass to take", self._wait, TAKEN)
        self._series = row((self.protocol, 7), Label("No.", "muted"), (self.number, 1), self.taken)
        fields: list[tuple[str, QWidget]] = []
        if purpose != "label":
            fields += [("Scans", self.scans), ("Series", self._series)]
        fields += [("Spreadsheet", self.sheet), ("Id column", matching)]
        fields += [("Subject", self.subject), ("Predict", self.target)]
        if purpose == "create":
            fields.append(("Keep it in", self.folder))
        self.summary, self.notes = Label(wrap=True), Notes()
        self.refusal = Label(role="warning", wrap=True)
        self.better = button("", "Match the scans in this way", self._take_suggestion, "link")
        self.better.setAutoDefault(False)
        self.table = TableView("preview", "Each scan with the labels that it will get")
        self.question = QuestionBox(lambda: self._wait(None))
        self._matches = column(self.summary, self.notes, self.better, (self.table, 1))
        self._room = QWidget()
        self.pending = Pending(column(self.question, (self._matches, 1), (self._room, 1)))
        preview = QScrollArea(widgetResizable=True)  # On a low screen, the buttons stay in reach.
        preview.setWidget(self.pending)
        title, action = TITLES[purpose]
        super().__init__(
            cohort.window,
            title,
            ADVICE,
            fields,
            (action, self._start),
            self.refusal,
            (preview, 1),
        )
        self.resize(780, 600)
        self._suggested = ""
        self._typing = preview_timer(self, self.previewing, self._preview, self._reflect)
        for line in (self.scans.line, self.sheet.line, self.pattern, self.number):
            line.textChanged.connect(self._wait)
        self.sheet.line.textChanged.connect(lambda: self.id_column.reflect(0, ["Automatic"]))
        self.sheet.line.textChanged.connect(lambda: self.subject.reflect(0, [USUAL_SUBJECT]))
        for field in (self.scans, self.sheet):
            field.line.textChanged.connect(self.question.forget)
        self.folder.line.textChanged.connect(self._reflect)
        self._reflect()

    @property
    def _selection(self) -> TableOptions:
        def chosen(choice: Choice) -> str | None:
            return choice.currentText() if choice.currentIndex() > 0 else None

        options: dict[str, Any] = {
            "id_column": chosen(self.id_column),
            "id_pattern": self.pattern.text() or None,
            "subject": chosen(self.subject),
        }
        replies = {k: v for k, v in self.question.options.items() if options.get(k) is None}
        return cast(TableOptions, options | replies)

    @property
    def _filtered(self) -> Selection:
        """The `_selection` with the filters, which apply to new scans."""
        wanted = self.protocol.chosen
        return Selection(
            **self._selection,
            max_thickness=wanted.max_thickness_mm,
            kernel=wanted.kernel,
            contrast=wanted.contrast,
            series=self.number.text().strip() or None,
            all_series=self.taken.currentIndex() > 0,
        )

    def _labelling(self, *, dry_run: bool) -> Callable[[Progress], Labelling]:
        """Return the task that matches the table with the cohort's scans, or with new ones."""
        folder, table = self._cohort.folder, self.sheet.path
        if self._purpose == "label" and folder and table:
            return api_task(relabel, folder, table, dry_run=dry_run, **self._selection)
        folder = self.folder.path if self._purpose == "create" else folder
        return api_task(plan, self.scans.path or (), table=table, folder=folder, **self._filtered)

    def _wait(self, change: object) -> None:
        self.go.setEnabled(False)
        self._typing.start()

    def _preview(self) -> None:
        if source := self.scans.path or self.sheet.path:
            if self._purpose == "create" and self.folder.line.text() == self._suggested:
                self._suggested = str(folder_beside(source))
                self.folder.line.setText(self._suggested)
            key = self.scans.path, self.sheet.path, *self._filtered.items()
            task = partial(or_question, self._labelling(dry_run=True))
            self.previewing.ask(key, "Looking for scans", task)
        else:
            self.previewing.clear()
        self._reflect()

    def _reflect(self) -> None:
        answer = self.previewing.value
        found = answer if isinstance(answer, Labelling) else None
        self.question.ask(answer if isinstance(answer, AmbiguityError) else None)
        self._matches.setVisible(found is not None)
        self._room.setVisible(found is None)
        self.refusal.say(objection_to(self.folder.path))
        placed = self._purpose != "create" or (self.folder.path and not self.refusal.text())
        self.go.setEnabled(
            bool(found and found.is_usable and placed) and not self._typing.isActive()
        )
        if self.previewing.state == "empty":
            wanted = "spreadsheet" if self._purpose == "label" else "scans and their spreadsheet"
            self.pending.show_empty("", f"Choose the {wanted}. You will see how they match.")
            return
        self.pending.show_answer(self.previewing, "This cannot be used")
        if found is None or found is self._listed:
            return
        self._listed, advice = found, found.join.advice if found.join else ""
        self.summary.setText(found.sentence)
        self.notes.say([note for note in found.warnings if note != advice][:WARNINGS_SHOWN])
        self.better.setText(as_caption(f"{advice} Use it."))
        self.better.setVisible(bool(advice))
        rows = found.rows().rows
        self.table.show_rows(list(map(Column, ("Scan", "State", "Subject", *found.columns))), rows)
        self.id_column.reflect(self.id_column.currentIndex(), ["Automatic", *found.table_columns])
        self.subject.reflect(self.subject.currentIndex(), [USUAL_SUBJECT, *found.table_columns])
        hint = "Choose a column" if found.targets else "No column has enough labels"
        self.target.setPlaceholderText(hint if found.columns else NO_TARGET)
        targets, before = list(found.targets), self.target.currentText()
        shown = before if before in targets else found.proposed_target
        self.target.reflect(targets.index(shown) if shown else -1, targets)

    def _take_suggestion(self) -> None:
        if (found := self._listed) and found.join and found.join.suggestions:
            join, _ = found.join.suggestions[0]
            self.id_column.setCurrentText(join.id_column or "")
            self.pattern.setText(join.id_pattern or "")

    def _start(self) -> None:
        cohort, session = self._cohort, self._cohort.session
        goal = Goal(self.target.currentText()) if self.target.currentText() else None
        if self._purpose == "create" and (folder := self.folder.path):
            begin(cohort, folder, goal)
            self._evaluate()
        elif goal:
            cohort.aim_at(goal)
        assert cohort.folder is not None
        if self._purpose == "label":
            task = self._labelling(dry_run=False)
            cohort.change("Loading labels", task, lambda done: cohort.window.tell(done.sentence))
            return
        is_new = not is_cohort(cohort.folder)
        adding = api_task(
            add,
            cohort.folder,
            self.scans.path or (),
            table=self.sheet.path,
            kind=session.kind if is_new else None,
            preset=session.preset if is_new else None,
            seed=session.seed if is_new else None,
            on_scan=publish,
            **self._filtered,
        )
        fill_with(cohort, adding)
