"""From paths and a table to a plan: which scans join a cohort, under which ids and labels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.cohort.intake.finding import (
    FoundScan,
    LeftOut,
    SeriesFilters,
    expand,
    find_scans,
    is_bids,
)
from engine.cohort.intake.joining import (
    AUTOMATIC,
    BIDS_SUBJECT,
    Join,
    JoinResult,
    empty_label_warnings,
    join_table,
)
from engine.cohort.intake.tables import LabelRow, LabelTable, read_table, some_of
from engine.compute.progress import Progress, part_of, silent
from engine.errors import CohortError
from engine.scans.choice import RULE
from engine.scans.series import Series
from engine.scans.volume_files.formats import scan_name

__all__ = ["IntakePlan", "Join", "LeftOut", "PlannedScan", "SeriesFilters", "plan_scans"]

NO_FILTERS = SeriesFilters()


@dataclass(frozen=True)
class PlannedScan:
    id: str
    path: Path
    series: Series | None = None
    # Why it cannot be read, where that is known already. It is then listed as failed.
    problem: str = ""
    subject: str | None = None
    mask: Path | None = None
    labelmap: Path | None = None
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class IntakePlan:
    scans: tuple[PlannedScan, ...]
    left_out: tuple[LeftOut, ...] = ()
    # How rows were matched with scans, unless the table gave their paths.
    join: JoinResult | None = None
    warnings: tuple[str, ...] = ()
    rule: str = RULE


def plan_scans(
    paths: Sequence[Path],
    table: Path | None = None,
    *,
    join: Join = AUTOMATIC,
    filters: SeriesFilters = NO_FILTERS,
    subject_column: str | None = None,
    preview: bool = False,
    progress: Progress = silent,
) -> IntakePlan:
    """Find the scans under `paths` or in the table, name them, and give each its row's labels.

    Only headers are read. A table that matches no scan is refused, except in a `preview`.
    """
    roots = expand(paths)
    given = read_table(table) if table else None
    if given and "path" in given.columns and not roots:
        return _from_rows(given, join, filters, subject_column, progress)
    if not roots:
        raise CohortError("No scans were named. Give their folder, or a table with a path column.")
    found, left_out = [], []
    for done, root in enumerate(roots):
        step = part_of(progress, done / len(roots), (done + 1) / len(roots))
        here, others = find_scans(root, filters, step)
        found += here
        left_out += others
    masks = (
        {given.file(row, c) for row in given.rows for c in ("mask", "labelmap")} if given else ()
    )
    unique = {(f.location, f.series and f.series.is_dicom and f.series.id): f for f in found}
    named = _with_ids([scan for scan in unique.values() if scan.path not in masks])
    scans = {name: _planned(name, scan) for name, scan in named.items()}

    tables = [given] if given else map(read_table, _participants(roots))
    result, warnings = None, list[str]()
    for source in tables:
        inside = [n for n, f in named.items() if given or f.path.is_relative_to(source.path.parent)]
        result = join_table(source, inside, join, _aliases(named, source))
        if given and not preview:
            result.check()
        warnings += result.warnings
        for name, row in result.rows.items():
            scans[name] = _described(scans[name], source, row, result.column, subject_column)
    return IntakePlan(tuple(scans.values()), tuple(left_out), result, tuple(warnings))


def _participants(roots: Sequence[Path]) -> list[Path]:
    tables = (root / "participants.tsv" for root in roots if is_bids(root))
    return [table for table in tables if table.is_file()]


def _planned(name: str, found: FoundScan) -> PlannedScan:
    subject = BIDS_SUBJECT.match(found.name)
    return PlannedScan(name, found.path, found.series, found.problem, subject and subject[0])


def _described(
    scan: PlannedScan, table: LabelTable, row: LabelRow, id_column: str, subject_column: str | None
) -> PlannedScan:
    subject = table.column(subject_column) if subject_column else "subject"
    return replace(
        scan,
        subject=row.value(subject) or scan.subject,
        mask=table.file(row, "mask"),
        labelmap=table.file(row, "labelmap"),
        labels={
            name: cell for name, cell in row.labels.items() if name not in (id_column, subject)
        },
    )


def _with_ids(found: Sequence[FoundScan]) -> dict[str, FoundScan]:
    """Give each scan an id. Namesakes are told apart by their folders, or else by their series."""
    by_name = defaultdict(list)
    for scan in found:
        by_name[scan.name].append(scan)
    named: dict[str, FoundScan] = {}
    for name, namesakes in by_name.items():
        places = [scan.location.parts for scan in namesakes]
        shared = 0
        while all(len(p) > shared and p[shared] == places[0][shared] for p in places):
            shared += 1
        ids = [scan_name("/".join(place[shared:])) or name for place in places]
        counts = Counter(ids)
        for scan, scan_id in zip(namesakes, ids, strict=True):
            if counts[scan_id] > 1 or scan_id in named:
                is_dicom = scan.series is not None and scan.series.is_dicom
                scan_id += f"-{scan.series.id if scan.series and is_dicom else scan.location.name}"
            named[scan_id] = scan
    return named


def _aliases(named: Mapping[str, FoundScan], table: LabelTable) -> dict[str, list[str]]:
    """List what else a table may call each scan: its path, name, nearest folders or PatientID."""
    aliases = {}
    patients = Counter(scan.series.patient_id for scan in named.values() if scan.series)
    for name, scan in named.items():
        place, base = scan.location, table.path.parent
        relative = place.relative_to(base) if place.is_relative_to(base) else place
        patient = scan.series.patient_id if scan.series else ""
        patient = "" if patients[patient] > max(2, len(named) / 2) else patient  # A placeholder.
        # Folders called 1 or 2 number a patient's series or visits, and would match a wrong row.
        folders = [part for part in place.parts[:-5:-1] if not part.isdigit()]
        aliases[name] = [relative.as_posix(), name.partition("/")[0], scan.name, *folders, patient]
    return aliases


def _from_rows(
    table: LabelTable,
    join: Join,
    filters: SeriesFilters,
    subject_column: str | None,
    progress: Progress,
) -> IntakePlan:
    id_column = table.column(join.column) if join.column else "id"
    listed: list[tuple[LabelRow, FoundScan]] = []
    left_out: list[LeftOut] = []
    for done, row in enumerate(table.rows):
        progress("Finding the scans", done / len(table.rows))
        if (path := table.file(row, "path")) is None:
            continue
        wanted = replace(filters, series=row.value("series") or filters.series)
        found, others = find_scans(path, wanted, silent)
        left_out += others
        if len(found) != 1 and not filters.all_series:
            problem = (
                f"{path.name} holds {len(found)} scans that pass the filters. Name one scan's file "
                "or folder, or give its series id in a column called series."
            )
            found = [FoundScan(scan_name(path.name), path, problem=problem)]
        listed += [(row, scan) for scan in found]
    unnamed = _with_ids([scan for row, scan in listed if not row.cells.get(id_column)])
    default_ids = {(scan.location, scan.name): name for name, scan in unnamed.items()}
    per_row = Counter(row.line for row, _ in listed)
    scans: dict[str, PlannedScan] = {}
    for row, scan in listed:
        name = row.cells.get(id_column) or default_ids[scan.location, scan.name]
        if per_row[row.line] > 1 and scan.series:
            name += f"-{scan.series.id}"
        new = _described(_planned(name, scan), table, row, id_column, subject_column)
        old = scans.setdefault(name, new)
        if replace(old, series=None) != replace(new, series=None):
            problem = f"The id {name} is repeated on line {row.line}. Give each row its own id."
            scans[name] = PlannedScan(name, old.path, problem=problem)
    warnings = [*table.warnings, *empty_label_warnings({n: s.labels for n, s in scans.items()})]
    if pathless := [row.line for row in table.rows if not row.value("path")]:
        warnings.append(f"Lines of {table.path.name} without a path: {some_of(pathless)}.")
    return IntakePlan(tuple(scans.values()), tuple(left_out), warnings=tuple(warnings))
