"""The kinds of text, table and chart that a page holds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from engine.report.lettering import BODY, NOTE, STRONG, Type
from engine.report.page import BODY_MM, Block, Room, Sheet, Strip, draw_down, height_of, strips_of
from engine.report.style import COLOURS, INK

GAP_MM = 1.2
GUTTER_MM = 6.0
CELL_GAP_MM = 3.0
HEADING = Type(10, COLOURS[0], bold=True)
FIGURE = Type(13, bold=True)
TILE_COLOUR, WARNING_COLOUR = "#eef3f7", "#fdf1dc"
# What a figure that cannot be given is shown as.
DASH = "–"


@dataclass(frozen=True)
class Text:
    text: str
    look: Type = BODY
    gap_mm: float = GAP_MM

    def strips(self, room: Room) -> Iterator[Strip]:
        lines = self.look.wrap(self.text, room.width_mm)
        for number, line in enumerate(lines, 1):
            height = self.look.line_mm + self.gap_mm * (number == len(lines))
            yield Strip(height, partial(Sheet.text, line=line, look=self.look))


@dataclass(frozen=True)
class Heading:
    text: str

    def strips(self, room: Room) -> Iterator[Strip]:
        for strip in (Strip(1.5 if room.tight else 3), *Text(self.text, HEADING).strips(room)):
            yield replace(strip, stays_with_next=True)


@dataclass(frozen=True)
class Warnings:
    sentences: Sequence[str]

    def strips(self, room: Room) -> Iterator[Strip]:
        def draw(line: str, first: bool, sheet: Sheet, x: float, y: float) -> None:
            sheet.box(x, y - 0.4, room.width_mm, BODY.line_mm + 1, WARNING_COLOUR)
            if first:
                sheet.text(x + 2, y, "!", replace(STRONG, colour=COLOURS[1]))
            sheet.text(x + 5, y, line)

        for sentence in self.sentences:
            for number, line in enumerate(BODY.wrap(sentence, room.width_mm - 7)):
                yield Strip(BODY.line_mm, partial(draw, line, number == 0))
            yield Strip(0.6)


@dataclass(frozen=True)
class Table:
    """Cells wrap. Without a header, the first column names the rows and there are no rules."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Columns that are aligned to the right.
    numeric: Sequence[int] = ()

    def strips(self, room: Room) -> Iterator[Strip]:
        count = len(self.rows[0])
        body = [BODY if self.header or column else NOTE for column in range(count)]
        body = [replace(look, size_pt=BODY.size_pt) for look in body]
        rows = [(row, body) for row in self.rows]
        if self.header:
            rows.insert(0, (self.header, [NOTE] * count))
        wanted = np.max([list(map(Type.width_mm, looks, row)) for row, looks in rows], axis=0)
        widths = _shared_out(wanted + 0.1, room.width_mm - CELL_GAP_MM * (count - 1))
        if self.header:
            widths += (room.width_mm - CELL_GAP_MM * (count - 1) - widths.sum()) / count
        lefts = np.cumsum([0, *(widths[:-1] + CELL_GAP_MM)])

        def draw(line: Sequence[str], looks: list[Type], sheet: Sheet, x: float, y: float) -> None:
            for column, (text, look) in enumerate(zip(line, looks, strict=True)):
                if column in self.numeric:
                    sheet.text(x + lefts[column] + widths[column], y, text, look, "right")
                else:
                    sheet.text(x + lefts[column], y, text, look)

        def rule(sheet: Sheet, x: float, y: float) -> None:
            sheet.line([x, x + room.width_mm], [y + 0.3] * 2, "#d5d5d5")

        for row, looks in rows:
            stays = row is self.header
            for line in zip_longest(*map(Type.wrap, looks, row, widths), fillvalue=""):
                yield Strip(BODY.line_mm, partial(draw, line, looks), stays)
            if self.header:
                yield Strip(0.6, rule, stays)
        yield Strip(GAP_MM)


def _shared_out(wanted: NDArray[np.float64], total: float) -> NDArray[np.float64]:
    """Narrow columns get what they want, and the others equal parts of the rest."""
    widths = wanted.copy()
    for done, column in enumerate(np.argsort(wanted)):
        widths[column] = min(wanted[column], total / (len(wanted) - done))
        total -= widths[column]
    return widths


@dataclass(frozen=True)
class Beside:
    """Columns, each with its share of the width. Very long ones follow each other instead."""

    columns: Sequence[Sequence[Block]]
    shares: Sequence[float]

    def strips(self, room: Room) -> Iterator[Strip]:
        free_mm = room.width_mm - GUTTER_MM * (len(self.columns) - 1)
        widths = [free_mm * share / sum(self.shares) for share in self.shares]
        columns = [
            strips_of(blocks, replace(room, width_mm=width))
            for blocks, width in zip(self.columns, widths, strict=True)
        ]

        def draw(sheet: Sheet, x: float, y: float) -> None:
            for strips, width in zip(columns, widths, strict=True):
                draw_down(strips, sheet, x, y)
                x += width + GUTTER_MM

        height = max(map(height_of, columns))
        if height <= BODY_MM / 2:
            yield Strip(height, draw)
        else:
            yield from strips_of((block for blocks in self.columns for block in blocks), room)


@dataclass(frozen=True)
class Either:
    """Two ways to show the same."""

    roomy: Sequence[Block]
    tight: Sequence[Block]

    def strips(self, room: Room) -> list[Strip]:
        return strips_of(self.tight if room.tight else self.roomy, room)


@dataclass(frozen=True)
class Tiles:
    """The few figures that a reader looks for first, each followed by its lines of small print."""

    figures: Sequence[Sequence[str]]

    def strips(self, room: Room) -> Iterator[Strip]:
        step = (room.width_mm + 2) / len(self.figures)
        tiles = [
            strips_of([Text(value, FIGURE, 0), *(Text(n, NOTE, 0) for n in notes)], Room(step - 7))
            for value, *notes in self.figures
        ]
        height = max(map(height_of, tiles)) + 3

        def draw(sheet: Sheet, x: float, y: float) -> None:
            for place, strips in enumerate(tiles):
                sheet.box(x + place * step, y, step - 2, height, TILE_COLOUR)
                draw_down(strips, sheet, x + place * step + 2.5, y + 1.5)

        yield Strip(height + GAP_MM, draw)


@dataclass(frozen=True)
class Chart:
    """`plot` fills the axes. Users' text belongs in a Legend below, where it can wrap."""

    height_mm: float
    plot: Callable[[Axes], None]
    across: str
    up: str = ""

    def strips(self, room: Room) -> Iterator[Strip]:
        def draw(sheet: Sheet, x: float, y: float) -> None:
            left = 11 if self.up else 3
            axes = sheet.chart(x + left, y + 1, room.width_mm - left - 4, self.height_mm - 10)
            axes.tick_params(labelsize=NOTE.size_pt, length=2, pad=1.5, labelcolor=INK)
            axes.locator_params(nbins=4)
            axes.set_xlabel(self.across, size=NOTE.size_pt, labelpad=2)
            axes.set_ylabel(self.up, size=NOTE.size_pt, labelpad=2)
            if not self.up:
                axes.set_yticks([])
                axes.spines["left"].set_visible(False)
            self.plot(axes)

        yield Strip(self.height_mm, draw, stays_with_next=True)


def number(value: float | None, decimals: int = 0, unit: str = "") -> str:
    return DASH if value is None else f"{value:z,.{decimals}f}{unit}"
