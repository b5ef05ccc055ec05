"""The toolbar for slices. It acts on whichever slice views are on screen."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QSlider, QSpinBox, QToolButton, QWidget

from engine.levels import PRESETS
from engine.planes import SLAB_NAMES, Slab
from gui.slices.view import SliceView
from gui.slices.viewpoint import Viewpoint
from gui.state.display import Display, Tool
from gui.widgets.controls import Choice, fill, icon_button, row
from gui.widgets.flow import flow
from gui.widgets.text import Label, set_tip

# What a drag does with each tool, and its key.
TOOLS: dict[Tool, tuple[str, str]] = {
    "levels": ("Window and level", "W"),
    "crosshair": ("Crosshair", "C"),
    "pan": ("Pan", "P"),
    "ruler": ("Ruler", "R"),
    "circle": ("Circle with mean and SD", "E"),
}


class SliceTools(QWidget):
    def __init__(self, display: Display, workspaces: QWidget) -> None:
        super().__init__()
        self._display, self._workspaces = display, workspaces
        self._leader: Viewpoint | None = None
        self.buttons: dict[Tool, QToolButton] = {}
        for tool, (name, key) in TOOLS.items():
            self.buttons[tool] = icon_button(tool, f"{name} ({key})", partial(display.use, tool))
            self.buttons[tool].setCheckable(True)
        self.presets = Choice(
            f"Window preset (1 to {len(PRESETS)})",
            lambda index: self.use_preset(list(PRESETS)[index]),
            PRESETS,
        )
        self.presets.setPlaceholderText("Custom")
        self.slabs = Choice(
            "A single slice, or a slab's minimum or maximum intensity (S)",
            lambda index: self._use_slab(),
            SLAB_NAMES.values(),
        )
        self.thickness = QSpinBox(minimum=2, maximum=50, suffix=" mm")
        self.thickness.setKeyboardTracking(False)
        self.thickness.setFixedWidth(self.fontMetrics().horizontalAdvance("50 mm") + 30)
        set_tip(self.thickness, "Slab thickness")
        self.thickness.valueChanged.connect(self._use_slab)
        self.opacity = QSlider(Qt.Orientation.Horizontal)
        self.opacity.setRange(5, 100)
        self.opacity.setFixedWidth(54)
        set_tip(self.opacity, "Overlay opacity")
        self.opacity.valueChanged.connect(lambda percent: display.change(opacity=percent / 100))
        self.reset_button = icon_button("reset", "Reset zoom, window and slab (0)", self.reset)
        groups = (
            row(*self.buttons.values(), self.reset_button, spacing=0),
            row(Label("Window", "muted"), self.presets),
            row(self.slabs, self.thickness),
            row(Label("Overlays", "muted"), self.opacity),
        )
        fill(self, flow(*groups, spacing=10))
        # Views come and go in bursts, and only the outcome matters.
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._follow_leader)
        display.rearranged.connect(self._soon.start)
        display.changed.connect(self._reflect)
        self._follow_leader()

    @property
    def viewpoints(self) -> list[Viewpoint]:
        views = self._workspaces.findChildren(SliceView)
        return list(dict.fromkeys(view.viewpoint for view in views if view.isVisible()))

    def offer_focus(self) -> None:
        """Let the keys go to the first slice view, now or as soon as there is one."""
        views = (view for view in self._workspaces.findChildren(SliceView) if view.isVisible())
        first: QWidget | None = min(views, key=lambda view: view.axis, default=None)
        (first or self._workspaces).setFocus()

    def use_preset(self, name: str) -> None:
        self._apply(lambda viewpoint: viewpoint.use_preset(name))

    def next_slab(self) -> None:
        self.slabs.setCurrentIndex((self.slabs.currentIndex() + 1) % len(SLAB_NAMES))

    def reset(self) -> None:
        self._apply(Viewpoint.reset)

    def clear_marks(self) -> None:
        measurements = self._display.measurements
        self._apply(lambda each: measurements.forget(each.volume, measurements.of(each.volume)))

    def _apply(self, change: Callable[[Viewpoint], None]) -> None:
        for viewpoint in self.viewpoints:
            change(viewpoint)

    def _use_slab(self) -> None:
        slab = Slab(list(SLAB_NAMES)[self.slabs.currentIndex()], self.thickness.value())
        self._apply(lambda viewpoint: viewpoint.set_slab(slab))

    def _follow_leader(self) -> None:
        if self._leader:
            self._leader.changed.disconnect(self._reflect)
        self._leader = next(iter(self.viewpoints), None)
        if self._leader:
            self._leader.changed.connect(self._reflect)
        self.setVisible(self._leader is not None)
        if self.window().focusWidget() is self._workspaces:
            self.offer_focus()
        self._reflect()

    def _reflect(self) -> None:
        for tool, tool_button in self.buttons.items():
            tool_button.setChecked(tool == self._display.tool)
        with QSignalBlocker(self.opacity), QSignalBlocker(self.thickness):
            self.opacity.setValue(round(100 * self._display.look.opacity))
            if leader := self._leader:
                self.presets.reflect(list(PRESETS).index(leader.preset) if leader.preset else -1)
                self.slabs.reflect(list(SLAB_NAMES).index(leader.slab.mode))
                if self.thickness.value() != leader.slab.thickness_mm:
                    self.thickness.setValue(round(leader.slab.thickness_mm))
                self.thickness.setVisible(leader.slab.mode != "slice")
