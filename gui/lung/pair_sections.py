"""What the results panel says of two chests."""

from PySide6.QtWidgets import QWidget

from gui.lung.comparing import MEASURES, Comparing
from gui.lung.scale_bar import ScaleBar
from gui.lung.tasks import measures_of
from gui.shell.results import Section
from gui.widgets.controls import row
from gui.widgets.pending import Pending
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, Notes

PAIR_COLUMNS = (
    Column("Region of A", "d"),
    Column("Region of B", "d"),
    Column("Cost", ".3f", "How unlike the two regions' histograms are"),
)


class DissimilaritySection(Section):
    def __init__(self, comparing: Comparing) -> None:
        self._comparing = comparing
        self.value, self.measure = Label(role="figure"), Label(role="muted")
        self.scale, self.reading = ScaleBar(), Label(wrap=True)
        self.verdicts = [Label(role="good", wrap=True) for _ in range(2)]
        top = row(self.value, self.measure, None, spacing=10)
        super().__init__("Dissimilarity", top, self.scale, self.reading, *self.verdicts)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state, match = self._comparing, self._comparing.match
        self.setVisible(match is not None and not state.following_up)
        if match is None:
            return
        value = match.comparison.measures[state.measure]
        self.value.setText(f"{value:,.0f}" if value >= 1000 else f"{value:.3g}")
        self.measure.setText(MEASURES[state.measure].title)
        scale = match.comparison.matching.scale if state.measure == "assignment" else None
        self.scale.setVisible(scale is not None)
        self.reading.say(match.comparison.sentence if scale else "")
        if scale:
            self.scale.show_value(value, scale.same_scan, scale.different_people)
        for side, scan, label in zip("AB", state.scans, self.verdicts, strict=False):
            label.setText(f"{side}: analysing…")
            if found := measures_of(scan.analysed):
                figure, verdict = found.headline[0], found.verdict
                label.setText(f"{side}: {figure.name} {figure.text}. {verdict.sentence}")
                label.set_role("good" if verdict.suitable else "warning")


class PairsSection(Section):
    def __init__(self, comparing: Comparing) -> None:
        self._comparing = comparing
        self._listed: object = None
        self.table = TableView("matches", "The matched regions. Choose a row to see that pair.")
        self.table.setFixedHeight(280)
        self.table.chosen.connect(lambda number: comparing.choose(*comparing.pairs[number]))
        super().__init__("Matches, costliest first", self.table, export=self.table.export)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state, match = self._comparing, self._comparing.match
        self.setVisible(match is not None and not state.following_up)
        if match and state.pairs is not self._listed:
            self._listed = state.pairs
            rows = match.comparison.rows(state.measure).rows
            self.table.show_rows(PAIR_COLUMNS, [cells[: len(PAIR_COLUMNS)] for cells in rows])
        self.table.notes = state.session.notes_on_pair
        self.table.reflect(state.chosen_row)


class ChangeSection(Section):
    def __init__(self, comparing: Comparing) -> None:
        self._comparing = comparing
        self.headline, self.order = Label(role="subtitle"), Label(role="caption", wrap=True)
        self.table = TableView("follow-up", "The later scan minus the earlier", fitted=True)
        self.reasons, self.pending = Notes(), Pending(QWidget(), compact=True)
        parts = self.headline, self.pending, self.reasons, self.table, self.order
        super().__init__("Follow-up", *parts, export=self.table.export)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state, found = self._comparing, self._comparing.following.value
        self.setVisible(state.following_up and state.following.state != "empty")
        self.pending.show_answer(state.following, "No follow-up")
        for part in (self.headline, self.table, self.order, self.export_button):
            part.setVisible(found is not None)
        self.reasons.say(found.reasons if found else ())
        if found:
            self.headline.setText(found.headline)
            self.order.setText(found.note)
            table = found.readable()
            name, *figures = table.header
            self.table.show_rows([Column(name), *(Column(f, "s") for f in figures)], table.rows)
            self.table.notes = [*found.reasons, *state.session.notes_on_pair]
