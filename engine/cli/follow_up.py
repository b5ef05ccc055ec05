"""`kinscan follow-up`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.cli.options import JsonOption, KindOption, SeriesPairOption
from engine.cli.output import progress_bar, show


def follow_up(
    a: Annotated[Path, Argument(metavar="A", help="The earlier scan, unless dates say otherwise.")],
    b: Annotated[Path, Argument(metavar="B", help="The later scan.")],
    series: SeriesPairOption = None,
    kind: KindOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the change between two chest CTs of one patient.

    Example: kinscan follow-up baseline/ later/
    """
    from engine.api import following

    with progress_bar() as progress:
        found = following.follow_up(a, b, series=series or (), kind=kind, progress=progress)
    show(found, as_json, [found.readable(), *found.reasons, found.note])
