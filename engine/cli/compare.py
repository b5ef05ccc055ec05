"""`kinscan compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from engine.api.result import Table
from engine.cli.options import (
    JsonOption,
    KindOption,
    PresetOption,
    SeedOption,
    SeriesPairOption,
)
from engine.cli.output import progress_bar, show

# The JSON has them all.
MOST_ROWS_PRINTED = 12


def compare(
    a: Annotated[Path, Argument(metavar="A", help="The first scan.")],
    b: Annotated[Path, Argument(metavar="B", help="The second scan.")],
    series: SeriesPairOption = None,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how unlike two scans are, and list the matching that explains it.

    Example: kinscan compare first/ second.nii.gz --preset paper
    """
    from engine.api import comparing

    with progress_bar() as progress:
        found = comparing.compare(
            a, b, series=series or (), kind=kind, preset=preset, seed=seed, progress=progress
        )
    readable: list[Table | str] = [f"Dissimilarity: {found.dissimilarity:.4g}. {found.sentence}\n"]
    if isinstance(found, comparing.LungComparison):
        readable.append(Table(list(found.measures), [list(found.measures.values())], "Measures"))
    table = found.rows()
    if len(table.rows) > MOST_ROWS_PRINTED:
        title = f"{table.title} ({MOST_ROWS_PRINTED} of {len(table.rows)}; --json gives all)"
        table = Table(table.header, table.rows[:MOST_ROWS_PRINTED], title)
    show(found, as_json, [*readable, table])
