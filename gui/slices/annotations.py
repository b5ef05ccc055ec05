"""The writing on a slice: captions, edge letters, scale bar, crosshair and measurements."""

from functools import lru_cache

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QPixmap

from gui.slices.overlays import thin_pen
from gui.theme import ORANGE, TEXT, YELLOW, faded

Align = Qt.AlignmentFlag
MARGIN_PX = 6
SCALE_BAR_LENGTHS_MM = (200, 100, 50, 20, 10, 5, 2, 1)
# The crosshair leaves its centre open, so that it never hides what it points at.
CROSSHAIR_GAP_PX = 9


def write(
    painter: QPainter, anchor: QPointF, text: str, x: float, y: float, colour: str = TEXT
) -> None:
    """Write with the point at fractions (x, y) of the text's box on `anchor`."""
    if text:
        picture = _lettering(text, colour, x > 0.5, painter.deviceTransform().m11())
        size = picture.deviceIndependentSize()
        corner = anchor - QPointF(x * size.width(), y * size.height())
        painter.drawPixmap(corner.toPoint(), picture)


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
) -> None:
    """Write in a corner or at an edge of the area: 0, 0 is top left and 1, 0.5 is mid right."""
    area = inset(area)
    write(
        painter, area.topLeft() + QPointF(x * area.width(), y * area.height()), text, x, y, colour
    )


def draw_edge_letters(painter: QPainter, area: QRectF, letters: tuple[str, ...]) -> None:
    for letter, (x, y) in zip(letters, ((0, 0.5), (0.5, 0), (1, 0.5), (0.5, 1)), strict=True):
        write_at(painter, area, letter, x, y)


def draw_synthetic_mark(painter: QPainter, area: QRectF) -> None:
    write_at(painter, area, "SYNTHETIC", 1, 0, ORANGE)


def draw_scale_bar(painter: QPainter, area: QRectF, px_per_mm: float) -> None:
    fitting = (mm for mm in SCALE_BAR_LENGTHS_MM if mm * px_per_mm <= area.width() / 5)
    if length_mm := next(fitting, None):
        end = inset(area).bottomRight() - QPointF(2, 2)
        start, tick = end - QPointF(length_mm * px_per_mm, 0), QPointF(0, 4)
        for colour, shift in (("black", QPointF(1, 1)), (TEXT, QPointF())):
            painter.setPen(thin_pen(colour))
            painter.drawPolyline([at + shift for at in (start - tick, start, end, end - tick)])
        write(painter, end - QPointF(0, 6), f"{length_mm} mm", 1, 1)


def draw_crosshair(painter: QPainter, area: QRectF, centre: QPointF) -> None:
    x, y, gap = centre.x(), centre.y(), CROSSHAIR_GAP_PX
    painter.setPen(thin_pen(faded(YELLOW, 0.4)))
    painter.drawLine(QLineF(area.left(), y, x - gap, y))
    painter.drawLine(QLineF(x + gap, y, area.right(), y))
    painter.drawLine(QLineF(x, area.top(), x, y - gap))
    painter.drawLine(QLineF(x, y + gap, x, area.bottom()))


def draw_mark(painter: QPainter, area: QRectF, line: QLineF, circle: bool, text: str) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(thin_pen(YELLOW, 1.3))
    if circle:
        painter.drawEllipse(line.p1(), line.length(), line.length())
    else:
        painter.drawLine(line)
    for handle in (line.p1(), line.p2()):
        painter.drawEllipse(handle, 2, 2)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    below = (
        line.p1() + QPointF(0, line.length())
        if circle
        else max(line.p1(), line.p2(), key=QPointF.y)
    )
    # Anchored in proportion to its place, the text stays within the view.
    across = min(max(below.x() / area.width(), 0), 1)
    write(painter, below + QPointF(0, 6), text, across, 0, YELLOW)
