"""Whose scan is on screen. The banner lies outside every widget that is exported."""

from PySide6.QtWidgets import QWidget

from engine.api.reading import Identity
from gui.state.session import Session
from gui.widgets.controls import fill, icon_button, row
from gui.widgets.text import Line


def describe_patient(identity: Identity) -> str:
    parts = (
        identity.name,
        identity.patient_id != identity.name and identity.patient_id,
        identity.sex,
        identity.birth_date and f"born {identity.birth_date}",
    )
    return " · ".join(part for part in parts if part)


class Banner(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.lines = Line(), Line()
        self.close_button = icon_button(
            "close",
            "Hide the patient's identity (I)",
            lambda: session.display.change(identity=False),
        )
        parts = (self.lines[0], 1), (self.lines[1], 1), self.close_button
        fill(self, row(*parts, margins=(8, 0, 4, 0), spacing=12, role="bar"))
        session.changed.connect(self._reflect)
        session.display.changed.connect(self._reflect)

    def _reflect(self) -> None:
        texts, shown = ["", ""], self._session.shown
        for place, scan in enumerate(shown):
            if scan.loaded and (patient := describe_patient(who := scan.loaded.identity)):
                letter = f"{'AB'[place]}:  " if len(shown) == 2 else ""
                date = who.study_date and f"scanned {who.study_date}"
                texts[place] = letter + " · ".join(filter(None, (patient, date)))
        for line, text in zip(self.lines, texts, strict=True):
            line.say(text)
        self.setVisible(self._session.display.look.identity and any(texts))
