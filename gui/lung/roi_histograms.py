"""The histograms of two ROIs laid over each other, one row for each filter."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray

from gui.theme import ORANGE, SKY, TEXT, faded
from gui.widgets.legend import Key
from gui.widgets.plot import Plot

SIDE_COLOURS = (SKY, ORANGE)
# Of each row's height. The rest holds the filter's name.
CURVE_SHARE = 0.58


class RoiHistograms(Plot):
    def __init__(self) -> None:
        super().__init__("Texture histograms")
        self._names: Sequence[str] = ()
        self.curves: list[list[pg.PlotCurveItem]] = []
        for side in ("left", "bottom"):
            self.item.hideAxis(side)

    def show_pair(
        self, names: Sequence[str], histograms: Sequence[NDArray[np.float32]], rois: Sequence[int]
    ) -> None:
        """Draw the `histograms` of an ROI of A and one of B, each [filter, bin]."""
        if names != self._names:
            self._lay_out(names)
        edges = np.linspace(0, 1, histograms[0].shape[1] + 1)
        for number, curves in enumerate(self.curves):
            peak = max(float(side[number].max()) for side in histograms) or 1.0
            for curve, side in zip(curves, histograms, strict=True):
                curve.setData(edges, CURVE_SHARE * side[number] / peak)
        keys = zip("AB", rois, SIDE_COLOURS, strict=True)
        self.legend.show_keys(
            Key(f"{side}, region {roi + 1}", colour) for side, roi, colour in keys
        )

    def clear(self) -> None:
        self._lay_out(())
        self.legend.show_keys(())

    def _lay_out(self, names: Sequence[str]) -> None:
        self._names, self.curves = names, []
        self.item.clear()
        font = self.font()
        font.setPixelSize(10)
        for number, name in enumerate(names):
            label = pg.TextItem(name, faded(TEXT, 0.75), anchor=(0, 0.1))
            label.setFont(font)
            label.setPos(0, 1 - number)
            self.item.addItem(label)
            empty = np.array([0.0, 1.0]), np.zeros(1)
            self.curves.append([self.curve(*empty, colour, filled=True) for colour in SIDE_COLOURS])
            for curve in self.curves[-1]:
                curve.setPos(0, -number)
        self.item.setRange(xRange=(0, 1), yRange=(1 - max(len(names), 1), 1), padding=0.015)
