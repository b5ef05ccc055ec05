"""Under the two brains: each level's unmatched edges, and the chosen cell's histograms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtWidgets import QGraphicsPixmapItem, QWidget

from engine.api.comparing_result import PyramidComparison
from engine.method import Matrix
from engine.words import capitalised
from gui.brain.compare.edge_codes import PICTURE_PX, code_colours, code_picture, code_words
from gui.brain.compare.overlays import MISMATCH_COLOUR
from gui.brain.compare.state import BrainPair
from gui.theme import ACCENT, DISABLED, TEXT
from gui.widgets.controls import fill, row
from gui.widgets.legend import Key
from gui.widgets.plot import Plot
from gui.widgets.text import as_markup

HEIGHT_PX = 186
# Room under the bars for three lines of words, or a picture.
NAMES_PX = 44
MARGIN_BARS = 0.6
BRIEF = {"lower": "inf", "upper": "sup", "front": "ant", "back": "post", "right": "R", "left": "L"}
BOTH = "#8894a4"
UNMATCHED = {"Only A": MISMATCH_COLOUR, "Only B": "#8f8420"}


class Bars(Plot):
    def __init__(self, title: str, x: str = "") -> None:
        super().__init__(title, x=x)
        self.item.getAxis("bottom").setHeight(NAMES_PX)
        self.bars = pg.BarGraphItem(x=[], height=[], width=1, pen=pg.mkPen(None))
        self.item.addItem(self.bars)
        self.item.getAxis("left").setWidth(36)

    def name_bars(self, names: Sequence[str]) -> None:
        self.item.getAxis("bottom").setTicks([list(enumerate(names))])
        self.item.setXRange(-MARGIN_BARS, len(names) - 1 + MARGIN_BARS, padding=0)


class Histograms(Bars):
    """Two histograms side by side. What they have in common is grey."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.common = pg.BarGraphItem(x=[], height=[], width=0.8, pen=pg.mkPen(None), brush=BOTH)
        self.item.addItem(self.common)
        self._brushes = list(map(pg.mkBrush, UNMATCHED.values()))
        self.legend.show_keys([Key("Matched", BOTH), *map(Key, UNMATCHED, UNMATCHED.values())])

    def show_counts(self, counts: NDArray[Any], names: Sequence[str]) -> None:
        """Draw `counts`, which is [scan, bin], over the bins' `names`."""
        places = np.arange(len(names))
        x, brushes = (places[:, None] + (-0.2, 0.2)).ravel(), self._brushes * len(names)
        self.bars.setOpts(x=x, height=counts.T.ravel(), width=0.4, brushes=brushes)
        self.common.setOpts(x=places, height=counts.min(axis=0))
        self.name_bars(names)
        self.item.setYRange(0, float(counts.max()) or 1, padding=0.08)
        top, whole = float(counts.max()), counts.sum() / 2
        ticks = [(top, f"{top / whole:.0%}")] if top else []
        self.item.getAxis("left").setTicks([[(0, "0"), *ticks]])


class CodeHistograms(Histograms):
    """Histograms over the edge codes, with each code's picture under its bars."""

    def __init__(self) -> None:
        super().__init__("")
        self._pictures: list[QGraphicsPixmapItem] = []
        self._shown = b""
        self.item.vb.sigResized.connect(self._place_pictures)

    def show_codes(self, codebook: Matrix) -> None:
        if codebook.tobytes() == self._shown:
            return
        self._shown = codebook.tobytes()
        for picture in self._pictures:
            self.canvas.scene().removeItem(picture)
        self._pictures = []
        for code, colour in zip(codebook, code_colours(len(codebook)), strict=True):
            self._pictures.append(self.canvas.scene().addPixmap(code_picture(code, colour)))
            self._pictures[-1].setToolTip(as_markup(code_words(code)))
        self._place_pictures()

    def _place_pictures(self) -> None:
        area = self.item.vb.sceneBoundingRect()
        step_px = area.width() / (len(self._pictures) + 2 * MARGIN_BARS - 1)
        side_px = min(PICTURE_PX, step_px - 1)
        for place, picture in enumerate(self._pictures):
            picture.setScale(side_px / PICTURE_PX)
            middle = area.left() + (place + MARGIN_BARS) * step_px
            picture.setPos(middle - side_px / 2, area.bottom() + 6)


class MatchPlots(QWidget):
    def __init__(self, pair: BrainPair) -> None:
        super().__init__()
        self._pair = pair
        self._drawn: object = None
        self.levels = Bars("No match, %", "Cell size, mm")
        self._usual = pg.BarGraphItem(x=[], height=0, width=0.9, pen=pg.mkPen(ACCENT, width=2))
        self.levels.item.addItem(self._usual)
        self.levels.legend.show_keys(
            [Key("Shown", TEXT), Key("Two people", ACCENT, stroke="solid")]
        )
        self.levels.canvas.scene().sigMouseClicked.connect(self._choose_level)
        self.codes = CodeHistograms()
        self.tissue = Histograms("")
        plots = (self.levels, 11), (self.codes, 15), (self.tissue, 20)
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
        if matched and self._pair.comparison:
            self.codes.show_codes(self._pair.comparison.codebook)
            for plot in (self.levels, self.codes, self.tissue):
                plot.mark_synthetic(self._pair.session.is_pair_synthetic)
            self._draw_levels(matched, level)
            self._draw_cell(matched, cell)

    def _draw_levels(self, matched: PyramidComparison, level: int) -> None:
        percent = 100 * np.array([at.unmatched_edges for at in matched.levels])
        usual = 100 * np.array(matched.scale.strangers_unmatched if matched.scale else ())
        places = np.arange(len(percent))
        brushes = [TEXT if place == level else DISABLED for place in places]
        self.levels.bars.setOpts(x=places, height=percent, width=0.7, brushes=brushes)
        self._usual.setOpts(x=places[: len(usual)], y0=usual)
        self.levels.name_bars([f"{at.cell_mm:.0f}" for at in matched.levels])
        self.levels.item.setYRange(0, max(1, *percent, *usual), padding=0.08)

    def _draw_cell(self, matched: PyramidComparison, cell: int | None) -> None:
        counts = np.zeros((2, matched.counts_a.shape[1]))
        if cell is not None:
            counts[:] = matched.counts_a[cell], matched.counts_b[cell]
        edges, tissue = counts[:, : matched.codes], counts[:, matched.codes :]
        self.codes.show_counts(edges, [""] * matched.codes)
        place = "Click a cell" if cell is None else capitalised(matched.cell_names[cell])
        share = 2 * edges.min(axis=0).sum() / (edges.sum() or 1)
        title = f"{share:.0%} of edges match" if edges.any() else "No edges"
        self.codes.title.setText(title if tissue.size else f"{title} · {place}")
        self.tissue.title.setText(f"{place}: tissue" if cell is not None else place)
        self.tissue.setVisible(bool(tissue.size))
        if tissue.size:
            names = [
                "\n".join(BRIEF[word] for word in name.split()) for name in matched.octant_names
            ]
            self.tissue.show_counts(tissue, names)
