"""A read-only table that sorts, filters and exports."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QTableView, QWidget

from engine.api.result import Table
from engine.files import write_csv
from gui.widgets.aliases import in_force
from gui.widgets.dialogs import CSV, ask_output, host_of
from gui.widgets.text import as_markup, set_tip, signed

Cell = str | int | float | None
Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROW_PX, PADDING_PX = 21, 15
# Column widths are judged from this many rows, so that thousands cost no more.
MEASURED_ROWS = 60
# Text is shortened to no less than this, and takes no more where the table scrolls anyway.
LEAST_TEXT_PX, MOST_TEXT_PX = 56, 260


@dataclass(frozen=True)
class Column:
    """`style` writes its numbers: a format such as ".1f", or a function. Text has none."""

    title: str
    style: str | Callable[[float], str] = ""
    tip: str = ""
    # Its name in an export, if that is not its title.
    key: str = ""
    # How its text is shown, where an export needs it as it is stored.
    as_words: Callable[[str], str] = str
    # If not, it is only exported. So is a column of text that is blank throughout.
    is_shown: bool = True


def style_for(numbers: Sequence[float], digits: int = 4) -> str:
    """One format for a column of unknown size: some digits of the largest, or all that it has."""
    largest = max((abs(number) for number in numbers if math.isfinite(number)), default=0)
    most = max(0, digits - 1 - math.floor(math.log10(largest))) if largest else 0
    exact = (n for n in range(most) if all(round(number, n) == number for number in numbers))
    return f".{next(exact, most)}f"


def column_widths(needed_px: Sequence[int], is_text: Sequence[bool], room_px: int) -> list[int]:
    """Share out a table's width. A figure is never cut: the longest texts are, or it scrolls."""

    def cut_to(most_px: int) -> list[int]:
        return [
            min(px, most_px) if text else px for px, text in zip(needed_px, is_text, strict=True)
        ]

    limits = range(LEAST_TEXT_PX, max([LEAST_TEXT_PX, *needed_px]) + 1)
    fitting = bisect(limits, room_px, key=lambda most_px: sum(cut_to(most_px)))
    if not fitting:
        return cut_to(MOST_TEXT_PX)
    widths = cut_to(limits[fitting - 1])
    return [px + (room_px - sum(widths)) // len(widths) for px in widths]


def export_table(parent: QWidget, stem: str, table: Table, notes: Sequence[str] = ()) -> None:
    """Ask where to, and save a table as CSV, followed by the `notes`."""

    def save(path: Path) -> None:
        write_csv(path, table.header, [*table.rows, *zip(notes)], host_of(parent).input_paths())
        host_of(parent).tell(f"Saved {path}")

    ask_output(parent, "Export table", stem, (CSV,), save)


class _Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Sequence[Cell]] = ()
        self.order: list[int] = []

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.order)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def text(self, row: int, column: int) -> str:
        cell = self.rows[row][column]
        if cell is None:
            return "–"
        if isinstance(cell, str):
            return self.columns[column].as_words(in_force.name(cell) if column == 0 else cell)
        style = self.columns[column].style
        return signed(style(cell) if callable(style) else format(cell, style))

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == _DISPLAY:
            return self.text(self.order[index.row()], index.column())
        if role == _ALIGNMENT:
            return _RIGHT if self.columns[index.column()].style else _LEFT
        if role == _TIP and not self.columns[index.column()].style:
            return as_markup(self.data(index))
        return None

    def headerData(self, section: int, side: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if side == _VERTICAL or section >= len(self.columns):
            return None
        column = self.columns[section]
        if role == _DISPLAY:
            return column.title
        if role == _ALIGNMENT:
            return _RIGHT if column.style else _LEFT
        return as_markup(column.tip) if role == _TIP and column.tip else None


# Looked up once: Qt asks for seven roles of every cell whenever it draws.
_DISPLAY, _ALIGNMENT, _TIP = map(int, (Role.DisplayRole, Role.TextAlignmentRole, Role.ToolTipRole))
_VERTICAL = Qt.Orientation.Vertical
_LEFT = int(Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft)
_RIGHT = int(Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight)


class TableView(QTableView):
    """Rows are always named by their place in what was given, however they are sorted."""

    chosen = Signal(int)  # The user moved to a row.
    opened = Signal(int)  # The user double-clicked a row or pressed Enter.

    def __init__(
        self,
        name: str,
        tip: str,
        *,
        fitted: bool = False,
        wraps: bool = False,
        export: Callable[[], object] | None = None,
    ) -> None:
        """A `fitted` table is as tall as its rows, keeps their order and `wraps` their text.

        `export` replaces the export of what is shown, where there is more to save.
        """
        super().__init__()
        self.name, self._fitted = name, fitted
        # Sentences, such as warnings, that follow the rows in an export.
        self.notes: Sequence[str] = ()
        self._rows, self._needle, self._reflecting = _Rows(), "", False
        self._needed_px: dict[int, int] = {}
        self.setModel(self._rows)
        set_tip(self, tip)
        self.setShowGrid(False)
        self.setWordWrap(fitted or wraps)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(ROW_PX)
        self.verticalHeader().setDefaultSectionSize(ROW_PX)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setMinimumSectionSize(PADDING_PX)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(not fitted)
        header.setSectionsClickable(not fitted)
        header.sortIndicatorChanged.connect(self._arrange)
        self.selectionModel().currentRowChanged.connect(self._report_choice)
        self.activated.connect(lambda index: self.opened.emit(self._rows.order[index.row()]))
        exporting = QAction("Export as CSV…", self)
        exporting.triggered.connect(export or self.export)
        self.addAction(exporting)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)

    @property
    def rows(self) -> Sequence[Sequence[Cell]]:
        return self._rows.rows

    @property
    def current(self) -> int | None:
        index = self.currentIndex()
        return self._rows.order[index.row()] if index.isValid() else None

    def show_rows(self, columns: Sequence[Column], rows: Sequence[Sequence[Cell]]) -> None:
        self._needed_px = {}  # The reset may resize the view, which must not meet the old columns.
        self._rows.beginResetModel()
        self._rows.columns, self._rows.rows = columns, rows
        self._rows.order = self._ordered()
        self._rows.endResetModel()
        sample, metrics = range(0, len(rows), 1 + len(rows) // MEASURED_ROWS), self.fontMetrics()
        for at, column in enumerate(columns):
            is_blank = rows and not column.style and not any(row[at] for row in rows)
            self.setColumnHidden(at, bool(is_blank or not column.is_shown))
            texts = {*column.title.split("\n"), *(self._rows.text(row, at) for row in sample)}
            if not self.isColumnHidden(at):
                self._needed_px[at] = max(map(metrics.horizontalAdvance, texts)) + PADDING_PX
        self._share_width()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._share_width()

    def reflect(self, row: int | None) -> None:
        """Select a row without reporting it as chosen."""
        self._reflecting = True
        if row is not None and row in self._rows.order:
            if row != self.current:
                self.executeDelayedItemsLayout()  # Or it scrolls by the old rows.
                self.setCurrentIndex(self._rows.index(self._rows.order.index(row), 0))
        else:
            self.selectionModel().clear()
        self._reflecting = False

    def step(self, rows: int) -> None:
        """Choose the next or previous row that is shown."""
        if self._rows.order:
            self.selectRow(min(max(self.currentIndex().row() + rows, 0), len(self._rows.order) - 1))

    def filter(self, needle: str) -> None:
        self._needle = needle.casefold()
        self._arrange()

    def export(self) -> None:
        header = [column.key or column.title for column in self._rows.columns]
        rows = [self.rows[row] for row in self._rows.order]
        export_table(self, self.name, Table(header, rows), self.notes)

    def _share_width(self) -> None:
        needed, room_px = self._needed_px, self.viewport().width()
        is_text = [not self._rows.columns[at].style for at in needed]
        widths = column_widths(list(needed.values()), is_text, room_px)
        for at, width in zip(needed, widths, strict=True):
            self.setColumnWidth(at, width)
        self._wrap()
        if self._fitted:
            below_px = (
                self.horizontalScrollBar().sizeHint().height() if sum(widths) > room_px else 0
            )
            rows_px = self.horizontalHeader().sizeHint().height() + self.verticalHeader().length()
            self.setFixedHeight(rows_px + below_px + 4)

    def _wrap(self) -> None:
        """Give each row the height of its text. Qt's own hint forgets the cells' padding."""
        metrics, wrapping = self.fontMetrics(), Qt.TextFlag.TextWordWrap
        narrow = [at for at, px in self._needed_px.items() if self.columnWidth(at) < px]
        for place, row in enumerate(self._rows.order if self.wordWrap() else ()):
            texts = ((self.columnWidth(at) - PADDING_PX, self._rows.text(row, at)) for at in narrow)
            boxes = (metrics.boundingRect(0, 0, px, 0, wrapping, text) for px, text in texts)
            text_px = max((box.height() for box in boxes), default=metrics.height())
            self.setRowHeight(place, ROW_PX + text_px - metrics.height())

    def _arrange(self) -> None:
        current = self.current
        self._rows.beginResetModel()
        self._rows.order = self._ordered()
        self._rows.endResetModel()
        self._wrap()
        self.reflect(current)

    def _ordered(self) -> list[int]:
        rows, header = self.rows, self.horizontalHeader()
        order = list(range(len(rows)))
        if self._needle:
            order = [n for n in order if any(self._needle in str(c).casefold() for c in rows[n])]
        by = header.sortIndicatorSection()
        if self._fitted or not 0 <= by < len(self._rows.columns):
            return order
        known = sorted(
            (n for n in order if rows[n][by] is not None),
            key=lambda n: (isinstance(rows[n][by], str), rows[n][by]),
            reverse=header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )
        return known + [n for n in order if rows[n][by] is None]

    def _report_choice(self) -> None:
        if not self._reflecting and self.current is not None:
            self.chosen.emit(self.current)
