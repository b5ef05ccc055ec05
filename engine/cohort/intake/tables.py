"""A cohort's table as people save it, without the columns that say who a patient is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.cohort.intake.cells import canonical, decimal_marks, folded, is_missing, is_number
from engine.cohort.intake.personal import is_personal, repeats_personal, words_of
from engine.cohort.intake.sheets import Line, Sheet, is_remark, read_sheets
from engine.errors import CohortError
from engine.scans.series import short_hash

# Columns with a meaning of their own. Every other one is a label.
FILE_COLUMNS = ("path", "mask", "labelmap")
RESERVED = ("id", "series", "subject", *FILE_COLUMNS)
ID_HEADINGS = ("id", "participant id", "scan id", "case id", "subject id", "patient id")
MAX_TITLE_LINES = 30
MAX_NAMED = 8


@dataclass(frozen=True)
class LabelRow:
    line: int
    # Every column's text as it was typed, so that the id 007 is not the number 7.
    cells: Mapping[str, str]
    # The label columns in one spelling; "" where a value is missing.
    labels: Mapping[str, str]

    def value(self, column: str) -> str:
        """A cell that may be left out, such as `mask`: "" if it is."""
        cell = self.cells.get(column, "")
        return "" if is_missing(cell) else cell


@dataclass(frozen=True)
class LabelTable:
    path: Path
    columns: tuple[str, ...]
    rows: tuple[LabelRow, ...]
    warnings: tuple[str, ...] = ()

    def column(self, name: str) -> str:
        """The column that a user means by `name`."""
        for column in self.columns:
            if folded(column) == folded(name):
                return column
        raise CohortError(
            f"{self.path.name} has no usable column {name!r}. It has {', '.join(self.columns)}."
        )

    def file(self, row: LabelRow, column: str) -> Path | None:
        """The file that a cell names, relative to the table, with either kind of slash."""
        if not (cell := row.value(column).strip('"').replace("\\", "/").replace("\0", "")):
            return None
        path = self.path.parent / (Path.home() / cell[2:] if cell.startswith("~/") else cell)
        if cell[1:3] != ":/" or path.is_relative_to(cell[:3]):
            return path
        # A path on someone's Windows drive: the table has come along with the folders it names.
        parts = cell[3:].split("/")
        tails = (self.path.parent.joinpath(*parts[n:]) for n in range(len(parts)))
        return next((tail for tail in tails if tail.exists()), path)


def some_of(names: Sequence[object]) -> str:
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(map(str, names[:MAX_NAMED])) + more


def read_table(path: Path) -> LabelTable:
    path = Path(path).absolute()
    sheets = read_sheets(path)
    sheet = next(
        (s for s in sheets if any(map(_names_scans, s.lines[:MAX_TITLE_LINES]))), sheets[0]
    )
    header, lines = _split(sheet, path.name)
    columns, withheld = _columns(header, lines, path.name)
    named = {name: cells for name, cells in columns.items() if name not in RESERVED}
    marks = decimal_marks([cell for cells in named.values() for cell in cells])
    marks = marks or ({","} if sheet.delimiter == ";" else set())
    labels = {
        name: canonical(cells, [f"Line {n} of {path.name}, {name}" for n, _ in lines], marks)
        for name, cells in named.items()
    }
    rows = tuple(
        LabelRow(
            line.number,
            {name: cells[index] for name, cells in columns.items()},
            {name: cells[index] for name, cells in labels.items()},
        )
        for index, line in enumerate(lines)
    )
    warnings = [
        f"{name} holds numbers, but also text: {some_of(words)}. Correct or empty those cells."
        for name, cells in labels.items()
        if 0
        < 2 * len(words := [c for c in cells if c and not is_number(c)])
        < sum(map(bool, cells))
    ]
    if withheld:
        warnings.append(
            f"These columns look like names, birth dates or contact details and were not read: "
            f"{some_of(withheld)}. To use one that is not, add 'label' to its heading."
        )
    return LabelTable(path, tuple(columns), rows, tuple(warnings))


def _columns(header: Line, lines: list[Line], name: str) -> tuple[dict[str, list[str]], list[str]]:
    """The cells under each heading, and the headings of the columns that are personal."""
    columns: dict[str, list[str]] = {}
    personal: list[tuple[str, list[str]]] = []
    for index, typed in enumerate(header.cells):
        cells = [line.cells[index] if index < len(line.cells) else "" for line in lines]
        heading = _heading(typed) or f"column {index + 1}"
        if not typed and not any(cells):
            continue
        # Where another column names the scans, "name" is the patient's, whatever it holds.
        is_patient = words_of(heading) == "name" and _names_scans(header)
        if is_patient or (heading not in FILE_COLUMNS and is_personal(heading, cells)):
            if heading != "subject":
                personal.append((heading, cells))
                continue
            # The names go, but which rows are of one person has to stay.
            salt = short_hash([line.cells for line in lines], digits=64)
            cells = ["" if is_missing(c) else short_hash(salt, folded(c), digits=12) for c in cells]
        if columns.setdefault(heading, cells) != cells:
            raise CohortError(f"{name} has two columns called {heading!r}. Rename one.")
    quoting = [
        heading
        for heading, cells in columns.items()
        if heading not in RESERVED and any(repeats_personal(cells, own) for _, own in personal)
    ]
    kept = {heading: cells for heading, cells in columns.items() if heading not in quoting}
    return kept, [heading for heading, _ in personal] + quoting


def _heading(typed: str) -> str:
    words = words_of(typed).replace(" ", "")
    return words if words in RESERVED else " ".join(typed.split())


def _names_scans(line: Line) -> bool:
    return any(words_of(cell) in (*ID_HEADINGS, "path") for cell in line.cells)


def _split(sheet: Sheet, name: str) -> tuple[Line, list[Line]]:
    """The header and the rows under it, without titles, comments and repeats of the header."""
    filled = [sum(map(bool, line.cells)) for line in sheet.lines]
    usual = max(Counter(filled).items(), key=lambda item: item[0] * item[1])[0]
    top = [n for n, count in enumerate(filled[:MAX_TITLE_LINES]) if 2 * count > usual] or [0]
    start = next((n for n in top if _names_scans(sheet.lines[n])), top[0])
    header = sheet.lines[start]
    if not _names_scans(header) and any(map(is_number, header.cells)):
        raise CohortError(f"{name} has no header. Add a first row that names the columns.")
    below = sheet.lines[start + 1 :]
    lines = [line for line in below if line.cells != header.cells and not is_remark(line)]
    if not lines:
        raise CohortError(f"{name} has no rows under its header. Add a row for each scan.")
    for line in lines:
        if any(line.cells[len(header.cells) :]):
            raise CohortError(
                f"Line {line.number} of {name} has more cells than the header. Put values that "
                f"contain {sheet.delimiter!r} in quotes, or save the table as XLSX."
            )
    return header, lines
