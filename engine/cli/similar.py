"""`kinscan similar`."""

from typing import Annotated

from typer import Option

from engine.cli.options import (
    CohortArgument,
    JsonOption,
    MaskOption,
    QueryArgument,
    SeriesOption,
    SubjectOption,
)
from engine.cli.output import progress_bar, show


def similar(
    folder: CohortArgument,
    scan: QueryArgument,
    part: Annotated[
        int | None, Option(metavar="N", help="The ROI or cell, as `score` numbers it.")
    ] = None,
    at_mm: Annotated[
        tuple[float, float, float] | None,
        Option(metavar="X Y Z", help="Or a point in it, in the patient's LPS."),
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COLUMN", help="Search only scans that have this label.")
    ] = None,
    k: Annotated[int, Option("-k", min=1, help="How many regions.")] = 3,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the regions of other subjects that are most like one region of a scan.

    Example: kinscan similar study new-scan/ --part 12
    """
    from engine.api.queries.similar import similar_regions

    with progress_bar() as progress:
        found = similar_regions(
            folder,
            scan,
            part=part,
            at_mm=at_mm,
            target=target,
            k=k,
            series=series,
            mask=mask,
            subject=subject,
            progress=progress,
        )
    show(found, as_json, [found.rows()])
