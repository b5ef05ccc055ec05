"""Pictures on the page, with their edge letters, scale bars, links and legends."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph

from engine.report.layout.blocks import grid
from engine.report.layout.page import Room
from engine.report.layout.text import NOTE, REGULAR, markup, paragraph
from engine.report.pictures.slices import LegendEntry, Links, Picture

SPACE = 2 * mm
TAG_SIZE = 6.5


class Drawing(Flowable):  # type: ignore[misc]
    """A box on the page that `paint` fills, from its lower left corner."""

    def __init__(self, width: float, height: float, paint: Callable[[Canvas], None]) -> None:
        super().__init__()
        self.width, self.height, self._paint, self.keepWithNext = width, height, paint, True

    def draw(self) -> None:
        self._paint(self.canv)


@dataclass(frozen=True, eq=False)
class Pictures:
    """Pictures of one shape in rows of so many `columns`, each above its caption."""

    pictures: Sequence[Picture]
    columns: int
    links: Links | None = None

    def flowables(self, room: Room) -> Iterator[Flowable]:
        width = (room.width + SPACE) / self.columns - SPACE
        height = width * self.pictures[0].rgb.shape[0] / self.pictures[0].rgb.shape[1]
        for start in range(0, len(self.pictures), self.columns):
            row = self.pictures[start : start + self.columns]
            yield Drawing(room.width, height, partial(self._paint, row, width, height))
            captions = [paragraph(picture.caption, NOTE) for picture in row]
            yield grid([captions], [*[width + SPACE] * (len(row) - 1), width], top=1)

    def _paint(self, row: Sequence[Picture], width: float, height: float, canvas: Canvas) -> None:
        lefts = np.arange(len(row)) * (width + SPACE)
        for picture, left in zip(row, lefts.tolist(), strict=True):
            _paint_picture(canvas, picture, left, width, height)
        if (links := self.links) is None:
            return
        points = links.places * (width, -height) + [[(left, height)] for left in lefts]
        colours = links.colours.tolist()
        if len(points) == 2:
            for start, end, colour, strong in zip(*points, colours, links.strong, strict=True):
                canvas.setStrokeColorRGB(*colour, alpha=1 if strong else 0.25)
                canvas.setLineWidth(1 if strong else 0.35)
                canvas.line(*start, *end)
        canvas.setStrokeColorRGB(0, 0, 0, alpha=1)
        canvas.setLineWidth(0.3)
        for places in points.tolist():
            for place, colour in zip(places, colours, strict=True):
                canvas.setFillColorRGB(*colour)
                canvas.circle(*place, 1.7, fill=1)


def _paint_picture(canvas: Canvas, picture: Picture, x: float, width: float, height: float) -> None:
    pixels = Image.fromarray(np.rint(255 * picture.rgb).astype(np.uint8))
    canvas.drawImage(ImageReader(pixels), x, 0, width, height)
    right, centre, middle = x + width, x + width / 2, height / 2 - 2
    edges = (x + 2 * mm, middle), (centre, height - 8), (right - 2 * mm, middle), (centre, 3.5)
    for letter, place in zip(picture.letters, edges, strict=False):
        _tag(canvas, *place, letter)
    if picture.width_mm:
        label, share = picture.scale_bar
        span = max(width * share, canvas.stringWidth(label, REGULAR, TAG_SIZE))
        centre = right - 1.2 * mm - span / 2
        _tag(canvas, centre, 6.5, label, span, below=2.5)
        canvas.rect(centre - width * share / 2, 3.2, width * share, 1, stroke=0, fill=1)


def _tag(canvas: Canvas, x: float, y: float, text: str, span: float = 5, below: float = 0) -> None:
    """Draw white text on a dark patch, so that it can be read on bright tissue too."""
    canvas.setFillColorRGB(0, 0, 0, alpha=0.7)
    canvas.rect(x - span / 2 - 1.5, y - 2 - below, span + 3, 8.5 + below, stroke=0, fill=1)
    canvas.setFillColorRGB(1, 1, 1, alpha=1)
    canvas.setFont(REGULAR, TAG_SIZE)
    canvas.drawCentredString(x, y, text)


@dataclass(frozen=True)
class Legend:
    """Swatches and colour scales with their names, which follow each other like words."""

    entries: Sequence[LegendEntry]

    def flowables(self, room: Room) -> Iterator[Flowable]:
        words = []
        for entry in self.entries:
            mark = "".join(f'<font backColor="{each}">&nbsp;</font>' for each in entry.colours)
            if len(entry.colours) == 1:
                mark = f'<font color="{entry.colours[0]}">■</font>'
            parts = filter(None, (markup(entry.low), mark, markup(entry.high), markup(entry.name)))
            words.append("&nbsp;&nbsp;".join(parts))
        yield Paragraph("&nbsp;&nbsp;&nbsp; ".join(words), NOTE)
