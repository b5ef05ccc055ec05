"""Questions to the user. None blocks: each calls back, so jobs go on while it is open."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, runtime_checkable

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from engine.errors import InputError
from engine.files import check_output

# What a file is called in the dialog, and its suffix.
Format = tuple[str, str]
PNG, SVG, CSV = ("PNG picture", ".png"), ("SVG drawing", ".svg"), ("CSV table", ".csv")
NIFTI, PDF = ("NIfTI image", ".nii.gz"), ("PDF document", ".pdf")
IMAGE_FILES = "Images (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd *.mgz);;All files (*)"


@runtime_checkable
class Host(Protocol):
    """What a widget may ask of the main window."""

    def input_paths(self) -> tuple[Path, ...]: ...

    def note_on_edits(self) -> str: ...

    def tell(self, news: str) -> None: ...

    def disguised(self, widget: QWidget, *, has_pixels: bool) -> AbstractContextManager[None]: ...


def host_of(widget: QWidget) -> Host:
    ancestor: QObject | None = widget
    while not isinstance(ancestor, Host):
        assert ancestor is not None, "The widget is in no main window."
        ancestor = ancestor.parent()
    return ancestor


def complain(parent: QWidget, reason: str) -> None:
    box = QMessageBox(QMessageBox.Icon.Warning, "Kinscan", reason, parent=parent.window())
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def ask_files(parent: QWidget, title: str, then: Callable[[list[Path]], object]) -> None:
    dialog = _dialog(parent, title, QFileDialog.FileMode.ExistingFiles, "")
    dialog.filesSelected.connect(lambda names: then([Path(name) for name in names]))
    dialog.open()


def ask_file(
    parent: QWidget, title: str, then: Callable[[Path], object], filters: str = ""
) -> None:
    dialog = _dialog(parent, title, QFileDialog.FileMode.ExistingFile, filters)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.open()


def ask_folder(parent: QWidget, title: str, then: Callable[[Path], object]) -> None:
    dialog = _dialog(parent, title, QFileDialog.FileMode.Directory, "")
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    dialog.open()


def ask_output(
    parent: QWidget,
    title: str,
    stem: str,
    formats: Sequence[Format],
    then: Callable[[Path], object],
) -> None:
    """Ask where to write, refuse an input, and show any InputError that `then` raises."""
    filters = {f"{name} (*{suffix})": suffix for name, suffix in formats}
    dialog = _dialog(parent, title, QFileDialog.FileMode.AnyFile, ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    # The dialog adds the suffix itself, so that it asks before replacing the file really meant.
    dialog.setDefaultSuffix(formats[0][1])
    dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(filters[name]))
    dialog.selectFile("".join(c if c.isalnum() or c in "-_" else "-" for c in stem))

    def write(name: str) -> None:
        try:
            check_output(Path(name), host_of(parent).input_paths())
            then(Path(name))
        except InputError as refusal:
            complain(parent, str(refusal))

    dialog.fileSelected.connect(write)
    dialog.open()


def _dialog(parent: QWidget, title: str, mode: QFileDialog.FileMode, filters: str) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, filter=filters)
    dialog.setFileMode(mode)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return dialog
