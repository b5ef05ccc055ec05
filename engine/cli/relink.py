"""`kinscan relink`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.cli.options import CohortArgument, JsonOption
from engine.cli.output import emit, progress_bar


def relink(
    folder: CohortArgument,
    root: Annotated[Path, Argument(metavar="FOLDER", help="Where the scans are now.")],
    as_json: JsonOption = False,
) -> None:
    """Find a cohort's scans again, by their content, after they were moved or renamed.

    Example: kinscan relink study /archive/scans
    """
    from engine.cohort.store import open_cohort
    from engine.cohort.upkeep import moved_scans, relink_scans

    with progress_bar() as progress:
        found = relink_scans(folder, root, progress)
    missing = [scan.id for scan in moved_scans(open_cohort(folder))]
    warnings = [f"Still missing: {', '.join(missing)}."] if missing else []
    result = {"relinked": found, "missing": missing}
    emit(as_json, result, [f"Relinked {len(found)} scans."], warnings=warnings)
