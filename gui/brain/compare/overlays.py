"""What is drawn over a brain in template space: what is unmatched, the edges and the cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath

from engine.api.comparing_result import BRAIN_SHOWN_FROM, PyramidComparison
from engine.planes import IN_PLANE
from engine.report.colours import BRAIN_UNMATCHED_COLOURS, COST_COLOURS
from engine.scans.volume import Volume
from gui.brain.compare.edge_codes import code_colours
from gui.slices.overlays import Cut, thin_pen
from gui.theme import ACCENT, CHOSEN, MUTED, PANEL, colour_at, faded, ramp
from gui.widgets.legend import Key
from gui.widgets.pictures import as_image

MISMATCH_COLOUR = COST_COLOURS[-1]
# The tint grows with the square of the mismatch, so that the worst cells stand out.
TINTS = tuple(colour_at((PANEL, MISMATCH_COLOUR), at**2).name() for at in np.linspace(0, 1, 5))
# A scale that ended sooner would show a rescan's noise in full colour.
LEAST_TELLING_MISMATCH = 0.1
FULL_COLOUR_PERCENTILE = 97
# The map's values, and the tint's alpha at each. The tissue must still be seen under it.
UNMATCHED_ALPHAS = (0.8 * BRAIN_SHOWN_FROM, 1.2 * BRAIN_SHOWN_FROM, 1), (0, 160, 255)
STROKE_SIGMA_VOXELS, FULL_STROKE_SLOPE = 1.2, 0.02


@dataclass(frozen=True, eq=False)
class UnmatchedOverlay:
    """One brain's map of what the other has nothing like."""

    signed: Volume
    name: str = "No match"
    keys: Sequence[Key] = tuple(Key(*each) for each in BRAIN_UNMATCHED_COLOURS.items())

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        signed = cut.of(self.signed.voxels)
        rgba = ramp(tuple(BRAIN_UNMATCHED_COLOURS.values()), 2)[(signed < 0).astype(np.intp)]
        rgba[..., 3] = opacity * np.interp(abs(signed), *UNMATCHED_ALPHAS)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(QRectF(-0.5, -0.5, *signed.shape[::-1]), as_image(rgba))
        painter.restore()


@dataclass(frozen=True, eq=False)
class Edges:
    """Each edge voxel as a thin stroke along its edge, in the colour of its code."""

    codes: Volume
    image: Volume
    count: int
    name: str = "Edge codes"

    @property
    def keys(self) -> list[Key]:
        return [Key("Edge codes", code_colours(self.count))]

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        codes = cut.of(self.codes.voxels)
        smooth = pg.gaussianFilter(cut.of(self.image.voxels), STROKE_SIGMA_VOXELS)
        rows, columns = np.nonzero(codes)
        down, across = (slope[rows, columns] for slope in np.gradient(smooth))
        # An edge that lies nearly in the slice has little slope there, and shrinks to a dot.
        along = (down - 1j * across) / np.maximum(np.hypot(down, across), FULL_STROKE_SLOPE)
        ends = (columns + 1j * rows)[:, None] + along[:, None] * (-0.55, 0.55)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for code, colour in enumerate(code_colours(self.count), 1):
            if len(own := ends[codes[rows, columns] == code].ravel()):
                painter.setPen(thin_pen(faded(colour, min(1, 1.6 * opacity))))
                painter.drawPath(pg.arrayToQPath(own.real, own.imag, "pairs", finiteCheck=False))
        painter.restore()


@dataclass(frozen=True)
class Cells:
    matched: PyramidComparison
    shape: tuple[int, int, int]
    level: int
    chosen: int | None
    region: frozenset[int]
    # Without the grid and its tint, only the region that is searched is drawn.
    has_grid: bool = True
    name: str = "Cells"

    @property
    def reach(self) -> float:
        """The mismatch that gets the full colour."""
        own = self.matched.mismatch[self.matched.cell_levels == self.level]
        return max(float(np.percentile(own, FULL_COLOUR_PERCENTILE)), LEAST_TELLING_MISMATCH)

    @property
    def keys(self) -> list[Key]:
        scale = Key("Unmatched in a cell 0", TINTS, f"{self.reach:.0%}+")
        region = [Key("Region searched", ACCENT, stroke="solid")] if self.region else []
        return (
            [scale, Key("Chosen cell", CHOSEN, stroke="solid"), *region]
            if self.has_grid
            else region
        )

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
        painter.setBrush(Qt.BrushStyle.NoBrush)
        if self.has_grid:
            painter.drawImage(whole, as_image(tint))
            painter.setPen(thin_pen(faded(MUTED, 0.4 * opacity)))
            painter.drawRects([QRectF(*box) for box in boxes[own].tolist()])
        outline = QPainterPath()
        outline.setFillRule(Qt.FillRule.WindingFill)
        for cell in (cell for cell in self.region if crossing[cell]):
            outline.addRect(QRectF(*boxes[cell]))
        painter.setPen(thin_pen(ACCENT, 2))
        painter.drawPath(outline.simplified())
        if self.has_grid and self.chosen is not None and crossing[self.chosen]:
            painter.setPen(thin_pen(CHOSEN, 2))
            painter.drawRect(QRectF(*boxes[self.chosen]))
