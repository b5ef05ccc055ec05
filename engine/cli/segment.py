"""`kinscan segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from engine.api.brain import ATLAS_COUNT
from engine.api.result import Table
from engine.cli.options import (
    CohortArgument,
    JobsOption,
    JsonOption,
    MaskOption,
    SchedulerOption,
    SeriesOption,
    SubjectOption,
    csv_name,
)
from engine.cli.output import EXIT_SOME_FAILED, progress_bar, show
from engine.cli.shared import note_unused
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.api.brain.cohort_volumes import CohortVolumes


def segment(
    folder: CohortArgument,
    scan: Annotated[
        str | None, Argument(metavar="[SCAN]", help="A brain MRI, or an id in the cohort.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="F", help="The label map to write: NIfTI or NRRD.")
    ] = None,
    k: Annotated[int, Option("-k", min=1, help="How many atlases.")] = ATLAS_COUNT,
    reference: Annotated[
        Path | None, Option("--reference", metavar="F", help="True labels, to measure Dice by.")
    ] = None,
    disagreement: Annotated[
        Path | None,
        Option("--disagreement", metavar="F", help="Also write where the atlases disagree."),
    ] = None,
    volumes: Annotated[
        Path | None,
        Option(
            "--volumes",
            metavar="F.csv",
            callback=csv_name,
            help="Write volumes: without SCAN, of all members.",
        ),
    ] = None,
    series: SeriesOption = None,
    mask: MaskOption = None,
    subject: SubjectOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Label a brain MRI from the nearest scans of a cohort that have a `labelmap`.

    Neither the scan nor another of its subject serves as an atlas. With no label maps, or with a
    scan in place of COHORT, the template gives CSF (1), grey matter (2) and white matter (3).

    Example: kinscan segment atlases new.nii.gz --out labels.nii.gz

    A whole cohort: kinscan segment study --volumes volumes.csv
    """
    from engine.api.brain import segmenting
    from engine.api.brain.cohort_volumes import cohort_volumes
    from engine.api.cohorts import is_cohort

    if is_cohort(folder) and not scan:
        if not volumes or any((out, reference, disagreement, series, mask, subject)):
            raise InputError(
                "Name a SCAN to segment, or give just --volumes F.csv for the whole cohort."
            )
        with progress_bar() as progress:
            found = cohort_volumes(
                folder, k=k, out=volumes, jobs=jobs, scheduler=scheduler, progress=progress
            )
        _show_all(found, as_json)
        return
    note_unused(scheduler)
    with progress_bar() as progress:
        result = segmenting.segment(
            scan or folder,
            cohort=folder if scan else None,
            k=k,
            series=series,
            subject=subject,
            mask=mask,
            reference=reference,
            out=out,
            disagreement=disagreement,
            volumes=volumes,
            progress=progress,
        )
    lines = [f"Mean Dice: {result.mean_dice:.3f}"] if result.dice else []
    lines.append(f"Atlases: {', '.join(result.atlases) or 'the ICBM152 template'}")
    lines += [f"Wrote {path}" for path in (out, disagreement, volumes) if path]
    show(result, as_json, [result.rows(), *lines])


def _show_all(result: "CohortVolumes", as_json: bool) -> None:
    readable: list[Table | str] = []
    if result.dice:
        rows = [*result.dice.items(), ("mean", result.mean_dice)]
        readable.append(Table(["label", "dice"], rows, "Mean Dice against the scans' label maps"))
    if result.failed:
        readable.append(Table(["id", "reason"], list(result.failed.items()), "Failed"))
    if result.out:
        readable.append(f"Wrote the volumes of {len(result.scans)} scans to {result.out}")
    show(result, as_json, readable)
    if result.failed:
        raise Exit(EXIT_SOME_FAILED)
