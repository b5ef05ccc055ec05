"""A switch and a legend for each overlay of a viewpoint."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QFrame, QWidget

from gui.slices.viewpoint import Viewpoint
from gui.state.display import Display
from gui.widgets.controls import fill, row
from gui.widgets.flow import Flow
from gui.widgets.legend import Legend
from gui.widgets.text import as_caption, set_tip


class OverlayBar(QFrame):
    def __init__(self, viewpoint: Viewpoint, display: Display, *, one_row: bool = False) -> None:
        super().__init__()
        self._viewpoint, self._display = viewpoint, display
        self._reflected: object = None
        self.switches: dict[str, QCheckBox] = {}
        switches = QWidget()
        self._row, self.legend = Flow(switches, spacing=12), Legend()
        self.setProperty("role", "panel")
        self._top = row(switches, (self.legend, 1), spacing=18) if one_row else row((switches, 1))
        parts = [self._top] if one_row else [self._top, self.legend]
        fill(self, *parts, None, margins=(8, 4, 8, 3), spacing=2)
        viewpoint.changed.connect(self._reflect)
        display.changed.connect(self._reflect)
        self._reflect()

    def add_control(self, control: QWidget) -> None:
        """Put a control at the far end of the row of switches."""
        self._top.box.addWidget(control)

    def _reflect(self) -> None:
        keys = {overlay.name: overlay.keys for overlay in self._viewpoint.overlays}
        hidden = {name for name in keys if not self._display.look.shows(name)}
        if (keys, hidden) == self._reflected:
            return
        self._reflected = keys, hidden
        for name in keys:
            if name not in self.switches:
                self._add_switch(name)
            # In the overlays' order, whichever scan first brought each.
            self._row.removeWidget(self.switches[name])
            self._row.addWidget(self.switches[name])
        for name, switch in self.switches.items():
            switch.setVisible(name in keys)
            with QSignalBlocker(switch):
                switch.setChecked(name not in hidden)
        self.legend.show_keys(key for name in keys if name not in hidden for key in keys[name])
        self.setVisible(bool(keys))

    def _add_switch(self, name: str) -> None:
        switch = QCheckBox(as_caption(name))
        switch.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        set_tip(switch, f"Show or hide: {name}")
        switch.toggled.connect(partial(self._display.show_overlay, name))
        self._row.addWidget(switch)
        self.switches[name] = switch
