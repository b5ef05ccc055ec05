"""An evaluation or an agreement as a folder of tables and figures."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from engine.api.cohorts.evaluation_result import Evaluation
from engine.api.cohorts.matrices import write_matrix
from engine.api.result import Result, Table
from engine.compute.progress import Progress, silent
from engine.errors import InputError
from engine.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from engine.api.brain.agreement_result import Agreement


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
    evaluation: Evaluation,
    folder: Path,
    inputs: Sequence[Path] = (),
    *,
    progress: Progress = silent,
) -> list[Path]:
    """Write the tables, figures and methods, over none of the `inputs`, and return the files."""
    from engine.report.evaluation_figures import evaluation_figures

    prepare_folder(folder, inputs)
    methods = folder / "methods.txt"
    paragraph = f"{evaluation.methods_paragraph} {evaluation.edits}".strip()
    with whole_file(methods, inputs) as draft:
        draft.write_text(f"{paragraph}\n", "utf-8")
    tables = {
        "results": evaluation.rows(),
        "comparisons": evaluation.comparison_rows(),
        "predictions": evaluation.prediction_rows(),
    }
    return [methods, *_write(evaluation, folder, tables, evaluation_figures(evaluation), inputs)]


def write_agreement(
    agreement: "Agreement",
    folder: Path,
    inputs: Sequence[Path] = (),
    *,
    progress: Progress = silent,
) -> list[Path]:
    """Write the tables, matrices and figures, over none of the `inputs`, and return the files."""
    from engine.report.agreement_figures import agreement_figures

    prepare_folder(folder, inputs)
    written = _write(agreement, folder, agreement.tables(), agreement_figures(agreement), inputs)
    for name in agreement.references:
        matrix = agreement.ids, agreement.matrices[name]
        written += write_matrix(folder / f"{name}.csv", *matrix, agreement.edits, inputs)
    return written


def _write(
    result: Result,
    folder: Path,
    tables: Mapping[str, Table],
    figures: Iterator[tuple[str, "Figure"]],
    inputs: Sequence[Path],
) -> list[Path]:
    """Write each table as CSV, and draw each figure in the report's style as PNG and SVG."""
    from engine.report.style import save_figure, styled, with_note

    written = []
    for name, table in tables.items():
        written.append(folder / f"{name}.csv")
        result.marked(table).write(written[-1], inputs)
    with styled():
        for name, figure in figures:
            with_note(figure, result.edits)
            for suffix in ("png", "svg"):
                written.append(folder / f"{name}.{suffix}")
                save_figure(figure, written[-1], inputs)
    return written
