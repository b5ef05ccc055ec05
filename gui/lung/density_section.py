"""Densitometry in the results panel: the figure to quote, the verdict, regions and histogram."""

from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import Qt

from engine.api.measuring import LungImages, LungMeasures
from engine.files import write_csv
from gui.lung.overlays import EMPHYSEMA_COLOUR, SIDE_KEYS
from gui.lung.tasks import measures_of
from gui.shell.results import Section
from gui.state.loading import Analysed
from gui.state.session import Session
from gui.widgets.controls import column, row
from gui.widgets.dialogs import CSV, ask_output, host_of
from gui.widgets.legend import Key
from gui.widgets.plot import Plot
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, set_tip, signed

COLUMNS = {
    "volume_ml": Column("mL", ",.0f", "Volume"),
    "ra950": Column("RA950", ".1f", "Percentage of the lung below −950 HU"),
    "pd15": Column("PD15", ".0f", "15% of the lung lies below this density, in HU"),
    "mean_hu": Column("Mean", ".0f", "Mean density in HU"),
}


class DensitySection(Section):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._shown: Analysed | None = None
        self.figures = [Label(role="figure") for _ in range(3)]
        self._names = [Label(role="caption") for _ in self.figures]
        self.verdict, self.others = Label(wrap=True), Label(role="caption", wrap=True)
        self.table = TableView(
            "densitometry",
            "Density by region, on the original voxels",
            fitted=True,
            export=self.export,
        )
        self.plot = Plot("Density histogram", x="HU", y="% of lung")
        self.plot.setFixedHeight(190)
        tiles = (
            column(*tile, None, spacing=0) for tile in zip(self.figures, self._names, strict=True)
        )
        parts = row(*tiles), self.verdict, self.table, self.others, self.plot
        super().__init__("Densitometry", *parts, export=self.export)
        session.changed.connect(self._reflect)

    def export(self) -> None:
        scan = self._session.current
        if scan and (measures := measures_of(scan.analysed)):
            table = measures.rows()

            def save(path: Path) -> None:
                write_csv(path, table.header, table.rows, host_of(self).input_paths())
                host_of(self).tell(f"Saved {path}")

            ask_output(self, "Export densitometry", "densitometry", (CSV,), save)

    def _reflect(self) -> None:
        analysed = self._session.current.analysed if self._session.current else None
        measures = measures_of(analysed)
        self.setVisible(measures is not None)
        if measures and measures.images and analysed is not self._shown:
            self._show_figures(measures)
            self._show_histogram(measures.images)
            self.plot.mark_synthetic(measures.images.mask.synthetic)
        self._shown = analysed

    def _show_figures(self, measures: LungMeasures) -> None:
        for figure, value, name in zip(measures.headline, self.figures, self._names, strict=True):
            # The panel is too narrow for large units, or for a name and its form on one line.
            title, _, form = figure.name.partition(", ")
            value.setText(figure.number)
            name.setText(f"{title}, {figure.unit.strip()}\n{form}".strip())
        figures, verdict = measures.facts.figures, measures.verdict
        self.verdict.setText(verdict.sentence)
        self.verdict.set_role("good" if verdict.suitable else "warning")
        grounds = ", ".join(str(finding["text"]) for finding in verdict.findings)
        set_tip(self.verdict, f"Judged from: {grounds}.")
        self.table.show_rows([Column("Region"), *COLUMNS.values()], measures.by_region(*COLUMNS))
        mass_g = figures["mass_g"]
        if verdict.quote is None:
            self.others.clear()
            return
        others = [
            f"RA950 normalised {figures['ra950_normalised']:.1f}%",
            f"RA910 {figures['ra910']:.1f}%",
            f"RA856 {figures['ra856']:.1f}%",
            *([f"mass {mass_g:,.0f} g"] if mass_g else []),
        ]
        self.others.setText(" · ".join(each.replace(" ", "\u00a0") for each in others))

    def _show_histogram(self, lungs: LungImages) -> None:
        self.plot.item.clear()
        # The sides often coincide, so the first is drawn wider, to show from under the second.
        for width_px, (side, curve) in zip((3, 1.2), lungs.histograms.items(), strict=False):
            self.plot.curve(*curve, str(SIDE_KEYS[side].colours), width_px=width_px)
        pen = pg.mkPen(EMPHYSEMA_COLOUR, style=Qt.PenStyle.DashLine)
        self.plot.item.addItem(pg.InfiniteLine(lungs.emphysema_below_hu, pen=pen))
        limit = Key(signed(f"{lungs.emphysema_below_hu} HU"), EMPHYSEMA_COLOUR)
        self.plot.legend.show_keys([*(SIDE_KEYS[side] for side in lungs.histograms), limit])
