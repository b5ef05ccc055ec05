"""The whole matching between two projections: every ROI a node, every match a line."""

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QWidget

from engine.method import Matrix
from engine.planes import edge_letters, screen_signs
from engine.report.colours import COST_COLOURS
from gui.lung.compare.overlays import RGBA, codes_of
from gui.lung.compare.state import Comparing
from gui.lung.compare.tasks import PicturedMatch
from gui.slices import annotations
from gui.theme import CAUTION, CHOSEN, MUTED, faded, ramp
from gui.widgets.pictures import as_image
from gui.widgets.text import set_tip

# Of a pair that the filters leave out.
LEFT_OUT_OPACITY = 0.07
# The share of the width that each projection may take. The rest is for lines or the matrix.
PROJECTION_SHARE = 0.4
NODE_PX, REACH_PX, MARGIN_PX = 2.2, 7.0, 3
STEP_OF_KEY: dict[int, int] = {
    Qt.Key.Key_Down: 1,
    Qt.Key.Key_Right: 1,
    Qt.Key.Key_Up: -1,
    Qt.Key.Key_Left: -1,
}


class MatchingPicture(QWidget):
    def __init__(self, comparing: Comparing) -> None:
        super().__init__()
        self._comparing, self._display = comparing, comparing.session.display
        self._hovered: tuple[int, int] | None = None
        self.setMinimumHeight(100)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        set_tip(self, "Click a line or a region to see that pair. Arrows step through the pairs.")
        comparing.changed.connect(self._forget_hover)
        self._display.changed.connect(self.update)

    def frame(self, match: PicturedMatch, side: int) -> QRectF:
        """Return where a projection is drawn: at the other's scale, centred in its room."""
        room = np.array([self.height() - 2 * MARGIN_PX, PROJECTION_SHARE * self.width()])
        px_per_mm = min((room / picture.extent_mm).min() for picture in match.pictures)
        height, width = match.pictures[side].extent_mm * px_per_mm
        middle = self.width() - room[1] / 2 if side else room[1] / 2
        return QRectF(middle - width / 2, (self.height() - height) / 2, width, height)

    def nodes(self, match: PicturedMatch, side: int) -> Matrix:
        """Return one scan's ROIs as [ROI, (x, y)] on the screen."""
        frame, picture = self.frame(match, side), match.pictures[side]
        signs = screen_signs(picture.axis, self._display.look.neurological)
        offsets = ((picture.places - 0.5) * signs)[:, ::-1] * (frame.width(), frame.height())
        return np.asarray(offsets + np.array([frame.center().x(), frame.center().y()]))

    def matrix_frame(self) -> QRectF:
        side = min((1 - 2 * PROJECTION_SHARE) * self.width(), self.height()) - 4 * MARGIN_PX
        return QRectF((self.width() - side) / 2, (self.height() - side) / 2, side, side)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if (match := self._comparing.match) is None:
                return
            for side in range(2):
                self._draw_projection(painter, match, side)
            if self._comparing.measure == "sum":
                self._draw_matrix(painter, match)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw_links(painter, match)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (pair := self._pair_at(event.position())) != self._hovered:
            self._hovered = pair
            self.setCursor(
                Qt.CursorShape.PointingHandCursor if pair else Qt.CursorShape.ArrowCursor
            )
            match, text = self._comparing.match, ""
            if pair and match:
                a, b = (match.comparison.name_of(side, roi) for side, roi in enumerate(pair))
                text = f"A: {a}    B: {b}    Cost {match.costs[pair]:.2f}"
            self._display.hovered.emit(text)
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if node := self._node_at(event.position()):
            self._comparing.choose_roi(*node)
        elif pair := self._pair_at(event.position()):
            self._comparing.choose(*pair)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        pairs = self._comparing.pairs
        if event.key() in STEP_OF_KEY and len(pairs):
            row = (self._comparing.chosen_row or 0) + STEP_OF_KEY[event.key()]
            self._comparing.choose(*pairs[row % len(pairs)])
        else:
            event.ignore()

    def leaveEvent(self, event: QEvent) -> None:
        self._display.hovered.emit("")
        self._forget_hover()

    def _forget_hover(self) -> None:
        self._hovered = None
        self.update()

    def _node_at(self, position: QPointF) -> tuple[int, int] | None:
        side = int(position.x() > self.width() / 2)
        if match := self._comparing.match:
            away_px = np.hypot(*(self.nodes(match, side) - (position.x(), position.y())).T)
            if away_px.min() <= NODE_PX + 3:
                return side, int(away_px.argmin())
        return None

    def _pair_at(self, position: QPointF) -> tuple[int, int] | None:
        match, pairs = self._comparing.match, self._comparing.pairs
        if match is None:
            return None
        if self._comparing.measure == "sum":
            frame = self.matrix_frame()
            cell = (position - frame.topLeft()) / frame.width()
            down, across = cell.y(), cell.x()
            rows, columns = match.costs.shape
            inside = 0 <= down < 1 and 0 <= across < 1
            return (int(down * rows), int(across * columns)) if inside else None
        starts, ends = (self.nodes(match, side)[pairs[:, side]] for side in range(2))
        along, offset = ends - starts, np.array([position.x(), position.y()]) - starts
        share = np.clip((offset * along).sum(axis=1) / (along**2).sum(axis=1), 0, 1)
        away_px = np.hypot(*(offset - share[:, None] * along).T)
        roi_a, roi_b = pairs[away_px.argmin()].tolist()
        return (roi_a, roi_b) if away_px.min() <= REACH_PX else None

    def _draw_projection(self, painter: QPainter, match: PicturedMatch, side: int) -> None:
        frame, picture, volume = (
            self.frame(match, side),
            match.pictures[side],
            self._comparing.scans[side].volume,
        )
        if volume is None or np.isnan(picture.centres_zyx).any():
            annotations.write_at(painter, frame, f"{'AB'[side]} · reading…", 0, 0)
            return
        neurological = self._display.look.neurological
        down, across = screen_signs(picture.axis, neurological)
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, volume.sampling != "gapped"
        )
        layers = [(picture.projection, 0.8)]
        if picture.unmatched is not None:
            layers.append((RGBA[codes_of(picture.unmatched)], 1.0))
        for pixels, opacity in layers:
            painter.setOpacity(opacity)
            painter.drawImage(
                frame, as_image(pixels).transformed(QTransform.fromScale(across, down))
            )
        left, _, right, _ = edge_letters(volume, picture.axis, neurological)
        annotations.write_at(painter, frame, left, 0, 1)
        annotations.write_at(painter, frame, right, 1, 1)
        annotations.write_at(painter, frame, "AB"[side], 0, 0)
        if volume.synthetic:  # Between the two, where it hides no region.
            annotations.write_at(painter, QRectF(self.rect()), "SYNTHETIC", 0.5, 1, CAUTION)

    def _draw_matrix(self, painter: QPainter, match: PicturedMatch) -> None:
        frame = self.matrix_frame()
        shades = np.interp(match.costs, (0, self._comparing.highest_cost), (0, 255)).astype(
            np.uint8
        )
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        painter.drawImage(frame, as_image(ramp(COST_COLOURS)[shades]))

    def _draw_links(self, painter: QPainter, match: PicturedMatch) -> None:
        state = self._comparing
        nodes = [[QPointF(x, y) for x, y in self.nodes(match, side).tolist()] for side in range(2)]
        colours = [[faded(MUTED, 0.4)] * len(side) for side in nodes]
        lines = [] if state.measure == "sum" else state.all_pairs.tolist()
        kept = set(map(tuple, state.pairs.tolist())) if lines else set()
        for a, b in reversed(lines):
            colour = faded(MUTED, LEFT_OUT_OPACITY)
            if (a, b) in kept:
                colour = state.colour_of(a, b)
                colours[0][a] = colours[1][b] = faded(colour, 1)
                if len(kept) < len(lines):  # Those that were asked for need not be quiet.
                    colour = faded(colour, max(colour.alphaF(), 0.7))
            painter.setPen(QPen(colour, 0.8 + 1.2 * colour.alphaF() ** 2))
            painter.drawLine(QLineF(nodes[0][a], nodes[1][b]))
        painter.setPen(QPen(faded("black", 0.7), 1))
        for node, colour in zip([*nodes[0], *nodes[1]], [*colours[0], *colours[1]], strict=True):
            painter.setBrush(colour)
            painter.drawEllipse(node, NODE_PX, NODE_PX)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pair, width_px in ((self._hovered, 1.2), (state.chosen, 1.8)):
            if pair:
                self._draw_chosen(
                    painter, match, pair, [nodes[0][pair[0]], nodes[1][pair[1]]], width_px
                )

    def _draw_chosen(
        self,
        painter: QPainter,
        match: PicturedMatch,
        pair: tuple[int, int],
        stops: list[QPointF],
        width_px: float,
    ) -> None:
        if self._comparing.measure == "sum":
            frame = self.matrix_frame()
            down, across = np.add(pair, 0.5) / match.costs.shape * frame.width()
            stops.insert(1, frame.topLeft() + QPointF(across, down))
        for pen in (QPen(faded("black", 0.6), width_px + 2.5), QPen(QColor(CHOSEN), width_px)):
            painter.setPen(pen)
            painter.drawPolyline(stops)
            for stop in stops:
                painter.drawEllipse(stop, 2 * NODE_PX, 2 * NODE_PX)
