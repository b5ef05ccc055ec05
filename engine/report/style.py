"""The look of printed figures, and how they are saved. Needs neither pyplot nor a display."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import wrap

from matplotlib import rc_context, rcdefaults, rcParams
from matplotlib.figure import Figure

from engine.files import whole_file
from engine.report.colours import FAINT, INK

# It ships with matplotlib.
FONT = "DejaVu Sans"
NOTE_LETTERS_PER_INCH = 14


@contextmanager
def styled() -> Iterator[None]:
    """Build and save figures inside this, so that users' text is never read as mathematics."""
    with rc_context(), warnings.catch_warnings():
        rcdefaults()  # The user's own matplotlibrc could crop a page or darken it.
        rcParams.update(
            {
                "text.parse_math": False,
                "text.usetex": False,
                "font.family": FONT,
                "font.size": 9,
                "text.color": INK,
                "axes.edgecolor": FAINT,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.titlelocation": "left",
                "axes.titlesize": 10,
                "legend.frameon": False,
                "legend.fontsize": 8,
                "savefig.dpi": 200,
                "svg.fonttype": "none",
                "pdf.fonttype": 42,
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_figure(width_in: float, height_in: float) -> Figure:
    return Figure((width_in, height_in), layout="constrained")


def with_note(figure: Figure, text: str) -> Figure:
    """Add a note, if there is one, to a figure's title."""
    if text:
        lines = wrap(text, int(NOTE_LETTERS_PER_INCH * figure.get_figwidth()))
        title = "\n".join([figure.get_suptitle(), *lines]).strip()
        figure.suptitle(title, x=0.01, ha="left", size=9)
    return figure


def save_figure(figure: Figure, path: Path, inputs: Iterable[Path] = ()) -> None:
    """Save a figure in the format that the suffix names, over none of the `inputs`."""
    with whole_file(path, inputs) as draft:
        figure.savefig(draft)
