"""How a table's rows meet scans: those of a cohort, or those that are about to join one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.api.result import Result, Table
from engine.cohort.columns import label_columns, target_columns
from engine.cohort.intake.joining import Join, JoinResult, join_table
from engine.cohort.intake.personal import is_personal
from engine.cohort.intake.tables import read_table
from engine.cohort.records import Entry
from engine.cohort.store import open_cohort
from engine.cohort.subjects import group_subjects
from engine.compute.progress import Progress, silent
from engine.errors import CohortError

if TYPE_CHECKING:
    from engine.cohort.intake.finding import LeftOut


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelling(Result):
    """Scans with the labels and subjects that a table gives them."""

    entries: Sequence[Entry]
    # The columns that can be predicted, and all of the table's.
    targets: Sequence[str]
    table_columns: Sequence[str]
    # None without a table, or if it gave the scans' paths.
    join: JoinResult | None
    left_out: Sequence["LeftOut"] = ()

    @property
    def columns(self) -> list[str]:
        return label_columns(self.entries)

    @property
    def is_usable(self) -> bool:
        """Whether there are scans, and the table that was given matches some."""
        return bool(self.entries) and not (self.table_columns and self.join and not self.join.rows)

    @property
    def sentence(self) -> str:
        join = self.join
        counts = {
            "Scans": len(self.entries),
            "Named subjects": len({entry.subject for entry in self.entries} - {""}) or None,
            "With a row": len(join.rows) if join else None,
            "Rows without a scan": (join and len(join.unmatched_rows)) or None,
            "Unreadable": sum(bool(entry.failure) for entry in self.entries) or None,
            "Left out": len(self.left_out) or None,
        }
        counted = " ".join(f"{name}: {n}." for name, n in counts.items() if n is not None)
        return f"{counted} Matched by the column {join.column}." if join else counted

    def rows(self) -> Table:
        """List every scan, first those that want a look and last those that are left out."""
        columns, unmatched = self.columns, set(self.join.unmatched_scans if self.join else ())
        rows = [
            [
                entry.id,
                entry.failure or ("No row in the table" if entry.id in unmatched else "Ready"),
                entry.subject or None,
                *map(entry.labels.get, columns),
            ]
            for entry in self.entries
        ]
        rows.sort(key=lambda row: row[1] == "Ready")
        empty = [None] * (1 + len(columns))
        rows += [[other.path.name, f"Left out: {other.reason}", *empty] for other in self.left_out]
        return Table(["id", "state", "subject", *columns], rows)

    def json_fields(self) -> Mapping[str, object]:
        return {"labels": self.join and {name: self.join.labels(name) for name in self.join.rows}}


def relabel(
    folder: str | Path,
    table: str | Path,
    *,
    id_column: str | None = None,
    id_pattern: str | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
) -> Labelling:
    """Load labels, subjects and label maps for the scans of a cohort.

    The table's columns replace those of the same name. Other columns and scans are kept.
    """
    cohort, given = open_cohort(Path(folder)), read_table(Path(table))
    aliases = {scan.id: [Path(scan.path).name, scan.subject] for scan in cohort.entries}
    join = join_table(given, list(aliases), Join(id_column, id_pattern), aliases)
    entries = {
        stored.id: replace(
            stored,
            labels=join.labels(stored.id),
            subject=join.subject(stored.id) or stored.subject,
            failure="",
        )
        for stored in cohort.entries
    }
    if not dry_run:
        join.check()
        changes = [
            replace(
                entries[name],
                labelmap=str(given.file(row, "labelmap") or ""),
                table=str(given.path),
            )
            for name, row in join.rows.items()
        ]
        _store_labels(cohort.folder, changes)
    listed = list(entries.values())
    subject_of = group_subjects(listed)
    return Labelling(
        entries=listed,
        targets=target_columns(listed, {scan.id: subject_of[scan.id] for scan in cohort.scans}),
        table_columns=given.columns,
        join=join,
        warnings=join.warnings,
    )


def set_label(
    folder: str | Path, scan_id: str, column: str, label: str, *, progress: Progress = silent
) -> None:
    """Change one label of one scan. An empty one clears it."""
    if is_personal(column, [label]):
        raise CohortError(f"A cohort keeps no names or birth dates, so no column {column!r}.")
    _store_labels(Path(folder), [Entry(scan_id, labels={column.strip(): label.strip()})])


def _store_labels(folder: Path, changes: Sequence[Entry]) -> None:
    from engine.cohort.candidates import merged
    from engine.cohort.writer import editing

    with editing(folder) as writer:
        cohort = writer.cohort
        writer.update([merged(cohort[change.id], change) for change in changes])
