"""`kinscan share`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from engine.cli.options import CohortArgument, JsonOption
from engine.cli.output import emit, progress_bar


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

    Without --target, it takes the label columns that are plainly classes or measurements.

    Example: kinscan share study study-shared --target copd
    """
    from engine.cohort.sharing import share_cohort, shareable_columns
    from engine.cohort.store import open_cohort

    cohort = open_cohort(folder)
    columns = [cohort.column(name) for name in targets or shareable_columns(cohort)]
    with progress_bar() as progress:
        count = share_cohort(cohort, out, columns, progress)
    left_out = [name for name in cohort.columns if name not in columns]
    lines = [f"Wrote {count} scans to {out}. Labels: {', '.join(columns) or 'none'}."]
    if left_out:
        lines.append(f"Left out: {', '.join(left_out)}. Name columns with --target.")
    result = {"out": out, "scans": count, "columns": columns, "left_out": left_out}
    emit(as_json, result, lines, method=cohort.recipe)
