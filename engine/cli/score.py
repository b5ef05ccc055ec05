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
from engine.cli.output import emit, progress_bar

if TYPE_CHECKING:
    from engine.cohort.prediction.scoring import Score

# The JSON has them all.
MOST_SHARES_PRINTED = 5


def score(
    folder: CohortArgument,
    scan: QueryArgument,
    target: TargetOption,
    positive: PositiveOption = None,
    as_classes: ClassesOption = False,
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
    from engine.cohort.prediction.evaluation_data import Goal, Labelled
    from engine.cohort.prediction.scoring import score_scan, write_heat_map
    from engine.cohort.query import query_scan
    from engine.cohort.store import open_cohort
    from engine.scans.write import check_volume_output

    cohort, goal = open_cohort(folder), Goal(target, positive, as_classes)
    Labelled.of(cohort, goal)  # Refuse a bad target before the scan is read.
    inputs = [*cohort.inputs, Path(scan), *filter(None, [mask])]
    if heat_map:
        check_volume_output(heat_map, inputs)
    with progress_bar() as progress:
        query = query_scan(
            cohort, scan, series=series, subject=subject, mask=mask, progress=progress
        )
        found = score_scan(cohort, query, goal, progress, k=k)
    warnings, readable = list(found.warnings), list(_readable(found))
    if heat_map and found.explanation:
        write_heat_map(cohort, query, found.explanation, mask, heat_map, inputs)
        readable.append(f"Wrote {heat_map}: each region’s share, to lay over the scan.")
    elif heat_map:
        warnings.append(f"{heat_map} was not written, because the score is withheld.")
    elif found.explanation and cohort.settings.kind != "bags":
        readable.append("To see where the regions lie, add --heat-map shares.nii.gz.")
    settings = {"goal": goal, "subject": subject, "k": k}
    emit(
        as_json,
        _result(found),
        readable,
        warnings=warnings,
        method=cohort.recipe,
        settings=settings,
    )


def _result(found: "Score") -> dict[str, object]:
    parts = found.explanation
    return {
        "target": found.column,
        "score": found.score,
        "interval": found.interval,
        "class": parts and found.resembles,
        "by_class": found.by_class,
        "meaning": parts and found.meaning,
        "withheld": found.withheld,
        "neighbours": found.neighbours,
        "left_out": found.left_out,
        "accuracy": found.accuracy,
        "explanation": parts
        and vars(parts) | {"terms": dict(zip(found.terms, parts.terms, strict=True))},
    }


def _readable(found: "Score") -> Iterator[Table | str]:
    from engine.cohort.figure_names import title_of
    from engine.learn.statistics import with_interval

    if found.score is None or found.interval is None:
        yield f"No score for {found.name}."
        yield from found.withheld
    else:
        yield f"Score of {found.name}: {with_interval(found.score, found.interval, 2)}"
        yield found.meaning
    accuracy = found.accuracy
    yield (
        f"Cross-validated {accuracy.metric.upper()} in the cohort’s {accuracy.subjects} subjects: "
        f"{with_interval(accuracy.value, accuracy.ci95)}"
    )
    if found.left_out:
        yield f"Left out of training, as the same subject: {', '.join(found.left_out)}"
    yield ""
    if len(found.by_class) > 1:
        yield Table(["class", "resemblance"], list(found.by_class.items()))
    if parts := found.explanation:
        ranked = (-abs(parts.shares)).argsort()
        shown, rest = ranked[:MOST_SHARES_PRINTED], ranked[MOST_SHARES_PRINTED:]
        typical = f"A typical “{found.classes[0]}”" if found.classes else "A typical scan"
        figures = zip(map(title_of, found.terms), found.terms.values(), parts.terms, strict=True)
        rows = [
            (typical, "", parts.baseline),
            *sorted(figures, key=lambda row: -abs(row[2])),
            *((f"Region {part + 1}", "", parts.shares[part]) for part in shown),
            *([(f"{len(rest)} other regions", "", parts.shares[rest].sum())] if len(rest) else []),
            ("Sum: the raw output", "", parts.raw),
        ]
        title = "Where the score comes from"
        if found.classes:
            title += f" (a positive share speaks for {found.class_name})"
        yield Table(["from", "this scan", "share"], rows, title)
    nearest = [
        [each.id, each.dissimilarity, each.labels[found.column]] for each in found.neighbours
    ]
    yield Table(["id", "dissimilarity", found.column], nearest, "Nearest labelled scans")
