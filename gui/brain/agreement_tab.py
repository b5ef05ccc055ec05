"""A brain cohort's tab on how well fast search agrees with registration."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QSizePolicy, QWidget

from engine.api.brain import ATLAS_COUNT
from engine.api.brain.agreement import PendingWork, agreement, estimate_agreement
from engine.api.brain.agreement_result import Agreement
from engine.api.cohorts import title_of
from engine.report.folders import write_agreement
from gui.brain.segment import MOST_ATLASES
from gui.cohort.colouring import plain
from gui.cohort.state import OpenCohort
from gui.cohort.workspace.pickable import Pick, Scatter
from gui.shell.exports import export_folder
from gui.state.jobs import Answer
from gui.theme import ACCENT, CHOSEN, DISABLED
from gui.widgets.controls import Choice, button, column, fill, icon_button, row, toolbar
from gui.widgets.flow import flow
from gui.widgets.forms import count_field
from gui.widgets.legend import Key
from gui.widgets.pending import Pending
from gui.widgets.plot import Plot
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, Notes, set_tip
from gui.worker.process import api_task

# As in the ROC plot: the method, its rival, and then chance.
CURVE_COLOURS = (CHOSEN, ACCENT, DISABLED)
REFERENCES = {
    "smooth": "The two smoother references",
    "elastic_smooth": "Smooth elastic only",
    "all": "All four references",
}


class AgreementTab(QWidget):
    def __init__(self, cohort: OpenCohort) -> None:
        super().__init__()
        self._cohort, jobs = cohort, cohort.session.jobs
        self.estimate: Answer[PendingWork] = Answer(jobs, "batch")
        self.measuring: Answer[Agreement] = Answer(jobs, "batch")
        self._shown: Agreement | None = None
        self._pairs = np.empty((0, 2), int)
        self.references = Choice(
            "The registrations to compare with", self._ask, REFERENCES.values()
        )
        self.k = count_field("How many neighbours are compared", ATLAS_COUNT, MOST_ATLASES)
        self.k.setPrefix("k = ")
        self.k.valueChanged.connect(self._ask)
        self.dice = QCheckBox("Dice against k")
        set_tip(self.dice, "Also segment with atlases chosen in each way. It needs label maps.")
        self.dice.toggled.connect(self._ask)
        self.go = button("Measure", "A stopped run resumes", self.start, "primary")
        self.export = icon_button("export", "Save all tables and figures", self._save)
        bar = toolbar((flow(self.go, self.references, self.k, self.dice), 1), self.export)
        self.which = Choice("The table to show", self._list)
        self.which.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.table = TableView(
            "agreement", "Rows are references. Right-click to export.", wraps=True
        )
        self.reference = Choice("The registration distance to plot", self._plot)
        self.method = Choice("The fast dissimilarity to plot", self._plot)
        for choice in (self.reference, self.method):
            choice.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        self.regression = Scatter("Regression", "Click a point to compare its pair.")
        self._fit = self.regression.curve(np.empty(0), np.empty(0), CHOSEN)
        self._fit.setZValue(1)
        self.regression.opened.connect(lambda pick: cohort.compare(*self._ids(pick)))
        self.regression.pointed.connect(self._point)
        self.curves, self.notes = Plot("Dice against k", x="Atlases, k", y="Dice"), Notes()
        for plot in (self.regression, self.curves):
            # A canvas's wish for height would squeeze the table in a low window.
            plot.canvas.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        plotting = self.reference, Label("against", "muted"), self.method
        plots = column(
            row(*plotting, None), row((self.regression, 1), (self.curves, 1), spacing=14)
        )
        tables = column(self.which, self.table, self.notes)
        self.pending = Pending(column((tables, 2), (plots, 3), margins=8))
        fill(self, bar, (self.pending, 1))
        for source in (self.estimate, self.measuring):
            source.changed.connect(self._reflect)
        cohort.changed.connect(self._ask)

    @property
    def design(self) -> dict[str, Any]:
        name = list(REFERENCES)[self.references.currentIndex()]
        return {"references": name, "k": self.k.value(), "dice": self.dice.isChecked()}

    def start(self) -> None:
        if snapshot := self._cohort.snapshot:
            self.measuring.clear()
            task = api_task(agreement, snapshot.folder, **self.design)
            self.measuring.ask(snapshot.revision, "Measuring agreement", task)

    def showEvent(self, event: QShowEvent) -> None:
        self._ask()

    def _ask(self, change: object = None) -> None:
        snapshot = self._cohort.snapshot
        if not snapshot or snapshot.revision != self.measuring.key:
            self.measuring.clear()
        if snapshot and self.isVisible() and self.measuring.state == "empty":
            if not self._cohort.is_changing:
                task = api_task(estimate_agreement, snapshot.folder, **self.design)
                self.estimate.ask(
                    (snapshot.revision, *self.design.values()), "Estimating the time", task
                )
            self._reflect()

    def _reflect(self) -> None:
        found = self.measuring.value
        self.export.setEnabled(found is not None)
        if self.measuring.state == "empty":
            time = self.estimate.value.sentence if self.estimate.value else self.estimate.message
            advice = f"Press Measure to register all pairs. {time}"
            self.pending.show_empty("Does fast search find what registration finds?", advice)
            return
        self.pending.show_answer(self.measuring, "No agreement")
        if found and found is not self._shown:
            self._shown, methods = found, found.methods
            self.which.reflect(0, (table.title for table in found.tables().values()))
            self.reference.reflect(0, map(title_of, found.references))
            usual = methods.index("default") if "default" in methods else 0
            self.method.reflect(usual, map(title_of, methods))
            self.notes.say(found.warnings[:2])
            self.table.notes = found.warnings
            for plot in (self.regression, self.curves):
                plot.mark_synthetic(found.synthetic)
            self._list(0)
            self._plot(0)
            self._draw_curves(found)

    def _list(self, index: int) -> None:
        if found := self.measuring.value:
            self.table.name, table = list(found.tables().items())[index]
            first, *others = table.header
            columns = [Column(title_of(key), "z.3f", key=key) for key in others]
            names = Column(title_of(first), key=first, as_words=title_of)
            self.table.show_rows([names, *columns], table.rows)

    def _plot(self, index: int) -> None:
        if found := self._shown:
            reference, method = self.reference.currentIndex(), self.method.currentIndex()
            fit = found.regression(found.references[reference], found.methods[method])
            self._pairs, ends = fit.pairs, np.array([fit.x.min(), fit.x.max()])
            colouring = plain(len(fit.x), "A pair of scans")
            self.regression.show_points(np.column_stack([fit.x, fit.y]), colouring, 6)
            self.regression.legend.show_keys(
                [*colouring.keys, Key("Least squares", CHOSEN, stroke="solid")]
            )
            self.regression.title.setText(f"Regression: r = {fit.r:.2f}")
            self.regression.label_axes(self.method.currentText(), self.reference.currentText())
            self._fit.setData(ends, fit.intercept + fit.slope * ends)

    def _draw_curves(self, found: Agreement) -> None:
        self.curves.setVisible(found.curves is not None)
        self.curves.item.clear()
        if curves := found.curves:
            for means, colour in zip(curves.means.values(), CURVE_COLOURS, strict=False):
                pen = pg.mkPen(colour, width=2)
                self.curves.item.plot(
                    curves.ks,
                    means,
                    pen=pen,
                    symbol="o",
                    symbolSize=5,
                    symbolPen=None,
                    symbolBrush=colour,
                )
            self.curves.item.getAxis("bottom").setTicks([[(k, str(k)) for k in curves.ks]])
            named = zip(map(str.capitalize, curves.means), CURVE_COLOURS, strict=False)
            self.curves.legend.show_keys(Key(*each, stroke="solid") for each in named)

    def _ids(self, pick: Pick) -> list[str]:
        return [self._shown.ids[at] for at in self._pairs[pick[0]]] if self._shown and pick else []

    def _point(self, pick: Pick) -> None:
        self.regression.mark(pick)
        self._cohort.pointed.emit(tuple(self._ids(pick)))

    def _save(self) -> None:
        export_folder(self._cohort.window, "the tables and figures", write_agreement, self._shown)
