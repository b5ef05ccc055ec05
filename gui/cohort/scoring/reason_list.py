"""A score's largest reasons: each in words, with what it adds as a figure and a bar."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from engine.api.queries.score_reasons import Reason
from engine.api.queries.score_result import LEADING_REASONS, Score
from engine.report.colours import SIGNED_COLOURS
from gui.widgets.controls import fill, row
from gui.widgets.legend import Key, Legend
from gui.widgets.text import Label, set_tip

BAR_PX = 3


class ReasonRow(QWidget):
    """One reason. Its bar has the heat map's colour for raising or for lowering the score."""

    def __init__(self, choose_part: Callable[[int], None]) -> None:
        super().__init__()
        self._choose_part, self._length = choose_part, 0.0
        self.reason = Reason("", 0)
        self.words, self.amount = Label(wrap=True), Label()
        fill(self, row((self.words, 1), self.amount), margins=(0, 0, 0, BAR_PX + 1))

    def show_reason(self, reason: Reason, amount: str, length: float) -> None:
        self.reason, self._length = reason, length
        self.words.setText(reason.text.replace(" against ", "\u00a0against\u00a0"))
        self.amount.setText(amount)
        shapes = Qt.CursorShape
        self.setCursor(shapes.PointingHandCursor if reason.part else shapes.ArrowCursor)
        verb = "raises" if reason.adds > 0 else "lowers"
        set_tip(self, f"This {verb} the score.{' Click to go there.' if reason.part else ''}")
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.reason.part:
            self._choose_part(self.reason.part - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        bar = QRectF(0, self.height() - BAR_PX, self._length * self.width(), BAR_PX)
        with QPainter(self) as painter:
            painter.fillRect(bar, SIGNED_COLOURS[-1 if self.reason.adds > 0 else 0])


class ReasonList(QWidget):
    def __init__(self, choose_part: Callable[[int], None]) -> None:
        super().__init__()
        self.rows = [ReasonRow(choose_part) for _ in range(LEADING_REASONS + 2)]
        keys = Key("Lowers the score", SIGNED_COLOURS[0]), Key("Raises it", SIGNED_COLOURS[-1])
        fill(self, *self.rows, Legend(keys), spacing=4)

    def show_score(self, score: Score) -> None:
        reasons = score.leading_reasons()
        # Or the slightest reasons of a typical scan would fill the width.
        longest = max(score.telling_change / 2, *(abs(each.adds) for each in reasons))
        for number, shown in enumerate(self.rows):
            shown.setVisible(number < len(reasons))
        for shown, reason in zip(self.rows, reasons, strict=False):
            shown.show_reason(reason, score.amount_of(reason), abs(reason.adds) / longest)
