"""Cohorts as a feature of the window. Its views load with the first cohort, not at start-up."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from engine.api.cohorts import is_cohort
from gui.cohort.state import OpenCohort
from gui.shell.window import MainWindow
from gui.widgets.controls import column
from gui.widgets.dialogs import ask_folder
from gui.widgets.pending import Pending

if TYPE_CHECKING:
    from gui.cohort.dialogs.importing import Purpose
    from gui.cohort.views import CohortViews


class Cohorts(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.cohort = window, OpenCohort(window)
        self._holder = column()
        self.pending = Pending(self._holder)
        self._listed: Path | None = None
        window.set_cohort_page(self.pending)
        window.cohort_requested.connect(self.open)
        window.members = lambda: (
            self.cohort.snapshot.entries.values() if self.cohort.snapshot else ()
        )
        self._add_commands()
        self.cohort.changed.connect(self._reflect)
        self._reflect()

    @cached_property
    def views(self) -> "CohortViews":
        from gui.cohort.views import CohortViews

        views = CohortViews(self.cohort)
        self._holder.box.addWidget(views.page)
        return views

    def open(self, folder: Path) -> None:
        self.cohort.open(folder)
        self.window.session.show("cohort")

    def ask_for_scans(self, purpose: "Purpose") -> None:
        from gui.cohort.dialogs.filling import ask_rebuild
        from gui.cohort.dialogs.importing import ImportDialog

        if purpose == "add" and self.cohort.is_outdated and self.cohort.can_rebuild:
            ask_rebuild(self.cohort)
        else:
            ImportDialog(self.cohort, purpose, lambda: self.views.evaluating.start()).open()

    def _open_chosen(self, folder: Path) -> None:
        if is_cohort(folder):
            self.window.open_paths([folder])
        else:
            self.window.refuse(f"{folder} is not a cohort. New cohort makes one from its scans.")

    def _add_commands(self) -> None:
        cohort, commands = self.cohort, self.window.commands
        add = partial(commands.add, "Cohort")

        def later(module: str, name: str) -> Callable[[], object]:
            return lambda: getattr(import_module(f"gui.cohort.dialogs.{module}"), name)(cohort)

        def is_open() -> bool:
            return cohort.snapshot is not None

        tip = "From a folder of scans and a spreadsheet to a cross-validated result"
        add("New cohort…", tip, partial(self.ask_for_scans, "create"), "Ctrl+N")
        tip = "From bags of feature vectors, without scans"
        add("New from a feature table…", tip, later("feature_table", "ask_feature_table"))
        opening = partial(ask_folder, self.window, "Open a cohort", self._open_chosen)
        add("Open cohort…", "A cohort's folder, or a shared copy", opening)
        commands.separate("Cohort")
        for text, tip, run in (
            ("Add scans…", "What is done already is skipped", partial(self.ask_for_scans, "add")),
            ("Load labels…", "From a spreadsheet", partial(self.ask_for_scans, "label")),
            ("Relink scans…", "Find the scans that have moved", later("upkeep", "relink")),
            ("Share…", "A copy without images, paths or ids", later("upkeep", "share")),
        ):
            add(text, tip, run, enabled=is_open)
        tip = "Analyse every scan again, by this version of the method"
        add("Rebuild…", tip, later("filling", "ask_rebuild"), enabled=lambda: cohort.can_rebuild)
        tip = "Choose the positive class, covariates, groups or an external test"
        evaluate = lambda: self.views.evaluating.ask_design()  # noqa: E731
        add("Evaluate…", tip, evaluate, enabled=lambda: is_open() and cohort.goal)
        commands.separate("Cohort")
        for text, tip, name in (
            ("Exclude or include scan…", "Keep the chosen scan out of the results", "exclude"),
            ("Relabel scan…", "Change a label of the chosen scan", "relabel"),
            ("Remove scan…", "Erase the chosen scan from the cohort", "remove"),
        ):
            add(text, tip, later("upkeep", name), enabled=lambda: cohort.entry)
        commands.separate("Cohort")
        closing = partial(cohort.open, None)
        add("Close cohort", "The open scans stay", closing, enabled=lambda: cohort.folder)
        cohort.changed.connect(commands.refresh)

    def _reflect(self) -> None:
        cohort, lists = self.cohort, self.window.lists
        if cohort.folder != self._listed:
            self._listed, tab = cohort.folder, lists.indexOf(self.views.list)
            lists.setTabVisible(tab, cohort.folder is not None)
            lists.setCurrentIndex(tab if cohort.folder else 0)
        if cohort.snapshot:
            self.pending.show_content()
        elif cohort.reading.state != "empty":
            self.pending.show_answer(cohort.reading, "The cohort is not open")
        elif cohort.coming:
            self.pending.show_busy(cohort.coming)
        else:
            advice = "Make one from scans and a spreadsheet, or open its folder."
            remedy = "New cohort…", partial(self.ask_for_scans, "create")
            self.pending.show_empty("No cohort is open", advice, remedy)


def add_cohorts(window: MainWindow) -> None:
    Cohorts(window)


def cohorts_of(window: MainWindow) -> Cohorts:
    found = window.findChild(Cohorts)
    assert found is not None, "add_cohorts comes before the features that use it."
    return found
