"""`kinscan segment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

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
from engine.cli.output import EXIT_SOME_FAILED, emit, progress_bar
from engine.cli.shared import note_unused
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.cohort.store import Cohort
    from engine.compute.executor import Compute


def segment(
    folder: CohortArgument,
    scan: Annotated[
        str | None, Argument(metavar="[SCAN]", help="A brain MRI, or an id in the cohort.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="F", help="The label map to write: NIfTI or NRRD.")
    ] = None,
    k: Annotated[int, Option("-k", min=1, help="How many atlases.")] = 5,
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
    from engine.cohort.atlases.segmentation import segment_scan
    from engine.cohort.index import is_cohort
    from engine.cohort.store import open_cohort
    from engine.compute.executor import Compute
    from engine.files import check_output, write_csv
    from engine.scans.write import check_volume_output, write_volume

    cohort = open_cohort(folder) if scan or is_cohort(folder) else None
    if cohort and not scan:
        if not volumes or any((out, reference, disagreement, series, mask, subject)):
            raise InputError(
                "Name a SCAN to segment, or give just --volumes F.csv for the whole cohort."
            )
        _segment_all(cohort, k, volumes, Compute(jobs, scheduler), as_json)
        return
    note_unused(scheduler)
    inputs = [Path(scan or folder), *filter(None, (reference, mask))]
    inputs += cohort.inputs if cohort else []
    outputs = [path.resolve() for path in (out, disagreement, volumes) if path]
    if len(set(outputs)) < len(outputs):
        raise InputError("Two outputs have the same name. Give each its own.")
    for path in filter(None, (out, disagreement)):
        check_volume_output(path, inputs)
    if volumes:
        check_output(volumes, inputs)

    with progress_bar() as progress:
        result = segment_scan(
            cohort,
            scan or folder,
            k,
            series=series,
            subject=subject,
            mask=mask,
            reference=reference,
            progress=progress,
        )
    for target, image in ((out, result.labels), (disagreement, result.disagreement)):
        if target:
            write_volume(target, image.voxels, result.scan, inputs)
    if volumes:
        write_csv(volumes, *result.table(), inputs)
    ids = [atlas.id for atlas in result.atlases]
    emit(
        as_json,
        {
            "atlases": ids,
            "dissimilarities": [atlas.dissimilarity for atlas in result.atlases],
            "volumes_ml": result.volumes_ml,
            "dice": result.dice or None,
            "mean_dice": result.mean_dice,
            "out": out,
        },
        [
            Table(*result.table(), f"Labels of {result.name}"),
            *([f"Mean Dice: {result.mean_dice:.3f}"] if result.dice else []),
            f"Atlases: {', '.join(ids) or 'the ICBM152 template'}",
            *(f"Wrote {path}" for path in (out, disagreement, volumes) if path),
        ],
        warnings=result.warnings,
        method=cohort.recipe if cohort else None,
        settings={"k": k},
    )


def _segment_all(cohort: "Cohort", k: int, out: Path, compute: "Compute", as_json: bool) -> None:
    from engine.cohort.atlases.volumes import cohort_volumes
    from engine.files import check_output, write_csv

    check_output(out, cohort.inputs)
    with progress_bar() as progress:
        result = cohort_volumes(cohort, k, compute, progress)
    if result.scans:
        write_csv(out, *result.table(), cohort.inputs)
    dice, mean = result.dice, result.mean_dice
    readable: list[Table | str] = []
    if dice:
        title = "Mean Dice against the scans' own label maps"
        readable.append(Table(["label", "dice"], [*dice.items(), ("mean", mean)], title))
    if result.failed:
        readable.append(Table(["id", "reason"], list(result.failed.items()), "Failed"))
    if result.scans:
        readable.append(f"Wrote the volumes of {len(result.scans)} scans to {out}")
    emit(
        as_json,
        {
            "atlases": {scan.id: scan.atlases for scan in result.scans},
            "volumes_ml": {scan.id: scan.volumes_ml for scan in result.scans},
            "dice": dice or None,
            "mean_dice": mean,
            "failed": [{"id": one, "reason": why} for one, why in result.failed.items()],
            "out": out if result.scans else None,
        },
        readable,
        method=cohort.recipe,
        settings={"k": k},
    )
    if result.failed:
        raise Exit(EXIT_SOME_FAILED)
