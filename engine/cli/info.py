"""kinscan info"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.api.result import Table
from engine.cli.options import JsonOption, SeriesOption
from engine.cli.output import emit, progress_bar


def info(
    path: Annotated[Path, Argument(metavar="PATH", help="A scan's file, or a folder or ZIP.")],
    only: SeriesOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the series found in a file, folder or ZIP. Sizes run along x, y and z.

    Example: kinscan info study/
    """
    from engine.errors import ScanError
    from engine.scans.choice import RULE
    from engine.scans.listing import survey
    from engine.scans.read import find_series

    with progress_bar() as progress:
        listing = survey(path, progress)
    found = [find_series(path, only)] if only else listing.series
    if all(series.problem for series in found):
        raise ScanError(found[0].problem)
    records = [
        {
            "id": series.id,
            "modality": series.modality or None,
            "shape": series.shape[::-1],
            "spacing_mm": [round(step_mm, 6) for step_mm in series.spacing_mm[::-1]],
            "number": series.number,
            "study": series.study,
            "thickness_mm": series.acquisition.thickness_mm,
            "kernel": series.acquisition.kernel or None,
            "contrast": series.acquisition.contrast,
            "weighting": series.acquisition.weighting or None,
            "axial": series.is_axial,
            "sampling": series.outline.sampling,
            "synthetic": series.outline.synthetic,
            "recommended": series.recommended,
            "problem": series.problem or None,
        }
        for series in found
    ]
    rows = [
        (
            series.id,
            series.protocol if series.is_dicom else series.reader.sources[0].name,
            " × ".join(map(str, series.shape[::-1])),
            " × ".join(f"{step_mm:.3g}" for step_mm in series.spacing_mm[::-1]),
            ", ".join(
                note
                for note, applies in (
                    ("recommended", series.recommended and series.is_dicom and len(found) > 1),
                    (series.outline.sampling, series.outline.sampling != "contiguous"),
                    ("synthetic", series.outline.synthetic),
                    ("damaged", series.problem),
                )
                if applies
            ),
        )
        for series in found
    ]
    warnings = [
        f"Series {series.id}: {warning}" if len(found) > 1 else warning
        for series in found
        for warning in (*series.outline.warnings, series.problem)
        if warning
    ]
    emit(
        as_json,
        {"series": records, "rule": RULE},
        [Table(("id", "series", "voxels", "spacing (mm)", "notes"), rows)],
        warnings=[*warnings, *(file.reason for file in listing.unreadable)],
    )
