"""The evaluation: a table of methods, linked with their ROC curves or their predictions."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy

from engine.api.cohorts import p_sentence, p_text
from engine.api.cohorts.evaluation_result import Evaluation
from gui.cohort.colouring import plain
from gui.cohort.state import OpenCohort
from gui.cohort.workspace.evaluating import Evaluating
from gui.cohort.workspace.pickable import Pick, Scatter
from gui.theme import ACCENT, CHOSEN, MUTED
from gui.widgets.controls import Choice, column, icon_button, row
from gui.widgets.legend import Key
from gui.widgets.pending import Pending, Remedy
from gui.widgets.plot import Plot
from gui.widgets.table import Column, TableView, style_for
from gui.widgets.text import Label, signed


class ResultsView(Pending):
    def __init__(self, cohort: OpenCohort, evaluating: Evaluating, labelling: Remedy) -> None:
        self._cohort, self._evaluating, self._labelling = cohort, evaluating, labelling
        self._shown: Evaluation | None = None
        self._tested: list[str] = []
        self.table = TableView(
            "results", "Choose a method to draw it and to test it against another", wraps=True
        )
        self.table.chosen.connect(self._draw)
        self.against = Choice("The method that all others are tested against", self._list)
        self.against.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.test = Label(role="caption", wrap=True)
        self.roc = Plot("ROC curves", x="1 − specificity", y="Sensitivity")
        self.roc.item.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.04)
        self.predicted = Scatter("Predicted against true", "Click a point to open its scan.")
        self.predicted.item.addItem(pg.InfiniteLine(angle=45, pen=_dashed()), ignoreBounds=True)
        self.predicted.opened.connect(self._open)
        self.predicted.pointed.connect(lambda pick: cohort.pointed.emit(self._ids(pick)))
        plots = column(self.roc, self.predicted)
        plots.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        export = icon_button("export", "Save this table as CSV", self.table.export)
        top = row(Label("Test against", "muted"), (self.against, 1), export)
        methods = column(top, (self.table, 1), self.test, spacing=3)
        super().__init__(row((plots, 1), (methods, 2), spacing=14))
        evaluating.changed.connect(self._reflect)
        cohort.changed.connect(self._reflect)
        self._reflect()

    def mark(self, ids: tuple[str, ...]) -> None:
        if self._shown and not self._shown.classes:
            self.predicted.mark([self._tested.index(name) for name in ids if name in self._tested])

    def _ids(self, pick: Pick) -> tuple[str, ...]:
        return tuple(self._tested[at] for at in pick)

    def _open(self, pick: Pick) -> None:
        snapshot, (name,) = self._cohort.snapshot, self._ids(pick)
        if self._shown and self._shown.test_counts:
            self._cohort.window.tell(f"{name} belongs to the external cohort. Open that to see it.")
        elif snapshot and name in snapshot.entries:
            self._cohort.show(name)

    def _reflect(self) -> None:
        cohort, evaluating = self._cohort, self._evaluating
        if evaluating.state != "empty":
            self.show_answer(evaluating, "No evaluation")
        elif cohort.is_changing:
            self.show_empty("Results will follow", "They are computed once the cohort is complete.")
        elif cohort.goal is None and cohort.snapshot and cohort.snapshot.columns:
            advice = "No column has five subjects in each class, or ten with a number."
            self.show_empty("Too few labels to evaluate", advice, self._labelling)
        elif cohort.goal is None:
            self.show_empty("No labels yet", "Load a spreadsheet to evaluate.", self._labelling)
        else:
            advice = "In a cohort of this size, it can take a few minutes."
            self.show_empty("Not evaluated yet", advice, ("Evaluate", evaluating.start))
        if (found := evaluating.value) and found is not self._shown:
            self._shown, self._tested = found, [scan.id for scan in found.scans]
            for plot in (self.roc, self.predicted):
                plot.mark_synthetic(found.synthetic)
            self.roc.setVisible(bool(found.classes))
            self.predicted.setVisible(not found.classes)
            versus = found.results.index(found.row(found.versus))
            self.against.reflect(versus, map(_brief, found.titles))
            self.table.reflect(None)
            self._list(versus)

    def _list(self, other: int) -> None:
        if (found := self._shown) is None:
            return
        style = ".3f" if found.classes else style_for([row.estimate.value for row in found.results])
        chosen = self.table.current or 0
        metric = (
            ("AUC", "Area under the ROC curve") if found.classes else ("Error", "Mean absolute")
        )
        columns = [
            Column("Method", as_words=_brief),
            Column(metric[0], style, metric[1]),
            Column("From", style, "The lower end of the 95% interval"),
            Column("To", style, "The upper end of the 95% interval"),
            Column("p", p_text, "Of the paired difference from the method tested against"),
        ]
        titles, versus = found.titles, found.results[other].method
        rows = [
            (
                title,
                result.estimate.value,
                *result.estimate.ci95,
                None
                if result.method == versus
                else found.differences[result.method, versus].p_value,
            )
            for title, result in zip(titles, found.results, strict=True)
        ]
        self.table.notes = [found.summary, f"p: against {titles[other]}", *found.warnings]
        self.table.show_rows(columns, rows)
        self.table.reflect(chosen)
        self._draw(chosen)

    def _draw(self, chosen: int) -> None:
        if (found := self._shown) is None:
            return
        other = self.against.currentIndex()
        method = found.results[chosen].method
        gap = found.differences[method, found.results[other].method]
        low, high = gap.ci95
        test = (
            signed(f"{gap.value:+z.3f} (95%: {low:+z.3f} to {high:+z.3f})")
            + f", {p_sentence(gap.p_value)}"
        )
        self.test.setText(
            f"{found.titles[0]}. Choose a row to test it."
            if chosen == other
            else f"{_brief(found.titles[chosen])} minus {_brief(found.titles[other])}: {test}"
        )
        if not found.classes:
            self.predicted.label_axes(f"True {found.column}", "Predicted, held out")
            colouring = plain(len(found.scans), "A scan")
            points = np.column_stack([found.values, found.predictions(method)[:, 0]])
            self.predicted.show_points(points, colouring, 7)
            self.predicted.legend.show_keys([*colouring.keys, Key("Exact", MUTED, stroke="dashed")])
            return
        self.roc.item.clear()
        self.roc.item.addItem(pg.PlotCurveItem(np.arange(2), np.arange(2), pen=_dashed()))
        # A row that is tested against itself is drawn once, as the chosen one.
        colours = {other: ACCENT, chosen: CHOSEN}
        for at, colour in colours.items():
            false, true = found.roc(found.results[at].method).T
            self.roc.curve(false, true, colour).setPen(colour, width=2)
        keys = [
            Key(_brief(found.titles[at]), colour, stroke="solid") for at, colour in colours.items()
        ]
        self.roc.legend.show_keys(keys[::-1])


def _brief(title: str) -> str:
    """Shorten the default method's title, which is spelled out below the table."""
    return "Default" if title.startswith("Default (") else title


def _dashed() -> object:
    return pg.mkPen(MUTED, style=Qt.PenStyle.DashLine)
