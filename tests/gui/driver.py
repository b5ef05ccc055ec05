"""A user's hands: the window is worked through mouse and key events, as the screen would send."""

from warnings import catch_warnings

from PySide6.QtCore import QMimeData, QPoint, QPointF, QSize, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLabel, QLineEdit, QMessageBox

from gui.application import wait_until_idle
from gui.widgets.aliases import LAYOUT_PASSES

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
SMALL_SCREEN = QSize(940, 480)


def as_point(position):
    return position.toPoint() if isinstance(position, QPointF) else position


def shown_rows(label_tree):
    return [row for item, row in label_tree._items if not item.isHidden()]


def shown_text(table):
    """A table's headings and then its rows, as they are written on screen."""
    model = table.model()
    columns = [at for at in range(model.columnCount()) if not table.isColumnHidden(at)]
    rows = [[model.index(row, at).data() for at in columns] for row in range(model.rowCount())]
    return [[model.headerData(at, Qt.Orientation.Horizontal) for at in columns], *rows]


def pid_of(lane):
    return getattr(lane._process, "pid", None)


class Driver:
    def __init__(self, window, qtbot):
        self.window, self.session, self.qtbot = window, window.session, qtbot

    def activate(self):
        self.window.activateWindow()
        self.qtbot.waitUntil(
            lambda: bool(self.window.isActiveWindow() or QApplication.activeModalWidget())
        )

    def settle(self):
        wait_until_idle(self.session.jobs)
        return self

    def fits_small_screen(self):
        """Whether what is on screen fits 1080p at double scale, less the desktop's bars."""
        usual = self.window.size()
        for _ in range(2):  # The first step lets the list of scans step aside.
            self.window.resize(SMALL_SCREEN)
            for _ in range(LAYOUT_PASSES):
                QApplication.processEvents()
        shown = [each for each in self.window.findChildren(QDialog) if each.isVisible()]
        needs = [each.minimumSizeHint() for each in (self.window, *shown)]
        self.window.resize(usual)
        QApplication.processEvents()
        return all(need.boundedTo(SMALL_SCREEN) == need for need in needs)

    def find(self, kind):
        """The one widget of this class that is on screen."""
        (found,) = [widget for widget in self.window.findChildren(kind) if widget.isVisible()]
        return found

    def text(self, within=None):
        labels = (within or self.window).findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible())

    def press(self, keys, on=None):
        QTest.keySequence(on or QApplication.focusWidget() or self.window, QKeySequence(keys))
        QApplication.processEvents()

    def click(self, widget, at=None, modifier=PLAIN):
        QTest.mouseClick(widget, LEFT, modifier, as_point(at) or widget.rect().center())
        QApplication.processEvents()

    def click_row(self, view, row):
        index = view.model().index(row, 0)
        view.scrollTo(index)
        self.click(view.viewport(), view.visualRect(index).center())

    def drag(self, widget, start, end, button=LEFT):
        QTest.mousePress(widget, button, PLAIN, as_point(start))
        QTest.mouseMove(widget, as_point(end))
        QTest.mouseRelease(widget, button, PLAIN, as_point(end))
        QApplication.processEvents()

    def wheel(self, widget, notches, at=None, modifier=PLAIN):
        at = QPointF(at or widget.rect().center())
        turn, phase = QPoint(0, round(120 * notches)), Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(at, at, QPoint(), turn, Qt.MouseButton.NoButton, modifier, phase, False)
        QApplication.sendEvent(widget, event)
        QApplication.processEvents()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind, at in ((QDragEnterEvent, QPoint(400, 300)), (QDropEvent, QPointF(400, 300))):
            with catch_warnings(action="ignore"):  # Qt 6.8 has only this deprecated form.
                event = kind(at, Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(self.window, event)

    def menu(self, text):
        """Open the menu that holds this command, and choose it. Qt 6.8 ignores a made-up click."""
        action = self.window.commands.actions[text]
        (menu,) = [m for m in self.window.commands.menus.values() if action in m.actions()]
        menu.popup(self.window.pos())
        assert action.isEnabled(), text
        menu.setActiveAction(action)
        QTest.keyClick(menu, Qt.Key.Key_Return)
        QApplication.processEvents()

    def choose_file(self, path):
        """Type a path into the open file dialog, and press Enter."""
        dialog = self.find(QFileDialog)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        name = dialog.findChild(QLineEdit, "fileNameEdit")
        name.setText(str(path))
        QTest.keyClick(name, Qt.Key.Key_Return)
        self.settle()
        if not QApplication.activeModalWidget():
            self.activate()

    def complaint(self):
        """Read and dismiss the message box."""
        box = self.find(QMessageBox)
        text = box.text()
        box.accept()
        self.activate()
        return text
