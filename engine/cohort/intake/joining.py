"""Which row of a table belongs to which scan. Only a sure match is made without being asked."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from engine.cohort.intake.cells import folded
from engine.cohort.intake.personal import words_of
from engine.cohort.intake.tables import ID_HEADINGS, LabelRow, LabelTable, some_of
from engine.errors import CohortError
from engine.scans.volume_files.formats import scan_name

# Offered when ids do not match: a name's first word, its first number, its last number.
SUGGESTED_PATTERNS = (r"^[^-_. ]+", r"\d+", r"(\d+)\D*$")
BIDS_SUBJECT = re.compile(r"^sub-([A-Za-z0-9]+)")


@dataclass(frozen=True)
class Join:
    """The table's id column, and the part of a scan's name (its first group) that is that id."""

    column: str | None = None
    pattern: str | None = None


AUTOMATIC = Join()


@dataclass(frozen=True)
class JoinResult:
    column: str
    rows: Mapping[str, LabelRow]
    unmatched_scans: tuple[str, ...]
    unmatched_rows: tuple[str, ...]
    # Ids on several rows that disagree. Their scans get no labels.
    repeated: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    # Other joins that match more scans, the best first, with how many.
    suggestions: tuple[tuple[Join, int], ...] = ()

    @property
    def advice(self) -> str:
        """The best of the suggestions in words, or ""."""
        if not self.suggestions:
            return ""
        join, count = self.suggestions[0]
        pattern = f" with the id pattern {join.pattern}" if join.pattern else ""
        return f"The id column “{join.column}”{pattern} would match {count} of the scans."

    def labels(self, scan: str) -> Mapping[str, str]:
        labels = self.rows[scan].labels if scan in self.rows else {}
        return {name: cell for name, cell in labels.items() if name != self.column}

    def subject(self, scan: str) -> str | None:
        return (self.rows[scan].value("subject") or None) if scan in self.rows else None

    def check(self) -> None:
        """Refuse a join that labels no scan at all."""
        if not self.rows:
            message = " ".join(["The table matches none of the scans.", *self.warnings])
            has_pattern = self.suggestions and self.suggestions[0][0].pattern
            raise CohortError(message, argument="id_pattern" if has_pattern else "id_column")


def join_table(
    table: LabelTable,
    ids: Sequence[str],
    join: Join = AUTOMATIC,
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> JoinResult:
    """Match rows to scans by id, or failing that by the `aliases` of each id, in their order."""
    names = {scan: [scan, *(aliases or {}).get(scan, ())] for scan in ids}
    columns = [table.column(join.column)] if join.column else _id_columns(table)
    result = max(
        (_match(table, names, c, join.pattern) for c in columns), key=lambda r: len(r.rows)
    )
    suggestions = []
    if result.unmatched_scans:
        others = [c for c in table.columns if c not in columns and _is_unique(table, c)]
        for column in columns + others:
            for pattern in (None, *SUGGESTED_PATTERNS):
                if (count := len(_match(table, names, column, pattern).rows)) > len(result.rows):
                    suggestions.append((Join(column, pattern), count))
    result = replace(result, suggestions=tuple(sorted(suggestions, key=lambda s: -s[1])))
    return replace(result, warnings=(*table.warnings, *_warnings(result, table)))


def _is_unique(table: LabelTable, column: str) -> bool:
    cells = [row.cells[column] for row in table.rows if row.cells[column]]
    return len(set(cells)) == len(cells)


def _id_columns(table: LabelTable) -> list[str]:
    if "id" in table.columns:
        return [column for column in ("id", "path") if column in table.columns]
    hints = {"id", "path", "file", "filename", "scan", "case", "subject", "patient", "name"}
    likely = [c for c in table.columns if hints & set(words_of(c).split())]
    likely.sort(key=lambda column: words_of(column) not in ID_HEADINGS)
    if not table.columns:
        raise CohortError(f"{table.path.name} has no column of scan ids. Add one called id.")
    return likely or [table.columns[0]]


def _key(text: str) -> str:
    return folded(scan_name(text.replace("\\", "/")))


def _as_number(key: str) -> str:
    """Spell a numeric id one way: a spreadsheet turns 007 into 7, and a data frame into 7.0."""
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", key)


def _match(
    table: LabelTable, names: Mapping[str, Sequence[str]], column: str, pattern: str | None
) -> JoinResult:
    try:
        part = re.compile(pattern) if pattern else None
    except re.error as error:
        raise CohortError(f"The pattern {pattern} is not a regular expression: {error}.") from error
    by_key: dict[str, list[LabelRow]] = defaultdict(list)
    for row in table.rows:
        if cell := row.cells[column]:
            by_key[_key(cell)].append(row)
    candidates = {scan: _keys_of(all_names, part) for scan, all_names in names.items()}
    # A row that names one scan outright is not also another's by way of a folder or PatientID.
    own = {keys[0] for keys in candidates.values() if keys}
    candidates = {
        s: keys[:1] + [k for k in keys[1:] if k not in own] for s, keys in candidates.items()
    }
    typed_exactly = {key for keys in candidates.values() for key in keys}
    loosely: dict[str, list[str]] = defaultdict(list)
    for key in by_key.keys() - typed_exactly:
        loosely[_as_number(key.rpartition("/")[2])].append(key)

    rows, used, repeated, unmatched = {}, set(), {}, []
    for scan, keys in candidates.items():
        found = [key for key in keys if key in by_key]
        found += [near[0] for key in keys if len(near := loosely.get(_as_number(key), [])) == 1]
        if not found:
            unmatched.append(scan)
            continue
        used.add(found[0])
        same = by_key[found[0]]
        first, *others = [row for row in same if row.cells[column] == scan] or same
        if any(
            (r.labels, r.value("subject")) != (first.labels, first.value("subject")) for r in others
        ):
            repeated[first.cells[column]] = True
        else:
            rows[scan] = first
    spare = tuple(same[0].cells[column] for key, same in by_key.items() if key not in used)
    return JoinResult(column, rows, tuple(unmatched), spare, tuple(repeated))


def _keys_of(names: Sequence[str], part: re.Pattern[str] | None) -> list[str]:
    if part:
        found = part.search(names[0])
        return [_key(found[min(1, part.groups)] or "")] if found else []
    subject = BIDS_SUBJECT.match(names[0])
    return [_key(name) for name in (*names, *(subject.group(0, 1) if subject else ())) if name]


def empty_label_warnings(labels: Mapping[str, Mapping[str, str]]) -> list[str]:
    empty = defaultdict(list)
    for scan, cells in labels.items():
        for column, cell in cells.items():
            if not cell:
                empty[column].append(scan)
    return [f"No value of {column} for: {some_of(scans)}." for column, scans in empty.items()]


def _warnings(result: JoinResult, table: LabelTable) -> list[str]:
    lists = {
        f"Scans with no row in the column {result.column}": result.unmatched_scans,
        "Rows that match no scan": result.unmatched_rows,
        "Ids on several rows that disagree, which are left without labels": result.repeated,
        "Lines without an id": [row.line for row in table.rows if not row.cells[result.column]],
    }
    warnings = [f"{what}: {some_of(names)}." for what, names in lists.items() if names]
    if result.advice:
        warnings.append(result.advice)
    return warnings + empty_label_warnings({scan: result.labels(scan) for scan in result.rows})
