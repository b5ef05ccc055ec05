"""What the window knows of a cohort, and the tasks that read it. No Qt: the worker runs these."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.cohort.index import checksum
from engine.cohort.prediction.evaluation_data import Goal, Labelled, labels_of
from engine.cohort.records import Entry
from engine.cohort.store import Cohort, open_cohort
from engine.compute.progress import Progress
from engine.errors import CohortError
from engine.learn.embedding import map_2d
from engine.learn.targets import as_number, make_target
from engine.method import Matrix
from engine.methods import MethodSpec

Cell = str | int | float | None
# One outlying scan must not squeeze all other pairs into one colour.
SHADED_PERCENTILES = (1, 99)
SAMPLED_SIDE = 200
# So few rows stay in the processor's cache.
ROWS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Snapshot:
    folder: Path
    recipe: MethodSpec
    measures: tuple[str, ...]
    # Changes with anything that a result can depend on.
    revision: str
    entries: Mapping[str, Entry]
    # One row for each of `entries`.
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    columns: Sequence[str]
    # The columns that can be predicted as they stand, the likeliest first.
    targets: Sequence[str]
    moved: frozenset[str]
    inputs: Sequence[Path]
    synthetic: bool

    def having(self, status: str) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.status == status]


@dataclass(frozen=True, eq=False)
class Layout:
    """The analysed scans, sorted by label and then by likeness. Arrays follow `ids`."""

    ids: tuple[str, ...]
    # In the cohort's own order, where each of `ids` is at its place in `order`.
    matrix: NDArray[np.float32]
    order: NDArray[np.intp]
    shades: NDArray[np.uint8]
    shaded_range: tuple[float, float]
    points: Matrix
    # A number or an index into `classes`; NaN without a label.
    values: Matrix
    classes: tuple[str, ...]

    def dissimilarity(self, row: int, column: int) -> float:
        return float(self.matrix[self.order[row], self.order[column]])


def read_snapshot(folder: Path, progress: Progress) -> Snapshot:
    from engine.cohort.upkeep import moved_scans

    cohort, targets = open_cohort(folder), {}
    for column in cohort.columns:
        with suppress(CohortError):
            targets[column] = Labelled.of(cohort, Goal(column)).target
    numeric = [column for column, target in targets.items() if not target.classes]
    return Snapshot(
        folder,
        cohort.recipe,
        cohort.header.measures,
        checksum(repr((cohort.header, cohort.entries)).encode()),
        {entry.id: entry for entry in cohort.entries},
        *_listing(cohort, numeric),
        cohort.columns,
        sorted(targets, key=lambda column: column in numeric),
        frozenset(entry.id for entry in moved_scans(cohort)),
        cohort.inputs,
        any(entry.facts.traits.get("synthetic") for entry in cohort.entries),
    )


def _listing(cohort: Cohort, numeric: Sequence[str]) -> tuple[list[str], list[list[Cell]]]:
    """Labels that are numbers become numbers, so that 9 sorts before 10."""
    from engine.cohort.listing import scan_table

    def cell(value: object, is_numeric: bool) -> Cell:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if is_numeric and (number := as_number(value)) is not None:
            return number
        return value if value is None or isinstance(value, int | float) else str(value)

    header, rows = scan_table(cohort)
    are_numeric = [name in numeric for name in header]
    return header, [list(map(cell, row, are_numeric)) for row in rows]


def lay_out(folder: Path, measure: str, goal: Goal | None, progress: Progress) -> Layout:
    cohort = open_cohort(folder)
    matrix = cohort.matrix(measure, progress).astype(np.float32)
    points, values = map_2d(matrix), np.full(len(matrix), np.nan)
    classes: tuple[str, ...] = ()
    if goal:
        with suppress(CohortError):  # The evaluation says what is wrong with these labels.
            rows, labels, _ = labels_of(cohort, goal.column)
            target = make_target(labels, positive=goal.positive, as_classes=goal.as_classes)
            values[rows], classes = target.values, target.classes
    order = np.lexsort((points[:, 0], values))
    stride = 1 + len(matrix) // SAMPLED_SIDE
    sample = matrix[::stride, ::stride]
    pairs = sample[sample > 0]
    low, high = map(float, np.percentile(pairs, SHADED_PERCENTILES)) if pairs.size else (0.0, 1.0)
    low = low if low < high else 0.0
    shades = np.empty(matrix.shape, np.uint8)
    for start in range(0, len(order), ROWS_AT_ONCE):
        band = slice(start, start + ROWS_AT_ONCE)
        scaled = ((matrix[order[band]] - low) * (255 / (high - low))).clip(0, 255)
        shades[band] = scaled.astype(np.uint8).take(order, 1)
    ids = tuple(cohort.scans[at].id for at in order)
    return Layout(ids, matrix, order, shades, (low, high), points[order], values[order], classes)


def read_thumbnails(
    folder: Path, ids: Sequence[str], progress: Progress
) -> dict[str, NDArray[np.uint8]]:
    """Without those that have none, as in a shared cohort."""
    cohort, found = open_cohort(folder), {}
    for name in ids:
        with suppress(CohortError, KeyError):
            found[name] = cohort.arrays(cohort[name], ["thumbnail"])["thumbnail"]
    return found
