"""What stands in a view's place while it is empty, busy or failed."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QWidget

from gui.state.jobs import Answer
from gui.widgets.controls import button, column, fill, row
from gui.widgets.text import Label, as_caption, set_tip

# The text of a button, and what it does.
Remedy = tuple[str, Callable[[], object]]
MESSAGE_PX = 460


class Pending(QWidget):
    """Shows `content`, or else why not and what to do next."""

    def __init__(self, content: QWidget, *, compact: bool = False) -> None:
        """`compact` is for the results panel, where there is no room for a title."""
        super().__init__()
        self.content, self._compact = content, compact
        self._remedy: Remedy | None = None
        self.title, self.detail = Label(role="subtitle", wrap=True), Label(role="muted", wrap=True)
        self._bar = QProgressBar(textVisible=False, maximum=0)
        self.button = button("", "", lambda: self._remedy and self._remedy[1]())
        if compact:
            self._message = column(self.detail, self._bar, row(self.button, None))
        else:
            self._bar.setFixedWidth(160)
            for label in (self.title, self.detail):
                label.setAlignment(Qt.AlignmentFlag.AlignCenter)
            controls = row(None, self._bar, self.button, None)
            text = column(None, self.title, self.detail, controls, None, spacing=10)
            text.setMaximumWidth(MESSAGE_PX)
            self._message = row(None, (text, 8), None)
        fill(self, (content, 1), (self._message, 1))
        self.show_empty("", "")

    def show_content(self) -> None:
        self._message.hide()
        self.content.show()

    def show_empty(self, title: str, advice: str, remedy: Remedy | None = None) -> None:
        self._explain(title, advice, remedy)

    def show_busy(self, title: str) -> None:
        advice = "You can go on browsing, or cancel in the status bar."
        self._explain(f"{title}…", f"{title}…" if self._compact else advice, busy=True)

    def show_failed(self, title: str, reason: str, retry: Callable[[], object] | None) -> None:
        self._explain(title, reason, ("Try again", retry) if retry else None, failed=True)

    def show_answer(self, answer: Answer[Any], failure_title: str) -> None:
        """Follow an answer that has been asked for."""
        if answer.state == "done":
            self.show_content()
        elif answer.state == "busy":
            self.show_busy(answer.message)
        else:
            self.show_failed(failure_title, answer.message, answer.retry)

    def _explain(
        self,
        title: str,
        detail: str,
        remedy: Remedy | None = None,
        *,
        busy: bool = False,
        failed: bool = False,
    ) -> None:
        self._remedy = remedy
        self.title.setText(title)
        self.detail.set_role("warning" if failed and self._compact else "muted")
        self.detail.setText(detail)
        self._bar.setVisible(busy and not self._compact)
        self.button.setVisible(remedy is not None)
        if remedy:
            self.button.setText(as_caption(remedy[0]))
            set_tip(self.button, remedy[0])
        self.content.hide()
        self._message.show()
