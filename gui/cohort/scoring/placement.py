"""The scan on screen against the open cohort, kept up to date as either changes."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from engine.cohort.index import checksum
from engine.methods import KIND_NAMES
from gui.cohort.scoring import placement_tasks as tasks
from gui.cohort.scoring.placement_tasks import Heat, Near, Painting, Scored, Subject, Within
from gui.cohort.state import LingeringAnswer, OpenCohort
from gui.state.jobs import Answer
from gui.state.loading import Analysed
from gui.state.scan import OpenScan


class CohortPlacement(QObject):
    """Its subject is the scan in View, A in Compare, and the chosen member in Cohort."""

    changed = Signal()

    def __init__(self, cohort: OpenCohort) -> None:
        super().__init__(cohort)
        self.cohort, self.session, jobs = cohort, cohort.session, cohort.session.jobs
        self.scan: OpenScan | None = None
        self.subject: Subject | None = None
        # Why there is no subject.
        self.obstacle = ""
        self.part: int | None = None
        self.region_name = ""
        self._within: Within | None = None
        self.neighbours: LingeringAnswer[tuple[Near, ...]] = LingeringAnswer(jobs)
        self.score: Answer[Scored] = Answer(jobs, "cohort")
        self.heat: Answer[Heat] = Answer(jobs, "analysis")
        self.similar: Answer[tuple[Near, ...]] = Answer(jobs, "cohort")
        self.patches: Answer[dict[str, NDArray[np.uint8]]] = Answer(jobs, "batch")
        self._advancing = self._stale = False
        for source in (self.neighbours, self.score, self.heat, self.similar, self.patches):
            source.changed.connect(self._advance)
        cohort.changed.connect(self._advance)
        self.session.changed.connect(self._advance)

    @property
    def name(self) -> str:
        return self.scan.name if self.scan else self.cohort.chosen or ""

    @property
    def painting(self) -> Painting | None:
        scan, explanation = self.scan, self.score.value.explanation if self.score.value else None
        if not (explanation and scan and scan.volume and scan.analysed):
            return None
        analysed = scan.analysed
        arrays, mask = analysed.signature.arrays, analysed.images.get("mask")
        painting = Painting(analysed.recipe, arrays, scan.volume, mask, explanation.shares)
        return painting if self._is_alike(analysed) else None

    def choose_part(self, part: int | None) -> None:
        self.part = part
        self._advance()

    def search_within(self, name: str, within: Within | None) -> None:
        """Rank the neighbours on a region alone, or with None on the whole scan again."""
        self.region_name, self._within = name, within
        self._advance()

    def _advance(self) -> None:
        """Asking changes the answers, which call here again: go round until nothing moves."""
        self._stale = True
        if self._advancing:
            return
        self._advancing = True
        try:
            while self._stale:
                self._stale = False
                self._find_subject()
                self._ask_score()
                self._ask_neighbours()
                self._ask_heat()
                self._ask_similar()
        finally:
            self._advancing = False
        self.changed.emit()

    def _is_alike(self, analysed: Analysed) -> bool:
        snapshot = self.cohort.snapshot
        return snapshot is not None and analysed.recipe.same_as(snapshot.recipe)

    def _find_subject(self) -> None:
        self.scan = self.session.shown[0] if self.session.shown else None
        found = self._subject_or_obstacle()
        subject, self.obstacle = (None, found) if isinstance(found, str) else (found, "")
        if subject != self.subject:
            self.subject, self.part = subject, None

    def _subject_or_obstacle(self) -> Subject | str:
        cohort, scan = self.cohort, self.scan
        if cohort.kind is None:
            return f"{cohort.coming or 'Reading the cohort'}…"
        if scan is None:
            if (entry := cohort.entry) is None:
                return "Choose a scan in the list to see its score and its neighbours."
            return Subject(entry.id) if entry.slot else entry.failure or "It is not analysed yet."
        if scan.kind not in (None, cohort.kind):
            return f"A {KIND_NAMES[cohort.kind]} cohort says nothing of this scan. Open another."
        member, analysed = cohort.member_of(scan), scan.analysed
        if analysed and self._is_alike(analysed):
            made = checksum(np.ascontiguousarray(analysed.signature.features).data)
            if member and member.slot and member.slot.checksum == made:
                return Subject(member.id)
            series, name = scan.source.series, member.id if member else None
            return Subject(scan.source.path, series, name, made, analysed.signature)
        if scan.obstacle and scan.obstacle.state in ("failed", "cancelled"):
            return "The scan must be analysed first."
        if stored := cohort.stored_as(scan):
            return Subject(stored[1])
        return "Waiting for the analysis…"

    def _ask_neighbours(self) -> None:
        snapshot = self.cohort.snapshot
        if not (
            snapshot
            and self.subject
            and (self.cohort.settled_revision or snapshot.having("analysed"))
        ):
            return self.neighbours.clear()
        task = partial(tasks.find_neighbours, snapshot.folder, self.subject, self._within)
        about, key = (snapshot.folder, self.subject), (snapshot.revision, self._within)
        return self.neighbours.ask_about(about, key, "Searching", task)

    def _ask_score(self) -> None:
        cohort, goal = self.cohort, self.cohort.goal
        if not (
            cohort.folder and cohort.kind and self.subject and goal and cohort.settled_revision
        ):
            return self.score.clear()
        parts = cohort.parts[cohort.kind]
        task = partial(tasks.find_score, cohort.folder, self.subject, goal, parts)
        return self.score.ask((cohort.settled_revision, self.subject, goal), "Scoring", task)

    def _ask_heat(self) -> None:
        painting, scored = self.painting, self.score.value
        if not (painting and scored and scored.heat_reach and self.scan):
            return self.heat.clear()
        key = self.score.key, id(self.scan.analysed)
        if self.session.workspace == "view":
            task = partial(tasks.paint_heat, painting, scored.heat_reach)
            self.heat.ask(key, "Painting the heat map", task)
        elif key != self.heat.key:
            self.heat.clear()
        return None

    def _ask_similar(self) -> None:
        cohort, goal, part = self.cohort, self.cohort.goal, self.part
        if cohort.folder and cohort.kind and self.subject and goal and part is not None:
            parts = cohort.parts[cohort.kind]
            task = partial(tasks.find_similar, cohort.folder, self.subject, goal, parts, part)
            self.similar.ask((self.score.key, part), "Finding similar regions", task)
        else:
            self.similar.clear()
        if cohort.folder and (regions := self.similar.value) and regions[0].centre_mm:
            picturing = partial(tasks.picture_regions, cohort.folder, regions)
            self.patches.ask(regions, "Reading similar regions", picturing)
        else:
            self.patches.clear()
