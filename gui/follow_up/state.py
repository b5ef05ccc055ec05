"""The follow-up of the pair, which is asked for once its tab is opened."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from engine.api.following_result import FollowUp
from gui.follow_up.tasks import follow
from gui.state.jobs import Answer
from gui.state.session import Session


class Following(QObject):
    changed = Signal()
    # The user wants to see this point of the earlier scan, in LPS mm.
    pointed = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.answer: Answer[FollowUp] = Answer(session.jobs)
        self.answer.changed.connect(self.changed)
        session.changed.connect(self._ask)

    def _ask(self) -> None:
        session, analysed = self.session, self.session.analysed_pair
        if analysed and session.page == "follow-up":
            pair = [
                (scan.loaded, scan.source.mask, each.signature)
                for scan, each in zip(session.shown, analysed, strict=True)
                if scan.loaded
            ]
            task = partial(follow, pair, analysed[0].recipe)
            self.answer.ask(analysed, "Registering the scans", task)
        elif analysed != self.answer.key:
            self.answer.clear()
        self.changed.emit()
