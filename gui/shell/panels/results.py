"""The results panel, on the right: a column of sections."""

from collections.abc import Callable, Collection
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from gui.state.session import Page, Session
from gui.widgets.controls import Part, column, fill, icon_button, row
from gui.widgets.text import Label

# Notches of the wheel that follow each other within this time are one movement.
SCROLL_PAUSE_MS = 300


class Section(QWidget):
    """A heading over some parts. It hides itself, with `setVisible`, when it has nothing to say."""

    def __init__(
        self, title: str, *parts: Part, export: Callable[[], object] | None = None
    ) -> None:
        super().__init__()
        self.heading = Label(title.upper(), "heading")
        top = row((self.heading, 1))
        if export:
            self.export_button = icon_button("export", f"Export: {title}", export)
            top.box.addWidget(self.export_button)
        fill(self, top, *parts, margins=(0, 0, 0, 12), spacing=5)


class ResultsPanel(QScrollArea):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._page = session, session.page
        self._holders: list[tuple[int, QWidget, Collection[Page]]] = []
        self._column = column(None, margins=(10, 10, 10, 0), spacing=0, role="panel")
        self.setWidget(self._column)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(300)
        self.setAccessibleName("Results")
        self._pause = QTimer(self, singleShot=True, interval=SCROLL_PAUSE_MS)
        self._pause.timeout.connect(partial(self._keep_wheel, False))
        session.changed.connect(self._reflect)

    def add(self, section: QWidget, pages: Collection[Page], order: int) -> None:
        """Show a section on these pages. Lower `order` stands higher."""
        holder = column(section)
        place = sum(other <= order for other, _, _ in self._holders)
        self._holders.insert(place, (order, holder, pages))
        self._column.box.insertWidget(place, holder)
        self._reflect()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scroll the panel, and keep lists that pass under the pointer from taking over."""
        super().wheelEvent(event)
        if event.isAccepted():
            self._keep_wheel(True)
            self._pause.start()

    def _keep_wheel(self, keep: bool) -> None:
        self._column.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, keep)

    def _reflect(self) -> None:
        if self._page != self._session.page:
            self._page = self._session.page
            self.verticalScrollBar().setValue(0)  # Each page's answer stands at the top.
        for _, holder, pages in self._holders:
            holder.setVisible(self._session.page in pages)
