"""Labels over a scan and in a searchable tree, which follow each other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from engine.api.brain.measures import Structure
from engine.report.colours import BRAIN_COLOUR
from engine.words import capitalised
from gui.shell.window import MainWindow
from gui.slices.overlays import Cut, Outline, Tint, palette
from gui.state.scan import OpenScan
from gui.theme import CAUTION, CHOSEN
from gui.widgets.controls import fill
from gui.widgets.forms import text_field
from gui.widgets.legend import Key
from gui.widgets.table import ROW_PX
from gui.widgets.text import as_markup, set_tip

CHOSEN_LABEL = "Chosen label"
# With more labels than this, the tree is their legend.
MOST_KEYS = 6
MOST_ROWS = 12
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
ROW_ROLE = Qt.ItemDataRole.UserRole


@dataclass(frozen=True, eq=False)
class LabelOverlay:
    """Each label in its colour. It also names the label under the pointer."""

    name: str
    labels: NDArray[Any]
    legend: Mapping[int, Structure]
    # If any are given, only these are drawn, as outlines, to leave another overlay in view.
    outlined: Sequence[int] = ()

    @cached_property
    def keys(self) -> list[Key]:
        if self.outlined:
            return [Key("Deep structures", BRAIN_COLOUR, stroke="solid")]
        if len(self.legend) > MOST_KEYS:
            colours = tuple(dict.fromkeys(one.colour for one in self.legend.values()))
            return [Key(self.name, colours[:MOST_KEYS], "point at one for its name")]
        return [Key(capitalised(one.title), one.colour) for one in self.legend.values()]

    def name_at(self, index_zyx: tuple[int, ...]) -> str:
        found = self.legend.get(int(self.labels[index_zyx]))
        return capitalised(found.title) if found else ""

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        self._drawn.paint(painter, cut, opacity)

    @cached_property
    def _drawn(self) -> Tint | Outline:
        if self.outlined:
            return Outline("", (), self.labels, dict.fromkeys(self.outlined, BRAIN_COLOUR))
        numbers = np.array([0, *sorted(self.legend)])
        # A tint has 255 colours. Beyond so many labels they repeat.
        colours = {rank: self.legend[n].colour for rank, n in enumerate(numbers[1:256], 1)}
        codes = np.append(0, np.arange(len(self.legend)) % 255 + 1)
        return Tint(
            "",
            (),
            lambda cut: codes[np.searchsorted(numbers, cut.of(self.labels))],
            palette(colours),
        )


@dataclass(frozen=True)
class StructureRow:
    """A line of the tree: one label, or a group of them with its own lines."""

    title: str
    labels: tuple[int, ...]
    cells: Sequence[str]
    colour: str = ""
    children: Sequence["StructureRow"] = ()
    stands_out: bool = False


class LabelTree(QWidget):
    """Choosing a row outlines it and goes there. Clicking a label in a slice chooses its row."""

    chosen = Signal(object)

    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self._window = window
        self._scan: OpenScan | None = None
        self._overlay: LabelOverlay | None = None
        self._middles_zyx: Mapping[int, tuple[int, ...]] = {}
        self._items: list[tuple[QTreeWidgetItem, StructureRow]] = []
        self.search = text_field("Show only the names that hold this", hint="Find a structure")
        self.search.setClearButtonEnabled(True)
        self.search.textChanged.connect(self._filter)
        self.tree = QTreeWidget()
        self.tree.setIndentation(10)
        self.tree.setUniformRowHeights(True)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setMinimumSectionSize(50)
        self.tree.currentItemChanged.connect(lambda item: self._choose(item, go=True))
        set_tip(self.tree, "Choose a structure to go to it")
        fill(self, self.search, self.tree, spacing=4)
        for view in window.view_page.views:
            view.clicked.connect(self._follow_click)

    @property
    def current(self) -> StructureRow | None:
        item = self.tree.currentItem()
        return self._items[item.data(0, ROW_ROLE)][1] if item else None

    def attach(
        self, scan: OpenScan, overlay: LabelOverlay, middles_zyx: Mapping[int, tuple[int, ...]]
    ) -> None:
        """Say where the rows' labels are."""
        self._scan, self._overlay, self._middles_zyx = scan, overlay, middles_zyx

    def show_rows(self, header: Sequence[str], rows: Iterable[StructureRow]) -> None:
        """Replace the rows. Those of the same title stay open and chosen."""
        opened = {row.title for item, row in self._items if item.isExpanded()}
        current = self.current
        with QSignalBlocker(self.tree):
            self.tree.clear()
            self._items = []
            self.tree.setColumnCount(len(header))
            self.tree.setHeaderLabels(list(header))
            self._add(self.tree.invisibleRootItem(), rows)
            for item, row in self._items:
                item.setExpanded(row.title in opened)
                if current and row.title == current.title:
                    self.tree.setCurrentItem(item)
        modes = QHeaderView.ResizeMode
        self.tree.header().setSectionResizeMode(modes.ResizeToContents)
        self.tree.header().setSectionResizeMode(0, modes.Stretch)
        for column in range(1, len(header)):
            self.tree.headerItem().setTextAlignment(column, RIGHT)
        self.tree.setRootIsDecorated(any(row.children for _, row in self._items))
        rows_px = ROW_PX * min(self.tree.topLevelItemCount(), MOST_ROWS)
        self.tree.setFixedHeight(self.tree.header().sizeHint().height() + rows_px + 4)
        self.search.setVisible(len(self._items) > MOST_KEYS)
        if self.search.text():
            self._filter(self.search.text())

    def _add(self, parent: QTreeWidgetItem, rows: Iterable[StructureRow]) -> None:
        for row in rows:
            item = QTreeWidgetItem(parent, [row.title, *row.cells])
            item.setData(0, ROW_ROLE, len(self._items))
            item.setToolTip(0, as_markup(row.title))
            if row.colour:
                swatch = QPixmap(9, 9)
                swatch.fill(QColor(row.colour))
                item.setIcon(0, QIcon(swatch))
            for column in range(1, len(row.cells) + 1):
                item.setTextAlignment(column, RIGHT)
            if row.stands_out:
                item.setForeground(len(row.cells), QColor(CAUTION))
            self._items.append((item, row))
            self._add(item, row.children)

    def _filter(self, text: str) -> None:
        def holds(title: str) -> bool:
            return all(word in title.casefold() for word in text.casefold().split())

        for item, row in self._items:
            group = parent.text(0) if (parent := item.parent()) else ""
            within = any(holds(f"{row.title} {child.title}") for child in row.children)
            item.setHidden(not (within or holds(f"{group} {row.title}")))
            item.setExpanded(within and bool(text.strip()))

    def _choose(self, item: QTreeWidgetItem | None, go: bool) -> None:
        if not (item and self._scan and self._overlay):
            return
        row = self._items[item.data(0, ROW_ROLE)][1]
        colours = dict.fromkeys(row.labels, CHOSEN)
        keys = [Key(row.title, CHOSEN, stroke="solid")]
        self._scan.set_overlay(Outline(CHOSEN_LABEL, keys, self._overlay.labels, colours))
        if go and (middle := self._middles_zyx.get(row.labels[0])):
            self._window.view_page.viewpoint.move_to(middle)
        self.chosen.emit(row)

    def _follow_click(self) -> None:
        scan, overlay = self._scan, self._overlay
        if not (scan and overlay and scan is self._window.session.current and self.isVisible()):
            return
        label = overlay.labels[self._window.view_page.viewpoint.cursor]
        for item, row in self._items:
            if row.labels == (label,) and not row.children:
                with QSignalBlocker(self.tree):
                    self.tree.setCurrentItem(item)
                self._choose(item, go=False)
