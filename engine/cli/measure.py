"""`kinscan measure`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    JsonOption,
    KindOption,
    MaskOption,
    ScanArgument,
    SeriesOption,
    csv_name,
)
from engine.cli.output import emit, progress_bar

HEADER = ("Region", "Volume mL", "Mean HU", "Mass g", "RA950 %", "RA910 %", "RA856 %", "PD15 HU")
MARKS = {True: "suitable", False: "unsuitable", None: "unknown"}


def measure(
    scan: ScanArgument,
    mask: MaskOption = None,
    mask_out: Annotated[
        Path | None,
        Option(metavar="F", help="Save the mask (1 right, 2 left) as .nii.gz, .nii or .nrrd."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="F.csv", callback=csv_name, help="Save the figures as CSV.")
    ] = None,
    series: SeriesOption = None,
    kind: KindOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure lung volume and density in a chest CT, and say which figure to quote.

    Example: kinscan measure chest/ --mask-out lungs.nii.gz
    """
    from dataclasses import asdict

    from engine.compute.progress import part_of
    from engine.errors import InputError
    from engine.files import check_output, write_csv
    from engine.lung.density.densitometry import COVERAGE_NAMES, REGION_NAMES
    from engine.lung.measurement import measure_lungs
    from engine.scans.read import find_series, read_labels, read_series
    from engine.scans.write import check_volume_output, write_volume

    if kind == "brain":
        raise InputError("`measure` is for chest CT. For a brain's volumes, use `kinscan segment`.")
    with progress_bar() as progress:
        found = find_series(scan, series, part_of(progress, 0, 0.2))
        inputs = [*found.files, *filter(None, [mask])]
        if mask_out:
            check_volume_output(mask_out, inputs)
        if out:
            check_output(out, inputs)
        if out and mask_out and out.resolve() == mask_out.resolve():
            raise InputError(f"--out and --mask-out both name {out}. Give each its own file.")
        volume = read_series(found, part_of(progress, 0.2, 0.6))
        user_mask = read_labels(mask, volume.grid) if mask else None
        lungs = measure_lungs(volume, user_mask, part_of(progress, 0.6, 1))
        if mask_out:
            write_volume(mask_out, lungs.mask.labels, volume, inputs)
        if out:
            write_csv(out, *lungs.table(), inputs)

    density, verdict = lungs.densitometry, lungs.verdict
    result = {
        **lungs.facts.figures,
        "regions": {name: density.regions.get(name) for name in REGION_NAMES},
        "coverage": density.coverage,
        "synthetic": volume.synthetic,
        "verdict": {"suitable": verdict.suitable, **asdict(verdict)},
        "protocol": lungs.facts.traits,
        "mask_doubt": lungs.facts.doubt,
    }
    rows = [
        (REGION_NAMES[name], *(None if x is None else round(x, 2) for x in asdict(row).values()))
        for name, row in density.regions.items()
    ]
    label = "SYNTHETIC scan: densitometry" if volume.synthetic else "Densitometry"
    findings = [(item.aspect, item.text, MARKS[item.suitable]) for item in verdict.findings]
    readable: list[Table | str] = [
        Table(HEADER, rows, f"{label} of {COVERAGE_NAMES[density.coverage]}"),
        Table(("Aspect", "Found", "Verdict"), findings, "Suitability"),
        f"Normalised to a standard kernel and dose: RA950 {lungs.ra950_normalised:.2f}%, "
        f"PD15 {lungs.pd15_normalised:.0f} HU.",
        verdict.sentence,
    ]
    settings = {"mask": "user" if mask else "automatic", "series": found.id}
    emit(as_json, result, readable, warnings=lungs.facts.warnings, settings=settings)
