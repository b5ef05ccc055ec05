"""An evaluation as a folder of tables, figures and a methods paragraph."""

from collections.abc import Sequence
from pathlib import Path

from engine.api.cohorts.evaluation_result import Evaluation
from engine.compute.progress import Progress, silent
from engine.errors import InputError
from engine.files import whole_file, write_csv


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
    from engine.report.style import save_figure, styled

    prepare_folder(folder, inputs)
    written = [folder / "methods.txt"]
    with whole_file(written[-1], inputs) as draft:
        draft.write_text(evaluation.methods_paragraph + "\n", "utf-8")
    tables = {
        "results": evaluation.rows(),
        "comparisons": evaluation.comparison_rows(),
        "predictions": evaluation.prediction_rows(),
    }
    for name, table in tables.items():
        written.append(folder / f"{name}.csv")
        write_csv(written[-1], table.header, table.rows, inputs)
    with styled():
        for name, figure in evaluation_figures(evaluation):
            for suffix in ("png", "svg"):
                written.append(folder / f"{name}.{suffix}")
                save_figure(figure, written[-1], inputs)
    return written
