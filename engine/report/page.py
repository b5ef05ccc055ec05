"""A4 pages: blocks flow down them as strips. Lengths are millimetres from the top left corner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from engine.report.lettering import BODY, MM_PER_POINT, NOTE, Type
from engine.report.style import COLOURS, FAINT, styled

WIDTH_MM, HEIGHT_MM = 210.0, 297.0
MARGIN_MM = 15.0
COLUMN_MM = WIDTH_MM - 2 * MARGIN_MM
BODY_TOP_MM, BODY_BOTTOM_MM = 25.0, 281.0
BODY_MM = BODY_BOTTOM_MM - BODY_TOP_MM

TITLE = Type(15, bold=True)
STAMP = Type(10, "#ffffff", bold=True)

Align = Literal["left", "center", "right"]


class Sheet:
    """One page to draw on. Later marks cover earlier ones."""

    def __init__(self) -> None:
        self.figure = Figure((WIDTH_MM / 25.4, HEIGHT_MM / 25.4))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH_MM), ylim=(HEIGHT_MM, 0))
        self.axes.set_axis_off()

    def text(
        self, x: float, top: float, line: str, look: Type = BODY, align: Align = "left"
    ) -> None:
        baseline = top + look.size_pt * MM_PER_POINT
        weight = "bold" if look.bold else "normal"
        self.axes.text(
            x, baseline, line, size=look.size_pt, color=look.colour, weight=weight, ha=align
        )

    def line(
        self, xs: Sequence[float], ys: Sequence[float], colour: str = FAINT, width_pt: float = 0.4
    ) -> None:
        self.axes.add_artist(Line2D(xs, ys, color=colour, linewidth=width_pt))

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.axes.add_artist(Rectangle((x, y), width, height, color=colour, linewidth=0))

    def chart(self, x: float, y: float, width: float, height: float) -> Axes:
        bottom = HEIGHT_MM - y - height
        return self.figure.add_axes(
            (x / WIDTH_MM, bottom / HEIGHT_MM, width / WIDTH_MM, height / HEIGHT_MM)
        )


@dataclass(frozen=True)
class Strip:
    """What no page break may cut. `draw` takes the sheet and the top left corner."""

    height_mm: float
    draw: Callable[[Sheet, float, float], None] = lambda sheet, x, y: None
    stays_with_next: bool = False


@dataclass(frozen=True)
class Room:
    width_mm: float
    # Blocks that can be made smaller should be.
    tight: bool = False


class Block(Protocol):
    def strips(self, room: Room) -> Iterable[Strip]: ...


@dataclass(frozen=True)
class Frame:
    """What every page repeats."""

    title: str
    reference: str
    footer: str
    stamp: str = ""


def write_pages(
    path: Path, frame: Frame, sections: Sequence[Sequence[Block]], wanted_pages: int
) -> int:
    """Return the number of pages.

    To stay within the wanted number, pictures shrink and sections break. Text is never dropped.
    """
    layouts = (
        _paginate(sections, Room(COLUMN_MM, tight), whole)
        for whole in (True, False)
        for tight in (False, True)
    )
    pages = min(layouts, key=lambda pages: max(len(pages), wanted_pages))
    metadata = {"Title": frame.title, "Creator": "Kinscan", "Subject": frame.footer}
    with styled(), PdfPages(path, metadata=metadata) as pdf:
        for number, strips in enumerate(pages, 1):
            sheet = Sheet()
            _draw_frame(sheet, frame, f"Page {number} of {len(pages)}")
            draw_down(strips, sheet, MARGIN_MM, BODY_TOP_MM)
            pdf.savefig(sheet.figure)
    return len(pages)


def strips_of(blocks: Iterable[Block], room: Room) -> list[Strip]:
    return [strip for block in blocks for strip in block.strips(room)]


def height_of(strips: Iterable[Strip]) -> float:
    return sum(strip.height_mm for strip in strips)


def draw_down(strips: Iterable[Strip], sheet: Sheet, x: float, y: float) -> None:
    for strip in strips:
        strip.draw(sheet, x, y)
        y += strip.height_mm


def _paginate(sections: Sequence[Sequence[Block]], room: Room, whole: bool) -> list[list[Strip]]:
    pages: list[list[Strip]] = [[]]
    for section in sections:
        strips = strips_of(section, room)
        for run in [strips] if whole and _fit(strips) else _runs(strips):
            if pages[-1] and not _fit(pages[-1] + run):
                pages.append([])
            pages[-1] += run
    return pages


def _fit(strips: Iterable[Strip]) -> bool:
    return height_of(strips) <= BODY_MM


def _runs(strips: Sequence[Strip]) -> Iterator[list[Strip]]:
    run = []
    for strip in strips:
        run.append(strip)
        if not strip.stays_with_next:
            yield run
            run = []
    yield run


def _draw_frame(sheet: Sheet, frame: Frame, number: str) -> None:
    left, right = MARGIN_MM, WIDTH_MM - MARGIN_MM
    sheet.text(left, 11, frame.title, TITLE)
    sheet.text(left, 18, frame.reference, NOTE)
    if frame.stamp:
        width = STAMP.width_mm(frame.stamp) + 6
        sheet.box(right - width, 11.5, width, 6, COLOURS[1])
        sheet.text(right - width / 2, 12.3, frame.stamp, STAMP, "center")
    sheet.line([left, right], [22.5, 22.5], COLOURS[0], 1)
    sheet.line([left, right], [BODY_BOTTOM_MM + 2] * 2)
    sheet.text(left, BODY_BOTTOM_MM + 3, frame.footer, NOTE)
    sheet.text(right, BODY_BOTTOM_MM + 3, number, NOTE, "right")
