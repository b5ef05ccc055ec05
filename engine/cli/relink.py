"""`kinscan relink`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.cli.options import CohortArgument, JsonOption
from engine.cli.output import progress_bar, show


def relink(
    folder: CohortArgument,
    root: Annotated[Path, Argument(metavar="FOLDER", help="Where the scans are now.")],
    as_json: JsonOption = False,
) -> None:
    """Find a cohort's scans again, by their content, after they were moved or renamed.

    Example: kinscan relink study /archive/scans
    """
    from engine.api.cohorts.upkeep import relink

    with progress_bar() as progress:
        found = relink(folder, root, progress=progress)
    show(found, as_json, [found.sentence])
