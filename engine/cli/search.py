"""`kinscan search`."""

from typing import Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    CohortArgument,
    JsonOption,
    MaskOption,
    QueryArgument,
    SeriesOption,
    SubjectOption,
)
from engine.cli.output import emit, progress_bar

MOST_LABELS_PRINTED = 5


def search(
    folder: CohortArgument,
    scan: QueryArgument,
    k: Annotated[int, Option("-k", min=1, help="How many neighbours.")] = 5,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the scans of a cohort that are most like one scan.

    A member named by its id is left out of its own results. Given its file, it comes first.

    Example: kinscan search study new-scan/ -k 10
    """
    from engine.cohort.query import neighbours, query_scan
    from engine.cohort.store import open_cohort

    cohort = open_cohort(folder)
    with progress_bar() as progress:
        query = query_scan(
            cohort, scan, series=series, subject=subject, mask=mask, progress=progress
        )
    found = neighbours(cohort, query, k, ~query.itself if scan in cohort else None)
    columns = cohort.columns[:MOST_LABELS_PRINTED]
    rows = [
        [n.id, n.dissimilarity, *map(n.labels.get, columns), "same subject" * n.same_subject]
        for n in found
    ]
    emit(
        as_json,
        {"neighbours": found},
        [Table(["id", "dissimilarity", *columns, ""], rows, f"Nearest to {query.name}")],
        warnings=[*query.signature.facts.warnings, *query.warnings],
        method=cohort.recipe,
    )
