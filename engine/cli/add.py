"""`kinscan add`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from engine.api.result import Table
from engine.cli.options import (
    CohortArgument,
    IdColumnOption,
    IdPatternOption,
    JobsOption,
    JsonOption,
    KindOption,
    PresetOption,
    SchedulerOption,
    SeedOption,
    SeriesOption,
)
from engine.cli.output import EXIT_SOME_FAILED, emit, progress_bar
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.cohort.adding import Added
    from engine.cohort.intake.discovery import Plan

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
# More come from a wildcard, which may catch a table by chance.
MOST_TYPED_PATHS = 2


def add(
    folder: CohortArgument,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH...]", help="Scans, folders, ZIPs or globs.")
    ] = None,
    table: Annotated[
        Path | None, Option("--table", metavar="F", help="Labels, and perhaps the scans' paths.")
    ] = None,
    features: Annotated[
        Path | None, Option("--features", metavar="F", help="Bags from a table, instead of scans.")
    ] = None,
    id_column: IdColumnOption = None,
    id_pattern: IdPatternOption = None,
    subject: Annotated[
        str | None, Option("--subject", metavar="COLUMN", help="The table's column of subjects.")
    ] = None,
    series: SeriesOption = None,
    all_series: Annotated[
        bool, Option("--all-series", help="Take every series, not just the best of each study.")
    ] = False,
    max_thickness: Annotated[
        float | None, Option("--max-thickness", metavar="MM", help="Leave out thicker series.")
    ] = None,
    kernel: Annotated[str | None, Option("--kernel", help="Take only this kernel.")] = None,
    contrast: Annotated[
        bool | None, Option("--contrast/--no-contrast", help="Take only such series.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the scans and their labels; change nothing.")
    ] = False,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
    learn_vocabulary: Annotated[
        bool,
        Option("--learn-vocabulary", help="At creation, learn bins or codes from these scans."),
    ] = False,
    like: Annotated[
        Path | None,
        Option("--like", metavar="COHORT", help="Take its settings, to serve as its test set."),
    ] = None,
    rebuild: Annotated[bool, Option("--rebuild", help="Recompute every signature.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create or extend a cohort. What is done already is skipped, so a stopped run resumes.

    Example: kinscan add study scans/ --table labels.xlsx
    """
    from engine.cohort.adding import add_scans, candidates_of
    from engine.cohort.choices import Choices
    from engine.cohort.intake.discovery import Filters, Join, Plan, plan_scans
    from engine.compute.executor import Compute

    choices = Choices(kind, preset, seed, learn_vocabulary, like, rebuild)
    compute, plan = Compute(jobs, scheduler), Plan(())
    if features and (paths or table or dry_run):
        raise InputError("--features goes alone: leave out the paths, --table and --dry-run.")
    with progress_bar() as progress:
        if paths or table:
            filters = Filters(
                max_thickness_mm=max_thickness,
                kernel=kernel,
                contrast=contrast,
                series=series,
                all_series=all_series,
            )
            plan = plan_scans(
                paths or [],
                table,
                join=Join(id_column, id_pattern),
                filters=filters,
                subject_column=subject,
                preview=dry_run,
                progress=progress,
            )
            if not dry_run and not table:
                _require_something(paths or [], plan)
        outcome = None
        if features:
            from engine.cohort.bags import add_bags

            outcome = add_bags(folder, features, choices, compute, progress)
        elif not dry_run:
            outcome = add_scans(folder, candidates_of(plan, table), choices, compute, progress)
    if outcome is None:
        _print_plan(plan, as_json)
    else:
        _print_outcome(folder, plan, outcome, as_json)


def _require_something(paths: list[Path], plan: "Plan") -> None:
    """A mistyped command is a refusal, not a failed scan that the cohort should remember."""
    for path in paths:
        if path.suffix.lower() in TABLE_SUFFIXES and len(paths) <= MOST_TYPED_PATHS:
            raise InputError(f"{path.name} is a table. Give it as --table {path}.")
    if plan.scans and not any(
        scan.path.is_file() or any(scan.path.glob("*")) for scan in plan.scans
    ):
        raise InputError(plan.scans[0].problem)


def _left_out(plan: "Plan") -> list[Table | str]:
    rows = [[str(other.path), other.what, other.reason] for other in plan.left_out]
    return [Table(["path", "what", "why"], rows, "Left out"), plan.rule] if rows else []


def _print_plan(plan: "Plan", as_json: bool) -> None:
    columns = list(dict.fromkeys(name for scan in plan.scans for name in scan.labels))
    planned = [
        {
            "id": scan.id,
            "path": scan.path,
            "series": scan.series.id if scan.series else None,
            "subject": scan.subject,
            "labels": scan.labels,
            "problem": scan.problem or None,
        }
        for scan in plan.scans
    ]
    rows = [
        [s.id, s.problem or (s.series and s.series.summary), s.subject, *map(s.labels.get, columns)]
        for s in plan.scans
    ]
    emit(
        as_json,
        {"added": [], "skipped": [], "failed": [], "planned": planned, "left_out": plan.left_out},
        [Table(["id", "scan", "subject", *columns], rows, "Would be added"), *_left_out(plan)],
        warnings=plan.warnings,
        settings={"series_rule": plan.rule},
    )


def _print_outcome(folder: Path, plan: "Plan", outcome: "Added", as_json: bool) -> None:
    from engine.cohort.store import open_cohort

    cohort, readable = open_cohort(folder), _left_out(plan)
    if outcome.failed:
        rows = [[scan.id, scan.reason] for scan in outcome.failed]
        readable.append(Table(["id", "reason"], rows, "Failed"))
    readable.append(
        f"Added {len(outcome.added)}, skipped {len(outcome.skipped)} already done, "
        f"{len(outcome.failed)} failed. {folder} holds {len(cohort.scans)} analysed scans."
    )
    # Scans of one protocol share their warnings, so each is said once.
    warned: dict[str, list[str]] = {}
    for name in outcome.added:
        for warning in cohort[name].facts.warnings:
            warned.setdefault(warning, []).append(name)
    warnings = [
        f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {warning}"
        for warning, ids in warned.items()
    ]
    emit(
        as_json,
        asdict(outcome) | {"left_out": plan.left_out},
        readable,
        warnings=[*plan.warnings, *warnings],
        method=cohort.recipe,
        settings={"series_rule": plan.rule},
    )
    if outcome.failed:
        raise typer.Exit(EXIT_SOME_FAILED)
