"""How slices are shown, in every workspace alike."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from PySide6.QtCore import QObject, Signal

from gui.state.measurements import Measurements

Tool = Literal["levels", "crosshair", "pan", "ruler", "circle", "mask"]

# The overlay of a method's own regions. Its boxes hide the anatomy, so it starts switched off.
REGIONS = "Regions"
# So does the disagreement of a segmentation, which would hide its labels' borders.
DISAGREEMENT = "Disagreement"
# Under this one, anatomy is only outlined, so that every tint is the score's.
HEAT_MAP = "Heat map"
# A segmentation. It tints all of the brain, so the heat map gives way to it.
LABELS = "Labels"


@dataclass(frozen=True)
class Look:
    """The preferences that are remembered between runs."""

    # The patient's left on the screen's left. Radiologists expect the opposite.
    neurological: bool = False
    crosshair: bool = True
    overlays: bool = True
    identity: bool = True
    # The 3-D view of a chest.
    solid: bool = False
    opacity: float = 0.6
    hidden_overlays: tuple[str, ...] = (REGIONS, DISAGREEMENT)

    def shows(self, overlay: str) -> bool:
        return self.overlays and overlay not in self.hidden_overlays


class Display(QObject):
    changed = Signal()
    # A sentence about the voxel under the pointer, or nothing.
    hovered = Signal(str)
    # A slice view has appeared or gone.
    rearranged = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.look = Look()
        self.measurements = Measurements()
        self.tool: Tool = "levels"

    def change(self, **look: Any) -> None:
        self.look = replace(self.look, **look)
        self.changed.emit()

    def use(self, tool: Tool) -> None:
        self.tool = tool
        self.changed.emit()

    def show_overlay(self, name: str, shown: bool) -> None:
        hidden = set(self.look.hidden_overlays) - {name}
        hidden = hidden if shown else hidden | {name}
        self.change(hidden_overlays=tuple(sorted(hidden)), overlays=self.look.overlays or shown)
