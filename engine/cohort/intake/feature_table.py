"""Bags from a table with one row for each instance: bag id, label, then the features."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.cohort.intake.cells import canonical, decimal_marks, is_missing, is_number, plain_number
from engine.cohort.intake.personal import is_personal, words_of
from engine.cohort.intake.sheets import Line, is_remark, read_sheets
from engine.errors import CohortError

BAG_HEADINGS = ("bag", "bag id", "bagid", "bag name", "id", "scan", "scan id")
LABEL_HEADINGS = ("label", "bag label", "class", "target", "y")
# Row numbers from a data frame, and the instances' own names, are no features.
IGNORED_HEADINGS = ("", "unnamed 0", "index", "instance", "instance id", "instance name", "roi")


@dataclass(frozen=True, eq=False)
class Bag:
    id: str
    instances: NDArray[np.float32]
    labels: Mapping[str, str]
    subject: str | None = None


def read_bags(path: Path) -> list[Bag]:
    """Read a table of instances, and gather its rows into bags.

    Without a header the label is called "label", and may also come before the bag id.
    """
    path = Path(path)
    sheet = read_sheets(path)[0]
    header, lines = _split([line for line in sheet.lines if not is_remark(line)], path.name)
    columns = [list(cells) for cells in zip(*(line.cells for line in lines), strict=True)]
    words = [words_of(cell) for cell in header or [""] * len(columns)]
    usable = [n for n in range(len(columns)) if any(columns[n])]
    if header:
        usable = [n for n in usable if words[n] not in IGNORED_HEADINGS]
        usable = [n for n in usable if not _is_personal(header[n], columns[n])]
    subject = next((n for n in usable if words[n] == "subject"), None)
    usable = [n for n in usable if n != subject]
    if len(usable) < 3:
        raise CohortError(f"{path.name} needs a bag id, a label and at least one feature column.")
    bag = next((n for heading in BAG_HEADINGS for n in usable if words[n] == heading), None)
    label = next((n for n in usable if words[n] in LABEL_HEADINGS), None)
    if bag is None:
        # A bag has one label, so the bag ids are the more varied.
        bag = max(
            [n for n in usable if n != label][: 2 if label is None else 1],
            key=lambda n: len(set(columns[n])),
        )
    if label is None:
        label = next(n for n in usable if n != bag)

    places = [f"Line {line.number} of {path.name}" for line in lines]
    measured = [n for n in usable if n not in (bag, label) and any(map(is_number, columns[n]))]
    if not measured:
        raise CohortError(f"{path.name} has no column of numbers besides the bag id and the label.")
    # By heading, so that two tables with their columns in another order still line up.
    measured.sort(key=lambda n: re.sub(r"\d+", lambda digits: digits[0].zfill(12), words[n]))
    features = _numbers([columns[n] for n in measured], places, sheet.delimiter)
    labels = canonical(columns[label], places, set())
    rows = defaultdict(list)
    for row, name in enumerate(columns[bag]):
        if not name:
            raise CohortError(f"{places[row]} has no bag id. Give one on every row.")
        rows[name].append(row)
    bags = []
    for name, own in rows.items():
        if len(values := {labels[row] for row in own} - {""}) > 1:
            raise CohortError(
                f"The rows of bag {name} in {path.name} have different labels. Put the bag id "
                "first and the bag's one label second."
            )
        heading = header[label] if header else "label"
        whose = "" if subject is None else columns[subject][own[0]]
        named = {heading: next(iter(values), "")}
        bags.append(Bag(name, features[own], named, None if is_missing(whose) else whose))
    return bags


def _is_personal(heading: str, cells: Sequence[str]) -> bool:
    return words_of(heading) not in (*BAG_HEADINGS, *LABEL_HEADINGS) and is_personal(
        heading, cells[:50]
    )


def _split(lines: list[Line], name: str) -> tuple[list[str] | None, list[Line]]:
    """The header, if there is one, and the rows, which start where the last cell is a number."""

    def is_row(line: Line) -> bool:
        cells = [cell for cell in line.cells if cell]
        counts_up = cells[2:] in ([str(n + s) for n in range(len(cells) - 2)] for s in (0, 1, 2))
        is_header = counts_up and any(words_of(cell) in LABEL_HEADINGS for cell in cells)
        return len(cells) > 2 and any(map(is_number, cells[2:])) and not is_header

    start = next((n for n, line in enumerate(lines) if is_row(line)), None)
    if start is None:
        raise CohortError(f"{name} has no rows of a bag id, a label and numbers. Check the file.")
    width = len(lines[start].cells)
    above = lines[start - 1].cells if start else []
    header = (above + [""] * width)[:width] if sum(map(bool, above)) > 2 else None
    rows = [line for line in lines[start:] if line.cells != above]
    for line in rows:
        if len(line.cells) != width or any(above[width:]):
            raise CohortError(
                f"Line {line.number} of {name} has another number of cells than the lines above. "
                "Give every row all the features."
            )
    if header and len(above) < width and any(rows[0].cells[len(above) :]):
        raise CohortError(f"The rows of {name} have more cells than its header. Name each column.")
    return header, rows


def _numbers(
    columns: Sequence[Sequence[str]], places: Sequence[str], delimiter: str
) -> NDArray[np.float32]:
    marks = {","} if delimiter == ";" else set()
    try:
        values = np.array(columns, np.float64)
    except ValueError:
        marks = decimal_marks([cell for cells in columns for cell in cells]) or marks
        values = np.array(
            [
                [
                    plain_number(c, marks, place) or "nan"
                    for c, place in zip(cells, places, strict=True)
                ]
                for cells in columns
            ],
            np.float64,
        )
    if len(bad := np.argwhere(~(np.abs(values.T) <= np.finfo(np.float32).max))):
        row, column = bad[0]
        raise CohortError(
            f"{places[row]}: the feature {columns[column][row]!r} is no number. Fill it in, or "
            "remove the row or the column."
        )
    return np.ascontiguousarray(values.T, np.float32)
