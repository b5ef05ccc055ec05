"""`kinscan report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    AgeOption,
    ClassesOption,
    JsonOption,
    KindOption,
    MaskOption,
    PositiveOption,
    PresetOption,
    QueryArgument,
    SeedOption,
    SeriesOption,
    SexOption,
    SubjectOption,
)
from engine.cli.output import progress_bar, show


def report(
    scan: QueryArgument,
    out: Annotated[
        Path | None,
        Option(metavar="F.pdf", help="Where to write the report. If --identified, or a folder."),
    ] = None,
    cohort: Annotated[
        Path | None, Option(metavar="C", help="Add neighbours and a score from this cohort.")
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The label to score. Default: the only one of classes."),
    ] = None,
    positive: PositiveOption = None,
    as_classes: ClassesOption = False,
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="COLUMN", help="Another label to show; may be repeated."),
    ] = None,
    identified: Annotated[
        bool, Option("--identified", help="Print the patient's name, ID and study date.")
    ] = False,
    remarks: Annotated[str, Option(metavar="TEXT", help="For an identified report.")] = "",
    dicom_out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Save it as report.dcm, which names the patient."),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="SCAN", help="Match with this scan instead of the nearest.")
    ] = None,
    against_series: Annotated[
        str | None, Option(metavar="ID", help="Which series of --against.")
    ] = None,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    age: AgeOption = None,
    sex: SexOption = None,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a PDF with a scan's key slices, figures, matching, score and warnings.

    Unless asked to, it names no patient, id or file; this command prints the neighbours' ids.

    Example: kinscan report chest/ --out chest.pdf --cohort study --target diagnosis
    """
    from engine.report.pdf import write_report

    with progress_bar() as progress:
        written = write_report(
            scan,
            out,
            series=series,
            mask=mask,
            cohort=cohort,
            target=target,
            positive=positive,
            as_classes=as_classes,
            columns=columns or (),
            identified=identified,
            remarks=remarks,
            dicom_out=dicom_out,
            subject=subject,
            against=against,
            against_series=against_series,
            age=age,
            sex=sex,
            kind=kind,
            preset=preset,
            seed=seed,
            progress=progress,
        )
    pages = f"{written.pages} pages" if written.pages > 1 else "1 page"
    readable: list[Table | str] = [
        f"Wrote {written.out}: {pages}, scan reference {written.reference or '-'}."
    ]
    if score := written.score:
        readable.append(f"Score of {score.column}: {score.figure or 'withheld'}")
    readable += written.withheld
    if written.neighbours:
        readable += ["", written.rows()]
    show(written, as_json, readable)
