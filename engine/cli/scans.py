"""`kinscan scans`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import CohortArgument, JsonOption, csv_name
from engine.cli.output import show

MOST_COLUMNS_PRINTED = 10


def scans(
    folder: CohortArgument,
    out: Annotated[
        Path | None,
        Option(
            "--out", metavar="F.csv", callback=csv_name, help="Write every column to this table."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List a cohort's scans, with labels, measurements, protocol, warnings and failures.

    Example: kinscan scans study --out scans.csv
    """
    from engine.api.cohorts.contents import list_scans
    from engine.files import write_csv

    found = list_scans(folder)
    header, rows = found.listing.header, found.listing.rows
    shown: Table | str = Table(
        header[:MOST_COLUMNS_PRINTED], [row[:MOST_COLUMNS_PRINTED] for row in rows]
    )
    if out:
        write_csv(out, header, rows, found.inputs)
        shown = f"Wrote {len(rows)} scans to {out}"
    show(found, as_json, [shown])
