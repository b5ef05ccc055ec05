"""`kinscan evaluate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from engine.api.result import Table
from engine.cli.options import (
    ClassesOption,
    CohortArgument,
    JsonOption,
    PositiveOption,
    SeedOption,
    TargetOption,
)
from engine.cli.output import emit, progress_bar
from engine.errors import CohortError

if TYPE_CHECKING:
    from engine.cohort.prediction.evaluation_results import Evaluation
    from engine.cohort.store import Cohort
    from engine.learn.statistics import Estimate
    from engine.method import Matrix


def evaluate(
    folder: CohortArgument,
    target: TargetOption,
    positive: PositiveOption = None,
    as_classes: ClassesOption = False,
    test: Annotated[
        Path | None, Option(metavar="COHORT", help="Train once, and test on this external cohort.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Leave out one site, or scanner, at a time.")
    ] = None,
    covariates: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Test whether the scan adds to these columns or figures."),
    ] = None,
    versus: Annotated[
        str | None,
        Option(metavar="METHOD", help="Test every row against this one, not the default."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write tables, figures and a methods paragraph here."),
    ] = None,
    subject: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The table's column of subjects, as given to `add`."),
    ] = None,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare classifiers on a cohort's labels, cross-validated or on an external cohort.

    Example: kinscan evaluate study --target diagnosis --covariates age,ra950 --out results
    """
    from engine.cohort.prediction import evaluation
    from engine.cohort.prediction.evaluation_data import Goal
    from engine.cohort.prediction.evaluation_design import Question
    from engine.cohort.store import open_cohort
    from engine.report.evaluation_files import prepare_folder, write_evaluation

    cohort = open_cohort(folder)
    if subject:
        _require_subjects(cohort, subject)
    inputs = cohort.inputs + (open_cohort(test).inputs if test else []) if out else []
    if out:
        prepare_folder(out, inputs)
    # A column's own name may hold a comma.
    lists = ([text] if text in cohort.columns else text.split(",") for text in covariates or ())
    names = tuple(dict.fromkeys(name.strip() for names in lists for name in names if name.strip()))
    question = Question(Goal(target, positive, as_classes), test, group, names, seed)
    with progress_bar() as progress:
        found = evaluation.evaluate(cohort, question, progress)
    versus = versus or found.default.method
    result, readable = _result(found, versus), list(_readable(found, versus))
    if out:
        result["files"] = write_evaluation(found, out, inputs)
        readable.append(f"Tables, figures and a methods paragraph are in {out}")
    settings = {"seed": found.seed, "signature_seed": cohort.settings.seed, "question": question}
    emit(
        as_json, result, readable, warnings=found.warnings, method=cohort.recipe, settings=settings
    )


def _require_subjects(cohort: "Cohort", column: str) -> None:
    """Subjects belong to the cohort, so that `score` holds the same scans out as `evaluate`."""
    if column.casefold() in map(str.casefold, cohort.columns):
        pairs = set(zip(cohort.labels(column), cohort.subjects, strict=True))
        people = [person for person, _ in pairs if person]
        followed = len(people) == len(set(people))
    else:  # `add` keeps its column of subjects out of the labels.
        followed = any(scan.subject for scan in cohort.scans)
    if not followed:
        raise CohortError(
            f"The cohort’s subjects do not come from a column {column!r}. Load them with "
            f"`kinscan add COHORT [PATH...] --table F --subject {column}`, which keeps the results."
        )


def _result(found: "Evaluation", versus: str) -> dict[str, object]:
    from engine.report.evaluation_text import methods_paragraph

    def figure(estimate: "Estimate | None") -> dict[str, object]:
        return {found.metric: estimate and estimate.value, "ci95": estimate and estimate.ci95}

    def paired(gap: "Estimate") -> dict[str, object]:
        return {"difference": gap.value, "difference_ci95": gap.ci95, "p_value": gap.p_value}

    def per_scan(values: "Matrix") -> list[object]:
        return list(values[:, 0] if values.shape[1] == 1 else values)

    outputs = per_scan(found.predictions(found.default.method))
    predictions = [vars(scan) | {"output": o} for scan, o in zip(found.scans, outputs, strict=True)]
    if found.test_scores is not None:
        for prediction, score in zip(predictions, per_scan(found.test_scores), strict=True):
            prediction["score"] = score
    return {
        "target": found.column,
        "classes": found.classes,
        "positive": found.classes[1] if len(found.classes) == 2 else None,
        "default": found.default.method,
        "versus": versus,
        "results": [
            {"method": row.method, "description": row.label}
            | figure(row.estimate)
            | paired(found.difference(row.method, versus))
            for row in found.rows
        ],
        "scheme": found.scheme.description,
        "statistics": found.statistics,
        "counts": found.counts,
        "withheld": found.withheld,
        "confounders": [
            {key: value for key, value in vars(each).items() if key != "estimate"}
            | figure(each.estimate)
            for each in found.confounders
        ],
        "within_protocol": found.within_protocol and figure(found.within_protocol),
        "groups": [
            {"name": each.name, "subjects": each.subjects} | figure(each.estimate)
            for each in found.groups
        ],
        "added_value": found.added_value and paired(found.added_value),
        "test": found.test_counts and {"counts": found.test_counts, "operation": found.operation},
        "predictions": predictions,
        "methods": methods_paragraph(found),
    }


def _readable(found: "Evaluation", versus: str) -> Iterator[Table | str]:
    from engine.report.evaluation_text import counted, findings, task

    metric = f"{found.metric.upper()} (95%)"
    rows = []
    for row in found.rows:
        gap = found.difference(row.method, versus)
        paired = ["", ""] if row.method == versus else [gap.describe(), f"{gap.p_value:.2g}"]
        rows.append([row.method + " *" * (row is found.default), row.estimate.describe(), *paired])
    yield Table(["method", metric, "difference (95%)", "p"], rows, task(found))
    if found.groups:
        by_group = [
            [g.name, g.subjects, g.estimate and g.estimate.describe()] for g in found.groups
        ]
        yield Table(["left out", "subjects", metric], by_group, "The default, by group")
    yield f"* The default, fixed beforehand: {found.default.label}. Differences are from {versus}."
    yield f"Evaluated by {found.scheme.description}."
    yield f"Intervals and tests follow {found.statistics}."
    yield counted(found.counts)
    if found.test_counts:
        yield f"External cohort: {counted(found.test_counts)}"
    yield from findings(found)
