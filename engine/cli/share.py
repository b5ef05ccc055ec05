"""`kinscan share`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engine.cli.options import CohortArgument, JsonOption
from engine.cli.output import progress_bar, show


def share(
    folder: CohortArgument,
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder for the copy.")],
    targets: Annotated[
        list[str] | None,
        Option("--target", metavar="COLUMN", help="A label column to include; may be repeated."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a copy for search and scoring, with generated ids and no images, paths or dates.

    It takes the label columns that --target names, and no others.

    Example: kinscan share study study-shared --target copd
    """
    from engine.api.cohorts.sharing import share

    with progress_bar() as progress:
        copy = share(folder, out, targets=targets or (), progress=progress)
    lines = [copy.sentence]
    if copy.left_out:
        lines.append(f"Left out: {', '.join(copy.left_out)}. Name columns with --target.")
    show(copy, as_json, lines)
