"""Plots whose points and cells answer to the pointer and the keys."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent

from engine.method import Matrix
from gui.cohort.colouring import Colouring
from gui.cohort.workspace.shading import ShadedMap
from gui.theme import CHOSEN, faded, ramp
from gui.widgets.legend import Key
from gui.widgets.plot import Plot
from gui.widgets.text import set_tip

# Nothing, a point, or a cell's row and column.
Pick = tuple[int, ...]

STEPS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
}
REACH_PX = 9
# Light for alike and dark for unlike, and in no colour that a class has.
LIKENESS = ("#f4f1de", "#c9b8c9", "#85729f", "#463a63", "#15121f")
# The strips that give each scan's label, as a part of the matrix's side.
STRIP_SHARE = 0.03


class Pickable(Plot):
    pointed = Signal(tuple)
    opened = Signal(tuple)

    def __init__(self, title: str, tip: str, *, zoomable: bool) -> None:
        super().__init__(title, zoomable=zoomable)
        self.pick: Pick = ()
        self.count = 0
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        zoom = " Wheel: zoom. Drag: pan." if zoomable else ""
        set_tip(self.title, f"{tip}{zoom} Arrows and Enter work too.")
        self.setToolTip(self.title.toolTip())
        self.setAccessibleName(title)
        self.canvas.scene().sigMouseMoved.connect(lambda at: self._point(self._under(at)))
        self.canvas.scene().sigMouseClicked.connect(self._click)

    def pick_at(self, x: float, y: float) -> Pick:
        raise NotImplementedError

    def stepped(self, down: int, across: int) -> Pick:
        raise NotImplementedError

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in STEPS and self.count:
            self._point(self.stepped(*STEPS[event.key()]))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.pick:
            self.opened.emit(self.pick)
        else:
            event.ignore()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.title.set_role("")

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self.title.set_role("muted")

    def leaveEvent(self, event: QEvent) -> None:
        self._point(())

    def _under(self, position: QPointF) -> Pick:
        if not (self.count and self.item.vb.sceneBoundingRect().contains(position)):
            return ()
        at = self.item.vb.mapSceneToView(position)
        return self.pick_at(at.x(), at.y())

    def _point(self, pick: Pick) -> None:
        if pick != self.pick:
            self.pick = pick
            if pick:
                self.canvas.setCursor(Qt.CursorShape.PointingHandCursor)
            else:
                self.canvas.unsetCursor()
            self.pointed.emit(pick)

    def _click(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (pick := self._under(event.scenePos())):
            self.opened.emit(pick)


class Scatter(Pickable):
    def __init__(self, title: str, tip: str, *, zoomable: bool = False) -> None:
        super().__init__(title, tip, zoomable=zoomable)
        self.points: Matrix = np.empty((0, 2))
        self._clouds: list[pg.ScatterPlotItem] = []
        self._rings = pg.ScatterPlotItem(size=14, brush=None, pen=pg.mkPen(CHOSEN, width=2))
        self._rings.setZValue(1)
        self.item.addItem(self._rings, ignoreBounds=True)

    def show_points(self, points: Matrix, colouring: Colouring, largest_px: int = 9) -> None:
        self.points, self.count, self.pick = points, len(points), ()
        for cloud in self._clouds:
            self.item.removeItem(cloud)
        size = round(float(np.interp(len(points), (50, 1000), (largest_px, 3))))
        # One item a colour: a brush for every point would cost thousands of Python objects.
        self._clouds = [
            pg.ScatterPlotItem(*points[own].T, size=size, pen=None, brush=faded(colour, 0.85))
            for code, colour in enumerate(colouring.palette)
            if (own := colouring.codes == code).any()
        ]
        for cloud in self._clouds:
            self.item.addItem(cloud)
        self.legend.show_keys(colouring.keys)
        self.mark(())

    def mark(self, points: Sequence[int]) -> None:
        self._rings.setData(*self.points[list(points)].T)

    def pick_at(self, x: float, y: float) -> Pick:
        distances_px = np.hypot(*((self.points - (x, y)) / self.item.vb.viewPixelSize()).T)
        return (int(distances_px.argmin()),) if distances_px.min() <= REACH_PX else ()

    def stepped(self, down: int, across: int) -> Pick:
        """Through the points from left to right, or from top to bottom."""
        order = np.argsort(-self.points[:, 1] if down else self.points[:, 0]).tolist()
        place = order.index(self.pick[0]) + down + across if self.pick else 0
        return (order[place % self.count],)


class MatrixPlot(Pickable):
    def __init__(self) -> None:
        tip = "Every pair of scans, sorted by label. Click a cell to compare its pair."
        super().__init__("All pairs", tip, zoomable=True)
        self.item.hideAxis("left")
        self.item.hideAxis("bottom")
        self.item.invertY()
        self.item.setAspectLocked()
        self.item.vb.setDefaultPadding(0.01)
        self.cells, self._top, self._left = (pg.ImageItem() for _ in range(3))
        self._cross = pg.PlotCurveItem(pen=pg.mkPen(faded(CHOSEN, 0.9)), connect="pairs")
        for image in (self.cells, self._top, self._left):
            self.item.addItem(image)
        self.item.addItem(self._cross, ignoreBounds=True)

    def show_layout(self, layout: ShadedMap, colouring: Colouring) -> None:
        self.count, self.pick = len(layout.ids), ()
        self.cells.setImage(layout.shades, autoLevels=False, levels=None, lut=ramp(LIKENESS))
        palette = np.array([QColor(colour).getRgb() for colour in colouring.palette], np.uint8)
        strip, width = palette[colouring.codes], STRIP_SHARE * self.count
        self._top.setImage(strip[None], autoLevels=False)
        self._top.setRect(QRectF(0, -1.3 * width, self.count, width))
        self._left.setImage(strip[:, None], autoLevels=False)
        self._left.setRect(QRectF(-1.3 * width, 0, width, self.count))
        low, high = layout.shaded_range
        scale = Key(f"Alike {low:.3g}", LIKENESS, f"{high:.3g} unlike")
        has_labels = len(colouring.palette) > 1
        for strip_item in (self._top, self._left):
            strip_item.setVisible(has_labels)
        self.legend.show_keys([scale, *colouring.keys] if has_labels else [scale])
        self.mark(())

    def mark(self, scans: Sequence[int]) -> None:
        """Frame the first scan's row and the last one's column."""
        spans = list(product((0, 1), (0, self.count))) if scans else []
        ends = [(along, scans[0] + side) for side, along in spans]
        ends += [(scans[-1] + side, along) for side, along in spans]
        self._cross.setData(*np.reshape(ends, (-1, 2)).astype(float).T, connect="pairs")

    def pick_at(self, x: float, y: float) -> Pick:
        return (int(y), int(x)) if 0 <= x < self.count and 0 <= y < self.count else ()

    def stepped(self, down: int, across: int) -> Pick:
        row, column = self.pick or (-down, -across)
        return (row + down) % self.count, (column + across) % self.count
