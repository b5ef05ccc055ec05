"""What every use case returns: figures as attributes, as JSON and as a table."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from engine import __version__
from engine.files import write_csv

if TYPE_CHECKING:
    from pandas import DataFrame

    from engine.methods import MethodSpec


@dataclass(frozen=True)
class Table:
    """Rows under a header. Numbers are numbers, and a figure that cannot be given is None."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""

    @classmethod
    def of_one(cls, record: Mapping[str, object]) -> "Table":
        """Return a table of one row, with a column for each key."""
        return cls(list(record), [list(record.values())])

    def records(self) -> list[dict[str, Any]]:
        """Return each row keyed by the header."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def write(self, path: Path, inputs: Iterable[Path] = ()) -> None:
        """Save the table as CSV, and never over one of the `inputs`."""
        write_csv(path, self.header, self.rows, inputs)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(ABC):
    """The answer of one use case, the same in Python, a command, the window and the report."""

    warnings: tuple[str, ...] = ()
    # All that was chosen or resolved on the way, for the provenance. See `settings_of`.
    settings: Mapping[str, object] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "warnings", tuple(dict.fromkeys(self.warnings)))

    @abstractmethod
    def json_fields(self) -> Mapping[str, object]:
        """Return this result's own keys of `to_json`."""

    @abstractmethod
    def rows(self) -> Table:
        """Return the result's main table, with the columns that every CSV of it has."""

    @property
    def edits(self) -> str:
        """What the warnings say of edited masks, or nothing if no edit had a part in this."""
        from engine.editing.labels import note_on_edits

        return note_on_edits(self.warnings)

    def marked(self, table: Table) -> Table:
        """Give a table the column `edits` if there are any, unless it has all `warnings`."""
        if not self.edits or "warnings" in table.header:
            return table
        rows = [[*row, self.edits] for row in table.rows]
        return Table([*table.header, "edits"], rows, table.title)

    def to_json(self) -> dict[str, Any]:
        """Return the dict that the matching command prints with `--json`."""
        provenance = {
            "version": __version__,
            "settings": self.settings,
            "seed": self.settings.get("seed"),
        }
        everything = {**self.json_fields(), "warnings": self.warnings, "provenance": provenance}
        return {key: plain(value) for key, value in everything.items()}

    def table(self) -> "DataFrame":
        """Return the result's main table as a pandas DataFrame, with `warnings` in its attrs."""
        from pandas import DataFrame

        table = self.marked(self.rows())
        frame = DataFrame(list(table.rows), columns=list(table.header))
        frame.attrs["warnings"] = self.warnings
        return frame


def settings_of(spec: "MethodSpec", **own: object) -> dict[str, object]:
    """Return a method's settings and parameters for a provenance, with a use case's `own`."""
    return {**asdict(spec.settings), **spec.parameters, **own}


def plain(value: object) -> Any:
    """Convert records and arrays to strict JSON values, with null for NaN and infinity."""
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, PurePath) else value
