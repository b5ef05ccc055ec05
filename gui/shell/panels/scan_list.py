"""The list of open scans."""

from functools import partial
from weakref import WeakKeyDictionary

from PySide6.QtCore import (
    QPoint,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
)
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import (
    QListWidget,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from engine.methods import KIND_NAMES
from engine.words import capitalised
from gui.state.scan import OpenScan
from gui.state.session import Session
from gui.theme import ACCENT, CAUTION, MUTED, RAISED, SELECTED, TEXT
from gui.widgets.pictures import as_image
from gui.widgets.table import Index
from gui.widgets.text import as_caption, as_markup, counted, set_tip

ROW_PX, PICTURE_PX = 54, 44


def status_of(scan: OpenScan) -> tuple[str, str]:
    """A few words on how far a scan has got, and their colour."""
    step = scan.obstacle
    if step and step.state == "busy":
        return ("Analysing…" if scan.loaded else "Reading…"), MUTED
    if step and step.state == "failed":
        return ("View only" if scan.loaded else "Cannot be read"), CAUTION
    if step and step.state == "cancelled":
        return "Cancelled", MUTED
    if count := len(scan.warnings):
        return counted(count, "warning"), CAUTION
    return (capitalised(KIND_NAMES[scan.kind]) if scan.kind else "Not read yet"), MUTED


class _Painter(QStyledItemDelegate):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        # A scan that is put away keeps the status that it had, with its warnings.
        self.statuses: WeakKeyDictionary[OpenScan, tuple[str, str]] = WeakKeyDictionary()

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, ROW_PX)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        scan, area = self._session.scans[index.row()], QRect(option.rect)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, SELECTED)
        area.adjust(6, 5, -8, -5)
        frame = QRect(area.topLeft(), QSize(PICTURE_PX, PICTURE_PX))
        painter.fillRect(frame, RAISED)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(frame, QImage() if scan.thumbnail is None else as_image(scan.thumbnail))
        area.adjust(PICTURE_PX + 8, 0, 0, 0)
        if option.fontMetrics.horizontalAdvance(scan.name) <= area.width():
            area.adjust(0, 4, 0, -4)
        painter.setPen(TEXT)
        # A long name takes two lines, of which the first may end a letter short.
        room_px = 2 * (area.width() - option.fontMetrics.horizontalAdvance("W"))
        name = option.fontMetrics.elidedText(scan.name, Qt.TextElideMode.ElideMiddle, room_px)
        painter.drawText(area, Qt.TextFlag.TextWrapAnywhere, name)
        is_put_away = scan.reading.state == "empty" and scan in self.statuses
        status, colour = self.statuses[scan] if is_put_away else status_of(scan)
        painter.setPen(colour)
        painter.drawText(area, Qt.AlignmentFlag.AlignBottom, status)
        if self._session.workspace == "compare" and scan in (shown := self._session.shown):
            painter.setPen(ACCENT)
            corner = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight
            painter.drawText(area, corner, "AB"[shown.index(scan)])


class ScanList(QListWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._painter = session, _Painter(session)
        self.setItemDelegate(self._painter)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        set_tip(self, "The open scans. Right-click one to compare or close it.")
        self.currentRowChanged.connect(self._choose)
        self.customContextMenuRequested.connect(self._offer)
        session.changed.connect(self._reflect)

    def step(self, rows: int) -> None:
        """Go to the next or previous case. In Compare, that is the second scan."""
        session = self._session
        fixed = session.shown[0] if len(session.shown) == 2 else None
        scans = [scan for scan in session.scans if scan is not fixed]
        if (moving := session.shown[-1] if session.shown else session.current) in scans:
            self._show(scans[(scans.index(moving) + rows) % len(scans)])

    def _reflect(self) -> None:
        scans, current = self._session.scans, self._session.current
        with QSignalBlocker(self):
            while self.count() > len(scans):
                self.takeItem(0)
            self.addItems([""] * (len(scans) - self.count()))
            for row, scan in enumerate(scans):
                if scan.analysed or (scan.obstacle and scan.obstacle.state == "failed"):
                    self._painter.statuses[scan] = status_of(scan)
                self.item(row).setText(scan.name)
                self.item(row).setToolTip(as_markup(str(scan.source.path)))
            self.setCurrentRow(scans.index(current) if current else -1)
        self.viewport().update()

    def _choose(self, row: int) -> None:
        if row >= 0:
            self._show(self._session.scans[row])

    def _show(self, scan: OpenScan) -> None:
        if self._session.workspace == "cohort":
            self._session.open(scan.source)
        else:
            self._session.select(scan)

    def _offer(self, position: QPoint) -> None:
        if (row := self.indexAt(position).row()) < 0:
            return
        session, scan, menu = self._session, self._session.scans[row], QMenu(self)
        for other in session.scans:
            if other is not scan:
                text = f"Compare with {as_caption(other.name)}"
                menu.addAction(text, partial(session.compare, scan, other))
        menu.addAction("Close", lambda: session.close(scan))
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.viewport().mapToGlobal(position))
