"""Small charts of lines, dots and shaded areas, drawn without matplotlib, which loads slowly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from engine.report.colours import FAINT, INK
from engine.report.layout.drawings import Drawing
from engine.report.layout.page import Room
from engine.report.layout.text import NOTE, REGULAR

DASHES = {"dashed": [3, 1.5], "dotted": [0.8, 1.4]}
MOST_TICKS = 5


@dataclass(frozen=True, eq=False)
class Marks:
    """Points of a chart, and how they are drawn. An area is the polygon through them."""

    kind: Literal["line", "dashed", "dotted", "dots", "area"]
    x: ArrayLike
    y: ArrayLike
    colour: str = INK
    # A line's width or a dot's radius, in points.
    size: float = 1.0
    opacity: float = 1.0


@dataclass(frozen=True)
class Chart:
    """Marks on axes that span them, or the ranges given. With no `y_label` there is no y axis.

    Users' text belongs in a Legend below, where it can wrap.
    """

    height_mm: float
    marks: Sequence[Marks]
    x_label: str
    y_label: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None

    def flowables(self, room: Room) -> Iterator[Flowable]:
        yield Drawing(room.width, self.height_mm * mm, partial(self._paint, room.width))

    def _paint(self, width: float, canvas: Canvas) -> None:
        left, right = (8 if self.y_label else 3) * mm, width - 3 * mm
        bottom, top = 9 * mm, (self.height_mm - 1) * mm
        x_range = self.x_range or _range_of([each.x for each in self.marks])
        y_range = self.y_range or _range_of([each.y for each in self.marks])
        across = partial(np.interp, xp=x_range, fp=(left, right))
        up = partial(np.interp, xp=y_range, fp=(bottom, top))
        for marks in self.marks:
            _paint_marks(canvas, marks, np.column_stack([across(marks.x), up(marks.y)]).tolist())
        canvas.setStrokeColor(FAINT)
        canvas.setFillColor(INK)
        canvas.setLineWidth(0.6)
        canvas.setFont(REGULAR, NOTE.fontSize)
        canvas.line(left, bottom, right, bottom)
        for tick in _ticks(*x_range):
            canvas.line(across(tick), bottom, across(tick), bottom - 2)
            canvas.drawCentredString(across(tick), bottom - 9.5, f"{tick:zg}")
        canvas.drawCentredString((left + right) / 2, bottom - 19, self.x_label)
        if self.y_label:
            canvas.line(left, bottom, left, top)
            for tick in _ticks(*y_range):
                canvas.line(left, up(tick), left - 2, up(tick))
                canvas.drawRightString(left - 3.5, up(tick) - 2.5, f"{tick:zg}")
            canvas.rotate(90)
            canvas.drawCentredString((bottom + top) / 2, -6, self.y_label)


def _paint_marks(canvas: Canvas, marks: Marks, points: list[list[float]]) -> None:
    canvas.saveState()
    canvas.setFillColor(marks.colour, marks.opacity)
    canvas.setStrokeColor(marks.colour, marks.opacity)
    canvas.setLineWidth(marks.size)
    canvas.setDash(DASHES.get(marks.kind, []))
    if marks.kind == "dots":
        for point in points:
            canvas.circle(*point, marks.size, stroke=0, fill=1)
    else:
        path = canvas.beginPath()
        path.moveTo(*points[0])
        for point in points[1:]:
            path.lineTo(*point)
        canvas.drawPath(path, stroke=marks.kind != "area", fill=marks.kind == "area")
    canvas.restoreState()


def _range_of(values: Sequence[ArrayLike]) -> tuple[float, float]:
    every = np.hstack(values)
    margin = 0.03 * np.ptp(every) or 1
    return every.min() - margin, every.max() + margin


def _ticks(low: float, high: float) -> list[float]:
    """Return a few round numbers between two others."""
    least = (high - low) / MOST_TICKS
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 2.5, 5, 10])
    step = steps[steps >= least][0]
    return [step * each for each in range(int(np.ceil(low / step)), int(high // step) + 1)]
