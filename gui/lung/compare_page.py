"""Lung Compare: the matching, or the follow-up."""

from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from gui.lung.comparing import Comparing
from gui.lung.follow_up_page import FollowUpPage
from gui.lung.matching_page import MatchingPage
from gui.widgets.controls import fill, row
from gui.widgets.text import set_tip


class LungCompare(QWidget):
    def __init__(self, comparing: Comparing) -> None:
        super().__init__()
        self.comparing = comparing
        self.matching, self.follow_up = MatchingPage(comparing), FollowUpPage(comparing)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.matching)
        self._pages.addWidget(self.follow_up)
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.addTab("Matching")
        self.tabs.addTab("Follow-up")
        set_tip(self.tabs, "Match any two chests by texture, or follow one patient over time")
        self.tabs.currentChanged.connect(lambda index: comparing.follow_up(bool(index)))
        parts = self.tabs, None, self.follow_up.controls
        fill(self, row(*parts, margins=(0, 0, 8, 0), role="bar"), (self._pages, 1))
        comparing.changed.connect(self._reflect)
        self._reflect()

    def _reflect(self) -> None:
        following_up = self.comparing.following_up
        self._pages.setCurrentIndex(following_up)
        self.follow_up.controls.setVisible(following_up)
