"""An evaluation as a folder of tables, figures and a methods paragraph."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from engine.cohort.prediction.evaluation_results import Evaluation
from engine.errors import InputError
from engine.files import whole_file, write_csv
from engine.report.evaluation_text import methods_paragraph

Table = tuple[list[str], list[list[object]]]


def prepare_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Make the folder, or refuse it. Call before long work."""
    resolved = folder.resolve()
    for source in inputs:
        if resolved.is_relative_to(source):
            raise InputError(f"{folder} is part of a cohort or a scan. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"The folder {folder} cannot be made ({error.strerror}). Choose another."
        ) from error


def write_evaluation(
    evaluation: Evaluation, folder: Path, inputs: Sequence[Path] = ()
) -> list[Path]:
    """Return the files written. None of them replaces one of the `inputs`."""
    from engine.report.evaluation_figures import evaluation_figures
    from engine.report.style import save_figure, styled

    prepare_folder(folder, inputs)
    written = [folder / "methods.txt"]
    with whole_file(written[-1], inputs) as draft:
        draft.write_text(methods_paragraph(evaluation) + "\n", "utf-8")
    tables = {
        "results": results_table,
        "comparisons": comparisons_table,
        "predictions": predictions_table,
    }
    for name, table in tables.items():
        written.append(folder / f"{name}.csv")
        write_csv(written[-1], *table(evaluation), inputs)
    with styled():
        for name, figure in evaluation_figures(evaluation):
            for suffix in ("png", "svg"):
                written.append(folder / f"{name}.{suffix}")
                save_figure(figure, written[-1], inputs)
    return written


def results_table(evaluation: Evaluation) -> Table:
    header = ["method", "description", evaluation.metric, "ci95_low", "ci95_high", "default"]
    return header, [
        [row.method, row.label, row.estimate.value, *row.estimate.ci95, row is evaluation.default]
        for row in evaluation.rows
    ]


def comparisons_table(evaluation: Evaluation) -> Table:
    """The paired test between every two rows."""
    rows: list[list[object]] = []
    for first, second in combinations(evaluation.rows, 2):
        gap = first.estimate - second.estimate
        rows.append([first.method, second.method, gap.value, *gap.ci95, gap.p_value])
    return ["method", "versus", "difference", "ci95_low", "ci95_high", "p_value"], rows


def predictions_table(evaluation: Evaluation) -> Table:
    """Each tested scan's held-out raw output from every method, after its frozen score if any."""
    columns = {row.method: evaluation.predictions(row.method) for row in evaluation.rows}
    if evaluation.test_scores is not None:
        columns = {"score": evaluation.test_scores, **columns}
    classes = evaluation.classes
    suffixes = [f":{name}" for name in classes] if len(classes) > 2 else [""]
    header = ["id", "subject", "label", "withheld", *(c + s for c in columns for s in suffixes)]
    # A number stays one, or a negative label would be escaped as text.
    labels = [scan.label for scan in evaluation.scans] if classes else evaluation.values.tolist()
    numbers = np.hstack(list(columns.values())).tolist()
    return header, [
        [scan.id, scan.subject, label, " ".join(scan.withheld), *outputs]
        for scan, label, outputs in zip(evaluation.scans, labels, numbers, strict=True)
    ]
