"""`kinscan measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from engine.api.measuring import LungMeasures

COLUMNS = {
    "volume_ml": "Volume mL",
    "mean_hu": "Mean HU",
    "mass_g": "Mass g",
    "ra950": "RA950 %",
    "ra910": "RA910 %",
    "ra856": "RA856 %",
    "pd15": "PD15 HU",
    "haa_percent": "HAA %",
    "dense_percent": "Dense %",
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
    lobes_out: Annotated[
        Path | None,
        Option(metavar="F", help="Save the lobes (1 to 3 right, 4 and 5 left, upper first)."),
    ] = None,
    threshold: Annotated[
        int | None, Option(metavar="HU", help="Also give the share of lung below this, as in -910.")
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
            scan,
            series=series,
            mask=mask,
            kind=kind,
            out=out,
            mask_out=mask_out,
            lobes_out=lobes_out,
            threshold=threshold,
            progress=progress,
        )
    show(found, as_json, _readable_chest(found))


def _readable_chest(found: "LungMeasures") -> list[Table | str]:
    """The answer, then the figures in the form to quote, then how far they can be trusted."""
    columns = dict(COLUMNS)
    if found.threshold_hu is not None:
        columns["below_threshold"] = f"< {found.threshold_hu} HU %"
    rows = found.by_region(*map(found.quoted, columns))
    if found.verdict.quote is None:
        figures = Table(["Region", *columns.values()], rows, found.title)
        return [*found.answer, figures, found.verdict.rows()]
    title, other_form = found.title, found.normalised_sentence
    if found.verdict.quote != "ra950":
        title, other_form = f"{title}, normalised", found.scanned_sentence
    return [
        " ".join(found.answer),
        Table(["Region", *columns.values()], rows, title),
        found.verdict.rows(),
        other_form,
        found.verdict.sentence,
    ]
