"""Pictures on the page, with their edge letters, scale bars, links and legends."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from numpy.typing import NDArray

from engine.report.blocks import GAP_MM
from engine.report.lettering import NOTE, Type
from engine.report.page import Room, Sheet, Strip
from engine.report.pictures import Key, Picture, Rgb

SPACE_MM = 2.0
ON_PICTURE = Type(6.5, "#ffffff")
SCALE_BARS_MM = (10, 20, 50, 100)
SWATCH_MM, RAMP_MM = 2.6, 24.0


@dataclass(frozen=True, eq=False)
class Links:
    """Points on the first picture, each joined to its partner on the second if there is one."""

    # [picture, point, 2], as `Plane.places` gives them. Later points are drawn on top.
    places: NDArray[np.float64]
    colours: Rgb
    # [point]: those whose lines stand out.
    strong: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Pictures:
    """Rows of pictures, each within a box of the given height over width."""

    pictures: Sequence[Picture]
    columns: int
    aspect: float = 1.0
    links: Links | None = None

    def strips(self, room: Room) -> Iterator[Strip]:
        columns = self.columns
        width = (room.width_mm + SPACE_MM) / columns - SPACE_MM
        for start in range(0, len(self.pictures), columns):
            row = self.pictures[start : start + columns]
            lines = max(len(NOTE.wrap(picture.caption, width)) for picture in row)
            height = width * self.aspect + lines * NOTE.line_mm + GAP_MM
            yield Strip(height, partial(self._draw, row, width), stays_with_next=True)

    def _draw(self, row: Sequence[Picture], width: float, sheet: Sheet, x: float, y: float) -> None:
        height = width * self.aspect
        lefts = x + np.arange(len(row)) * (width + SPACE_MM)
        for picture, left in zip(row, lefts.tolist(), strict=True):
            _draw_picture(sheet, picture, left, y, width, height)
        if links := self.links:
            corners = np.column_stack([lefts, np.full(len(row), y)])
            points = corners[:, None] + links.places * (width, height)
            if len(points) == 2:
                colours = np.column_stack([links.colours, np.where(links.strong, 1, 0.45)])
                widths = np.where(links.strong, 1.0, 0.35)
                lines = LineCollection(list(points.swapaxes(0, 1)), colors=colours, lw=widths)
                sheet.axes.add_collection(lines, autolim=False)
            for xs, ys in points.mT:
                sheet.axes.scatter(xs, ys, 11, links.colours, edgecolors="k", lw=0.3, zorder=2.5)


def _draw_picture(
    sheet: Sheet, picture: Picture, x: float, y: float, width: float, height: float
) -> None:
    for number, line in enumerate(NOTE.wrap(picture.caption, width)):
        sheet.text(x, y + height + 0.3 + number * NOTE.line_mm, line, NOTE)
    rows, columns, _ = picture.rgb.shape
    pixel = min(width / columns, height / rows)
    width, height = columns * pixel, rows * pixel
    right, bottom = x + width, y + height
    rgb = np.rint(255 * picture.rgb).astype(np.uint8)
    sheet.axes.imshow(rgb, extent=(x, right, bottom, y), interpolation="none", aspect="auto")
    middle, line_mm = y + (height - ON_PICTURE.line_mm) / 2, ON_PICTURE.line_mm
    edges = (
        (x + 2, middle),
        (x + width / 2, y + 0.4),
        (right - 2, middle),
        (x + width / 2, bottom - line_mm - 0.4),
    )
    for letter, (centre, top) in zip(picture.letters, edges, strict=False):
        _tag(sheet, centre, top, letter, ON_PICTURE.width_mm(letter))
    if picture.width_mm:
        bar_mm = min(SCALE_BARS_MM, key=lambda mm: abs(mm / (picture.width_mm or 1) - 0.18))
        length, label = width * bar_mm / picture.width_mm, f"{bar_mm // 10} cm"
        span = max(length, ON_PICTURE.width_mm(label))
        centre = right - 1.2 - span / 2
        _tag(sheet, centre, bottom - line_mm - 1.4, label, span, below_mm=0.8)
        sheet.box(centre - length / 2, bottom - 1.4, length, 0.35, ON_PICTURE.colour)


def _tag(
    sheet: Sheet, centre: float, top: float, text: str, width: float, below_mm: float = 0
) -> None:
    """White text that can be read on bright tissue too."""
    sheet.box(centre - width / 2 - 0.5, top, width + 1, ON_PICTURE.line_mm + below_mm, "#000000b0")
    sheet.text(centre, top, text, ON_PICTURE, "center")


@dataclass(frozen=True)
class Legend:
    """Keys follow each other along a line. One that is too long for a line wraps."""

    keys: Sequence[Key]

    def strips(self, room: Room) -> Iterator[Strip]:
        lines: list[list[tuple[float, Key]]] = []
        used = 0.0
        for key in self.keys:
            width = _mark_mm(key) + NOTE.width_mm(key.name)
            if not lines or used + width > room.width_mm:
                lines.append([])
                used = 0.0
            lines[-1].append((used, key))
            used += width + 4

        def names(key: Key) -> list[str]:
            return NOTE.wrap(key.name, room.width_mm - _mark_mm(key))

        def draw(line: list[tuple[float, Key]], sheet: Sheet, x: float, y: float) -> None:
            for left, key in line:
                _draw_mark(sheet, key, x + left, y)
                for number, name in enumerate(names(key)):
                    sheet.text(x + left + _mark_mm(key), y + number * NOTE.line_mm, name, NOTE)

        for line in lines:
            yield Strip(max(len(names(key)) for _, key in line) * NOTE.line_mm, partial(draw, line))
        yield Strip(GAP_MM)


def _mark_mm(key: Key) -> float:
    if len(key.colours) == 1:
        return SWATCH_MM + 1.2
    return NOTE.width_mm(key.low) + RAMP_MM + NOTE.width_mm(key.high) + 4


def _draw_mark(sheet: Sheet, key: Key, x: float, y: float) -> None:
    width = SWATCH_MM
    if len(key.colours) > 1:
        sheet.text(x, y, key.low, NOTE)
        x, width = x + NOTE.width_mm(key.low) + 1, RAMP_MM
        sheet.text(x + width + 1, y, key.high, NOTE)
    # Each stop runs to the end, under the next, so that no seams show.
    for place, colour in enumerate(key.colours):
        start = width * place / len(key.colours)
        sheet.box(x + start, y + 0.3, width - start, SWATCH_MM, colour)
