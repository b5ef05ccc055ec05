"""`kinscan score`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    ClassesOption,
    CohortArgument,
    JsonOption,
    MaskOption,
    PositiveOption,
    QueryArgument,
    SeriesOption,
    SubjectOption,
    TargetOption,
)
from engine.cli.output import progress_bar, show

if TYPE_CHECKING:
    from engine.api.queries.score_result import Score


def score(
    folder: CohortArgument,
    scan: QueryArgument,
    target: TargetOption,
    positive: PositiveOption = None,
    as_classes: ClassesOption = False,
    actual: Annotated[
        float | None,
        Option(metavar="NUMBER", help="The scan's true value of a number, to get the gap to it."),
    ] = None,
    k: Annotated[int, Option("-k", min=1, help="How many neighbours.")] = 5,
    heat_map: Annotated[
        Path | None,
        Option(
            metavar="F.nii.gz", help="Write each region's share of the score, on the scan's grid."
        ),
    ] = None,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a scan against a cohort's labels, and list the nearest labelled scans.

    A scan that is too unlike the cohort gets no score, but the reason and its neighbours.

    Example: kinscan score study new-scan/ --target diagnosis --heat-map shares.nii.gz
    """
    from engine.api.queries.scoring import score

    with progress_bar() as progress:
        found = score(
            folder,
            scan,
            target,
            positive=positive,
            as_classes=as_classes,
            actual=actual,
            k=k,
            heat_map=heat_map,
            series=series,
            mask=mask,
            subject=subject,
            progress=progress,
        )
    readable = list(_readable(found))
    if found.explanation and heat_map:
        readable.append(f"Wrote {heat_map}: each region’s share, to lay over the scan.")
    elif found.explanation and found.places:
        readable.append("To see where the regions lie, add --heat-map shares.nii.gz.")
    show(found, as_json, readable)


def _readable(found: "Score") -> Iterator[Table | str]:
    yield (
        f"Score of {found.name}: {found.figure}" if found.figure else f"No score for {found.name}."
    )
    yield from (*found.withheld, *found.captions, "")
    if found.explanation:
        reasons = [(each.text, found.amount_of(each)) for each in found.leading_reasons()]
        yield found.typical_sentence
        yield Table(["reason", "adds"], reasons, "Why this score (--json gives all)")
    nearest = [
        [each.id, each.dissimilarity, each.labels[found.column]] for each in found.neighbours
    ]
    yield Table(["id", "dissimilarity", found.column], nearest, "Nearest labelled scans")
