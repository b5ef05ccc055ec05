"""Drawing one plane of a viewpoint. `gui.slices.view` adds the mouse and the keys."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QHideEvent, QImage, QPainter, QPaintEvent, QShowEvent, QTransform
from PySide6.QtWidgets import QWidget

from engine.planes import (
    AXIAL,
    IN_PLANE,
    PLANE_NAMES,
    SLAB_NAMES,
    edge_letters,
    has_plane,
    project,
    screen_signs,
)
from engine.scans.volume import Volume
from gui.slices import annotations
from gui.slices.marks import Mark, Point
from gui.slices.overlays import Cut, Overlay, thin_pen
from gui.slices.viewpoint import Frame, Hand, Viewpoint
from gui.state.display import Display
from gui.theme import CAUTION, SELECTED
from gui.widgets.text import signed

# The other planes follow a brush this often, so that its own keeps up with the hand.
FOLLOWS_BRUSH_MS = 150


class SliceCanvas(QWidget):
    def __init__(
        self, viewpoint: Viewpoint, display: Display, axis: int, *, crosshair: bool
    ) -> None:
        super().__init__()
        self._crosshair = crosshair
        self.viewpoint, self.display, self.axis = viewpoint, display, axis
        self.zoom, self.pan_mm = 1.0, QPointF()
        # The slice and its overlays as last drawn. A moving crosshair redraws neither.
        self._picture = QImage()
        self._pictured: object = None
        self._pointer: QPointF | None = None
        self._mark_texts: dict[Mark, str] = {}
        # Where the captions and the labels of the marks were last written.
        self.captions: list[QRectF] = []
        self.labels: list[QRectF] = []
        self._soon = QTimer(self, singleShot=True, interval=FOLLOWS_BRUSH_MS)
        self._soon.timeout.connect(self.redraw)
        self.setMinimumSize(120, 56)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        viewpoint.changed.connect(self.update)
        viewpoint.refitted.connect(self.refit)
        viewpoint.painted.connect(self._note_painting)
        display.changed.connect(self.update)
        display.measurements.changed.connect(self.update)

    @property
    def volume(self) -> Volume | None:
        """The viewpoint's volume, if it has this plane."""
        volume = self.viewpoint.volume
        return volume if volume and has_plane(volume.grid, self.axis) else None

    @property
    def hand(self) -> Hand | None:
        return self.viewpoint.hand if self.display.tool == "mask" else None

    @property
    def index(self) -> int:
        return self.viewpoint.cursor[self.axis]

    @property
    def marks(self) -> list[Mark]:
        every = self.display.measurements.of(self.volume)
        return [m for m in every if (m.axis, m.index) == (self.axis, self.index)]

    @property
    def px_per_mm(self) -> float:
        assert self.volume is not None
        frame, spacing_mm = self.viewpoint.frame, self.volume.grid.spacing_mm
        height_mm, width_mm = (
            float((frame[along].stop - frame[along].start) * spacing_mm[along])
            for along in IN_PLANE[self.axis]
        )
        return self.zoom * min(self.width() / width_mm, self.height() / height_mm)

    def refit(self) -> None:
        self.zoom, self.pan_mm = 1.0, QPointF()
        self._mark_texts.clear()
        self.update()

    def redraw(self) -> None:
        self._pictured = None
        self.update()

    def set_axis(self, axis: int) -> None:
        self.axis = axis
        self.refit()

    def to_screen(self, index_zyx: Sequence[float]) -> QPointF:
        down, across = IN_PLANE[self.axis]
        return self._transform().map(QPointF(index_zyx[across], index_zyx[down]))

    def to_slice(self, position: QPointF) -> Point:
        point = self._transform().inverted()[0].map(position)
        return point.y(), point.x()

    def to_index(self, position: QPointF) -> tuple[float, ...]:
        index = list(self.to_slice(position))
        index.insert(self.axis, self.index)
        return tuple(index)

    def line_of(self, mark: Mark) -> QLineF:
        return self._transform().map(QLineF(*mark.start[::-1], *mark.end[::-1]))

    def showEvent(self, event: QShowEvent) -> None:
        self.display.rearranged.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        self._pictured = None  # Or a hidden view would keep a closed scan in memory.
        self.display.rearranged.emit()
        self.display.hovered.emit("")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if (volume := self.volume) is None:
                self._pictured = None
                painter.fillRect(self.rect(), Qt.GlobalColor.black)
                return
            area = QRectF(self.rect())
            self._redraw_picture(volume, painter.deviceTransform().m11())
            painter.drawImage(QPointF(), self._picture)
            if self.display.look.crosshair and self._crosshair:
                annotations.draw_crosshair(painter, area, self.to_screen(self.viewpoint.cursor))
            self._draw_marks(painter, area, volume)
            if self.hand:
                self.hand.paint(painter, self, self._pointer)
            if self.hasFocus():
                painter.setPen(thin_pen(SELECTED))
                painter.drawRect(area.adjusted(0, 0, -1, -1))

    def _note_painting(self, box: Frame) -> None:
        if box[self.axis].start <= self.index < box[self.axis].stop and not self._soon.isActive():
            self._soon.start()

    def _transform(self) -> QTransform:
        """From (column, row) to the widget, at true aspect."""
        assert self.volume is not None
        grid, (down, across), scale = self.volume.grid, IN_PLANE[self.axis], self.px_per_mm
        row_sign, column_sign = screen_signs(self.axis, self.display.look.neurological)
        centre = QRectF(self.rect()).center() + self.pan_mm * scale
        spacing_mm = grid.spacing_mm
        middle = [(span.start + span.stop - 1) / 2 for span in self.viewpoint.frame]
        return (
            QTransform.fromTranslate(centre.x(), centre.y())
            .scale(column_sign * scale * spacing_mm[across], row_sign * scale * spacing_mm[down])
            .translate(-middle[across], -middle[down])
        )

    def _redraw_picture(self, volume: Volume, pixel_ratio: float) -> None:
        viewpoint, look = self.viewpoint, self.display.look
        overlays = [overlay for overlay in viewpoint.overlays if look.shows(overlay.name)]
        content = (volume, overlays, viewpoint.levels, viewpoint.slab, viewpoint.caption, look)
        wanted = (content, self.axis, self.index, self.size(), pixel_ratio, self._transform())
        if wanted == self._pictured:
            return
        self._pictured = wanted
        if self._picture.size() != self.size() * pixel_ratio:
            self._picture = QImage(self.size() * pixel_ratio, QImage.Format.Format_RGB32)
        self._picture.setDevicePixelRatio(pixel_ratio)
        self._picture.fill(Qt.GlobalColor.black)
        with QPainter(self._picture) as painter:
            painter.setTransform(self._transform())
            self._draw_slice(painter, volume, overlays)
            painter.resetTransform()
            self.captions = list(self._annotate(painter, QRectF(self.rect()), volume))

    def _draw_slice(self, painter: QPainter, volume: Volume, overlays: Sequence[Overlay]) -> None:
        cut, slab = Cut(self.axis, self.index), self.viewpoint.slab
        thin = slab.mode == "slice"
        values = cut.of(volume.voxels) if thin else project(volume, self.axis, self.index, slab)
        grey = self.viewpoint.levels.grey(values)
        rows, columns = grey.shape
        image = QImage(grey.data, columns, rows, columns, QImage.Format.Format_Grayscale8)
        # Blending across the gaps of classic HRCT would invent tissue that was never scanned.
        smooth = self.axis == AXIAL or volume.sampling != "gapped"
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
        area = QRectF(-0.5, -0.5, columns, rows)
        painter.drawImage(area, image.convertToFormat(QImage.Format.Format_RGB32))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)
        for overlay in overlays:
            overlay.paint(painter, cut, self.display.look.opacity)

    def _annotate(self, painter: QPainter, area: QRectF, volume: Volume) -> Iterator[QRectF]:
        """Write the captions, and yield the room that each takes."""
        viewpoint, neurological = self.viewpoint, self.display.look.neurological
        yield from annotations.draw_edge_letters(
            painter, area, edge_letters(volume, self.axis, neurological)
        )
        yield annotations.draw_scale_bar(painter, area, self.px_per_mm)
        count, room_px = volume.grid.shape[self.axis], int(area.width() / 2 - 14)
        place = f"{PLANE_NAMES[self.axis]} {self.index + 1}/{count}"
        if self.fontMetrics().horizontalAdvance(place) > room_px:
            place = place.replace(" ", "\n")
        metrics, caption = self.fontMetrics(), viewpoint.caption
        parts = caption.split(" · ") if metrics.horizontalAdvance(caption) > room_px else [caption]
        lines = [
            *(metrics.elidedText(part, Qt.TextElideMode.ElideMiddle, room_px) for part in parts),
            place if count > 1 else PLANE_NAMES[self.axis],
            "Neurological" if neurological else "",
        ]
        if viewpoint.slab.mode != "slice":
            slices = len(viewpoint.slab.span(volume.grid, self.axis, self.index))
            thickness_mm = slices * volume.grid.spacing_mm[self.axis]
            lines.append(f"{SLAB_NAMES[viewpoint.slab.mode]} {thickness_mm:.1f} mm")
        yield annotations.write_at(painter, area, "\n".join(filter(None, lines)), 0, 0)
        style = ".0f" if viewpoint.levels.width >= 20 else ".3g"
        levels = f"W {viewpoint.levels.width:{style}}  L {viewpoint.levels.level:{style}}"
        is_high = area.height() >= annotations.ROOM_FOR_DETAILS_PX
        if is_high and self.fontMetrics().horizontalAdvance(levels) <= room_px:
            yield annotations.write_at(painter, area, signed(levels), 0, 1)
        if volume.synthetic:
            yield annotations.draw_synthetic_mark(painter, area)
        if self.axis == AXIAL and self.index in volume.missing_slices:
            yield annotations.write_at(
                painter, area, "This slice was not acquired", 0.5, 0.5, CAUTION
            )

    def _draw_marks(self, painter: QPainter, area: QRectF, volume: Volume) -> None:
        self._mark_texts = {
            mark: self._mark_texts.get(mark) or mark.describe(volume, self.viewpoint.unit)
            for mark in self.marks
        }
        drawn = [(self.line_of(m), m.shape == "circle", t) for m, t in self._mark_texts.items()]
        self.labels = annotations.draw_marks(painter, area, drawn, self.captions)
