"""A CSV, TSV or spreadsheet file as lines of text cells."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from engine.errors import CohortError, ScanError
from engine.scans.limits import check_archive_size
from engine.scans.sources import reading

MAX_TABLE_ROWS = 1_000_000
MAX_TABLE_BYTES = 512 * 2**20
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# In order of preference: beside semicolons or tabs, commas are decimal marks.
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 200
INVISIBLE = dict.fromkeys(map(ord, "\0\x1a\u200b\u200e\u200f\ufeff"))
SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|mean|average|median):?", re.IGNORECASE)
UNIT = re.compile(r"[(\[].*[)\]]")


class Line(NamedTuple):
    number: int
    cells: list[str]


class Sheet(NamedTuple):
    lines: list[Line]
    # Empty for a workbook.
    delimiter: str


def read_sheets(path: Path) -> list[Sheet]:
    """The sheets that hold anything, without their empty lines. Text files have one."""
    try:
        with reading(path.name):
            if path.stat().st_size > MAX_TABLE_BYTES:
                raise CohortError(
                    f"{path.name} is over the limit of {MAX_TABLE_BYTES >> 20} MB. Split it."
                )
            is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
            sheets = _workbook(path) if is_workbook else [_text(path)]
    except ScanError as error:
        raise CohortError(str(error)) from error
    if not (sheets := [sheet for sheet in sheets if sheet.lines]):
        raise CohortError(f"{path.name} is empty. Give a table with a row for each scan.")
    return sheets


def is_remark(line: Line) -> bool:
    """A comment, a row of units or a row of totals, none of which stands for a scan."""
    filled = [cell for cell in line.cells if cell]
    is_comment = len(filled) == 1 and line.cells[0].startswith(("# ", "```"))
    return (
        is_comment or bool(SUMMARY_ROW.fullmatch(line.cells[0])) or all(map(UNIT.fullmatch, filled))
    )


def _check_rows(count: int, path: Path) -> None:
    if count > MAX_TABLE_ROWS:
        raise CohortError(f"{path.name} is over the limit of {MAX_TABLE_ROWS:,} rows. Split it.")


def _tidy(cell: str) -> str:
    return (cell if cell.isprintable() else cell.translate(INVISIBLE)).strip()


def _text(path: Path) -> Sheet:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CohortError(
            f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8' or as XLSX."
        ) from error

    def regularity(delimiter: str) -> int:
        rows = islice(csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter), SAMPLE_ROWS)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    delimiter = max(DELIMITERS, key=regularity)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    lines, number = [], 1
    for row in reader:
        if any(cells := list(map(_tidy, row))):
            lines.append(Line(number, cells))
            _check_rows(len(lines), path)
        # A quote that is never closed swallows the rows after it.
        if reader.line_num > number and "\n" in row[-1].strip() and text.endswith(row[-1]):
            raise CohortError(f"Line {number} of {path.name} opens a quote. Close it.")
        number = reader.line_num + 1
    return Sheet(lines, delimiter)


def _workbook(path: Path) -> list[Sheet]:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        check_archive_size(path.stat().st_size, unpacked, path.name)
    sheets = []
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            _check_rows(sheet.height, path)
            rows = enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
            lines = [Line(number, list(map(_cell_text, row))) for number, row in rows]
            sheets.append(Sheet([line for line in lines if any(line.cells)], ""))
    return sheets


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return value.isoformat() if isinstance(value, datetime.date) else _tidy(str(value))
