"""Densitometry in the results panel: the figure to quote, the verdict, regions and histogram."""

from collections.abc import Callable

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider, QTabBar

from engine.api.chest import tables as chest_tables
from engine.api.chest.images import HIGHEST_THRESHOLD_HU, LOWEST_THRESHOLD_HU, LungImages
from engine.api.chest.measures import LungMeasures
from engine.report.colours import HOLE_COLOURS, SIDE_COLOURS, THRESHOLD_COLOUR
from gui.lung.overlays import EMPHYSEMA, density_overlays
from gui.shell.panels.results import Section
from gui.state.session import Session
from gui.widgets.controls import button, column, row
from gui.widgets.legend import Key, Legend
from gui.widgets.plot import Plot
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, set_tip, signed

USUAL_THRESHOLD_HU = -950
# The panel has room for four figures a row.
TABS = {
    "Emphysema": ("volume_ml", "ra950", "pd15", "below_threshold"),
    "Density": ("mean_hu", "ra910", "ra856", "mass_g"),
    "Dense lung": ("volume_ml", "dense_percent", "haa_percent"),
}


class DensitySection(Section):
    def __init__(self, session: Session, export: Callable[[], object]) -> None:
        self._session = session
        self._shown: tuple[LungMeasures | None, int, int] | None = None
        self.figures = [Label(role="figure") for _ in range(3)]
        self._names = [Label(role="caption") for _ in self.figures]
        self.verdict, self.doubt = Label(wrap=True), Label(wrap=True)
        self.others, self.lobe_note = (Label(role="caption", wrap=True) for _ in range(2))
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        for title in TABS:
            self.tabs.addTab(title)
        set_tip(self.tabs, "Which figures the table shows")
        self.table = TableView("densitometry", "Figures by region", fitted=True, export=export)
        self.holes, self._holes_title = Legend(), Label("Share of the lung by hole size", "muted")
        self.plot = Plot("Density histogram", x="HU", y="% of lung")
        self.plot.setFixedHeight(180)
        self.threshold = QSlider(Qt.Orientation.Horizontal)
        self.threshold.setRange(LOWEST_THRESHOLD_HU, HIGHEST_THRESHOLD_HU)
        self.threshold.setValue(USUAL_THRESHOLD_HU)
        set_tip(self.threshold, "Try another threshold, in the overlay and the table")
        self.below = Label(role="muted")
        self.usual = button("Reset", "Return to −950 HU", self._reset_threshold, "link")
        self._thresholding = column(row(self.below, None, self.usual), self.threshold, spacing=0)
        tiles = (
            column(*tile, None, spacing=0) for tile in zip(self.figures, self._names, strict=True)
        )
        parts = row(*tiles), self.verdict, self.others, self.doubt, self._thresholding, self.tabs
        more = self.table, self.lobe_note, self._holes_title, self.holes, self.plot
        super().__init__("Densitometry", *parts, *more, export=export)
        for changed in (session.changed, self.tabs.currentChanged, self.threshold.valueChanged):
            changed.connect(self._reflect)

    @property
    def measures(self) -> LungMeasures | None:
        """The current scan's, with the figures at the user's threshold if that is another."""
        measures = self._session.current.measures if self._session.current else None
        if measures and self.threshold.value() != USUAL_THRESHOLD_HU:
            return measures.at_threshold(self.threshold.value())
        return measures

    def _reset_threshold(self) -> None:
        self.threshold.setValue(USUAL_THRESHOLD_HU)

    def _reflect(self) -> None:
        scan, below_hu = self._session.current, self.threshold.value()
        shown = scan.measures if scan else None, below_hu, self.tabs.currentIndex()
        if shown == self._shown:
            return
        self._shown, measures = shown, self.measures
        self.setVisible(measures is not None)
        if not (scan and measures):
            return
        self._show_figures(measures)
        self._show_table(measures)
        images = measures.images if measures.verdict.quote else None
        for part in (self._holes_title, self.holes, self._thresholding, self.plot):
            part.setVisible(images is not None)
        self.export_button.setEnabled(scan.analysed is not None)
        if images:
            self._show_holes(measures, images)
            self._show_threshold(measures, images, below_hu)
            is_drawn = any(overlay.name == EMPHYSEMA for overlay in scan.overlays)
            if is_drawn and (voxels := images.painted):
                scan.set_overlay(*density_overlays(images, voxels.codes, voxels.shades, below_hu))

    def _show_figures(self, measures: LungMeasures) -> None:
        verdict = measures.verdict
        for figure, value, name in zip(measures.headline, self.figures, self._names, strict=True):
            # The panel is too narrow for large units, or for a name and its form on one line.
            title, _, form = figure.name.partition(", ")
            if figure.value is None:
                is_partial = verdict.quote and measures.facts.traits["coverage"] != "whole"
                form = "not all in view" if is_partial else "withheld"
            value.setText(figure.number)
            name.setText(f"{title}, {figure.unit.strip()}\n{form}".strip())
        # Where no figure can be quoted, the answer above the slices has just said why.
        self.verdict.say(signed(verdict.sentence) if verdict.quote else "")
        self.verdict.set_role("good" if verdict.suitable else "warning")
        grounds = ", ".join(str(finding["text"]) for finding in verdict.findings)
        set_tip(self.verdict, f"Judged from: {grounds}.")
        dense = (each for each in chest_tables.dense_figures(measures) if each.value is not None)
        sentences = [f"{each.name} {each.text}." for each in dense]
        self.others.say(" ".join([*sentences, chest_tables.other_form_sentence(measures)]).strip())
        self.doubt.setText(chest_tables.doubt_sentence(measures))
        self.doubt.set_role("warning" if chest_tables.is_doubtful(measures) else "caption")

    def _show_table(self, measures: LungMeasures) -> None:
        table = chest_tables.region_table(measures, list(TABS.values())[self.tabs.currentIndex()])
        columns = [
            Column(
                f"{each.name}\n{each.unit}", f",.{each.decimals}f", f"{each.name}: {each.meaning}"
            )
            for each in table.headings
        ]
        rows = [(name.removesuffix(" lobe"), *figures) for name, figures in table.rows.items()]
        self.table.show_rows([Column(table.form), *columns], rows)
        self.table.setVisible(bool(columns))
        is_early = measures.images is None
        self.lobe_note.say(
            "Finding the lobes…" if is_early else chest_tables.lobes_sentence(measures)
        )

    def _show_holes(self, measures: LungMeasures, images: LungImages) -> None:
        sizes = zip(images.hole_names, chest_tables.hole_percents(measures), strict=True)
        texts = (f"{name}: {percent:.1f}%" for name, percent in sizes)
        self.holes.show_keys(map(Key, texts, HOLE_COLOURS))

    def _show_threshold(self, measures: LungMeasures, images: LungImages, below_hu: int) -> None:
        is_usual = below_hu == USUAL_THRESHOLD_HU
        both = measures.regions["both"] or {}
        percent = both[measures.quoted("ra950" if is_usual else "below_threshold")]
        self.below.setText(signed(f"Threshold {below_hu} HU: {percent:.1f}% lies below"))
        self.usual.setEnabled(not is_usual)
        self.plot.title.setText(f"Density histogram, {images.counted_as}")
        self.plot.mark_synthetic(images.mask.synthetic)
        self.plot.item.clear()
        # The sides often coincide, so the first is drawn wider, to show from under the second.
        for width_px, (side, curve) in zip((3, 1.2), images.histograms.items(), strict=False):
            self.plot.curve(*curve, SIDE_COLOURS[side], width_px=width_px)
        pen = pg.mkPen(THRESHOLD_COLOUR, style=Qt.PenStyle.DashLine)
        self.plot.item.addItem(pg.InfiniteLine(below_hu, pen=pen))
        sides = (
            Key(images.side_names[side], SIDE_COLOURS[side], stroke="solid")
            for side in images.histograms
        )
        limit = Key(signed(f"{below_hu} HU"), THRESHOLD_COLOUR, stroke="dashed")
        self.plot.legend.show_keys([*sides, limit])
