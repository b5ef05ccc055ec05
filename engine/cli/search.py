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
from engine.cli.output import progress_bar, show

MOST_LABELS_PRINTED = 5


def search(
    folder: CohortArgument,
    scan: QueryArgument,
    k: Annotated[int, Option("-k", min=1, help="How many neighbours.")] = 5,
    region: Annotated[
        str | None,
        Option(metavar="NAME", help="Compare only this part, such as right_upper or ventricles."),
    ] = None,
    plain: Annotated[
        bool, Option("--plain", help="Rank brains by the dissimilarity alone, as atlases are.")
    ] = False,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the scans of a cohort that are most like one scan.

    A member named by its id is left out of its own results. Given its file, it comes first.

    Example: kinscan search study new-scan/ -k 10
    """
    from engine.api.queries.searching import search

    with progress_bar() as progress:
        found = search(
            folder,
            scan,
            k=k,
            region=region,
            plain=plain,
            series=series,
            mask=mask,
            subject=subject,
            progress=progress,
        )
    table, labels = found.rows(), slice(3, 3 + MOST_LABELS_PRINTED)
    rows = [[*row[:2], *row[labels], "same subject" if row[2] else ""] for row in table.rows]
    shown = Table([*table.header[:2], *table.header[labels], ""], rows, table.title)
    show(found, as_json, filter(None, (shown, found.region_sentence, found.order_sentence)))
