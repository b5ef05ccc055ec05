"""`kinscan measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    AgeOption,
    JsonOption,
    KindOption,
    MaskOption,
    ScanArgument,
    SeriesOption,
    SexOption,
    csv_name,
)
from engine.cli.output import progress_bar, show
from engine.errors import InputError
from engine.files import check_output

if TYPE_CHECKING:
    from engine.api.chest.measures import LungMeasures

COLUMNS = (
    "volume_ml",
    "mean_hu",
    "mass_g",
    "ra950",
    "ra910",
    "ra856",
    "pd15",
    "haa_percent",
    "dense_percent",
    "below_threshold",
)


def measure(
    scan: ScanArgument,
    mask: MaskOption = None,
    mask_out: Annotated[
        Path | None,
        Option(
            metavar="F",
            help="Save the mask (1 right lung or brain, 2 left) as .nii.gz, .nii or .nrrd.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="F.csv", callback=csv_name, help="Save the figures as CSV.")
    ] = None,
    lobes_out: Annotated[
        Path | None,
        Option(metavar="F", help="Save the lobes (1 to 3 right, 4 and 5 left, upper first)."),
    ] = None,
    picture_out: Annotated[
        Path | None,
        Option(metavar="F.png", help="Save a chest in 3-D, from the front and from the back."),
    ] = None,
    threshold: Annotated[
        int | None, Option(metavar="HU", help="Also give the share of lung below this, as in -910.")
    ] = None,
    age: AgeOption = None,
    sex: SexOption = None,
    labels_out: Annotated[
        Path | None, Option(metavar="F", help="Save a brain's structures, in FreeSurfer's numbers.")
    ] = None,
    aligned_out: Annotated[
        Path | None, Option(metavar="F", help="Save the stripped brain in MNI space.")
    ] = None,
    transform_out: Annotated[
        Path | None, Option(metavar="F.tfm", help="Save a brain's affine as an ITK transform.")
    ] = None,
    dicom_out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Save seg.dcm and sr.dcm, which name the patient."),
    ] = None,
    series: SeriesOption = None,
    kind: KindOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure the lungs' volume and density in a chest CT, or the structures of a brain's T1.

    Example: kinscan measure chest/ --mask-out lungs.nii.gz

    A brain: kinscan measure t1.nii.gz --age 71 --sex F --labels-out structures.nii.gz
    """
    from engine.api import measuring
    from engine.api.brain.measures import BrainMeasures

    if picture_out:
        _check_picture(picture_out)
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
            age=age,
            sex=sex,
            labels_out=labels_out,
            aligned_out=aligned_out,
            transform_out=transform_out,
            dicom_out=dicom_out,
            progress=progress,
        )
    if picture_out:
        from engine.report.figures import chest_in_3d
        from engine.report.style import save_figure, styled

        with styled():
            save_figure(chest_in_3d(found, ["front", "back"]), picture_out, [scan])
    if isinstance(found, BrainMeasures):
        names = dict.fromkeys(name for one in found.structures for name in (one.group, one.name))
        volume = f"Intracranial volume: {found.icv_ml:,.0f} mL"
        show(found, as_json, [found.by_side(names), volume, found.centile_sentence])
    else:
        show(found, as_json, _readable_chest(found))


def _check_picture(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf"):
        raise InputError(f"{path.name} names no picture format. End the name in .png or .pdf.")
    check_output(path)


def _readable_chest(found: "LungMeasures") -> list[Table | str]:
    """The answer, then the figures in the form to quote, then how far they can be trusted."""
    from engine.api.chest.tables import other_form_sentence, region_table

    table = region_table(found, COLUMNS)
    header = [table.form, *(f"{each.name} {each.unit}" for each in table.headings)]
    figures = Table(header, table.texts(), found.title)
    if found.verdict.quote is None:
        return [*found.answer, figures, found.verdict.rows()]
    return [
        " ".join(found.answer),
        figures,
        found.verdict.rows(),
        other_form_sentence(found),
        found.verdict.sentence,
    ]
