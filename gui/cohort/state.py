"""The open cohort: what it holds, what is predicted, and which of its scans is chosen."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from PySide6.QtCore import QObject, QTimer, Signal
from xxhash import xxh3_64_hexdigest

from engine.api.cohorts import Entry, Goal, is_cohort
from engine.api.cohorts.contents import CohortContents, change_mark, describe, is_outdated
from engine.api.examining import ScanRef
from engine.compute.progress import Progress
from engine.method import Kind
from gui.cohort.workspace.shading import ShadedMap
from gui.shell.window import MainWindow
from gui.state.jobs import Answer, Job, LingeringAnswer
from gui.state.scan import OpenScan
from gui.worker.process import api_task

Result = TypeVar("Result")

# While scans are being added, the views catch up this often.
CATCH_UP_MS = 1500
# How often the window looks whether another program has changed the cohort. It asks the disk,
# because a network drive sends no notice.
WATCH_MS = 1000


class OpenCohort(QObject):
    changed = Signal()
    # The ids under the pointer in one view, which the others mark too.
    pointed = Signal(tuple)
    # A scan was wanted whose files have moved.
    relink_wanted = Signal()
    # An outdated cohort has met a scan that it does not hold.
    rebuild_wanted = Signal()

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.session = window, window.session
        self.folder: Path | None = None
        self.snapshot: CohortContents | None = None
        self.reading: LingeringAnswer[CohortContents] = LingeringAnswer(self.session.jobs)
        self.layout: LingeringAnswer[ShadedMap] = LingeringAnswer(self.session.jobs)
        # What is predicted: the user's choice, or until there is one the first likely column.
        self.goal: Goal | None = None
        self._guess: Goal | None = None
        self.chosen: str | None = None
        # The batch that is adding scans, and the last revision that none was changing.
        self.filling: Job | None = None
        self.settled_revision: str | None = None
        self._writes: list[Job] = []
        # Said while there is no folder to read yet.
        self.coming = ""
        self._readings = 0
        self._read_at: object = None
        self._outdated: Answer[bool] = Answer(self.session.jobs, "batch")
        self._rebuild_offered = False
        self._by_path: dict[Path, list[Entry]] = {}
        self._given_masks: WeakSet[OpenScan] = WeakSet()
        self._followed: OpenScan | None = None
        self._unopened: OpenScan | None = None
        self._catch_up = QTimer(self, singleShot=True, interval=CATCH_UP_MS)
        self._catch_up.timeout.connect(self._refresh_if_idle)
        self._watch = QTimer(self, interval=WATCH_MS)
        self._watch.timeout.connect(self._refresh_if_changed)
        self.reading.changed.connect(self._note_reading)
        self._outdated.changed.connect(self._note_outdated)
        self.session.changed.connect(self._follow_session)
        # A result may already come from a cohort that has changed since the last look.
        self.session.jobs.succeeded.connect(self._refresh_if_changed)
        self.session.stored_as = self.stored_as
        window.report_context = self._report_options
        window.protected.append(lambda: self.snapshot.inputs if self.snapshot else ())

    @property
    def kind(self) -> Kind | None:
        return self.snapshot.recipe.settings.kind if self.snapshot else None

    @property
    def entry(self) -> Entry | None:
        """The chosen scan."""
        return self.snapshot.entries.get(self.chosen) if self.snapshot and self.chosen else None

    @property
    def chosen_goal(self) -> Goal | None:
        """The goal, unless it is a guess. Only this one's labels may be shared or printed."""
        return None if self.goal is self._guess else self.goal

    @property
    def is_synthetic(self) -> bool:
        return self.snapshot is not None and self.snapshot.synthetic

    @property
    def is_outdated(self) -> bool:
        """Whether it can compare only its own scans, until it is rebuilt."""
        return bool(self._outdated.value)

    @property
    def can_rebuild(self) -> bool:
        """Whether it has scans to be rebuilt from, unlike a shared copy or a feature table."""
        return bool(self._by_path)

    @property
    def is_changing(self) -> bool:
        return self.reading.state == "busy" or any(job.outcome is None for job in self._writes)

    def open(self, folder: Path | None, goal: Goal | None = None, coming: str = "") -> None:
        """Open a cohort, or close it with None. One that is `coming` is read once it exists."""
        self.folder, self.goal, self.coming = folder, goal or self._remembered(folder), coming
        self.chosen = self.settled_revision = self.filling = self._followed = None
        self._rebuild_offered = False
        if folder:  # Its process starts while the views are being built.
            self.session.jobs.worker.warm_up("cohort", describe.__module__, ShadedMap.__module__)
        self._watch.start() if folder else self._watch.stop()
        for answer in (self.reading, self.layout, self._outdated):
            answer.clear()
        self._note_reading()
        if folder and not coming:
            self.refresh()

    def refresh(self) -> None:
        if self.folder and (not self.coming or is_cohort(self.folder)):
            self._readings, self._read_at = self._readings + 1, change_mark(self.folder)
            task = api_task(describe, self.folder)
            self.reading.ask_about(self.folder, self._readings, "Reading the cohort", task)

    def aim_at(self, goal: Goal) -> None:
        self.goal = goal
        self.window.preferences.store.setValue(self._goal_key(self.folder), goal.column)
        self.changed.emit()

    def choose(self, scan_id: str) -> None:
        if scan_id != self.chosen:
            self.chosen = scan_id
            self.changed.emit()
        entry = self.entry
        if (
            self.session.workspace == "cohort"
            and entry
            and entry.path
            and Path(entry.path).exists()
        ):
            self._make_current(scan_id)

    def _make_current(self, scan_id: str) -> None:
        """Select a member, so that View shows the scan just scored. It is not read until then."""
        session, before, listed = self.session, self._unopened, len(self.session.scans)
        if (scan := self.scan_of(scan_id)) and scan is not session.current:
            self._unopened = scan if len(session.scans) > listed else None
            session.select(scan)
            if before and before is not scan and before in session.scans and before.kind is None:
                session.close(before)

    def change(
        self,
        title: str,
        task: Callable[[Progress], Result],
        then: Callable[[Result], object] = str,
        *,
        fills: bool = False,
    ) -> None:
        """Run a task that writes to the cohort, and read it again however that ends."""
        folder = self.folder

        def end() -> None:
            if self.folder == folder:
                self.filling = None if self.filling is job else self.filling
                self.coming = ""
                if folder and is_cohort(folder):
                    self.refresh()
                else:
                    self.open(None)

        def end_then(report: Callable[[Any], object], outcome: object) -> None:
            end()
            report(outcome)

        job = self.session.jobs.submit(
            title,
            task,
            lane="batch",
            done=partial(end_then, then),
            failed=partial(end_then, self.window.refuse),
            cancelled=end,
            partial=lambda _: None if self._catch_up.isActive() else self._catch_up.start(),
            saves=not fills,  # Adding scans can take hours, and resumes.
        )
        self._writes = [*(other for other in self._writes if other.outcome is None), job]
        if fills:
            self.filling = job
        self.changed.emit()

    def member_of(self, scan: OpenScan) -> Entry | None:
        source = scan.source
        entries = self._by_path.get(source.path, ())
        return next((each for each in entries if source.series in (None, each.series)), None)

    def stored_as(self, scan: OpenScan) -> tuple[Path, str] | None:
        """The cohort and id under which a signature with this scan's mask is kept."""
        entry = self.member_of(scan)
        if self.folder and entry and entry.slot and entry.mask == str(scan.source.mask or ""):
            return self.folder, entry.id
        return None

    def scan_of(self, scan_id: str) -> OpenScan | None:
        """List a member among the open scans. If it has no image, tell the user why."""
        assert self.snapshot is not None
        entry = self.snapshot.entries[scan_id]
        if not entry.path:
            self.window.tell(f"This cohort keeps no image of {scan_id}, only its signature.")
        elif not Path(entry.path).exists():
            self.relink_wanted.emit()
        else:
            listed = (scan for scan in self.session.scans if self.member_of(scan) is entry)
            mask = Path(entry.mask) if entry.mask else None
            source = ScanRef(Path(entry.path), entry.series or None, mask, entry.id, self.folder)
            return next(listed, None) or self.session.add(source)
        return None

    def show(self, scan_id: str) -> None:
        self.choose(scan_id)
        if scan := self.scan_of(scan_id):
            self.session.open(scan.source)

    def compare(self, first: OpenScan | str, second: str) -> None:
        a = self.scan_of(first) if isinstance(first, str) else first
        if a and (b := self.scan_of(second)):
            self.session.compare(a, b) if a is not b else self.session.open(a.source)

    def label_of(self, scan_id: str) -> str:
        entry = self.snapshot.entries.get(scan_id) if self.snapshot else None
        return entry.labels.get(self.goal.column, "") if entry and self.goal else ""

    def _report_options(self) -> dict[str, object]:
        options: dict[str, object] = {"cohort": self.folder} if self.snapshot else {}
        if options and (goal := self.chosen_goal):
            options.update(target=goal.column, positive=goal.positive, as_classes=goal.as_classes)
        return options

    def _goal_key(self, folder: Path | None) -> str:
        return f"targets/{xxh3_64_hexdigest(os.fsencode(folder or ''))}"

    def _remembered(self, folder: Path | None) -> Goal | None:
        column = self.window.preferences.store.value(self._goal_key(folder))
        return Goal(column) if folder and isinstance(column, str) else None

    def _refresh_if_idle(self) -> None:
        if "busy" in (self.reading.state, self.layout.state):
            self._catch_up.start()
        elif self.filling:
            self.refresh()

    def _refresh_if_changed(self) -> None:
        """Read the cohort again if another program has written to it. All results then follow."""
        is_idle = not (self.coming or self.is_changing)
        if self.folder and is_idle and change_mark(self.folder) != self._read_at:
            self.refresh()

    def _note_outdated(self) -> None:
        self._follow_session()
        self.changed.emit()

    def _note_reading(self) -> None:
        snapshot = self.reading.shown
        if snapshot is not self.snapshot:
            self.snapshot, self._by_path = snapshot, {}
            for entry in snapshot.entries.values() if snapshot else ():
                if entry.path:
                    self._by_path.setdefault(Path(entry.path), []).append(entry)
        if snapshot and self.reading.state == "done" and not self.filling:
            self.settled_revision = snapshot.revision
            # First, since asking has the views draw, and they would do so for no goal.
            if not (self.goal and self.goal.column in snapshot.columns):
                self.goal = self._guess = Goal(snapshot.targets[0]) if snapshot.targets else None
            made_by = snapshot.folder, repr(snapshot.recipe.parameters)
            self._outdated.ask(
                made_by, "Checking the cohort", api_task(is_outdated, snapshot.folder)
            )
        if self.reading.state == "failed" and not self.session.attended:
            self.window.refuse(self.reading.message)
        self.window.note_cohort(is_open=self.folder is not None, synthetic=self.is_synthetic)
        self._follow_session()
        self.changed.emit()

    def _follow_session(self) -> None:
        session = self.session
        # An analysis under way is most likely by the same recipe, and is not thrown away.
        if not any(scan.analysing.state == "busy" for scan in session.scans):
            recipe = self.snapshot.recipe if self.snapshot and not self.is_outdated else None
            if recipe or session.recipe:
                session.use_recipe(recipe)
        for scan in session.shown:
            if (entry := self.member_of(scan)) and scan not in self._given_masks:
                self._given_masks.add(scan)
                if entry.mask and scan.source.mask is None:
                    session.add(replace(scan.source, mask=Path(entry.mask)))
                    session.show(session.workspace)
        last = session.shown[-1] if session.shown else None
        is_stranger = last and last.kind == self.kind and not self.member_of(last)
        if is_stranger and self.is_outdated and self.can_rebuild and not self._rebuild_offered:
            self._rebuild_offered = True
            if session.attended:
                self.rebuild_wanted.emit()
        if self.snapshot and last is not self._followed:
            self._followed = last
            if last:
                member = self.member_of(last)
                self.chosen = member.id if member else None
                self.changed.emit()
