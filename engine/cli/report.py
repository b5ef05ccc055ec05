"""`kinscan report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    ClassesOption,
    JsonOption,
    KindOption,
    MaskOption,
    PositiveOption,
    PresetOption,
    QueryArgument,
    SeedOption,
    SeriesOption,
    SubjectOption,
)
from engine.cli.output import emit, progress_bar
from engine.errors import InputError


def report(
    scan: QueryArgument,
    out: Annotated[Path, Option(metavar="F.pdf", help="Where to write the report.")],
    cohort: Annotated[
        Path | None, Option(metavar="C", help="Add neighbours and a score from this cohort.")
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The label to score. Default: the only usable one."),
    ] = None,
    positive: PositiveOption = None,
    as_classes: ClassesOption = False,
    against: Annotated[
        str | None, Option(metavar="SCAN", help="Match with this scan instead of the nearest.")
    ] = None,
    against_series: Annotated[
        str | None, Option(metavar="ID", help="Which series of --against.")
    ] = None,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a PDF with a scan's key slices, figures, matching, score and warnings.

    It carries no patient name, id or file name; this command prints the neighbours' ids.

    Example: kinscan report chest/ --out chest.pdf --cohort study --target diagnosis
    """
    from engine.cohort.prediction.evaluation_data import Goal
    from engine.learn.statistics import with_interval
    from engine.report.case import Request
    from engine.report.pdf import write_report

    if (positive or as_classes) and not target:
        raise InputError("--positive and --classes describe a target. Name it with --target.")
    if against_series and not against:
        raise InputError("--against-series describes a second scan. Name it with --against.")
    request = Request(
        scan,
        series=series,
        mask=mask,
        cohort=cohort,
        goal=Goal(target, positive, as_classes) if target else None,
        subject=subject,
        against=against,
        against_series=against_series,
        kind=kind,
        preset=preset,
        seed=seed,
    )
    with progress_bar() as progress:
        written = write_report(request, out, progress)
    result = {"out": out, **vars(written)}
    del result["recipe"]
    pages = f"{written.pages} page{'s' * (written.pages > 1)}"
    readable: list[Table | str] = [
        f"Wrote {out}: {pages}, scan reference {written.reference or '-'}."
    ]
    if written.score is not None and written.interval:
        readable.append(
            f"Score of {written.target}: {with_interval(written.score, written.interval, 2)}"
        )
    elif written.target:
        readable.append("The score is withheld.")
    readable += written.withheld
    if written.neighbours:
        ranks = list(enumerate(written.neighbours, 1))
        readable += ["", Table(("rank", "id"), ranks, "The scans behind the report's ranks")]
    emit(as_json, result, readable, warnings=written.warnings, method=written.recipe)
