"""`kinscan agreement`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option, echo

from engine.api.result import Table
from engine.cli.options import CohortArgument, JobsOption, JsonOption, SchedulerOption, SeedOption
from engine.cli.output import EXIT_SOME_FAILED, emit, progress_bar

TITLES = {
    "accuracy": "Accuracy: the share of a row's {k} nearest scans that a column finds",
    "radius_ratio": "Radius ratio: how far a column's {k} nearest reach by a reference (1 is best)",
    "dice": "Dice by number of atlases and how they were chosen; the gain is over random",
}


def agreement(
    folder: CohortArgument,
    k: Annotated[int, Option("-k", min=1, help="How many neighbours.")] = 5,
    references: Annotated[
        list[str] | None,
        Option(
            "--references",
            metavar="NAMES",
            help="With commas: elastic_smooth, elastic_fine, lddmm_smooth, lddmm_fine; or elastic, "
            "lddmm, smooth or fine for two of them. Default: all.",
        ),
    ] = None,
    queries: Annotated[
        Literal["all", "odd", "even"],
        Option("--queries", help="Search for just the 1st, 3rd... or 2nd, 4th... scans by id."),
    ] = "all",
    dice: Annotated[
        bool, Option("--dice/--no-dice", help="With label maps, measure Dice against k.")
    ] = True,
    estimate: Annotated[bool, Option("--estimate", help="Only estimate the time.")] = False,
    out: Annotated[
        Path | None, Option("--out", metavar="FOLDER", help="Write tables and figures here.")
    ] = None,
    seed: SeedOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge pyramid search of a brain cohort against elastic and LDDMM registration.

    Registers all pairs, which the cohort then keeps. A stopped run resumes.

    Example: kinscan agreement study --references smooth --out figures
    """
    from engine.cohort.atlases.agreement import (
        Study,
        estimate_agreement,
        measure_agreement,
        named_references,
    )
    from engine.cohort.store import open_cohort
    from engine.compute.executor import Compute
    from engine.report.evaluation_files import prepare_folder

    cohort, compute = open_cohort(folder), Compute(jobs, scheduler)
    chosen = named_references(",".join(references or []).split(","))
    study = Study(k, chosen, queries, dice, cohort.settings.seed if seed is None else seed)
    work = estimate_agreement(cohort, study, compute)
    if estimate:
        emit(as_json, asdict(work), [work.describe()], method=cohort.recipe, settings=asdict(study))
        return
    if out:
        prepare_folder(out, cohort.inputs)
    echo(work.describe(), err=True)
    with progress_bar() as progress:
        result = measure_agreement(cohort, study, compute, progress)

    tables = result.tables()
    readable: list[Table | str] = [
        Table(
            # Ten columns fit a terminal only with their names on two lines.
            [column.replace("_", "\n").replace(" ", "\n") for column in header],
            [[_rounded(cell, 4 if name == "dice" else 3) for cell in row] for row in rows],
            TITLES[name].format(k=k),
        )
        for name, (header, rows) in tables.items()
    ]
    readable.append(f"{len(result.queries)} queries among {len(result.ids)} scans.")
    written = []
    if out:
        from engine.report.agreement_figures import write_agreement

        written = write_agreement(result, out, cohort.inputs)
        readable.append(f"Wrote {len(written)} files to {out}")
    header, rows = tables.get("dice", ([], []))
    emit(
        as_json,
        {
            "accuracy": {name: result.accuracy[name] for name in chosen},
            "radius_ratio": result.radius_ratio,
            "accuracy_between_methods": {name: result.accuracy[name] for name in result.methods},
            "correlation": {
                name: {method: result.regression(name, method).r for method in result.methods}
                for name in chosen
            },
            "dice": [dict(zip(header, row, strict=True)) for row in rows] or None,
            "queries": result.queries,
            "failed": [{"id": one, "reason": why} for one, why in result.failed.items()],
            "files": written,
        },
        readable,
        warnings=[f"Dice leaves out {one}. {why}" for one, why in result.failed.items()],
        method=cohort.recipe,
        settings=asdict(study),
    )
    if result.failed:
        raise Exit(EXIT_SOME_FAILED)


def _rounded(cell: object, decimals: int) -> object:
    return f"{cell:.{decimals}f}" if isinstance(cell, float) else cell
