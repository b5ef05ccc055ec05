"""`kinscan relabel`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import CohortArgument, IdColumnOption, IdPatternOption, JsonOption
from engine.cli.output import emit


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
    from engine.cohort.intake.joining import Join
    from engine.cohort.store import open_cohort
    from engine.cohort.upkeep import label_changes, relabel_scans

    join, changes = label_changes(open_cohort(folder), table, Join(id_column, id_pattern))
    labels = {change.id: change.labels for change in changes}
    if dry_run:
        pairs = [[name, row.line, row.cells[join.column]] for name, row in join.rows.items()]
        shown: Table | str = Table(["scan", "line", join.column], pairs)
    else:
        join.check()
        relabel_scans(folder, changes)
        shown = f"Labelled {len(changes)} scans."
    emit(as_json, {"labels": labels}, [shown], warnings=join.warnings)
