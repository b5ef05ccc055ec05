"""Saving what a widget shows, as pixels or as a drawing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QBuffer, QPoint, QRect, Qt
from PySide6.QtGui import QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from engine.errors import InputError
from engine.files import whole_file
from gui.theme import CAUTION, PANEL
from gui.widgets.dialogs import PNG, SVG, ask_output, host_of

# Exports have twice the pixels of the screen, to hold up on a slide or in print.
EXPORT_SCALE = 2
NOTE_MARGIN_PX = 6
# The property of a control that lies over a view, and is no part of its exported picture.
NOT_IN_PICTURES = "notInPictures"


def as_image(pixels: NDArray[np.uint8]) -> QImage:
    """Copy grey [row, column] or [row, column, RGB or RGBA] pixels into an image."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    rows, columns, channels = pixels.shape
    formats = QImage.Format
    kind = {1: formats.Format_Grayscale8, 3: formats.Format_RGB888, 4: formats.Format_RGBA8888}
    return QImage(pixels.data, columns, rows, columns * channels, kind[channels]).copy()


def export_picture(widget: QWidget, stem: str, *, drawing: bool = False) -> None:
    """Ask for a file and save the widget there, without names. A `drawing` may be SVG too."""

    def save(path: Path) -> None:
        with host_of(widget).disguised(widget, has_pixels=not drawing), _without_controls(widget):
            host = host_of(widget)
            save_picture(widget, path, host.input_paths(), note=host.note_on_edits())
        host_of(widget).tell(f"Saved {path}")

    ask_output(widget, "Export picture", stem, (PNG, SVG) if drawing else (PNG,), save)


@contextmanager
def _without_controls(widget: QWidget) -> Iterator[None]:
    parts = widget.findChildren(QWidget)
    controls = [part for part in parts if part.property(NOT_IN_PICTURES) and part.isVisible()]
    for control in controls:
        control.hide()
    try:
        yield
    finally:
        for control in controls:
            control.show()


def save_picture(
    widget: QWidget,
    path: Path,
    inputs: Iterable[Path] = (),
    scale: float = EXPORT_SCALE,
    note: str = "",
) -> None:
    """Save a widget as PNG or SVG, with any `note` below it."""
    below = QRect(NOTE_MARGIN_PX, widget.height(), widget.width() - 2 * NOTE_MARGIN_PX, 0)
    wrapping = Qt.TextFlag.TextWordWrap
    note_px = widget.fontMetrics().boundingRect(below, wrapping, note).height() + NOTE_MARGIN_PX
    below.setHeight(note_px if note else 0)
    whole = QRect(0, 0, widget.width(), widget.height() + below.height())

    def draw(device: QPaintDevice) -> None:
        with QPainter(device) as painter:
            painter.fillRect(whole, PANEL)
            QWidget.render(widget, painter, QPoint(), renderFlags=QWidget.RenderFlag.DrawChildren)
            painter.setPen(CAUTION)
            painter.setFont(widget.font())
            painter.drawText(below, wrapping, note)

    content = QBuffer()
    content.open(QBuffer.OpenModeFlag.WriteOnly)
    if path.suffix.lower() == ".svg":
        # Through Qt, since pyqtgraph's exporter fails with current PySide6.
        generator = QSvgGenerator()
        generator.setOutputDevice(content)
        generator.setSize(whole.size())
        generator.setViewBox(whole)
        generator.setResolution(widget.logicalDpiX())
        draw(generator)
    elif path.suffix.lower() == ".png":
        image = QImage(whole.size() * scale, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(scale)
        draw(image)
        image.save(content, "PNG")  # type: ignore[call-overload]
    else:
        raise InputError(f"{path.name} names no picture format. End the name in .png.")
    with whole_file(path, inputs) as draft:
        draft.write_bytes(content.data().data())
