"""Words in scripts that the report's font lacks, drawn with a font that this computer has.

They become pictures, because Pillow joins and orders their letters, which ReportLab does not.
"""

from collections.abc import Iterator
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

# At the body's size that is over 800 dots an inch.
EM_PX = 96
# The picture's reach above and below the baseline, in ems, which leaves room for vowel marks.
ABOVE, BELOW = 1.1, 0.45


def installed_fonts() -> list[str]:
    """Return the paths of the fonts, with the shortest names, and so the plain styles, first."""
    from matplotlib.font_manager import findSystemFonts

    return sorted(findSystemFonts(), key=lambda path: (len(path), path))


@lru_cache(32)
def picture_of(word: str, colour: str) -> Image.Image | None:
    """Return the word on a clear ground, or None if no installed font has all its letters."""
    for font in _fonts_with(word):
        size = max(1, round(font.getlength(word))), round((ABOVE + BELOW) * EM_PX)
        ink, picture = Image.new("L", size), Image.new("RGB", size, colour)
        ImageDraw.Draw(ink).text((0, ABOVE * EM_PX), word, 255, font, anchor="ls")
        picture.putalpha(ink)
        return picture
    return None


def _fonts_with(word: str) -> Iterator[ImageFont.FreeTypeFont]:
    from matplotlib.ft2font import FT2Font

    for path in installed_fonts():
        try:
            face = FT2Font(path)
            # A last-resort font has a sign for every letter, and the letter for none.
            if "Last" not in face.family_name and all(map(face.get_char_index, map(ord, word))):
                yield ImageFont.truetype(path, EM_PX)
        except (OSError, RuntimeError):  # A font of bitmaps, or a damaged one.
            continue
