"""An evaluation as the window shows it. No Qt: the worker runs these."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.cohort.figure_names import title_of
from engine.cohort.prediction.evaluation_design import Question
from engine.cohort.store import Cohort, open_cohort
from engine.compute.progress import Progress
from engine.method import Matrix

if TYPE_CHECKING:
    from engine.cohort.prediction.evaluation_results import Evaluation

# The last evaluation, so that saving it does not compute it again.
_last: dict[tuple[Cohort, Question], "Evaluation"] = {}


@dataclass(frozen=True, eq=False)
class Evaluated:
    """Arrays and lists run over the methods. The default comes first."""

    headline: str
    warnings: tuple[str, ...]
    classes: tuple[str, ...]
    labels: list[str]
    # [method, (value, low, high)]
    estimates: Matrix
    # [method, other, (difference, low, high, p)]
    tests: Matrix
    # With classes each method's ROC curve, and for a number (true, predicted) for each of `ids`.
    curves: list[Matrix]
    ids: tuple[str, ...]
    # The strongest of the plain methods, which the default has to beat.
    rival: int


def _evaluation(folder: Path, question: Question, progress: Progress) -> "Evaluation":
    from engine.cohort.prediction.evaluation import evaluate

    cohort = open_cohort(folder)
    if question.test or (cohort, question) not in _last:
        _last.clear()
        _last[cohort, question] = evaluate(cohort, question, progress)
    return _last[cohort, question]


def _title(label: str) -> str:
    """A label starts with the name of a figure or a measure."""
    name, space, rest = label.partition(" ")
    return f"{title_of(name)}{space}{rest}"


def evaluate_cohort(folder: Path, question: Question, progress: Progress) -> Evaluated:
    from engine.report.evaluation_text import findings, task

    found = _evaluation(folder, question, progress)
    rows, sign = found.rows, 1 if found.classes else -1
    gaps = [[row.estimate - other.estimate for other in rows] for row in rows]
    curves = [
        found.roc(row.method)
        if found.classes
        else np.column_stack([found.values, found.predictions(row.method)[:, 0]])
        for row in rows
    ]
    ranks = [(row.family == "baseline", sign * row.estimate.value) for row in rows[1:]]
    subjects = (found.test_counts or found.counts).subjects
    design = f"Target: {task(found)}; {subjects} subjects; {found.scheme.description}."
    return Evaluated(
        " ".join([*findings(found), design]),
        found.warnings,
        found.classes,
        [f"Default ({rows[0].label})", *(_title(row.label) for row in rows[1:])],
        np.array([(row.estimate.value, *row.estimate.ci95) for row in rows]),
        np.array([[(gap.value, *gap.ci95, gap.p_value) for gap in line] for line in gaps]),
        curves,
        tuple(scan.id for scan in found.scans),
        1 + ranks.index(max(ranks)) if ranks else 0,
    )


def save_evaluation(
    folder: Path, question: Question, out: Path, inputs: Sequence[Path], progress: Progress
) -> None:
    from engine.report.evaluation_files import prepare_folder, write_evaluation

    prepare_folder(out, inputs)
    write_evaluation(_evaluation(folder, question, progress), out, inputs)
