"""`kinscan compare`."""

from collections.abc import Mapping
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
from engine.cli.output import emit, progress_bar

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
    from engine.pairs import compare_files

    with progress_bar() as progress:
        pair = compare_files(a, b, series or (), kind, preset or "default", seed or 0, progress)
    result = {"dissimilarity": pair.comparison.dissimilarity, **pair.comparison.summary()}
    readable = [_readable(key.replace("_", " ").capitalize(), item) for key, item in result.items()]
    emit(as_json, result, filter(None, readable), warnings=pair.warnings, method=pair.method)


def _readable(title: str, item: object) -> Table | str | None:
    if isinstance(item, Mapping):
        return Table(list(item), [list(item.values())], title)
    if isinstance(item, list) and item and isinstance(item[0], Mapping):
        if len(item) > MOST_ROWS_PRINTED:
            title += f" ({MOST_ROWS_PRINTED} of {len(item)}; --json gives all)"
        return Table(list(item[0]), [list(row.values()) for row in item[:MOST_ROWS_PRINTED]], title)
    return f"{title}: {item:.4g}\n" if isinstance(item, float) else None
