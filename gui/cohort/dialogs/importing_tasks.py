"""Scans and labels on their way into a cohort. No Qt: the worker runs these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.cohort.adding import Added, add_scans, candidates_of
from engine.cohort.choices import Choices
from engine.cohort.intake.discovery import Plan, plan_scans
from engine.cohort.intake.joining import Join, JoinResult
from engine.cohort.intake.tables import read_table
from engine.cohort.store import open_cohort
from engine.cohort.upkeep import label_changes, relabel_scans
from engine.compute.progress import Progress, part_of
from engine.errors import CohortError
from engine.learn.targets import make_target
from gui.worker.process import publish


@dataclass(frozen=True)
class Intake:
    """With a `member_of` cohort, the table labels that cohort's scans and none are added."""

    scans: Path | None
    table: Path | None
    join: Join
    member_of: Path | None = None
    subject_column: str | None = None

    def plan(self, progress: Progress, *, preview: bool = False) -> Plan:
        paths = [self.scans] if self.scans else []
        return plan_scans(
            paths,
            self.table,
            join=self.join,
            subject_column=self.subject_column,
            preview=preview,
            progress=progress,
        )


@dataclass(frozen=True)
class Preview:
    summary: str
    warnings: Sequence[str]
    # Each scan's id, what will become of it, its subject, and its labels as in `columns`.
    rows: Sequence[Sequence[str | None]]
    columns: Sequence[str]
    # Those of `columns` that could be predicted, classes first.
    targets: Sequence[str]
    id_columns: Sequence[str]
    # A join that matches more scans, with their number.
    suggestion: tuple[Join, int] | None
    is_usable: bool


def preview(intake: Intake, progress: Progress) -> Preview:
    join: JoinResult | None
    labels: Mapping[str, Mapping[str, str]]
    if intake.member_of and intake.table:
        cohort = open_cohort(intake.member_of)
        join, _ = label_changes(cohort, intake.table, intake.join)
        labels = {entry.id: join.labels(entry.id) for entry in cohort.entries}
        subjects = {entry.id: join.subject(entry.id) or entry.subject for entry in cohort.entries}
        problems, left_out, warnings = {}, [], join.warnings
    else:
        plan = intake.plan(progress, preview=True)
        join, warnings = plan.join, plan.warnings
        labels = {scan.id: scan.labels for scan in plan.scans}
        subjects = {scan.id: scan.subject or "" for scan in plan.scans}
        problems = {scan.id: scan.problem for scan in plan.scans if scan.problem}
        left_out = [[other.path.name, f"Left out: {other.reason}", None] for other in plan.left_out]
    columns = list(dict.fromkeys(name for cells in labels.values() for name in cells))
    unmatched = set(join.unmatched_scans) if join else set()
    states = dict.fromkeys(unmatched, "No row in the table") | problems
    rows = [
        [name, states.get(name, "Ready"), subjects[name] or None, *map(labels[name].get, columns)]
        for name in labels
    ]
    rows.sort(key=lambda row: row[1] == "Ready")
    counts = {
        "Scans": len(labels),
        "Named subjects": len(set(subjects.values()) - {""}) or None,
        "With a row": len(join.rows) if join else None,
        "Rows without a scan": (join and len(join.unmatched_rows)) or None,
        "Unreadable": len(problems) or None,
        "Left out": len(left_out) or None,
    }
    summary = [f"{name}: {count}." for name, count in counts.items() if count is not None]
    return Preview(
        " ".join(summary + ([f"Matched by the column {join.column}."] if join else [])),
        warnings,
        [*rows, *([*row, *[None] * len(columns)] for row in left_out)],
        columns,
        _targets(labels, columns),
        list(read_table(intake.table).columns) if intake.table else [],
        join.suggestions[0] if join and join.suggestions else None,
        bool(labels) and not (intake.table and join and not join.rows),
    )


def _targets(labels: Mapping[str, Mapping[str, str]], columns: Sequence[str]) -> list[str]:
    is_number = {}
    for column in columns:
        try:
            target = make_target([cells[column] for cells in labels.values() if cells.get(column)])
            target.require_enough()
        except CohortError:
            continue
        is_number[column] = not target.classes
    return sorted(is_number, key=is_number.__getitem__)


def add(folder: Path, intake: Intake, choices: Choices, progress: Progress) -> Added:
    scans = candidates_of(intake.plan(part_of(progress, 0, 0.05)), intake.table)
    return add_scans(folder, scans, choices, progress=part_of(progress, 0.05, 1), on_scan=publish)


def add_feature_table(folder: Path, table: Path, progress: Progress) -> Added:
    from engine.cohort.bags import add_bags

    return add_bags(folder, table, progress=progress)


def load_labels(folder: Path, table: Path, join: Join, progress: Progress) -> int:
    result, changes = label_changes(open_cohort(folder), table, join)
    result.check()
    relabel_scans(folder, changes)
    return len(changes)
