"""The results panel's score, on the cohort's distribution, and the nearest scans."""

from collections.abc import Iterable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSize

from engine.api.queries.score_result import Score
from engine.api.queries.searching import Neighbour
from gui.cohort.colouring import by_label
from gui.cohort.gallery import Card, Gallery, Thumbnails
from gui.cohort.scoring.placement import CohortPlacement
from gui.cohort.target_choice import TargetChoice
from gui.cohort.workspace.pickable import Pick, Scatter
from gui.shell.panels.results import Section
from gui.theme import CAUTION, CHOSEN, MUTED, faded
from gui.widgets.controls import button, column, row
from gui.widgets.legend import Key
from gui.widgets.pending import Pending, Remedy
from gui.widgets.pictures import export_picture
from gui.widgets.text import Label, Line, Notes

GALLERY_ROWS = 2


class ScoreSection(Section):
    def __init__(self, placing: CohortPlacement, labelling: Remedy) -> None:
        self._placing, self._cohort, self._labelling = placing, placing.cohort, labelling
        self._shown: Score | None = None
        self.name, self.target = Line(role="muted"), TargetChoice(self._cohort)
        self.figure, self.interval = Label(role="figure"), Line(role="muted")
        self.caption, self.notes = Label(role="caption", wrap=True), Notes()
        tip = "Each training scan, as scored when held out. Click one to compare it."
        self.plot = Scatter("Score", tip)
        self.plot.setFixedHeight(128)
        self.plot.item.hideAxis("left")
        self._band = pg.LinearRegionItem(
            movable=False, brush=faded(CHOSEN, 0.13), pen=pg.mkPen(None)
        )
        self._line = pg.InfiniteLine(pen=pg.mkPen(CHOSEN, width=2))
        self.plot.item.addItem(self._band)
        self.plot.item.addItem(self._line)
        self.plot.opened.connect(self._compare)
        self.plot.pointed.connect(self._point)
        figure = row(self.figure, (self.interval, 1), spacing=8)
        tip = "This column was a guess. Reports and shared copies hold one that you have chosen."
        self.confirm = button("Put this score in reports", tip, self.target.confirm, "link")
        parts = figure, self.plot, self.caption, self.confirm, self.notes
        self.pending = Pending(column(*parts, spacing=3), compact=True)
        super().__init__("Score", row((self.name, 1), self.target), self.pending)
        placing.changed.connect(self._reflect)
        self._reflect()

    def _reflect(self) -> None:
        placing, cohort = self._placing, self._cohort
        is_coming = cohort.coming or cohort.reading.state == "busy"
        self.setVisible(bool(cohort.snapshot.columns if cohort.snapshot else is_coming))
        self.name.setText(placing.name)
        self.confirm.setVisible(cohort.chosen_goal is None)
        if placing.obstacle:
            self.pending.show_empty("", placing.obstacle)
        elif cohort.settled_revision is None and cohort.snapshot:
            done, total = len(cohort.snapshot.having("analysed")), len(cohort.snapshot.entries)
            self.pending.show_empty("", f"It comes once the cohort is in: {done} of {total} scans.")
        elif cohort.goal is None:
            self.pending.show_empty("", "A score needs labels to learn from.", self._labelling)
        else:
            self.pending.show_answer(placing.score, "No score")
        if (scored := placing.score.value) and scored is not self._shown:
            self._show(scored)

    def _show(self, scored: Score) -> None:
        self._shown = scored
        value, interval = scored.figure_apart
        self.figure.setText(value or "Withheld")
        self.interval.setText(interval)
        self.caption.setText(" ".join(scored.captions))
        self.notes.say([*scored.withheld, *scored.caveats])
        self.plot.mark_synthetic(self._cohort.is_synthetic)
        self.plot.title.setText(scored.title)
        heights = np.random.default_rng(0).uniform(-0.3, 0.3, len(scored.cohort_scores))
        heights += scored.cohort_values if scored.classes else 0
        colouring = by_label(scored.cohort_values, scored.classes, scored.column)
        self.plot.show_points(np.column_stack([scored.cohort_scores, heights]), colouring, 6)
        self.plot.item.setYRange(-0.5, max(len(scored.classes), 1) - 0.5)
        extent = [*scored.cohort_scores, *(scored.interval or ())]
        self.plot.item.setXRange(*((0, 1) if scored.classes else (min(extent), max(extent))))
        for item in (self._band, self._line):
            item.setVisible(bool(value))
        if value:
            self._band.setRegion(scored.interval)
            self._line.setValue(scored.score)
            self.plot.legend.show_keys([*colouring.keys, Key("This scan", CHOSEN, stroke="solid")])

    def _point(self, pick: Pick) -> None:
        if self._shown:
            self.plot.mark(pick)
            self._cohort.pointed.emit(tuple(self._shown.cohort_ids[at] for at in pick))

    def _compare(self, pick: Pick) -> None:
        if self._shown:
            compare_with(self._placing, self._shown.cohort_ids[pick[0]])


def compare_with(placing: CohortPlacement, scan_id: str) -> None:
    placing.cohort.compare(placing.scan or placing.name, scan_id)


def cards_of(placing: CohortPlacement, found: Iterable[Neighbour]) -> list[Card]:
    cards = []
    for rank, near in enumerate(found, 1):
        label = "same subject" if near.same_subject else placing.cohort.label_of(near.id)
        figure = format(near.dissimilarity, ".3f" if near.dissimilarity < 1 else "#.3g")
        detail = " · ".join(filter(None, (figure.rstrip("."), label)))
        colour = CAUTION if near.same_subject else MUTED
        cards.append(
            Card(near.id, near.id, detail, colour, "The number is the dissimilarity.", rank)
        )
    return cards


class NeighbourSection(Section):
    def __init__(self, placing: CohortPlacement, thumbnails: Thumbnails) -> None:
        self._placing = placing
        tip = "The cohort's scans, most alike first. Choose one to compare it."
        self.gallery = Gallery(tip, thumbnails.get, QSize(92, 76))
        self.gallery.setFixedHeight(GALLERY_ROWS * self.gallery.card_height_px + 4)
        self.gallery.chosen.connect(lambda name: compare_with(placing, name))
        self.gallery.opened.connect(lambda name: compare_with(placing, name))
        self.region = Label(role="good", wrap=True)
        self.order = Label(role="caption", wrap=True)
        self.pending = Pending(self.gallery, compact=True)
        super().__init__(
            "Nearest scans",
            self.region,
            self.pending,
            self.order,
            export=lambda: export_picture(self.gallery, "nearest-scans"),
        )
        thumbnails.arrived.connect(self.gallery.redraw)
        placing.changed.connect(self._reflect)
        self._reflect()

    def _reflect(self) -> None:
        placing, found = self._placing, self._placing.neighbours.shown
        self.setVisible(placing.neighbours.state != "empty")
        self.region.say(found.region_sentence if found else "")
        self.order.say(found.order_sentence if found else "")
        if found is None:
            self.gallery.show_cards(())
            self.pending.show_answer(placing.neighbours, "No neighbours")
        elif not found.neighbours:
            self.pending.show_empty("", "The cohort holds no other scan. Add some.")
        else:
            self.gallery.show_cards(cards_of(placing, found.neighbours))
            self.gallery.reflect(placing.cohort.chosen if len(placing.session.shown) == 2 else None)
            self.pending.show_content()
