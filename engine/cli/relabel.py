"""`kinscan relabel`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import CohortArgument, IdColumnOption, IdPatternOption, JsonOption
from engine.cli.output import show

if TYPE_CHECKING:
    from engine.api.cohorts.labelling import Labelling


def relabel(
    folder: CohortArgument,
    table: Annotated[Path, Option("--table", metavar="F", help="Labels: CSV, TSV or XLSX.")],
    id_column: IdColumnOption = None,
    id_pattern: IdPatternOption = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the pairs; change nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Load labels, subjects and label maps for scans that are in a cohort already.

    The table's columns replace those of the same name. Other columns and scans are kept.

    Example: kinscan relabel study --table spirometry.xlsx --id-column "Case no"
    """
    from engine.api.cohorts.labelling import relabel

    found = relabel(folder, table, id_column=id_column, id_pattern=id_pattern, dry_run=dry_run)
    assert found.join is not None
    column = found.join.column
    pairs = [[name, row.line, row.cells[column]] for name, row in found.join.rows.items()]
    shown = Table(["scan", "line", column], pairs) if dry_run else f"Labelled {len(pairs)} scans."
    show(found, as_json, [shown, *better_options(found)])


def better_options(found: "Labelling") -> list[str]:
    """Spell out the options that would match more scans with their rows, if there are any."""
    if not (found.join and found.join.suggestions):
        return []
    join, _ = found.join.suggestions[0]
    pattern = f' --id-pattern "{join.pattern}"' if join.pattern else ""
    return [f'Try --id-column "{join.column}"{pattern}, and check the pairs with --dry-run.']
