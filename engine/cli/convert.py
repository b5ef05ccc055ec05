"""kinscan convert"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.cli.options import JsonOption, ScanArgument, SeriesOption
from engine.cli.output import emit, progress_bar


def convert(
    scan: ScanArgument,
    out: Annotated[Path, Argument(metavar="OUT", help="Ends in .nii.gz, .nii or .nrrd.")],
    series: SeriesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save a scan as Kinscan reads it, as NIfTI or NRRD, without any patient details.

    Example: kinscan convert study/ chest.nii.gz
    """
    from engine.scans.read import find_series, read_series
    from engine.scans.write import check_volume_output, write_volume

    check_volume_output(out, [scan])
    with progress_bar() as progress:
        found = find_series(scan, series, progress)
        volume = read_series(found, progress)
        progress("Writing", 0.0)
        write_volume(out, volume.voxels, volume, [scan, *found.files])
    emit(
        as_json,
        {"out": out, "series": found.id, "synthetic": volume.synthetic},
        [f"Wrote {out} ({found.summary})."],
        warnings=volume.warnings,
    )
