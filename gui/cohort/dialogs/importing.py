"""One dialog from a folder of scans and a spreadsheet to a cohort that is being evaluated."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from engine.cohort.adding import Added
from engine.cohort.choices import AS_STORED, Choices
from engine.cohort.index import is_cohort
from engine.cohort.intake.joining import Join
from engine.cohort.prediction.evaluation_data import Goal
from engine.cohort.writer import check_room_for_cohort
from engine.compute.progress import Progress
from engine.errors import InputError
from gui.cohort.dialogs import importing_tasks as tasks
from gui.cohort.dialogs.forms import Form, PathField, text_field
from gui.cohort.dialogs.importing_tasks import Intake, Preview
from gui.cohort.state import OpenCohort
from gui.state.jobs import Answer
from gui.widgets.controls import Choice, button, column, row
from gui.widgets.dialogs import ask_file, ask_folder
from gui.widgets.pending import Pending
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, Notes, as_caption

Purpose = Literal["create", "add", "label"]

TITLES: dict[Purpose, tuple[str, str]] = {
    "create": ("New cohort", "Create and evaluate"),
    "add": ("Add scans", "Add"),
    "label": ("Load labels", "Load"),
}
ADVICE = "Scans are referred to, never copied or changed. Names and birth dates are not stored."
TABLE_FILES = "Tables (*.csv *.tsv *.txt *.xlsx);;All files (*)"
USUAL_SUBJECT = "Automatic: a column called subject, the BIDS name, or PatientID"
TYPING_MS = 300
WARNINGS_SHOWN = 3

ask_table = partial(ask_file, filters=TABLE_FILES)


class ImportDialog(Form):
    def __init__(self, cohort: OpenCohort, purpose: Purpose, evaluate: Callable[[], None]) -> None:
        self._cohort, self._purpose, self._evaluate = cohort, purpose, evaluate
        self.previewing: Answer[Preview] = Answer(cohort.session.jobs, "batch")
        hint = "DICOM, NIfTI or BIDS. Not needed if the spreadsheet has a path column."
        self.scans = PathField("The folder that holds the scans", ask_folder, hint)
        self.sheet = PathField("The labels, one row a scan", ask_table, "CSV, TSV or XLSX")
        self.id_column = Choice("The column that names each scan", self._wait, ["Automatic"])
        tip = "A regular expression for the part of a scan's name that the id column holds"
        self.pattern = text_field(tip, hint=r"The whole name. \d+ takes its first number.")
        tip = "The column that tells which scans are of one person, who is never tested on themself"
        self.subject = Choice(tip, self._wait, [USUAL_SUBJECT])
        self.target = Choice("The column to evaluate once the scans are in", str)
        self.folder = PathField("A new folder, where the cohort is kept", ask_folder)
        matching = row((self.id_column, 2), Label("Pattern", "muted"), (self.pattern, 4))
        fields: list[tuple[str, QWidget]] = [("Scans", self.scans)] * (purpose != "label")
        fields += [("Spreadsheet", self.sheet), ("Id column", matching)]
        fields += [("Subject", self.subject)] * (purpose != "label") + [("Predict", self.target)]
        fields += [("Keep it in", self.folder)] * (purpose == "create")
        self.summary, self.notes = Label(wrap=True), Notes()
        self.refusal = Label(role="warning", wrap=True)
        self.better = button("", "Match the scans in this way", self._take_suggestion, "link")
        self.better.setAutoDefault(False)
        self.table = TableView("preview", "Each scan with the labels that it will get")
        self.pending = Pending(column(self.summary, self.notes, self.better, (self.table, 1)))
        title, action = TITLES[purpose]
        super().__init__(
            cohort.window,
            title,
            ADVICE,
            fields,
            (action, self._start),
            self.refusal,
            (self.pending, 1),
        )
        self.resize(780, 600)
        self._suggested = ""
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self._typing.timeout.connect(self._preview)
        for line in (self.scans.line, self.sheet.line, self.pattern):
            line.textChanged.connect(self._wait)
        self.sheet.line.textChanged.connect(lambda: self.id_column.reflect(0, ["Automatic"]))
        self.sheet.line.textChanged.connect(lambda: self.subject.reflect(0, [USUAL_SUBJECT]))
        self.folder.line.textChanged.connect(self._reflect)
        self.previewing.changed.connect(self._reflect)
        self.finished.connect(self.previewing.clear)
        self._reflect()

    @property
    def intake(self) -> Intake:
        named = self.id_column.currentText() if self.id_column.currentIndex() > 0 else None
        join = Join(named, self.pattern.text() or None)
        member_of = self._cohort.folder if self._purpose == "label" else None
        subject = self.subject.currentText() if self.subject.currentIndex() > 0 else None
        return Intake(self.scans.path, self.sheet.path, join, member_of, subject)

    def _wait(self, change: object) -> None:
        self.go.setEnabled(False)
        self._typing.start()

    def _preview(self) -> None:
        intake = self.intake
        if source := intake.scans or intake.table:
            if self._purpose == "create" and self.folder.line.text() == self._suggested:
                self._suggested = str(_beside(source))
                self.folder.line.setText(self._suggested)
            self.previewing.ask(intake, "Looking for scans", partial(tasks.preview, intake))
        else:
            self.previewing.clear()
        self._reflect()

    def _reflect(self) -> None:
        found = self.previewing.value
        self.refusal.say(_objection_to(self.folder.path))
        placed = self._purpose != "create" or (self.folder.path and not self.refusal.text())
        self.go.setEnabled(
            bool(found and found.is_usable and placed) and not self._typing.isActive()
        )
        if self.previewing.state == "empty":
            wanted = "spreadsheet" if self._purpose == "label" else "scans and their spreadsheet"
            self.pending.show_empty("", f"Choose the {wanted}. You will see how they match.")
            return
        self.pending.show_answer(self.previewing, "This cannot be used")
        if found is None or found.rows is self.table.rows:
            return
        self.summary.setText(found.summary)
        # Advice on a command's options has its button here.
        self.notes.say([note for note in found.warnings if note[:2] != "--"][:WARNINGS_SHOWN])
        self.table.show_rows(
            list(map(Column, ("Scan", "State", "Subject", *found.columns))), found.rows
        )
        self.id_column.reflect(self.id_column.currentIndex(), ["Automatic", *found.id_columns])
        self.subject.reflect(self.subject.currentIndex(), [USUAL_SUBJECT, *found.id_columns])
        self.target.setPlaceholderText("No column has enough labels" * bool(found.columns))
        targets, before = list(found.targets), self.target.currentText()
        self.target.reflect(targets.index(before) if before in targets else 0, targets)
        self.better.setVisible(found.suggestion is not None)
        if found.suggestion:
            join, count = found.suggestion
            pattern = f" and the pattern {join.pattern}" if join.pattern else ""
            self.better.setText(as_caption(f"Use the column {join.column}{pattern}: {count} match"))

    def _take_suggestion(self) -> None:
        if (found := self.previewing.value) and found.suggestion:
            join = found.suggestion[0]
            self.id_column.setCurrentText(join.column or "")
            self.pattern.setText(join.pattern or "")

    def _start(self) -> None:
        cohort, intake, choices = self._cohort, self.intake, AS_STORED
        goal = Goal(self.target.currentText()) if self.target.currentText() else None
        if self._purpose == "create" and (folder := self.folder.path):
            if not is_cohort(folder):
                choices = Choices(cohort.session.kind, cohort.session.preset, cohort.session.seed)
            begin(cohort, folder, goal)
            self._evaluate()
        elif goal:
            cohort.aim_at(goal)
        assert cohort.folder is not None
        if intake.member_of and intake.table:
            task = partial(tasks.load_labels, cohort.folder, intake.table, intake.join)
            cohort.change(
                "Loading labels", task, lambda n: cohort.window.tell(f"Scans labelled: {n}")
            )
        else:
            fill_with(cohort, partial(tasks.add, cohort.folder, intake, choices))


def _objection_to(folder: Path | None) -> str:
    try:
        if folder and not is_cohort(folder):
            check_room_for_cohort(folder)
    except (InputError, OSError) as refusal:
        return str(refusal)
    return ""


def _beside(source: Path) -> Path:
    parent = source.parent if os.access(source.parent, os.W_OK) else Path.home()
    return parent / f"{source.stem}-cohort"


def begin(cohort: OpenCohort, folder: Path, goal: Goal | None = None) -> None:
    cohort.open(folder, goal, coming="Adding the first scans")
    cohort.window.preferences.remember_opened(folder)
    cohort.session.show("cohort")


def fill_with(cohort: OpenCohort, task: Callable[[Progress], Added]) -> None:
    cohort.change("Adding scans", task, partial(_report, cohort), fills=True)


def _report(cohort: OpenCohort, outcome: Added) -> None:
    news = f"Added {len(outcome.added)}, skipped {len(outcome.skipped)} already done, "
    cohort.window.tell(f"{news}{len(outcome.failed)} failed.")
    if outcome.failed:
        table = TableView(
            "failed-scans", "Point at a reason to read all of it. Right-click to export."
        )
        rows = [(scan.id, scan.reason) for scan in outcome.failed]
        table.show_rows([Column("Scan"), Column("Reason")], rows)
        reason = Label(rows[0][1], "warning", wrap=True)
        table.chosen.connect(lambda row: reason.setText(rows[row][1]))
        advice = f"{news}and these failed. Mend them and add them again, or go on without them."
        form = Form(
            cohort.window, "Some scans failed", advice, [], ("Go on", str), (table, 1), reason
        )
        form.dismiss.hide()
        form.resize(720, 380)
        form.open()


def ask_feature_table(cohort: OpenCohort) -> None:
    sheet = PathField("One row an instance: bag id, label, features", ask_table, "CSV, TSV or XLSX")
    folder = PathField("A new folder, where the cohort is kept", ask_folder)
    sheet.line.textChanged.connect(lambda: folder.set_path(sheet.path and _beside(sheet.path)))

    def create() -> None:
        if sheet.path and folder.path:
            begin(cohort, folder.path)
            fill_with(cohort, partial(tasks.add_feature_table, folder.path, sheet.path))

    advice = "Each bag of feature vectors stands in for a scan."
    fields = [("Table", sheet), ("Keep it in", folder)]
    form = Form(cohort.window, "Cohort from a feature table", advice, fields, ("Create", create))
    form.require(folder.line)
    form.open()
