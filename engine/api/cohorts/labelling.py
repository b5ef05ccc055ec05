"""How a table's rows meet scans: those of a cohort, or those that are about to join one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from engine.api.cohorts.understanding import Understood
from engine.api.result import Result, Table
from engine.cohort.columns import holds_classes, target_columns
from engine.cohort.ids import hash_id
from engine.cohort.intake.attaching import JoinResult, join_table
from engine.cohort.intake.bids import with_participant
from engine.cohort.intake.claims import Known
from engine.cohort.storage.records import Entry, label_columns, merged
from engine.cohort.storage.store import open_cohort
from engine.cohort.subjects import group_subjects, name_subjects
from engine.cohort.tables.headings import names_people
from engine.cohort.tables.labels import read_table
from engine.cohort.tables.personal import is_personal
from engine.cohort.tables.questions import AmbiguityError, Join, Reply
from engine.compute.progress import Progress, silent
from engine.errors import CohortError

if TYPE_CHECKING:
    from engine.cohort.intake.finding import LeftOut

__all__ = ["AmbiguityError", "Labelling", "Reply", "TableOptions", "relabel", "set_label"]


class TableOptions(TypedDict, total=False):
    """How a table's rows are matched with scans. The replies to an `AmbiguityError` set these."""

    # The table's column of scan ids, and the part of a scan's name that it holds.
    id_column: str | None
    id_pattern: str | None
    # The column that names each row's person. It is stored only as a hash.
    subject: str | None
    sheet: str | None
    # The table describes only the scans in this folder.
    within: str | Path | None
    # Whether scans that go by one id, such as namesakes in two folders, are of one person.
    same_person: bool | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Labelling(Result):
    """Scans with the labels and subjects that a table gives them."""

    entries: Sequence[Entry]
    # By id, for the scans of which it is known whose they are.
    subjects: Mapping[str, str]
    understood: Understood
    # The columns that can be predicted, and all of the table's.
    targets: Sequence[str]
    table_columns: Sequence[str]
    # None without a table.
    join: JoinResult | None
    left_out: Sequence["LeftOut"] = ()

    @property
    def columns(self) -> list[str]:
        return label_columns(self.entries)

    @property
    def proposed_target(self) -> str | None:
        """The first target of classes. A number could as well be a case number."""
        return next((name for name in self.targets if holds_classes(self.entries, name)), None)

    @property
    def is_usable(self) -> bool:
        """Whether any scan can be read, and the table that was given matches some."""
        return any(not entry.failure for entry in self.entries) and not (
            self.join and not self.join.rows
        )

    @property
    def sentence(self) -> str:
        join = self.join
        counts = {
            "With a row": len(join.rows) if join else None,
            "Rows without a scan": (join and len(join.unmatched_rows)) or None,
            "Unreadable": sum(bool(entry.failure) for entry in self.entries) or None,
            "Left out": len(self.left_out) or None,
        }
        counted = [f"{name}: {n}." for name, n in counts.items() if n is not None]
        return " ".join([self.understood.sentence, *counted])

    def rows(self) -> Table:
        """List every scan, first those that want a look and last those that are left out."""
        columns, join = self.columns, self.join
        unmatched = {scan.id for scan in self.entries} - join.rows.keys() if join else set()
        rows = [
            [
                entry.id,
                entry.failure or ("No row in the table" if entry.id in unmatched else "Ready"),
                self.subjects.get(entry.id),
                *map(entry.labels.get, columns),
            ]
            for entry in self.entries
        ]
        rows.sort(key=lambda row: row[1] == "Ready")
        empty = [None] * (1 + len(columns))
        rows += [[other.path.name, f"Left out: {other.reason}", *empty] for other in self.left_out]
        return Table(["id", "state", "subject", *columns], rows)

    def json_fields(self) -> Mapping[str, object]:
        changes = self.join.changes if self.join else {}
        labels = {name: change.labels for name, change in changes.items()}
        return {"labels": labels, "understood": self.understood}


def known_subjects(entries: Sequence[Entry], subject_of: Mapping[str, str]) -> dict[str, str]:
    """Return the subjects' names by id, but for lone scans that nobody has given a person."""
    names, scans = name_subjects(entries, subject_of), Counter(subject_of.values())
    return {e.id: names[e.id] for e in entries if e.named_subject or scans[subject_of[e.id]] > 1}


def relabel(
    folder: str | Path,
    table: str | Path,
    *,
    dry_run: bool = False,
    progress: Progress = silent,
    **options: Unpack[TableOptions],
) -> Labelling:
    """Load labels, subjects and label maps for the scans of a cohort.

    The table's columns replace those of the same name. Other columns and scans are kept. If a row
    could mean several scans, nothing changes, and `AmbiguityError` names the choices.
    """
    cohort, chosen = open_cohort(Path(folder)), Join(**options)
    given = with_participant(read_table(Path(table), chosen.sheet, cohort.entries))
    join = join_table(given, list(map(Known.stored, cohort.entries)), chosen)
    if not dry_run:
        join.check()
        _store_labels(cohort.folder, list(join.changes.values()))
    changes = {entry.id: join.changes.get(entry.id, Entry(entry.id)) for entry in cohort.entries}
    listed = [
        replace(merged(entry, changes[entry.id]), labels=changes[entry.id].labels, failure="")
        for entry in cohort.entries
    ]
    subject_of = group_subjects(listed)
    return Labelling(
        entries=listed,
        subjects=known_subjects(listed, subject_of),
        understood=Understood.of_scans(list(subject_of.values()), [join]),
        targets=target_columns(listed, {scan.id: subject_of[scan.id] for scan in cohort.scans}),
        table_columns=given.headings,
        join=join,
        warnings=join.warnings,
    )


def set_label(
    folder: str | Path, scan_id: str, column: str, label: str, *, progress: Progress = silent
) -> None:
    """Change one label of one scan. An empty one clears it. A column of people sets its subject."""
    if is_personal(column, [label]):
        raise CohortError(f"A cohort keeps no names or birth dates, so no column {column!r}.")
    change = Entry(scan_id, labels={column.strip(): label.strip()})
    if label.strip() and names_people(column, [label]):
        change = Entry(scan_id, subject_hash=hash_id(label))
    _store_labels(Path(folder), [change])


def _store_labels(folder: Path, changes: Sequence[Entry]) -> None:
    from engine.cohort.storage.writer import editing

    with editing(folder) as writer:
        cohort = writer.cohort
        writer.update([merged(cohort[change.id], change) for change in changes])
