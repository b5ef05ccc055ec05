"""Layouts and controls in one call each. A control cannot be made without its tooltip."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Literal

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon, QPainter, QWheelEvent
from PySide6.QtWidgets import QBoxLayout, QComboBox, QFrame, QPushButton, QToolButton, QWidget

from gui.theme import DISABLED, icon
from gui.widgets.text import as_caption, set_tip

# A widget, a widget with its stretch factor, or None for empty space that stretches.
Part = QWidget | tuple[QWidget, int] | None
Margins = int | tuple[int, int, int, int]
DRAWN_ICON_PX = 72


class Box(QFrame):
    def __init__(
        self,
        direction: QBoxLayout.Direction,
        parts: Iterable[Part],
        margins: Margins,
        spacing: int,
        role: str,
    ) -> None:
        super().__init__()
        self.setProperty("role", role)
        self.box = _lay_out(self, direction, parts, margins, spacing)


def row(*parts: Part, margins: Margins = 0, spacing: int = 6, role: str = "") -> Box:
    return Box(QBoxLayout.Direction.LeftToRight, parts, margins, spacing, role)


def column(*parts: Part, margins: Margins = 0, spacing: int = 6, role: str = "") -> Box:
    return Box(QBoxLayout.Direction.TopToBottom, parts, margins, spacing, role)


def toolbar(*parts: Part) -> Box:
    return row(*parts, margins=(8, 4, 8, 4), role="bar")


def fill(widget: QWidget, *parts: Part, margins: Margins = 0, spacing: int = 0) -> QBoxLayout:
    """Lay the parts out in `widget`, top to bottom."""
    return _lay_out(widget, QBoxLayout.Direction.TopToBottom, parts, margins, spacing)


def _lay_out(
    widget: QWidget,
    direction: QBoxLayout.Direction,
    parts: Iterable[Part],
    margins: Margins,
    spacing: int,
) -> QBoxLayout:
    layout = QBoxLayout(direction, widget)
    layout.setContentsMargins(*((margins,) * 4 if isinstance(margins, int) else margins))
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, tuple):
            layout.addWidget(*part)
        else:
            layout.addWidget(part)
    return layout


def button(
    text: str,
    tip: str,
    pressed: Callable[[], object],
    role: Literal["", "primary", "link", "card"] = "",
) -> QPushButton:
    made = QPushButton(as_caption(text))
    made.setProperty("role", role)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click leaves the keys with the slices.
    set_tip(made, tip)
    made.clicked.connect(lambda: pressed())
    return made


def icon_button(name: str, tip: str, pressed: Callable[[], object]) -> QToolButton:
    made = QToolButton()
    made.setIcon(_button_icon(name))
    made.setIconSize(QSize(18, 18))
    made.setAccessibleName(tip)
    set_tip(made, tip)
    made.clicked.connect(lambda: pressed())
    return made


@cache
def _button_icon(name: str) -> QIcon:
    """An icon that is dim when disabled. Qt's own way of greying leaves a light one light."""
    usual = icon(name).pixmap(QSize(DRAWN_ICON_PX, DRAWN_ICON_PX), 1)
    made, dim = QIcon(usual), usual.copy()
    with QPainter(dim) as painter:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(dim.rect(), DISABLED)
    made.addPixmap(dim, QIcon.Mode.Disabled)
    return made


class Choice(QComboBox):
    """A drop-down list that reports only the user's choices, by index."""

    def __init__(self, tip: str, chosen: Callable[[int], object], options: Iterable[str] = ()):
        super().__init__()
        set_tip(self, tip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.addItems(list(options))
        self.currentIndexChanged.connect(lambda index: chosen(index))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Pass the wheel on, so that scrolling a panel changes no choice under the pointer."""
        event.ignore()

    def reflect(self, index: int, options: Iterable[str] | None = None) -> None:
        """Show this choice, among new `options` if given, without reporting it."""
        with QSignalBlocker(self):
            shown = [self.itemText(item) for item in range(self.count())]
            if options is not None and (wanted := list(options)) != shown:
                self.clear()
                self.addItems(wanted)
            self.setCurrentIndex(index)
