"""Text that stays text. Qt guesses at markup, and a label such as `FEV1<LLN` is not markup."""

import html
import re
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import Literal

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

# Each has its look in resources/theme.qss.
Role = Literal[
    "", "title", "subtitle", "heading", "figure", "muted", "caption",
    "answer", "badge", "note", "good", "warning",
]  # fmt: skip


def as_markup(text: str) -> str:
    """Escape text for tooltips and pyqtgraph, which always or sometimes read HTML."""
    return f"<span>{html.escape(text).replace(chr(10), '<br>')}</span>"


def as_caption(text: str) -> str:
    """Escape text for buttons, tabs and menus, where an ampersand would mark a shortcut."""
    return text.replace("&", "&&")


def signed(text: str) -> str:
    """Write the hyphens that begin a number as true minus signs."""
    return re.sub(r"(?<!\w)-(?=\d)", "−", text)


def counted(count: int, noun: str) -> str:
    """Return "1 warning" or "2 warnings"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def elision_for(names: Sequence[str]) -> Qt.TextElideMode:
    """Shorten names at the end where they have more in common, to keep what tells them apart."""
    start, end = commonprefix(names), commonprefix([name[::-1] for name in names])  # noqa: RUF071
    return Qt.TextElideMode.ElideLeft if len(start) > len(end) else Qt.TextElideMode.ElideRight


def set_tip(widget: QWidget, text: str) -> None:
    widget.setToolTip(as_markup(text))
    widget.setAccessibleDescription(text)


class Label(QLabel):
    def __init__(self, text: str = "", role: Role = "", *, wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        self.setText(text)
        if wrap:
            self.setMinimumWidth(1)  # Or one long path would widen the whole panel.

    def set_role(self, role: Role) -> None:
        if role != self.property("role"):
            self.setProperty("role", role)
            self.style().unpolish(self)
            self.style().polish(self)
            self.event(QEvent(QEvent.Type.StyleChange))

    def say(self, text: str) -> None:
        """Show the text, or take no room if there is none."""
        self.setText(text)
        self.setVisible(bool(text))


class Line(Label):
    """One line that is shortened to fit, and so never widens the window."""

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, int(self.alignment()), text)


class Notes(QWidget):
    """Warnings, each in a box of its own."""

    def __init__(self) -> None:
        super().__init__()
        self._labels: list[Label] = []
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(4)
        self.sentences: list[str] = []
        self.hide()

    def say(self, sentences: Iterable[str]) -> None:
        self.sentences = list(dict.fromkeys(sentences))
        while len(self._labels) < len(self.sentences):
            self._labels.append(Label(role="warning", wrap=True))
            self._layout.addWidget(self._labels[-1])
        for number, label in enumerate(self._labels):
            label.say(self.sentences[number] if number < len(self.sentences) else "")
        self.setVisible(bool(self.sentences))
