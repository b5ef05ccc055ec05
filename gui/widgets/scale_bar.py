"""A dissimilarity on a scale that runs from one person seen twice to two different people."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from gui.theme import CHOSEN, MUTED, SELECTED
from gui.widgets.text import set_tip


class ScaleBar(QWidget):
    def __init__(self, same_name: str) -> None:
        super().__init__()
        self._same_name = same_name
        self.marks = 0.0, 0.0, 1.0
        self.setFixedHeight(46)
        set_tip(self, "The dot is this pair. The ticks are typical values among a few real scans.")

    def show_value(self, value: float, same_scan: float, different_people: float) -> None:
        self.marks = value, same_scan, different_people
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        value, same_scan, different_people = self.marks
        end, width = max(1.6 * different_people, 1.05 * value), self.width() - 12
        value_x, same_x, people_x = (6 + width * mark / end for mark in self.marks)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            font = painter.font()
            font.setPixelSize(10)
            painter.setFont(font)
            painter.fillRect(QRectF(6, 21, width, 4), SELECTED)
            painter.setPen(QPen(QColor(MUTED), 1))
            # One name above the bar and one below, so that they never collide.
            for x, top, text in (
                (same_x, 31, f"{self._same_name}: {same_scan:.3g}"),
                (people_x, 2, f"different people: {different_people:.3g}"),
            ):
                painter.drawLine(QPointF(x, 16), QPointF(x, 30))
                length = painter.fontMetrics().horizontalAdvance(text) + 2
                painter.drawText(QRectF(max(0, x - length / 2), top, length, 14), 0, text)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(CHOSEN))
            painter.drawEllipse(QPointF(value_x, 23), 5, 5)
