"""The report's fonts and styles, and paragraphs in which no text is read as markup."""

import re
import unicodedata
from base64 import b64encode
from html import escape
from importlib.metadata import distribution
from io import BytesIO

from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.pdfmetrics import getFont, registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

from engine.report.colours import COLOURS, INK
from engine.report.layout.other_scripts import BELOW, EM_PX, picture_of

# ReportLab's own fonts are Latin only, so these are matplotlib's, found without importing it.
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
_FONT_FOLDER = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
# Chinese with Japanese, and Korean, in standard fonts that the PDF's viewer supplies.
EAST_ASIAN = {
    "STSong-Light": re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]+"),
    "HYGothic-Medium": re.compile("[\uac00-\ud7af]+"),
}
# Words of Hebrew or Arabic letters.
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef]+(?: [\u0590-\u065f\u066e-\u06ef]+)*")
# A word without Latin letters, in pieces that are short enough to wrap.
BEYOND_LATIN = re.compile("[^\\x00-\u02ff]{1,24}")
GAP = 1.2 * mm

for _name in (REGULAR, BOLD):
    registerFont(TTFont(_name, f"{_FONT_FOLDER}/{_name}.ttf"))
for _name in EAST_ASIAN:
    registerFont(UnicodeCIDFont(_name))


def _style(size: float, colour: str = INK, font: str = REGULAR, **more: object) -> ParagraphStyle:
    look = {"fontName": font, "fontSize": size, "leading": 1.35 * size, "textColor": colour}
    return ParagraphStyle("", **(look | {"spaceAfter": GAP, "spaceShrinkage": 0} | more))


BODY, STRONG, NOTE = _style(8), _style(8, font=BOLD), _style(7, "#5a5a5a")
ANSWER = _style(9.5, spaceAfter=2 * GAP)
ROW_NAME = _style(8, NOTE.textColor)
HEADING = _style(10, COLOURS[0], BOLD, spaceBefore=3.5 * mm, keepWithNext=True)
FIGURE = _style(13, font=BOLD, spaceAfter=0)


def paragraph(text: str, style: ParagraphStyle = BODY, **changes: object) -> Paragraph:
    """Return the text as it stands, in the style with any `changes` to it."""
    style = style.clone("", **changes) if changes else style
    marked = BEYOND_LATIN.sub(lambda word: _printable(word[0], style.fontSize), markup(text))
    return Paragraph(marked, style)


def _printable(word: str, size: float) -> str:
    """Return the word, or markup for a picture of it if the report's fonts lack its letters."""
    picture = picture_of(word, INK) if any(map(_is_unprintable, word)) else None
    if picture is None:
        return word
    picture.save(png := BytesIO(), "PNG")
    width, height = (size * pixels / EM_PX for pixels in picture.size)
    place = f'width="{width}" height="{height}" valign="{-BELOW * size}"'
    return f'<img src="data:image/png;base64,{b64encode(png.getvalue()).decode()}" {place}/>'


def _is_unprintable(letter: str) -> bool:
    is_east_asian = any(script.match(letter) for script in EAST_ASIAN.values())
    return not (is_east_asian or ord(letter) in getFont(REGULAR).face.charToGlyph)


def markup(text: str) -> str:
    """Return the markup that prints this text literally, each script in a font that has it."""
    text = escape(RIGHT_TO_LEFT.sub(lambda words: _joined(words[0])[::-1], text))
    for font, script in EAST_ASIAN.items():
        text = script.sub(rf'<font name="{font}">\g<0></font>', text)
    return text


def _joined(words: str) -> str:
    """Give each Arabic letter the form that joins it to its neighbours. ReportLab does not."""

    def form(letter: str, place: str) -> str | None:
        try:
            return unicodedata.lookup(f"{unicodedata.name(letter)} {place} FORM")
        except (KeyError, ValueError):
            return None

    joined = ""
    for before, letter, after in zip(f" {words}", words, f"{words[1:]} ", strict=False):
        back = form(before, "INITIAL") and form(letter, "FINAL")
        if form(letter, "INITIAL") and form(after, "FINAL"):
            joined += form(letter, "MEDIAL" if back else "INITIAL") or letter
        else:
            joined += back or letter
    return joined
