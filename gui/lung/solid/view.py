"""The 3-D view of a chest. A process of its own draws the frames, and this shows the latest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from engine.api.chest.images import LungImages
from engine.report.solid.scene import VIEWS, Camera, Frame, Scene, Shot
from engine.scans.volume import Volume
from gui.lung.solid.tasks import draw, model
from gui.slices import annotations
from gui.slices.overlays import thin_pen
from gui.slices.view import DRAG_SCALE_PX, SLACK_PX, WHEEL_NOTCH, ZOOM_OF_KEY, Button, Key, Modifier
from gui.slices.viewpoint import Viewpoint
from gui.state.display import Look
from gui.state.jobs import Answer
from gui.state.session import Session
from gui.theme import CAUTION, MARK
from gui.widgets.controls import Choice, fill, icon_button, row
from gui.widgets.pictures import NOT_IN_PICTURES
from gui.widgets.text import Label

DEGREES_PER_PX = 0.45
TURN_OF_KEY: dict[int, tuple[int, int]] = {
    Key.Key_Left: (10, 0),
    Key.Key_Right: (-10, 0),
    Key.Key_Up: (0, -10),
    Key.Key_Down: (0, 10),
}
ZOOM_RANGE = (0.5, 12.0)
# The most pixels of a frame while the view moves, and once it has rested for a moment. At rest
# there are four for each of the screen's, which smooths the edges.
MOVING_PIXELS, RESTING_PIXELS, REST_MS = 160_000, 2_500_000, 150


class SolidView(QWidget):
    double_clicked = Signal()

    def __init__(
        self, session: Session, viewpoint: Viewpoint, export: Callable[[], object]
    ) -> None:
        super().__init__()
        self._jobs, self._display, self._viewpoint = session.jobs, session.display, viewpoint
        self.camera = Camera()
        self._modelling: Answer[Scene] = Answer(session.jobs, "drawing")
        # These stay while their successors are being made.
        self.scene: Scene | None = None
        self.frame: Frame | None = None
        self._volume: Volume | None = None
        self._scaled = QImage()
        self._asked: tuple[Scene, Shot] | None = None
        self._is_drawing = self._is_dragged = False
        self._pressed_at = self._last_at = QPointF()
        self._moving = QTimer(self, singleShot=True, interval=REST_MS)
        self.presets = Choice("Look from this side", self._use_preset, map(str.capitalize, VIEWS))
        self.presets.setPlaceholderText("Turned")
        self.export_button = icon_button("export", "Save this view with its legend", export)
        controls = row(None, self.presets, self.export_button, spacing=2)
        controls.setProperty(NOT_IN_PICTURES, True)
        self.message = Label(role="muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        fill(self, controls, None, self.message, None, margins=annotations.MARGIN_PX)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.WheelFocus)
        self.setAccessibleName("3-D view")
        for changed in (self._modelling.changed, self._moving.timeout, self._display.changed):
            changed.connect(self._advance)
        viewpoint.moved.connect(self.update)
        viewpoint.refitted.connect(self._reset)

    @property
    def shot(self) -> Shot:
        """What is to be drawn now."""
        look, is_moving = self._display.look, self._moving.isActive()
        area_px = max(1, self.width() * self.height())
        most = np.sqrt((MOVING_PIXELS if is_moving else RESTING_PIXELS) / area_px)
        scale = min(most, self.devicePixelRatioF() * (1 if is_moving else 2))
        size_px = max(1, round(scale * self.width())), max(1, round(scale * self.height()))
        parts = self.scene.shown(look.shows) if self.scene else ()
        return Shot(self.camera, size_px, parts, look.opacity / Look.opacity)

    def show_chest(self, images: LungImages | None, below_hu: int) -> None:
        """Model a chest, or show nothing. Only a picture of the same scan stays meanwhile."""
        volume = self._viewpoint.volume if images else None
        if volume is not self._volume:
            self._volume = volume
            self.scene = self.frame = self._asked = None
            self._modelling.clear()
        if images:
            task = partial(model, images, below_hu)
            self._modelling.ask((images, below_hu), "Modelling the lungs", task)

    def to_screen(self, point_mm: ArrayLike) -> QPointF:
        assert self.frame is not None
        x, y, _ = self.frame.projection.to_picture(point_mm)
        scale = self.width() / self.frame.pixels.shape[1]
        return QPointF(scale * x, scale * y)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            area, volume = QRectF(self.rect()), self._volume
            if not (self.frame and volume):
                painter.fillRect(area, Qt.GlobalColor.black)
                return
            painter.drawImage(area, self._picture(self.frame, painter.deviceTransform().m11()))
            letters = self.frame.projection.camera.edge_letters(sides_known=volume.sides_known)
            annotations.draw_edge_letters(painter, area, letters)
            annotations.write_at(painter, area, "3-D", 0, 0)
            if volume.synthetic:
                annotations.write_at(painter, area, "SYNTHETIC", 0, 1, CAUTION)
            if self._display.look.crosshair:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for pen in (thin_pen("black", 3), thin_pen(MARK, 1.3)):
                    painter.setPen(pen)
                    painter.drawEllipse(self.to_screen(self._viewpoint.cursor_mm), 4, 4)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._look_from(self.camera)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom_at(event.position(), 1.2 ** (event.angleDelta().y() / WHEEL_NOTCH))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in TURN_OF_KEY:
            self._turn(*TURN_OF_KEY[event.key()])
        elif event.key() in ZOOM_OF_KEY:
            self._zoom_at(QRectF(self.rect()).center(), ZOOM_OF_KEY[event.key()])
        elif event.key() in (Key.Key_Return, Key.Key_Enter):
            self.double_clicked.emit()
        else:
            event.ignore()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = self._last_at = event.position()
        self._is_dragged = False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._is_dragged |= QLineF(self._pressed_at, event.position()).length() > SLACK_PX
        if not self._is_dragged:
            return
        by, self._last_at = event.position() - self._last_at, event.position()
        if event.buttons() & Button.RightButton:
            self._zoom_at(self._pressed_at, np.exp(-2 * by.y() / DRAG_SCALE_PX))
        elif event.buttons() & Button.MiddleButton or event.modifiers() & Modifier.ShiftModifier:
            self._pan(by, self.camera.zoom)
        else:
            self._turn(-DEGREES_PER_PX * by.x(), DEGREES_PER_PX * by.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self.frame and event.button() == Button.LeftButton and not self._is_dragged:
            at = event.position()
            point_mm = self.frame.point_mm(at.x() / self.width(), at.y() / self.height())
            if point_mm is not None:
                self._viewpoint.move_to_mm(point_mm)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._is_dragged = True  # Its release is no click: the picture is about to change size.
        self.double_clicked.emit()

    def _picture(self, frame: Frame, pixel_ratio: float) -> QImage:
        """Return the frame in the screen's pixels. It is scaled once, not at each slice step."""
        if self._scaled.size() != (size := self.size() * pixel_ratio):
            rows, columns, _ = frame.pixels.shape
            whole = QImage(frame.pixels.data, columns, rows, QImage.Format.Format_RGBX8888)
            scaled = whole.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
            self._scaled = scaled.convertToFormat(QImage.Format.Format_RGB32)
        return self._scaled

    def _reset(self) -> None:
        self._look_from(Camera(self.camera.azimuth_deg, self.camera.elevation_deg))

    def _use_preset(self, index: int) -> None:
        self._look_from(Camera(*list(VIEWS.values())[index]))

    def _turn(self, azimuth_deg: float, elevation_deg: float) -> None:
        azimuth_deg += self.camera.azimuth_deg
        elevation_deg = min(max(self.camera.elevation_deg + elevation_deg, -90), 90)
        self.presets.reflect(-1)
        self._look_from(replace(self.camera, azimuth_deg=azimuth_deg, elevation_deg=elevation_deg))

    def _zoom_at(self, position: QPointF, factor: float) -> None:
        zoom = float(np.clip(self.camera.zoom * factor, *ZOOM_RANGE))
        self._pan((position - QRectF(self.rect()).center()) * (1 - zoom / self.camera.zoom), zoom)

    def _pan(self, by: QPointF, zoom: float) -> None:
        """Take this zoom, and shift the picture by so many of the screen's pixels."""
        if self.scene:
            px_per_mm = zoom * self.scene.fitting_px_per_mm(self.width(), self.height())
            pan_mm = QPointF(*self.camera.pan_mm) + by / px_per_mm
            self._look_from(replace(self.camera, zoom=zoom, pan_mm=(pan_mm.x(), pan_mm.y())))

    def _look_from(self, camera: Camera) -> None:
        self.camera = camera
        self._moving.start()
        self._advance()

    def _advance(self) -> None:
        """Ask for the frame that is wanted, unless one is on its way: its arrival calls again."""
        if self._modelling.state != "busy":
            self.scene = self._modelling.value
        shot = self.shot
        self.export_button.setEnabled(bool(shot.parts))
        if self.scene is None:
            self.frame = None
            is_stopped = self._modelling.state in ("failed", "cancelled")
            self.message.say(self._modelling.message if is_stopped else "Modelling the lungs…")
            self.update()
        elif not self._is_drawing and (self.scene, shot) != self._asked:
            self.message.say("" if shot.parts else "Switch on an overlay to see it here.")
            self._asked, self._is_drawing = (self.scene, shot), True
            self._jobs.submit(
                "",
                partial(draw, self.scene, shot),
                lane="drawing",
                done=self._show_frame,
                failed=self._give_up,
                cancelled=partial(self._give_up, ""),
            )

    def _show_frame(self, frame: Frame) -> None:
        self._is_drawing = False
        if self._asked:  # Or it shows a chest that has gone.
            self.frame, self._scaled = frame, QImage()
            self.update()
        self._advance()

    def _give_up(self, reason: str) -> None:
        self._is_drawing = False
        self.message.say(reason)
