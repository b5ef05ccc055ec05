"""How wide text is on the page, and where its lines break."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags

from engine.report.style import FONT, INK

MM_PER_POINT = 25.4 / 72
LINE_SPACING = 1.35
# A character that the font lacks is drawn as a box of this width, in units of the font's size.
MISSING_WIDTH = 1.15
# Kerning and hinting move a line's end by less than this factor.
SLACK = 1.01


@dataclass(frozen=True)
class Type:
    size_pt: float = 8.0
    colour: str = INK
    bold: bool = False

    @property
    def line_mm(self) -> float:
        return self.size_pt * MM_PER_POINT * LINE_SPACING

    def width_mm(self, text: str) -> float:
        ems = sum(_advance(character, self.bold) for character in text)
        return ems * self.size_pt * MM_PER_POINT * SLACK

    def wrap(self, text: str, width_mm: float) -> list[str]:
        """Lines that fit. A word that is wider than a line is broken, and nothing is dropped."""
        lines = [""]
        for word in text.split():
            for piece in self._pieces(word, width_mm):
                longer = f"{lines[-1]} {piece}".lstrip()
                if lines[-1] and self.width_mm(longer) > width_mm:
                    lines.append(piece)
                else:
                    lines[-1] = longer
        return lines

    def _pieces(self, word: str, width_mm: float) -> Iterator[str]:
        start, used_mm = 0, 0.0
        for at, character in enumerate(word):
            used_mm += self.width_mm(character)
            if used_mm > width_mm + 1e-6 and at > start:
                yield word[start:at]
                start, used_mm = at, self.width_mm(character)
        yield word[start:]


BODY = Type()
STRONG = Type(bold=True)
NOTE = Type(7, "#5a5a5a")


@cache
def _advance(character: str, bold: bool) -> float:
    font = get_font(findfont(FontProperties(family=FONT, weight="bold" if bold else "normal")))
    if not font.get_char_index(ord(character)):
        return MISSING_WIDTH
    return float(font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM)
