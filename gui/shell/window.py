"""The main window. Lungs, brains and cohorts plug into it; it knows none of them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Protocol, get_args

from PySide6.QtCore import QByteArray, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QStackedWidget, QTabBar, QTabWidget, QWidget

from engine.api.cohorts import Entry, is_cohort
from engine.api.editing import edited_scans_warning, note_on_edits
from engine.api.examining import ScanRef
from gui.shell.banner import Banner
from gui.shell.closing import Closing
from gui.shell.commands import Commands
from gui.shell.compare_page import ComparePage
from gui.shell.disguise import disguised
from gui.shell.panels.results import ResultsPanel
from gui.shell.panels.scan_list import ScanList
from gui.shell.panels.scan_section import PairWarnings, ScanSection
from gui.shell.slice_tools import SliceTools
from gui.shell.status_bar import StatusBar
from gui.shell.view_page import ViewPage
from gui.shell.welcome import Welcome
from gui.state.loading import pair_of
from gui.state.preferences import Preferences
from gui.state.session import Session, Workspace
from gui.widgets.controls import column, icon_button, row
from gui.widgets.dialogs import ask_files, ask_folder, complain
from gui.widgets.text import Label, set_tip

WORKSPACES: tuple[Workspace, ...] = get_args(Workspace)
WORKSPACE_TIPS = ("One scan in three planes", "Two scans and their matching", "Many scans at once")
# Leaves room for a title bar and a task bar on a screen of 1366 by 768.
USUAL_SIZE_PX = (1366, 700)
SCREEN_SHARE = 0.85
# In a narrower window the list of scans gives its room to the slices, until it is asked for.
ROOM_FOR_LIST_PX = 1150


class Steppable(Protocol):
    def step(self, rows: int) -> None:
        """Go to the next case (1) or the previous (-1)."""


class MainWindow(QMainWindow):
    demo_requested = Signal(str)
    cohort_requested = Signal(Path)

    def __init__(self, session: Session, preferences: Preferences) -> None:
        super().__init__()
        self.setWindowTitle("Kinscan")
        self.setAcceptDrops(True)
        self.session, self.preferences = session, preferences
        # Each gives more files and folders that no export may replace.
        self.protected: list[Callable[[], Iterable[Path]]] = []
        # The open cohort's scans, whose ids no picture may show.
        self.members: Callable[[], Collection[Entry]] = tuple
        # The open cohort and its target, as options of `write_report`.
        self.report_context: Callable[[], dict[str, object]] = dict
        self.refusals: list[str] = []
        self._cohort_open = self._cohort_synthetic = False
        self._had_room: bool | None = None
        self._steppers: dict[QWidget, Steppable] = {}
        self._build()
        self._connect()
        self.commands = Commands(self, session)
        self._closing = Closing(self, session, self.refusals)
        self._restore()

    def set_cohort_page(self, page: QWidget) -> None:
        self.cohort_holder.box.addWidget(page)

    def add_list(self, title: str, panel: QWidget, stepper: Steppable) -> None:
        """Add a tab on the left. While it is in front, next and previous case go to `stepper`."""
        self._steppers[panel] = stepper
        self.lists.setTabToolTip(self.lists.addTab(panel, title), f"Show the list: {title}")

    def note_cohort(self, *, is_open: bool, synthetic: bool = False) -> None:
        """Record whether a cohort is open, which hides the welcome page, and is synthetic."""
        self._cohort_open, self._cohort_synthetic = is_open, synthetic
        self._reflect()

    def open_paths(self, paths: Sequence[Path], series: Sequence[str] = ()) -> None:
        """Open one scan in View, or two in Compare. More are listed, and read when chosen."""
        paths = [path.absolute() for path in paths]
        for path in paths:
            if path.exists():
                self.preferences.remember_opened(path)
        cohorts = [path for path in paths if is_cohort(path)]
        for folder in cohorts[:1]:
            self.cohort_requested.emit(folder)
        paths = [path for path in paths if path not in cohorts]
        if len(paths) == 1 and len(series) == 2:
            paths *= 2
        if len(paths) == 2 and len(series) == 1:
            self.session.jobs.submit(
                "Finding the series",
                partial(pair_of, paths, series),
                lane="quick",
                done=lambda sources: self.session.open_pair(*sources),
            )
            return
        ids = [*series, *[None] * len(paths)]
        scans = [self.session.add(ScanRef(path, id)) for path, id in zip(paths, ids, strict=False)]
        for scan in scans:
            scan.unload()  # Opened again, a file is read again: it may have changed.
        if len(scans) == 2:
            self.session.compare(*scans)
        elif scans and self.session.workspace == "compare" and self.session.current:
            self.session.compare(self.session.shown[0], scans[0])
        elif scans:
            self.session.open(scans[0].source)
        self.tools.offer_focus()

    def ask_for_folder(self) -> None:
        ask_folder(self, "Open a DICOM folder or a cohort", lambda path: self.open_paths([path]))

    def ask_for_files(self) -> None:
        ask_files(self, "Open scans", self.open_paths)

    def step_case(self, rows: int) -> None:
        self._steppers[self.lists.currentWidget()].step(rows)

    def input_paths(self) -> tuple[Path, ...]:
        opened = (path for scan in self.session.scans for path in scan.source.inputs)
        read = (path for scan in self.session.scans for path in scan.files)
        return (*opened, *read, *(path for more in self.protected for path in more()))

    def disguised(self, widget: QWidget, *, has_pixels: bool) -> AbstractContextManager[None]:
        """Keep names out of a widget while it is pictured, or refuse the picture."""
        return disguised(widget, self.session, self.members(), has_pixels=has_pixels)

    def note_on_edits(self) -> str:
        """Say which of the masks behind what is on screen were edited, if any were."""
        shown = self.session.shown
        own = self.session.warnings_of_pair if len(shown) == 2 else shown and shown[0].warnings
        return note_on_edits((*own, *edited_scans_warning(each.facts for each in self.members())))

    def tell(self, news: str) -> None:
        self.status.tell(news)

    def refuse(self, reason: str) -> None:
        """Say why something could not be done. With --screenshot, this fails the command."""
        self.refusals.append(reason)
        if self.session.attended:
            complain(self, reason)

    def show_list(self, shown: bool) -> None:
        self.left.setVisible(shown)
        self.list_button.setChecked(shown)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if (has_room := event.size().width() >= ROOM_FOR_LIST_PX) != self._had_room:
            self._had_room = has_room
            self.show_list(has_room)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        urls = event.mimeData().urls()
        self.open_paths([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._closing.is_allowed():
            event.ignore()
            return
        self.preferences.remember_look(self.session.display.look)
        self.preferences.store.setValue("layout/window", self.saveGeometry())
        for name, splitter in self._splitters.items():
            self.preferences.store.setValue(f"layout/{name}", splitter.saveState())
        self.preferences.store.sync()
        for scan in self.session.scans:
            scan.unload()  # Windows cannot remove a file that is still mapped.
        self.session.jobs.cancel_all()

    def _build(self) -> None:
        session, opening = self.session, ("Open folder…", self.ask_for_folder)
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        set_tip(self.tabs, "Workspaces")
        for number, (workspace, tip) in enumerate(zip(WORKSPACES, WORKSPACE_TIPS, strict=True)):
            self.tabs.addTab(workspace.capitalize())
            self.tabs.setTabToolTip(number, f"{tip} (Ctrl+{number + 1})")
        self.view_page, self.compare_page = (
            ViewPage(session, opening),
            ComparePage(session, opening),
        )
        self.cohort_holder = column()
        self.workspaces = QStackedWidget()
        for page in (self.view_page, self.compare_page, self.cohort_holder):
            self.workspaces.addWidget(page)
        self.tools = SliceTools(session.display, self.workspaces)
        self.badge = Label("SYNTHETIC", "badge")
        set_tip(self.badge, "These scans were generated. They show no real person.")
        self.banner, self.results = Banner(session), ResultsPanel(session)
        self.scan_section = ScanSection(session)
        self.results.add(self.scan_section, ["view"], 0)
        self.results.add(PairWarnings(session), ["compare", "follow-up"], 15)
        self.lists, self.scan_list = QTabWidget(), ScanList(session)
        set_tip(self.lists.tabBar(), "Lists of scans")
        self.add_list("Scans", self.scan_list, self.scan_list)
        self.left = column(self.lists, role="panel")
        self.left.setMinimumWidth(150)
        self.middle = column(self.banner, (self.workspaces, 1), spacing=0)
        self.panels = QSplitter(handleWidth=1)
        for place, panel in enumerate((self.left, self.middle, self.results)):
            self.panels.addWidget(panel)
            self.panels.setStretchFactor(place, int(panel is self.middle))
        self.panels.setCollapsible(1, False)
        self.welcome, self.body = Welcome(self.preferences), QStackedWidget()
        self.body.addWidget(self.welcome)
        self.body.addWidget(self.panels)
        tip = "Show or hide the list of scans"
        self.list_button = icon_button("list", tip, lambda: self.show_list(self.left.isHidden()))
        self.list_button.setCheckable(True)
        # At the right end of the top bar.
        self.top_right = row()
        parts = row(self.list_button, self.tabs, spacing=0), self.tools, None, self.top_right
        top = row(*parts, margins=(4, 0, 8, 0), spacing=10, role="bar")
        self.setCentralWidget(column(top, (self.body, 1), spacing=0))
        self.status = StatusBar(session, self.badge)
        self.setStatusBar(self.status)
        self._splitters = {"panels": self.panels, "planes": self.view_page.splitter}

    def _connect(self) -> None:
        self.tabs.currentChanged.connect(self._choose_workspace)
        self.welcome.demo_chosen.connect(self.demo_requested)
        self.welcome.recent_chosen.connect(lambda path: self.open_paths([path]))
        self.welcome.folder_wanted.connect(self.ask_for_folder)
        self.welcome.files_wanted.connect(self.ask_for_files)
        self.welcome.cohort_wanted.connect(lambda: self.commands.actions["New cohort"].trigger())
        self.session.jobs.failed.connect(self.refuse)
        self.session.changed.connect(self._reflect)

    def _restore(self) -> None:
        store = self.preferences.store
        screen = self.screen().availableSize()
        self.resize((screen * SCREEN_SHARE).expandedTo(QSize(*USUAL_SIZE_PX)))
        # Off screen, Qt makes up a small one.
        is_real = QGuiApplication.platformName() != "offscreen"
        if is_real and self.size().boundedTo(screen) != self.size():
            self.resize(screen * SCREEN_SHARE)
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self.panels.setSizes([200, USUAL_SIZE_PX[0] - 540, 340])
        if isinstance(geometry := store.value("layout/window"), QByteArray):
            self.restoreGeometry(geometry)
        for name, splitter in self._splitters.items():
            if isinstance(state := store.value(f"layout/{name}"), QByteArray):
                splitter.restoreState(state)
        self.session.display.change(**vars(self.preferences.look))

    def _choose_workspace(self, index: int) -> None:
        if WORKSPACES[index] != self.session.workspace:
            self.session.show(WORKSPACES[index])

    def _reflect(self) -> None:
        session, index = self.session, WORKSPACES.index(self.session.workspace)
        self.tabs.setCurrentIndex(index)
        # A page that hides its focused view would hand the keys to some unrelated control.
        had_keys = self.workspaces.isAncestorOf(self.focusWidget() or self.workspaces)
        if index != self.workspaces.currentIndex():
            self.workspaces.setCurrentIndex(index)
            if had_keys:
                self.tools.offer_focus()
        idle = not (session.scans or self._cohort_open) and session.workspace == "view"
        self.body.setCurrentWidget(self.welcome if idle else self.panels)
        self.list_button.setEnabled(not idle)
        volumes = [scan.volume for scan in session.shown if scan.volume]
        synthetic = any(volume.synthetic for volume in volumes)
        self.badge.setVisible(synthetic or (self._cohort_synthetic and not volumes))
