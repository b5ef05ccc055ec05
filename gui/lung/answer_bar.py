"""The answer about a chest, above its slices, with the sources of its ranges one click away."""

from PySide6.QtWidgets import QWidget

from gui.state.session import Session
from gui.widgets.controls import button, column, fill, row
from gui.widgets.text import Label

# Room for the usual answer from the start, so that the slices do not jump when it comes.
USUAL_HEIGHT_PX = 54


class AnswerBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.answer, self.sources = (
            Label(role="answer", wrap=True),
            Label(role="caption", wrap=True),
        )
        self.answer.setMinimumHeight(USUAL_HEIGHT_PX)
        tip = "Show or hide the studies behind these ranges"
        self.sources_button = button("Sources", tip, self._toggle_sources, "link")
        self.sources.hide()
        top = row((self.answer, 1), self.sources_button)
        fill(self, column(top, self.sources, margins=(10, 4, 10, 4), spacing=2, role="bar"))
        self.hide()
        session.changed.connect(self._reflect)

    def _toggle_sources(self) -> None:
        self.sources.setVisible(self.sources.isHidden())

    def _reflect(self) -> None:
        scan = self._session.current
        measures = scan.measures if scan else None
        is_awaited = bool(scan and scan.kind == "lung" and scan.analysing.state == "busy")
        self.setVisible(measures is not None or is_awaited)
        self.answer.setText(" ".join(measures.answer) if measures else "Measuring the lungs…")
        self.sources.setText("\n".join(measures.citations.values()) if measures else "")
        self.sources_button.setVisible(bool(self.sources.text()))
