"""The pyramid's cells and the edges' codes, as drawn over a brain in template space."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter

from engine.planes import IN_PLANE
from engine.scans.volume import Volume
from gui.brain.tasks import Matched
from gui.slices.overlays import Cut, Tint, palette, thin_pen
from gui.theme import CHOSEN, MUTED, PANEL, SKY, colour_at, faded
from gui.widgets.legend import Key

# Cool colours for the edges leave the warm ones to the cells, so that neither hides the other.
CODE_COLOURS = ("#8a5cff", "#2f7bff", "#19c3e6", "#22d68a", "#c9f2c7", "#f2a7e0")
MISMATCH_COLOUR = "#ff8c1a"
# A scale that ended sooner would show a rescan's noise in full colour.
LEAST_TELLING_MISMATCH = 0.1


@cache
def code_colours(codes: int) -> tuple[str, ...]:
    return tuple(colour_at(CODE_COLOURS, at).name() for at in np.linspace(0, 1, codes))


@cache
def _code_keys(codes: int) -> list[Key]:
    return [Key("Edge code 1", code_colours(codes), str(codes))]


def edges_overlay(image: Volume, codes: int) -> Tint:
    colours = palette(dict(enumerate(code_colours(codes), 1)))
    return Tint("Edge codes", _code_keys(codes), lambda cut: cut.of(image.voxels), colours)


@dataclass(frozen=True)
class Cells:
    matched: Matched
    shape: tuple[int, int, int]
    level: int
    chosen: int | None
    region: frozenset[int]
    name: str = "Cells"

    @property
    def reach(self) -> float:
        """The mismatch that gets the full colour."""
        own = self.matched.mismatch[self.matched.levels == self.level]
        return float(np.nanmax(own, initial=LEAST_TELLING_MISMATCH))

    @property
    def keys(self) -> list[Key]:
        scale = Key("Unmatched in a cell 0", (PANEL, MISMATCH_COLOUR), f"{self.reach:.0%}")
        region = [Key("Region searched", SKY)] * bool(self.region)
        return [scale, Key("Chosen cell", CHOSEN), *region]

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        matched, reach = self.matched, self.reach
        sizes = np.array(self.shape) >> matched.levels[:, None]
        crossing = matched.positions_zyx[:, cut.axis] == cut.index // sizes[:, cut.axis]
        down, across = IN_PLANE[cut.axis]
        corners = matched.positions_zyx * sizes - 0.5

        def area(cell: int) -> QRectF:
            return QRectF(*corners[cell, [across, down]], *sizes[cell, [across, down]])

        painter.setPen(thin_pen(faded(MUTED, 0.6 * opacity)))
        for cell in np.flatnonzero(crossing & (matched.levels == self.level)).tolist():
            share = float(np.clip(np.nan_to_num(matched.mismatch[cell]) / reach, 0, 1))
            painter.setBrush(faded(MISMATCH_COLOUR, opacity * share))
            painter.drawRect(area(cell))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        chosen = () if self.chosen is None else (self.chosen,)
        for cells, pen in ((self.region, thin_pen(SKY, 1.5)), (chosen, thin_pen(CHOSEN, 2))):
            painter.setPen(pen)
            for cell in cells:
                if crossing[cell]:
                    painter.drawRect(area(cell))
