"""The pyramid's cells and the edges' codes, as drawn over a brain in template space."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath

from engine.api.comparing import PyramidComparison
from engine.planes import IN_PLANE
from engine.scans.volume import Volume
from gui.slices.overlays import Cut, Tint, palette, thin_pen
from gui.theme import CHOSEN, MUTED, PANEL, YELLOW, colour_at, faded, ramp
from gui.widgets.legend import Key
from gui.widgets.pictures import as_image

# Cool colours for the edges leave the warm ones to the cells, so that neither hides the other.
CODE_COLOURS = ("#8a5cff", "#2f7bff", "#19c3e6", "#22d68a", "#c9f2c7", "#f2a7e0")
MISMATCH_COLOUR = "#ff8c1a"
# The tint grows with the square of the mismatch, so that the worst cells stand out.
TINTS = tuple(colour_at((PANEL, MISMATCH_COLOUR), at**2).name() for at in np.linspace(0, 1, 5))
# A scale that ended sooner would show a rescan's noise in full colour.
LEAST_TELLING_MISMATCH = 0.1
FULL_COLOUR_PERCENTILE = 97


@cache
def code_colours(codes: int) -> tuple[str, ...]:
    return tuple(colour_at(CODE_COLOURS, at).name() for at in np.linspace(0, 1, codes))


class Edges(Tint):
    """A tint that is more opaque than others: thin lines would vanish at the usual opacity."""

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        super().paint(painter, cut, min(1, 1.6 * opacity))


def edges_overlay(image: Volume, codes: int) -> Edges:
    keys = [Key("Edge code 1", code_colours(codes), str(codes))]
    colours = palette(dict(enumerate(code_colours(codes), 1)))
    return Edges("Edge codes", keys, lambda cut: cut.of(image.voxels), colours)


@dataclass(frozen=True)
class Cells:
    matched: PyramidComparison
    shape: tuple[int, int, int]
    level: int
    chosen: int | None
    region: frozenset[int]
    name: str = "Cells"

    @property
    def reach(self) -> float:
        """The mismatch that gets the full colour."""
        own = self.matched.mismatch[self.matched.cell_levels == self.level]
        return max(float(np.percentile(own, FULL_COLOUR_PERCENTILE)), LEAST_TELLING_MISMATCH)

    @property
    def keys(self) -> list[Key]:
        scale = Key("Unmatched in a cell 0", TINTS, f"{self.reach:.0%}+")
        region = [Key("Region searched", YELLOW)] if self.region else []
        return [scale, Key("Chosen cell", CHOSEN), *region]

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        matched, reach = self.matched, self.reach
        sizes = np.array(self.shape) >> matched.cell_levels[:, None]
        crossing = matched.positions_zyx[:, cut.axis] == cut.index // sizes[:, cut.axis]
        down, across = IN_PLANE[cut.axis]
        boxes = np.hstack([matched.positions_zyx * sizes - 0.5, sizes])[
            :, [across, down, 3 + across, 3 + down]
        ]
        own = np.flatnonzero(crossing & (matched.cell_levels == self.level))
        # One pixel a cell: filling hundreds of boxes one by one would slow scrolling down.
        tint = np.full((2**self.level, 2**self.level, 4), ramp((MISMATCH_COLOUR,) * 2)[0])
        tint[..., 3] = 0
        shares = np.clip(matched.mismatch[own] / reach, 0, 1)
        tint[*matched.positions_zyx[own][:, [down, across]].T, 3] = 255 * opacity * shares**2
        whole = QRectF(-0.5, -0.5, self.shape[across], self.shape[down])
        painter.drawImage(whole, as_image(tint))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(thin_pen(faded(MUTED, 0.4 * opacity)))
        painter.drawRects([QRectF(*box) for box in boxes[own].tolist()])
        outline = QPainterPath()
        outline.setFillRule(Qt.FillRule.WindingFill)
        for cell in (cell for cell in self.region if crossing[cell]):
            outline.addRect(QRectF(*boxes[cell]))
        painter.setPen(thin_pen(YELLOW, 2))
        painter.drawPath(outline.simplified())
        if self.chosen is not None and crossing[self.chosen]:
            painter.setPen(thin_pen(CHOSEN, 2))
            painter.drawRect(QRectF(*boxes[self.chosen]))
