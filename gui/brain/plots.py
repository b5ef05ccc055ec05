"""Under the two brains: the matches gained per level, and the chosen cell's histograms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtWidgets import QWidget

from engine.api.brain_measures import capitalised
from engine.api.comparing import PyramidComparison
from gui.brain.pair import BrainPair
from gui.theme import DISABLED, ORANGE, SKY, TEXT
from gui.widgets.controls import fill, row
from gui.widgets.legend import Key
from gui.widgets.plot import Plot

HEIGHT_PX = 168
BOTH = "#8894a4"


class Bars(Plot):
    def __init__(self, title: str, x: str = "") -> None:
        super().__init__(title, x=x)
        self.bars = pg.BarGraphItem(x=[], height=[], width=1, pen=pg.mkPen(None))
        self.item.addItem(self.bars)
        self.item.getAxis("left").setWidth(36)

    def name_bars(self, names: Sequence[str]) -> None:
        self.item.getAxis("bottom").setTicks([list(enumerate(names))])
        self.item.setXRange(-0.6, len(names) - 0.4, padding=0)


class Histograms(Bars):
    """Two histograms side by side. What they have in common is grey."""

    def __init__(self, title: str, x: str) -> None:
        super().__init__(title, x)
        self.common = pg.BarGraphItem(x=[], height=[], width=0.8, pen=pg.mkPen(None), brush=BOTH)
        self.item.addItem(self.common)
        self._brushes = [pg.mkBrush(SKY), pg.mkBrush(ORANGE)]
        self.legend.show_keys([Key("Matched", BOTH), Key("A", SKY), Key("B", ORANGE)])

    def show_counts(self, counts: NDArray[Any], names: Sequence[str]) -> None:
        """Draw `counts`, which is [scan, bin], over the bins' `names`."""
        places = np.arange(len(names))
        x, brushes = (places[:, None] + (-0.2, 0.2)).ravel(), self._brushes * len(names)
        self.bars.setOpts(x=x, height=counts.T.ravel(), width=0.4, brushes=brushes)
        self.common.setOpts(x=places, height=counts.min(axis=0))
        self.name_bars(names)
        self.item.setYRange(0, float(counts.max()) or 1, padding=0.08)


class MatchPlots(QWidget):
    def __init__(self, pair: BrainPair) -> None:
        super().__init__()
        self._pair = pair
        self._drawn: object = None
        self.levels = Bars("Matches gained per level, %", "Level")
        self.levels.legend.show_keys([Key("Level shown", TEXT)])
        self.levels.canvas.scene().sigMouseClicked.connect(self._choose_level)
        self.codes = Histograms("Edges in the cell", "Edge code")
        self.tissue = Histograms("Tissue in its eighths", "Lower/upper, front/back, right/left")
        plots = (self.levels, 4), (self.codes, 5), (self.tissue, 5)
        fill(self, row(*plots, margins=(8, 0, 8, 2), spacing=12, role="panel"))
        self.setFixedHeight(HEIGHT_PX)
        pair.changed.connect(self._reflect)
        self._reflect()

    def _choose_level(self, event: Any) -> None:
        level = round(self.levels.item.vb.mapSceneToView(event.scenePos()).x())
        if self._pair.matched and 0 <= level < len(self._pair.matched.levels):
            self._pair.set_level(level)

    def _reflect(self) -> None:
        matched, level, cell = drawn = self._pair.matched, self._pair.level, self._pair.cell
        if drawn == self._drawn:
            return
        self._drawn = drawn
        for bars in (self.levels.bars, self.codes.bars, self.codes.common):
            bars.setVisible(matched is not None)
        for bars in (self.tissue.bars, self.tissue.common):
            bars.setVisible(matched is not None)
        if matched:
            synthetic = any(scan.volume and scan.volume.synthetic for scan in self._pair.scans)
            for plot in (self.levels, self.codes, self.tissue):
                plot.mark_synthetic(synthetic)
            self._draw_levels(matched, level)
            self._draw_cell(matched, cell)

    def _draw_levels(self, matched: PyramidComparison, level: int) -> None:
        edges = (matched.counts_a[0].sum() + matched.counts_b[0].sum()) / 2
        percent = 100 * np.array([at.new_matches for at in matched.levels]) / edges
        places = np.arange(len(percent))
        brushes = [TEXT if place == level else DISABLED for place in places]
        self.levels.bars.setOpts(x=places, height=percent, width=0.7, brushes=brushes)
        self.levels.name_bars(list(map(str, places)))
        self.levels.item.setYRange(0, 100, padding=0.08)

    def _draw_cell(self, matched: PyramidComparison, cell: int | None) -> None:
        counts = np.zeros((2, matched.counts_a.shape[1]))
        if cell is not None:
            counts[:] = matched.counts_a[cell], matched.counts_b[cell]
        edges, tissue = counts[:, : matched.codes], counts[:, matched.codes :]
        self.codes.show_counts(edges, [str(code + 1) for code in range(matched.codes)])
        share = f": {2 * edges.min(axis=0).sum() / edges.sum():.0%} matched" if edges.any() else ""
        self.codes.title.setText(
            "Click a cell" if cell is None else capitalised(matched.cell_names[cell]) + share
        )
        self.tissue.setVisible(bool(tissue.size))
        if tissue.size:
            initials = ["".join(word[0] for word in name.split()) for name in matched.octant_names]
            self.tissue.show_counts(tissue, initials)
