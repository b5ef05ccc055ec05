"""The state of lung Compare: the pair's matching, the measure and the chosen pair of ROIs."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtGui import QColor

from engine.api.following import FollowUp, follow_measured
from gui.lung.tasks import PicturedMatch, match, match_stored, measures_of
from gui.state.jobs import Answer
from gui.state.scan import OpenScan
from gui.state.session import Session
from gui.theme import SEQUENTIAL, colour_at


@dataclass(frozen=True)
class Measure:
    title: str
    caption: str


MEASURES = {
    "assignment": Measure("One to one", "Each region has one partner, at the least total cost."),
    "min_sum": Measure("Many to one", "Each region takes its nearest, which others may take too."),
    "hausdorff": Measure("Hausdorff", "The region with the worst best partner decides alone."),
    "sum": Measure("All pairs", "Every region of A (rows) against every region of B (columns)."),
}


class Comparing(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.matching: Answer[PicturedMatch] = Answer(session.jobs)
        # From a member's stored signature, until its own analysis is matched.
        self._stored: Answer[PicturedMatch] = Answer(session.jobs, "cohort")
        self._listed: PicturedMatch | None = None
        self.following: Answer[FollowUp] = Answer(session.jobs)
        self.measure, self.following_up = "assignment", False
        self.chosen: tuple[int, int] | None = None
        # [pair, 2], costliest first, and the costs at the two ends of the colour map.
        self.pairs: NDArray[np.int64] = np.empty((0, 2), np.int64)
        self.cost_range = 0.0, 1.0
        self.matching.changed.connect(self._note_match)
        self._stored.changed.connect(self._note_match)
        self.following.changed.connect(self.changed)
        session.changed.connect(self._ask)

    @property
    def scans(self) -> tuple[OpenScan, ...]:
        """The pair, unless it is of another kind."""
        pair = self.session.pair or ()
        return pair if {scan.kind for scan in pair} <= {"lung", None} else ()

    @property
    def match(self) -> PicturedMatch | None:
        return self.matching.value or self._stored.value

    def colour_of(self, cost: float) -> QColor:
        low, high = self.cost_range
        return colour_at(SEQUENTIAL, (cost - low) / (high - low) if high > low else 0)

    def use_measure(self, measure: str) -> None:
        self.measure = measure
        self._list_pairs()

    def follow_up(self, on: bool) -> None:
        self.following_up = on
        self._ask()

    def choose(self, roi_a: int, roi_b: int) -> None:
        self.chosen = int(roi_a), int(roi_b)
        self.changed.emit()

    def choose_roi(self, side: int, roi: int) -> None:
        """Choose an ROI with its cheapest partner, or else with its nearest in the other scan."""
        if self.match is None:
            return
        if len(own := self.pairs[self.pairs[:, side] == roi]):
            self.choose(*own[-1])
        else:
            nearest = int(self.match.costs.take(roi, axis=side).argmin())
            self.choose(*((nearest, roi) if side else (roi, nearest)))

    @property
    def chosen_row(self) -> int | None:
        if self.chosen is None:
            return None
        rows = np.flatnonzero((self.pairs == self.chosen).all(axis=1))
        return int(rows[0]) if len(rows) else None

    def _ask(self) -> None:
        with QSignalBlocker(self):  # Or the old pair's matching would show between the two.
            self._ask_stored()
            self._ask_analysed()
        self.changed.emit()

    def _ask_analysed(self) -> None:
        analysed = self.session.analysed_pair
        if not (analysed and self.scans):
            self.matching.clear()
            self.following.clear()
        else:
            volumes = [scan.volume for scan in self.scans if scan.volume]
            task = partial(match, list(zip(volumes, analysed, strict=True)))
            self.matching.ask(analysed, "Matching regions", task)
            if self.following_up:
                measures = [found for each in analysed if (found := measures_of(each))]
                identities = [scan.loaded.identity for scan in self.scans if scan.loaded]
                follow = partial(follow_measured, measures, identities)
                self.following.ask(analysed, "Measuring the change", follow)

    def _ask_stored(self) -> None:
        session, (a, b) = self.session, self.scans or (None, None)
        stored = session.stored_as(b) if b else None
        alike = a and a.analysed and session.recipe and session.recipe.same_as(a.analysed.recipe)
        key = a and a.analysed, stored
        if alike and a and a.volume and a.analysed and stored and not session.analysed_pair:
            task = partial(match_stored, (a.volume, a.analysed), *stored)
            self._stored.ask(key, "Matching regions", task)
        elif key != self._stored.key:
            self._stored.clear()

    def _note_match(self) -> None:
        if self.match is self._listed:
            self.changed.emit()
        else:
            self._listed = self.match
            self._list_pairs()

    def _list_pairs(self) -> None:
        found = self.match
        if found is None:
            self.chosen, self.pairs = None, np.empty((0, 2), np.int64)
        else:
            self.pairs = found.comparison.matching.costliest_first(self.measure)
            self.cost_range = 0.0, float(found.costs[*self.pairs[0]])
            if len(self.pairs) > 1:
                self.cost_range = float(found.costs[*self.pairs[-1]]), self.cost_range[1]
            if self.chosen_row is None:
                self.chosen = int(self.pairs[0, 0]), int(self.pairs[0, 1])
        self.changed.emit()
