"""A short tour of a demo: a bar over the workspace, whose steps drive the window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtWidgets import QFrame, QWidget

from engine.api.examining import ScanRef
from gui.cohort.feature import Cohorts
from gui.shell.window import MainWindow
from gui.theme import SELECTED
from gui.widgets.controls import button, fill, icon_button, row
from gui.widgets.text import Label

WAITING = "This step shows as soon as the cohort has been generated and the scan is scored."
MARGIN_PX, LAYOUT_MS = 8, 50


@dataclass(frozen=True)
class Step:
    text: str
    show: Callable[[], object]
    # Tried whenever a job ends, until it returns True: what the step shows may not be there yet.
    finish: Callable[[], bool] = lambda: True


class Tour(QFrame):
    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self._window, self._name = window, ""
        self.steps: Sequence[Step] = ()
        self.place, self._finished = 0, True
        self.count, self.text = Label(role="subtitle"), Label(wrap=True)
        self.back = button("Back", "The previous step", lambda: self.go(self.place - 1))
        self.next = button("Next", "The next step", lambda: self.go(self.place + 1), "primary")
        self.dismiss = icon_button("close", "End the tour. Help brings it back.", self._end)
        parts = self.count, (self.text, 1), self.back, self.next, self.dismiss
        fill(self, row(*parts, margins=(12, 6, 6, 6), spacing=10))
        self.setStyleSheet(f"Tour {{ background: {SELECTED}; }}")
        self.hide()
        window.middle.box.insertWidget(0, self)
        window.session.jobs.changed.connect(self._finish)

    def begin(self, name: str, steps: Sequence[Step]) -> None:
        self._name, self.steps = name, steps
        self.show()
        self.go(0)

    def go(self, place: int) -> None:
        if place == len(self.steps):
            return self._end()
        self.place, self._finished = place, True
        self.count.setText(f"{place + 1}/{len(self.steps)}")
        self.text.setText(self.steps[place].text)
        self.back.setEnabled(place > 0)
        self.next.setText("Done" if place + 1 == len(self.steps) else "Next")
        self.steps[place].show()
        self._finished = False
        return self._finish()

    def _finish(self) -> None:
        if not (self._finished or self.isHidden()):
            self._finished = True  # A step's own work must not bring it here again.
            step = self.steps[self.place]
            self._finished = step.finish()
            self.text.setText(step.text if self._finished else WAITING)

    def _end(self) -> None:
        self.hide()
        self._window.preferences.store.setValue(f"tours/{self._name}", "seen")


def tour_of(kind: str, cohorts: Cohorts, a: ScanRef, b: ScanRef) -> list[Step]:
    window, session = cohorts.window, cohorts.window.session

    def run(command: str) -> bool:
        action = window.commands.actions[command]
        window.commands.refresh()
        if is_ready := action.isEnabled():
            action.trigger()
        return is_ready

    def reveal(section: QWidget) -> None:
        """Scroll it to the top, once the panel has been laid out."""

        def scroll() -> None:
            bar, top = window.results.verticalScrollBar(), section.mapTo(window.results, QPoint())
            bar.setValue(bar.value() + top.y() - MARGIN_PX)

        QTimer.singleShot(LAYOUT_MS, section, scroll)

    def open_nearest() -> bool:
        placing = cohorts.views.placing
        if not (placing.score.value and (found := placing.neighbours.value)):
            return False
        cohorts.cohort.compare(session.add(a), found.neighbours[0].id)
        reveal(cohorts.views.score)
        return True

    def go_to_heat() -> bool:
        views = cohorts.views
        if not (heat := views.placing.heat.value):
            return False
        if views.placing.part is None:
            views.shares.show_peak(heat)
        reveal(views.shares)
        return views.placing.similar.state != "busy"

    def open_b() -> None:
        run("Search by the whole brain")
        session.open(b)
        window.results.verticalScrollBar().setValue(0)

    def open_a() -> None:
        session.open(a)
        cohorts.views.placing.choose_part(None)

    def pair() -> None:
        session.open_pair(a, b)
        if kind == "brain":
            run("Search by the whole brain")

    overview = Step(
        "The whole cohort: every pair, a map, and how well the label can be predicted. Click a "
        "point to open its scan, or a cell to compare its pair.",
        partial(session.show, "cohort"),
    )
    nearest = Step(
        "On the right is A's score, from a model that never saw it, and its nearest scans. The "
        "nearest is now B. Click another to compare it.",
        pair,
        open_nearest,
    )
    planted = {"lung": "emphysema (the pink holes)", "brain": "enlargement of the ventricles"}
    heat = Step(
        f"Why that score? Orange and yellow raise it, and lie over the planted {planted[kind]}. "
        "Press O to look beneath, or click a place to find similar ones.",
        open_a,
        go_to_heat,
    )
    if kind == "lung":
        matching = (
            "Two synthetic chests: A has planted emphysema, and B has none. What B lacks is "
            "tinted. Each line below joins two regions: click a bright one to see how they differ."
        )
        return [Step(matching, pair), nearest, overview, heat]
    matching = (
        "Two synthetic brains: A's ventricles were enlarged. Colour marks what the other brain "
        "has nothing like. “How it is matched” shows the edges and cells behind the number."
    )
    region = (
        "Now the cohort is ranked on the ventricles alone. Ctrl+click cells for your own region."
    )
    segment = "B is segmented from its nearest labelled scans. Volumes and Dice are on the right."
    return [
        Step(matching, pair),
        nearest,
        Step(region, pair, partial(run, "Search by the ventricles")),
        Step(
            segment,
            open_b,
            lambda: bool(cohorts.cohort.settled_revision) and run("Segment"),
        ),
        overview,
        heat,
    ]
