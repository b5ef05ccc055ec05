"""The chosen pair of ROIs enlarged, with what differs between them in words."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QWidget

from engine.levels import Levels
from engine.method import Matrix
from engine.planes import AXIAL, screen_signs
from gui.slices import annotations
from gui.slices.view import SliceView
from gui.widgets.controls import column, fill, row
from gui.widgets.pictures import as_image
from gui.widgets.text import Label, set_tip

# The lung window spends most of its greys on what is not lung.
PATCH_LEVELS = Levels(700, -720)


class Patch(QWidget):
    """One ROI on one axial slice, unpainted, in a narrow window or else the user's own."""

    def __init__(self, letter: str, view: SliceView) -> None:
        super().__init__()
        self._letter, self._view = letter, view
        self.box: tuple[int, slice, slice] | None = None
        self.setMinimumSize(60, 60)
        view.viewpoint.changed.connect(self.update)
        view.display.changed.connect(self.update)

    def show_roi(self, centre_zyx: Matrix, size_zyx: Matrix) -> None:
        """Show the slice through this centre, or nothing if the centre is NaN."""
        self.box = None
        if np.isfinite(centre_zyx).all():
            starts = np.rint(centre_zyx - size_zyx / 2).clip(0).astype(int).tolist()
            _, rows, columns = (
                slice(a, a + round(n)) for a, n in zip(starts, size_zyx, strict=True)
            )
            self.box = round(centre_zyx[0]), rows, columns
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        viewpoint = self._view.viewpoint
        if not (self.box and viewpoint.volume) or self.box[0] >= len(viewpoint.volume.voxels):
            return
        levels = PATCH_LEVELS if viewpoint.preset == "Lung" else viewpoint.levels
        grey = levels.grey(viewpoint.volume.voxels[self.box])
        if not grey.size:
            return
        extent_mm = grey.shape * viewpoint.volume.grid.spacing_mm[1:]
        px_per_mm = (np.array([self.height(), self.width()]) / extent_mm).min()
        area = QRectF(0, 0, *(extent_mm[::-1] * px_per_mm))
        down, across = screen_signs(AXIAL, self._view.display.look.neurological)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, as_image(grey).transformed(QTransform.fromScale(across, down)))
            is_roomy = area.height() >= annotations.ROOM_FOR_DETAILS_PX
            caption = f"{self._letter} · slice {self.box[0] + 1}" if is_roomy else self._letter
            annotations.write_at(painter, area, caption, 0, 0)
            annotations.draw_scale_bar(painter, area, px_per_mm)


class PairPatches(QWidget):
    def __init__(self, views: list[SliceView]) -> None:
        super().__init__()
        self.patches = [Patch(letter, view) for letter, view in zip("AB", views, strict=True)]
        self.names = [Label(role="caption", wrap=True) for _ in views]
        self.words = Label(wrap=True)
        for label in (*self.names, self.words):  # Or the patches would jump from pair to pair.
            label.setAlignment(Qt.AlignmentFlag.AlignTop)
            label.setMinimumHeight(2 * label.fontMetrics().lineSpacing())
        set_tip(self, "The two regions, each on the slice where it is least like the other")
        sides = (
            (column((patch, 1), name, spacing=2), 1)
            for patch, name in zip(self.patches, self.names, strict=True)
        )
        fill(self, (row(*sides), 1), self.words, spacing=2)
