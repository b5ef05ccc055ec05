"""The structures of the shipped atlas: their names, groups, colours and label numbers.

Labels are numbered as FreeSurfer numbers them, so that other viewers can name them too.
"""

import csv
from dataclasses import dataclass
from functools import cache
from typing import Literal

from resources import FOLDER

TABLE = FOLDER / "brain_structures.tsv"

Side = Literal["left", "right"]


@dataclass(frozen=True)
class Structure:
    """What one label of a label map stands for."""

    label: int
    name: str
    # None on the midline, and where a table of labels does not say.
    side: Side | None = None
    group: str = ""
    # "#rrggbb", or empty to leave the choice to the viewer.
    colour: str = ""

    @property
    def title(self) -> str:
        return f"{self.side} {self.name}" if self.side else self.name

    @property
    def region(self) -> str:
        """Where a reader would place it: a gyrus in its lobe, and a deep nucleus by itself."""
        if self.group.endswith("lobe"):
            return f"{self.side} {self.group}"
        if self.name.endswith("cingulate"):
            return f"{self.side} cingulate gyrus"
        is_named = self.group == "deep grey matter" or self.name == "insula"
        return self.title if is_named else self.group


@cache
def table_rows() -> tuple[dict[str, str], ...]:
    """One row for each pair of structures, or single one. The atlas counts them from 1."""
    with TABLE.open(encoding="utf-8", newline="") as file:
        return tuple(csv.DictReader(file, delimiter="\t"))


def codes_of(*names: str) -> list[int]:
    """The atlas's own numbers for these structures or groups, which are alike on both sides."""
    rows = enumerate(table_rows(), 1)
    return [code for code, row in rows if row["name"] in names or row["group"] in names]


@cache
def structures() -> dict[int, Structure]:
    """Every structure by its label, in the order in which they are listed."""
    found = {}
    for row in table_rows():
        sides: list[Side | None] = [None] if row["left"] == row["right"] else ["left", "right"]
        for side in sides:
            label = int(row[side or "left"])
            found[label] = Structure(label, row["name"], side, row["group"], row["color"])
    return found
