"""What the results panel says of two chests."""

from collections.abc import Callable

from engine.api.comparing_result import LungComparison
from gui.lung.compare.roi_histograms import RoiHistograms
from gui.lung.compare.state import MEASURES, Comparing
from gui.shell.panels.results import Section
from gui.widgets.controls import row
from gui.widgets.scale_bar import ScaleBar
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, signed

PAIR_COLUMNS = (
    Column("In A"),
    Column("In B"),
    Column("Cost", ".2f", "How unlike the two regions' histograms are"),
)
FLOW_COLUMNS = (
    Column("In A"),
    Column("In B"),
    Column("Pairs", ",d"),
    Column("Cost %", ".0f", "These pairs' share of the whole cost"),
)
LOBE_ABBREVIATIONS = {
    "right upper lobe": "RUL",
    "right middle lobe": "RML",
    "right lower lobe": "RLL",
    "left upper lobe": "LUL",
    "left lower lobe": "LLL",
    "right lung": "R",
    "left lung": "L",
}


def _short_name(found: LungComparison, side: int, roi: int) -> str:
    place = LOBE_ABBREVIATIONS.get(found.place_of(side, roi) or "", "")
    return f"{place} {found.kind_of(side, roi) or f'region {roi + 1}'}".strip()


class DissimilaritySection(Section):
    def __init__(self, comparing: Comparing) -> None:
        self._comparing = comparing
        self.value, self.measure = Label(role="figure"), Label(role="muted")
        self.scale, self.reading = ScaleBar("same scan, resampled"), Label(wrap=True)
        self.verdicts = [Label(role="caption", wrap=True) for _ in range(2)]
        top = row(self.value, self.measure, None, spacing=10)
        super().__init__("Dissimilarity", top, self.scale, self.reading, *self.verdicts)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state, match = self._comparing, self._comparing.match
        self.setVisible(match is not None)
        if match is None:
            return
        value = match.comparison.measures[state.measure]
        self.value.setText(f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}")
        self.measure.setText(MEASURES[state.measure].title)
        scale = match.comparison.matching.scale if state.measure == "assignment" else None
        self.scale.setVisible(scale is not None)
        words = match.comparison.sentence, match.comparison.breath_sentence
        self.reading.say(" ".join(words).strip() if state.measure == "assignment" else "")
        if scale:
            self.scale.show_value(value, scale.same_scan, scale.different_people)
        for side, scan, label in zip("AB", state.scans, self.verdicts, strict=False):
            label.setText(f"{side}: analysing…")
            if scan.analysed and (found := scan.analysed.measures):
                figure, verdict = found.headline[0], found.verdict
                value_text = figure.text if verdict.quote else "withheld"
                label.setText(f"{side}: {figure.name} {value_text}. {signed(verdict.sentence)}")
                label.set_role("caption" if verdict.quote else "warning")


class FlowsSection(Section):
    def __init__(self, comparing: Comparing) -> None:
        self._comparing = comparing
        self._listed: object = None
        tip = "Which kinds of tissue in A are matched with which in B"
        self.table = TableView("flows", tip, fitted=True)
        super().__init__("What is matched with what", self.table, export=self.table.export)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state, match = self._comparing, self._comparing.match
        self.setVisible(bool(match and match.comparison.difference))
        if match and (match, state.measure) != self._listed:
            self._listed = match, state.measure
            self.table.show_rows(FLOW_COLUMNS, match.comparison.flows(state.measure).rows)
        self.table.notes = state.session.notes_on_pair


class PairsSection(Section):
    def __init__(self, comparing: Comparing, export: Callable[[], object]) -> None:
        self._comparing = comparing
        self._listed: object = None
        self.table = TableView(
            "matches", "The matched regions. Choose a row to see that pair.", export=export
        )
        self.table.setFixedHeight(200)
        self.histograms = RoiHistograms()
        self.table.chosen.connect(lambda number: comparing.choose(*comparing.pairs[number]))
        super().__init__("Matches, costliest first", self.table, self.histograms, export=export)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state, match = self._comparing, self._comparing.match
        self.setVisible(match is not None)
        if match and state.pairs is not self._listed:
            self._listed = state.pairs
            found = match.comparison
            rows = [
                (_short_name(found, 0, a), _short_name(found, 1, b), float(match.costs[a, b]))
                for a, b in state.pairs.tolist()
            ]
            self.table.show_rows(PAIR_COLUMNS, rows)
        if match and state.chosen:
            self.histograms.show_pair(match.comparison.matching, state.chosen)
            self.histograms.plot.mark_synthetic(state.session.is_pair_synthetic)
        self.table.reflect(state.chosen_row)
