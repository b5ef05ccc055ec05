"""The two brains in Compare: their matching, and the level, cell and region that are chosen."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QObject, QSignalBlocker, Signal

from engine.api.comparing_result import BrainComparison, PyramidComparison
from engine.method import Signature
from engine.scans.volume import Volume
from gui.brain.compare.tasks import PicturedBrains, match
from gui.cohort.feature import Cohorts
from gui.state.jobs import Answer
from gui.state.scan import OpenScan

STAGES = {
    "differences": "What the other brain has nothing like nearby, once both are aligned",
    "original": "The scan as it was read",
    "aligned": "Stripped, corrected for bias, and aligned with the template",
    "filtered": "Smoothed, with its edges kept",
    "edges": "Canny edges, brighter where they are stronger",
    "codes": "Edges, coloured by their orientation and curvature",
}
# Through the bodies of the lateral ventricles, as parts of the template's grid.
START_ZYX = (0.545, 0.42, 0.45)


def _latest(answer: Answer[PicturedBrains]) -> PicturedBrains | None:
    return answer.partial if isinstance(answer.partial, PicturedBrains) else answer.value


class BrainPair(QObject):
    changed = Signal()

    def __init__(self, cohorts: Cohorts) -> None:
        super().__init__(cohorts)
        self.cohorts, self.session = cohorts, cohorts.window.session
        self.matching: Answer[PicturedBrains] = Answer(self.session.jobs, "analysis")
        # From the cohort's stored signatures, while a member is still being read.
        self._stored: Answer[PicturedBrains] = Answer(self.session.jobs, "cohort")
        self.scans: tuple[OpenScan, ...] = ()
        self.stage, self._level = "differences", 4
        # As parts of the template's grid, from 0 to 1.
        self.point = np.array(START_ZYX)
        self.region: frozenset[int] = frozenset()
        self._visited = -1
        # The pair whose largest difference has been gone to.
        self._opened: tuple[OpenScan, ...] = ()
        self.matching.changed.connect(self._open_on_answer)
        self._stored.changed.connect(self._open_on_answer)
        self.session.changed.connect(self._follow)
        cohorts.cohort.changed.connect(self._follow)
        self._follow()

    @property
    def comparison(self) -> BrainComparison | None:
        found = self.matching.value or _latest(self._stored) or _latest(self.matching)
        return found.comparison if found else None

    @property
    def is_mapped(self) -> bool:
        """Whether the comparison is whole. The matching comes before the map of differences."""
        return bool(self.matching.value or self._stored.value)

    @property
    def matched(self) -> PyramidComparison | None:
        return self.comparison.matching if self.comparison else None

    @property
    def shows_method(self) -> bool:
        """Whether the pyramid is on screen, rather than the answer."""
        return self.stage != "differences"

    @property
    def level(self) -> int:
        return min(self._level, len(self.matched.levels) - 1) if self.matched else self._level

    @property
    def cell(self) -> int | None:
        """The cell at the chosen point and level, if the pyramid has one there."""
        if (matched := self.matched) is None:
            return None
        there = (matched.positions_zyx == (self.point * 2**self.level).astype(int)).all(axis=1)
        cells = np.flatnonzero(there & (matched.cell_levels == self.level))
        return int(cells[0]) if len(cells) else None

    @property
    def can_search(self) -> bool:
        return self.cohorts.cohort.kind == "brain" and self.matched is not None

    def images(self, side: int) -> Mapping[str, Volume]:
        """Return one scan's image at each stage that is known so far."""
        scan, stored = self.scans[side], _latest(self._stored)
        if scan.analysed and scan.volume:
            return {**scan.analysed.images, "original": scan.volume}
        early = {
            "original": scan.volume,
            "aligned": stored and stored.aligned[side],
        }
        return {name: volume for name, volume in early.items() if volume}

    def set_stage(self, stage: str) -> None:
        self.stage = stage
        self.changed.emit()

    def step_stage(self, steps: int) -> None:
        names = list(STAGES)
        self.set_stage(names[(names.index(self.stage) + steps) % len(names)])

    def set_level(self, level: int) -> None:
        self._level = level
        self.changed.emit()

    def move_to(self, point: ArrayLike) -> None:
        self.point = np.clip(point, 0, np.nextafter(1, 0))
        self.changed.emit()

    def go_to_region(self, number: int) -> None:
        """Go to where one of the comparison's `structures` differs most."""
        if (found := self.comparison) and found.difference:
            grid = found.difference.maps[0].grid
            index = grid.patient_mm_to_index(found.structures[number].centre_mm)
            self.move_to((index + 0.5) / grid.shape)

    def next_worst(self) -> None:
        """Go to this level's least alike cell or, from there, to the next least alike."""
        if matched := self.matched:
            self.stage = self.stage if self.shows_method else "codes"
            cells = np.flatnonzero(matched.cell_levels == self.level)
            order = cells[np.argsort(-matched.mismatch[cells])].tolist()
            place = (
                order.index(self.cell) + 1
                if self.cell == self._visited and self.cell in order
                else 0
            )
            self._visited = order[place % len(order)]
            self.move_to((matched.positions_zyx[self._visited] + 0.5) / 2**self.level)

    def toggle_cell(self) -> None:
        if self.can_search and (cell := self.cell) is not None:
            self.search(self.region ^ {cell})

    def search_ventricles(self) -> None:
        if self.can_search and self.matched:
            self.search(self.matched.regions["ventricles"])

    def search(self, cells: frozenset[int]) -> None:
        """Rank the cohort on these cells alone. None at all is the whole brain."""
        self.region = cells
        self.cohorts.views.placing.search_within(cells)
        self.changed.emit()

    def _open_on_answer(self) -> None:
        if self.is_mapped and (found := self.comparison) and self._opened != self.scans:
            self._opened = self.scans
            if found.structures and not self.shows_method:
                self.go_to_region(0)
        self.changed.emit()

    def _follow(self) -> None:
        with QSignalBlocker(self):  # Or the old pair's matching would show under the new names.
            self._ask()
        self.changed.emit()

    def _ask(self) -> None:
        session, cohort = self.session, self.cohorts.cohort
        if self.region and cohort.kind != "brain":
            self.search(frozenset())
        shown = session.shown
        is_brains = len(shown) == 2 and {scan.kind for scan in shown} - {None} == {"brain"}
        if not is_brains and session.pair == self.scans:
            return
        self.scans = shown if is_brains else ()
        if self.scans and (analysed := session.analysed_pair):
            task = partial(match, analysed[0].recipe, [each.signature for each in analysed])
            self.matching.ask(tuple(each.signature for each in analysed), "Matching", task)
        else:
            self.matching.clear()
        sides = [side for scan in self.scans if (side := self._stored_side(scan))]
        if cohort.snapshot and len(sides) == 2 and not session.analysed_pair:
            task = partial(match, cohort.snapshot.recipe, sides)
            self._stored.ask(self._stored_key, "Matching", task)
        elif self._stored.key != self._stored_key or self.matching.state == "done":
            self._stored.clear()

    @property
    def _stored_key(self) -> tuple[object, ...]:
        return (self.cohorts.cohort.folder, *(scan.source for scan in self.scans))

    def _stored_side(self, scan: OpenScan) -> Signature | tuple[Path, str] | None:
        cohort = self.cohorts.cohort
        if not cohort.snapshot or cohort.kind != "brain":
            return None
        if scan.analysed and scan.analysed.recipe.same_as(cohort.snapshot.recipe):
            return scan.analysed.signature
        return cohort.stored_as(scan)
