"""What the results panel says of two chests."""

import numpy as np
from PySide6.QtWidgets import QWidget

from gui.lung.comparing import MEASURES, Comparing
from gui.lung.density_section import QUOTE_NAMES, quoted
from gui.lung.scale_bar import ScaleBar, reading_of
from gui.lung.tasks import findings_of
from gui.shell.results import Section
from gui.widgets.controls import row
from gui.widgets.pending import Pending
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, Notes, signed

PAIR_COLUMNS = (
    Column("Region of A", "d"),
    Column("Region of B", "d"),
    Column("Cost", ".3f", "How unlike the two regions' histograms are"),
)
CHANGE_COLUMNS = (
    Column("Figure"),
    Column("Earlier", "s"),
    Column("Later", "s"),
    Column("Change", "s"),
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
        value = match.values[state.measure]
        self.value.setText(f"{value:,.0f}" if value >= 1000 else f"{value:.3g}")
        self.measure.setText(MEASURES[state.measure].title)
        scale = match.scale if state.measure == "assignment" else None
        self.scale.setVisible(scale is not None)
        self.reading.say(reading_of(value, *scale) if scale else "")
        if scale:
            self.scale.show_value(value, *scale)
        for side, scan, label in zip("AB", state.scans, self.verdicts, strict=False):
            label.setText(f"{side}: analysing…")
            if scan.analysed and (found := findings_of(scan.analysed)):
                figure = f"{QUOTE_NAMES[found.quote]} {quoted(scan.analysed, found)}"
                label.setText(f"{side}: {figure}. {found.verdict}")
                label.set_role("good" if found.suitable else "warning")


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
            columns = (
                *np.transpose(state.pairs + 1).tolist(),
                match.costs[*state.pairs.T].tolist(),
            )
            self.table.show_rows(PAIR_COLUMNS, list(zip(*columns, strict=True)))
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
        state, course = self._comparing, self._comparing.course.value
        self.setVisible(state.following_up and state.course.state != "empty")
        self.pending.show_answer(state.course, "No follow-up")
        for part in (self.headline, self.table, self.order, self.export_button):
            part.setVisible(course is not None)
        if course is None or not state.scans:
            self.reasons.say(())
            return
        scans = state.by_date
        reasons = list(course.reasons)
        if len({s.loaded.identity.patient_id for s in scans if s.loaded} - {""}) > 1:
            reasons.insert(0, "The files name two different patients.")
        change = None if reasons else course.change
        self.headline.setText("Change since the earlier scan" if change else "Not comparable")
        self.reasons.say(reasons)
        first, second = ("AB"[state.scans.index(scan)] for scan in scans)
        self.order.setText(
            f"{first} counts as the earlier scan and {second} as the later. Adjusted PD15 is that "
            "of the later lungs at the earlier volume."
        )
        before, after = (s.analysed.signature.facts.figures if s.analysed else {} for s in scans)

        def cell(value: float | None, style: str) -> str | None:
            return None if value is None else signed(format(value, style))

        rows = [
            [
                title,
                cell(before.get(key), style),
                cell(after.get(key), style),
                cell((change or {}).get(key), f"+{style}"),
            ]
            for title, key, style in (
                ("Volume, mL", "volume_ml", ".0f"),
                ("RA950, %", "ra950", ".1f"),
                ("PD15, HU", "pd15", ".0f"),
                ("Adjusted PD15", "pd15_adjusted", ".0f"),
            )
        ]
        self.table.show_rows(CHANGE_COLUMNS, rows)
        self.table.notes = [*reasons, *state.session.notes_on_pair]
