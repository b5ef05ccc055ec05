"""`kinscan matrix`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.cli.options import CohortArgument, JobsOption, JsonOption, SchedulerOption, csv_name
from engine.cli.output import emit, progress_bar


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
    from engine.cohort.store import open_cohort
    from engine.compute.executor import Compute
    from engine.files import check_output, write_csv

    cohort = open_cohort(folder)
    cohort.require_scans()
    check_output(out, cohort.inputs)
    with progress_bar() as progress:
        values = cohort.matrix(measure, progress, Compute(jobs, scheduler))
    ids = [scan.id for scan in cohort.scans]
    rows = ([name, *row.tolist()] for name, row in zip(ids, values, strict=True))
    write_csv(out, ["id", *ids], rows)
    measure = measure or cohort.header.measures[0]
    emit(
        as_json,
        {"out": out, "measure": measure, "ids": ids},
        [f"Wrote {len(ids)} × {len(ids)} dissimilarities ({measure}) to {out}"],
        method=cohort.recipe,
    )
