"""Holds a window open until the work that it is saving has been saved."""

from collections.abc import Sized

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QWidget

from gui.state.session import Session


class Closing(QObject):
    def __init__(self, window: QWidget, session: Session, refusals: Sized) -> None:
        super().__init__(window)
        self._window, self._session, self._refusals = window, session, refusals
        # While it waits: how many refusals there had been when it was asked to close.
        self._refused_before: int | None = None
        session.jobs.changed.connect(self._close_if_saved, Qt.ConnectionType.QueuedConnection)

    def is_allowed(self) -> bool:
        """Tell whether the window may close now, as it may if asked twice. If not, it will soon."""
        if self._refused_before is not None:
            self._refused_before = None
            return True
        self._session.ending.emit()
        jobs = self._session.jobs
        if not any(job.saves for job in jobs.active):
            return True
        for job in jobs.active:
            if not job.saves:
                jobs.cancel(job)  # It could hold up the others for hours.
        self._refused_before = len(self._refusals)
        return False

    def _close_if_saved(self) -> None:
        if self._refused_before is None or any(job.saves for job in self._session.jobs.active):
            return
        if len(self._refusals) > self._refused_before:
            self._refused_before = None  # Something was not saved, and the user has to see why.
        else:
            self._window.close()
