"""`kinscan matrix`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.cli.options import CohortArgument, JobsOption, JsonOption, SchedulerOption, csv_name
from engine.cli.output import progress_bar, show


def matrix(
    folder: CohortArgument,
    out: Annotated[
        Path, Option("--out", metavar="F.csv", callback=csv_name, help="The table to write.")
    ],
    measure: Annotated[
        str | None, Option("--measure", help="Lungs: assignment, min_sum, sum or hausdorff.")
    ] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the dissimilarity of all pairs, with ids in the first row and column.

    Example: kinscan matrix study --out matrix.csv
    """
    from engine.api.cohorts.matrices import matrix

    with progress_bar() as progress:
        found = matrix(
            folder, measure=measure, out=out, jobs=jobs, scheduler=scheduler, progress=progress
        )
    count = len(found.ids)
    show(found, as_json, [f"Wrote {count} × {count} dissimilarities ({found.measure}) to {out}"])
