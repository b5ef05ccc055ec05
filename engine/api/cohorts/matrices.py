"""A cohort as arrays: its signatures, the dissimilarity of all pairs, and a map of those."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.api.result import Result, Table, settings_of
from engine.cohort.prediction.goal import Goal
from engine.cohort.storage.store import open_cohort
from engine.compute.executor import Compute
from engine.compute.progress import Progress, silent
from engine.editing.labels import edited_scans_warning
from engine.errors import CohortError
from engine.files import check_output, output_paths, whole_file
from engine.method import Matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class DissimilarityMatrix(Result):
    """All pairs of a cohort's analysed scans. Rows and columns follow `ids`."""

    ids: tuple[str, ...]
    values: Matrix
    measure: str
    # The CSV file that it was written to.
    out: Path | None

    def rows(self) -> Table:
        return _square(self.ids, self.values)

    def marked(self, table: Table) -> Table:
        """Leave the matrix square. `write_matrix` tells of edits beside it."""
        return table

    def json_fields(self) -> Mapping[str, object]:
        return {"out": self.out, "measure": self.measure, "ids": self.ids}


@dataclass(frozen=True, eq=False)
class CohortMap:
    """The analysed scans in a plane, sorted by label and then by likeness. Arrays follow `ids`."""

    ids: tuple[str, ...]
    # In the cohort's own order, where each of `ids` is at its place in `order`.
    matrix: NDArray[np.float32]
    order: NDArray[np.intp]
    points: Matrix
    # A number or an index into `classes`; NaN without a label.
    values: Matrix
    classes: tuple[str, ...]

    def dissimilarity(self, row: int, column: int) -> float:
        return float(self.matrix[self.order[row], self.order[column]])


def matrix(
    folder: str | Path,
    *,
    measure: str | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> DissimilarityMatrix:
    """Return the dissimilarity of all pairs, by default by the measure that search uses."""
    cohort, (path,) = open_cohort(Path(folder)), output_paths(out)
    cohort.require_scans()
    if path:
        check_output(path, cohort.inputs)
    found = DissimilarityMatrix(
        ids=tuple(scan.id for scan in cohort.scans),
        values=cohort.matrix(measure, progress, Compute(jobs, scheduler)),
        measure=measure or cohort.header.measures[0],
        out=path,
        warnings=edited_scans_warning(scan.facts for scan in cohort.scans),
        settings=settings_of(cohort.recipe),
    )
    if path:
        write_matrix(path, found.ids, found.values, found.edits)
    return found


def write_matrix(
    path: Path, ids: Sequence[str], values: Matrix, edits: str, inputs: Sequence[Path] = ()
) -> list[Path]:
    """Write a matrix as CSV and, since that has no room for it, any note on `edits` beside it."""
    note = path.with_name(f"{path.name}.edits.txt")
    check_output(note, inputs)
    _square(ids, values).write(path, inputs)
    if not edits:
        note.unlink(missing_ok=True)
        return [path]
    with whole_file(note, inputs) as draft:
        draft.write_text(f"{edits}\n", "utf-8")
    return [path, note]


def _square(ids: Sequence[str], values: Matrix) -> Table:
    rows = [[name, *row] for name, row in zip(ids, values.tolist(), strict=True)]
    return Table(["id", *ids], rows)


def signatures(folder: str | Path) -> dict[str, NDArray[Any]]:
    """Return each analysed scan's features by id, with a row for each ROI, cell or instance."""
    cohort = open_cohort(Path(folder))
    return {scan.id: np.array(cohort.stack[at]) for at, scan in enumerate(cohort.scans)}


def cohort_map(
    folder: str | Path,
    *,
    measure: str | None = None,
    goal: Goal | None = None,
    progress: Progress = silent,
) -> CohortMap:
    """Place the scans so that alike ones lie close. The `goal` only sorts and labels them."""
    from engine.learn.embedding import map_2d
    from engine.learn.targets import make_target

    cohort = open_cohort(Path(folder))
    pairs = cohort.matrix(measure, progress).astype(np.float32)
    points, values = map_2d(pairs), np.full(len(pairs), np.nan)
    classes: tuple[str, ...] = ()
    if goal:
        with suppress(CohortError):  # The evaluation says what is wrong with these labels.
            labels = {row: label for row, label in enumerate(cohort.labels(goal.column)) if label}
            rows, known = list(labels), list(labels.values())
            target = make_target(known, positive=goal.positive, as_classes=goal.as_classes)
            values[rows], classes = target.values, target.classes
    order = np.lexsort((points[:, 0], values))
    ids = tuple(cohort.scans[at].id for at in order)
    return CohortMap(ids, pairs, order, points[order], values[order], classes)
