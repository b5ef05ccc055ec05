"""The writing on a slice: captions, edge letters, scale bar, crosshair and measurements."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPixmap

from gui.slices.overlays import thin_pen
from gui.theme import CAUTION, MARK, TEXT, faded

Align = Qt.AlignmentFlag
MARGIN_PX = 6
# In a lower picture, the scale bar and the levels would cover the anatomy.
ROOM_FOR_DETAILS_PX = 110
SCALE_BAR_LENGTHS_MM = (200, 100, 50, 20, 10, 5, 2, 1)
# The crosshair leaves its centre open, so that it never hides what it points at.
CROSSHAIR_GAP_PX = 9
# Between a mark and its label, and between the other places that are tried for it.
LABEL_GAP_PX = 6
# A label goes this much further rather than lie on a mark.
DETOUR_PX = 80


def write(
    painter: QPainter, anchor: QPointF, text: str, x: float, y: float, colour: str = TEXT
) -> QRectF:
    """Write with the point at fractions (x, y) of the text's box on `anchor`. Return that box."""
    if not text:
        return QRectF()
    picture = _lettering(text, colour, x > 0.5, painter.deviceTransform().m11())
    size = picture.deviceIndependentSize()
    corner = (anchor - QPointF(x * size.width(), y * size.height())).toPoint()
    painter.drawPixmap(corner, picture)
    return QRectF(corner, size)


@lru_cache(maxsize=128)
def _lettering(text: str, colour: str, flush_right: bool, pixel_ratio: float) -> QPixmap:
    """Render text on a dark plate, to be read over bone as well as over air."""
    font = QFont()
    font.setPixelSize(11)
    size = QFontMetrics(font).size(0, text)
    area = QRectF(0, 0, size.width() + 6, size.height() + 2)
    picture = QPixmap((area.size() * pixel_ratio).toSize())
    picture.setDevicePixelRatio(pixel_ratio)
    picture.fill(faded("black", 0.66))
    with QPainter(picture) as painter:
        painter.setFont(font)
        painter.setPen(colour)
        side = Align.AlignRight if flush_right else Align.AlignLeft
        painter.drawText(area.adjusted(3, 1, -3, -1), side, text)
    return picture


def inset(area: QRectF) -> QRectF:
    return area.adjusted(MARGIN_PX, MARGIN_PX, -MARGIN_PX, -MARGIN_PX)


def write_at(
    painter: QPainter, area: QRectF, text: str, x: float, y: float, colour: str = TEXT
) -> QRectF:
    """Write in a corner or at an edge of the area: 0, 0 is top left and 1, 0.5 is mid right."""
    area = inset(area)
    return write(
        painter, area.topLeft() + QPointF(x * area.width(), y * area.height()), text, x, y, colour
    )


def draw_edge_letters(painter: QPainter, area: QRectF, letters: tuple[str, ...]) -> list[QRectF]:
    edges = zip(letters, ((0, 0.5), (0.5, 0), (1, 0.5), (0.5, 1)), strict=True)
    return [write_at(painter, area, letter, x, y) for letter, (x, y) in edges]


def draw_synthetic_mark(painter: QPainter, area: QRectF) -> QRectF:
    return write_at(painter, area, "SYNTHETIC", 1, 0, CAUTION)


def draw_scale_bar(painter: QPainter, area: QRectF, px_per_mm: float) -> QRectF:
    fitting = (mm for mm in SCALE_BAR_LENGTHS_MM if mm * px_per_mm <= area.width() / 5)
    if area.height() >= ROOM_FOR_DETAILS_PX and (length_mm := next(fitting, None)):
        end = inset(area).bottomRight() - QPointF(2, 2)
        start, tick = end - QPointF(length_mm * px_per_mm, 0), QPointF(0, 4)
        for colour, shift in (("black", QPointF(1, 1)), (TEXT, QPointF())):
            painter.setPen(thin_pen(colour))
            painter.drawPolyline([at + shift for at in (start - tick, start, end, end - tick)])
        label = write(painter, end - QPointF(0, 6), f"{length_mm} mm", 1, 1)
        return label.united(QRectF(start - tick, end))
    return QRectF()


def draw_crosshair(painter: QPainter, area: QRectF, centre: QPointF) -> None:
    x, y, gap = centre.x(), centre.y(), CROSSHAIR_GAP_PX
    painter.setPen(thin_pen(faded(MARK, 0.4)))
    painter.drawLine(QLineF(area.left(), y, x - gap, y))
    painter.drawLine(QLineF(x + gap, y, area.right(), y))
    painter.drawLine(QLineF(x, area.top(), x, y - gap))
    painter.drawLine(QLineF(x, y + gap, x, area.bottom()))


def draw_marks(
    painter: QPainter,
    area: QRectF,
    marks: Sequence[tuple[QLineF, bool, str]],
    captions: Sequence[QRectF],
) -> list[QRectF]:
    """Draw rulers and circles (a line, whether it is a radius, and a text). Return the labels.

    Each label takes the free place nearest its mark. With none left in the view, it is left out.
    """
    shapes = [_draw_shape(painter, line, is_radius) for line, is_radius, _ in marks]
    labels: list[QRectF] = []
    pictures = []
    for (line, is_radius, text), shape in zip(marks, shapes, strict=True):
        if not shape.intersects(area):
            continue
        lowest = max(line.p1(), line.p2(), key=QPointF.y)
        anchor = line.p1() + QPointF(0, line.length()) if is_radius else lowest
        picture = _lettering(text, MARK, False, painter.deviceTransform().m11())
        wanted = QRectF(QPointF(), picture.deviceIndependentSize())
        wanted.moveCenter(anchor + QPointF(0, LABEL_GAP_PX + wanted.height() / 2))
        if label := _free_place(wanted, inset(area), [*captions, *labels], shapes):
            if label != wanted:
                _draw_leader(painter, anchor, label)
            labels.append(label)
            pictures.append(picture)
    for label, picture in zip(labels, pictures, strict=True):
        painter.drawPixmap(label.topLeft().toPoint(), picture)
    return labels


def _draw_shape(painter: QPainter, line: QLineF, is_radius: bool) -> QRectF:
    """Draw a ruler or a circle with its handles, and return the box around it."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(thin_pen(MARK, 1.3))
    if is_radius:
        corner = QPointF(line.length(), line.length())
        box = QRectF(line.p1() - corner, line.p1() + corner)
        painter.drawEllipse(box)
    else:
        box = QRectF(line.p1(), line.p2()).normalized()
        painter.drawLine(line)
    for handle in (line.p1(), line.p2()):
        painter.drawEllipse(handle, 2, 2)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    return box.adjusted(-1, -1, 1, 1)


def _draw_leader(painter: QPainter, anchor: QPointF, label: QRectF) -> None:
    x = min(max(anchor.x(), label.left()), label.right())
    y = min(max(anchor.y(), label.top()), label.bottom())
    pen = thin_pen(faded(MARK, 0.7))
    pen.setStyle(Qt.PenStyle.DotLine)
    painter.setPen(pen)
    painter.drawLine(anchor, QPointF(x, y))


def _free_place(
    wanted: QRectF, area: QRectF, taken: Sequence[QRectF], shunned: Sequence[QRectF]
) -> QRectF | None:
    """Move a box the least way into the area and off what is taken, if it can off the shunned."""
    width, height = wanted.width(), wanted.height()

    def places(near: float, low: float, high: float) -> NDArray[np.float64]:
        return np.arange(low + (near - low) % LABEL_GAP_PX, high, LABEL_GAP_PX)

    left = places(wanted.left(), area.left(), area.right() - width)
    top = places(wanted.top(), area.top(), area.bottom() - height)
    cost_px = np.hypot(left - wanted.left(), top[:, None] - wanted.top())
    for boxes, penalty_px in ((taken, np.inf), (shunned, DETOUR_PX)):
        for box in filter(None, boxes):
            rows = np.searchsorted(top, [box.top() - height - 2, box.bottom() + 2])
            columns = np.searchsorted(left, [box.left() - width - 2, box.right() + 2])
            cost_px[slice(*rows), slice(*columns)] += penalty_px
    if not np.isfinite(cost_px).any():
        return None
    row, column = np.unravel_index(cost_px.argmin(), cost_px.shape)
    return QRectF(left[column], top[row], width, height)
