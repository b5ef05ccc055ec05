"""The Cohort workspace: tabs that each show the whole cohort, and the choice of what to predict."""

from collections.abc import Sequence

from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QTabWidget, QWidget

from engine.method import Kind
from gui.cohort.gallery import Thumbnails
from gui.cohort.state import OpenCohort
from gui.cohort.target_choice import TargetChoice
from gui.cohort.workspace.contact_sheet import ContactSheet
from gui.cohort.workspace.evaluating import Evaluating
from gui.cohort.workspace.members import MemberList
from gui.cohort.workspace.overview import Overview
from gui.cohort.workspace.results_view import ResultsView
from gui.shell.panels.results import Section
from gui.widgets.controls import button, column, fill, row
from gui.widgets.pending import Remedy
from gui.widgets.text import Label, Line, Notes, set_tip


class CohortPage(QWidget):
    def __init__(
        self,
        cohort: OpenCohort,
        evaluating: Evaluating,
        thumbnails: Thumbnails,
        actions: Sequence[QAction],
        labelling: Remedy,
    ) -> None:
        super().__init__()
        self._cohort = cohort
        self._only_for: dict[QWidget, Kind] = {}
        self.results = ResultsView(cohort, evaluating, labelling)
        self.overview = Overview(cohort, self.results)
        self.members = MemberList(cohort, actions, short=False)
        self.sheet = ContactSheet(cohort, thumbnails, actions)
        self.tabs = QTabWidget()
        self.add_tab("Overview", "The matrix, the map and the results", self.overview)
        self.add_tab("Scans", "Labels, figures, protocol and failures", self.members)
        self.add_tab("Masks", "Check every mask, the most doubtful first", self.sheet)
        self.target = TargetChoice(cohort)
        tip = "The positive class, covariates, groups or an external test"
        self.design = button("Evaluate…", tip, evaluating.ask_design)
        predict = Label("Predict", "muted")
        controls = predict, self.target, self.design
        # In the window's top bar, which has no slice tools here, so that all tabs have room.
        self._controls = row(*controls)
        self._controls.hide()
        cohort.window.top_right.box.insertWidget(0, self._controls)
        self.moved = Label(role="warning", wrap=True)
        self.relink = button("Relink…", "Say where the scans are now", cohort.relink_wanted.emit)
        self._moved = row((self.moved, 1), self.relink, margins=(8, 4, 8, 4), role="panel")
        self.outdated = Label(role="warning", wrap=True)
        self.rebuild = button("Rebuild…", "Analyse every scan again", cohort.rebuild_wanted.emit)
        self._outdated = row((self.outdated, 1), self.rebuild, margins=(8, 4, 8, 4), role="panel")
        fill(self, self._moved, self._outdated, (column(self.tabs, role="panel"), 1))
        cohort.changed.connect(self._reflect)
        self._reflect()

    def add_tab(self, title: str, tip: str, tab: QWidget, kind: Kind | None = None) -> None:
        """Add a tab for every cohort, or only for those of one `kind`."""
        self.tabs.setTabToolTip(self.tabs.addTab(tab, title), tip)
        if kind:
            self._only_for[tab] = kind
            self.tabs.setTabVisible(self.tabs.indexOf(tab), self._cohort.kind == kind)

    def showEvent(self, event: QShowEvent) -> None:
        self._controls.show()

    def hideEvent(self, event: QHideEvent) -> None:
        self._controls.hide()

    def _reflect(self) -> None:
        if (snapshot := self._cohort.snapshot) is None:
            return
        self.design.setEnabled(self._cohort.goal is not None)
        self._moved.setVisible(bool(snapshot.moved))
        self.moved.setText(
            f"Scans that are no longer where they were: {len(snapshot.moved)}. Search and scores "
            "still work. Relink them to see them."
        )
        self._outdated.setVisible(self._cohort.is_outdated)
        self.rebuild.setVisible(self._cohort.can_rebuild)
        remedy = "rebuild it" if self._cohort.can_rebuild else "ask for a new copy"
        self.outdated.setText(
            "Another version of the method made this cohort. Among its own scans everything works. "
            f"To compare new scans with them, {remedy}."
        )
        for tab, kind in self._only_for.items():
            self.tabs.setTabVisible(self.tabs.indexOf(tab), self._cohort.kind == kind)


class CohortSection(Section):
    """The counts and the evaluation in words, for the results panel."""

    def __init__(self, cohort: OpenCohort, evaluating: Evaluating, page: CohortPage) -> None:
        self._cohort, self._evaluating, self._page = cohort, evaluating, page
        self.counts, self.headline = Label(wrap=True), Label(role="good", wrap=True)
        self.failed = button(
            "List the failed scans", "With their reasons", self.list_failed, "link"
        )
        self.notes = Notes()
        self.name = Line(role="subtitle")
        parts = self.name, self.counts, self.failed, self.headline, self.notes
        super().__init__("Cohort", *parts, export=evaluating.save)
        cohort.changed.connect(self._reflect)
        evaluating.changed.connect(self._reflect)
        self._reflect()

    def list_failed(self) -> None:
        self._page.tabs.setCurrentWidget(self._page.members)
        self._page.members.filter.setText("failed")

    def _reflect(self) -> None:
        snapshot, found = self._cohort.snapshot, self._evaluating.value
        self.setVisible(snapshot is not None)
        if snapshot is None:
            return
        self.counts.setText(snapshot.sentence)
        self.name.setText(snapshot.folder.name)
        set_tip(self.name, str(snapshot.folder))
        self.failed.setVisible(bool(snapshot.having("failed")))
        self.headline.say(found.summary if found else "")
        self.notes.say(found.warnings if found else ())
        self.export_button.setEnabled(found is not None)
