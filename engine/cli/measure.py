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
from engine.cli.output import progress_bar, show

COLUMNS = {
    "volume_ml": "Volume mL",
    "mean_hu": "Mean HU",
    "mass_g": "Mass g",
    "ra950": "RA950 %",
    "ra910": "RA910 %",
    "ra856": "RA856 %",
    "pd15": "PD15 HU",
}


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
    from engine.api import measuring

    with progress_bar() as progress:
        found = measuring.measure(
            scan, series=series, mask=mask, kind=kind, out=out, mask_out=mask_out, progress=progress
        )
    readable: list[Table | str] = [
        Table(["Region", *COLUMNS.values()], found.by_region(*COLUMNS), found.title),
        found.verdict.rows(),
        found.normalised_sentence,
        found.verdict.sentence,
    ]
    show(found, as_json, readable)
