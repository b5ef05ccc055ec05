"""`kinscan add`."""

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
from engine.cli.output import EXIT_SOME_FAILED, progress_bar, show
from engine.cli.relabel import (
    SamePersonOption,
    SheetOption,
    SubjectColumnOption,
    WithinOption,
    better_options,
    choices_as_options,
)
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.api.cohorts.adding import AddedScans, PlannedScans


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
    subject: SubjectColumnOption = None,
    sheet: SheetOption = None,
    within: WithinOption = None,
    same_person: SamePersonOption = None,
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
    from engine.api.cohorts import adding

    if features and (paths or table or dry_run):
        raise InputError("--features goes alone: leave out the paths, --table and --dry-run.")
    selection = adding.Selection(
        id_column=id_column,
        id_pattern=id_pattern,
        subject=subject,
        sheet=sheet,
        within=within,
        same_person=same_person,
        series=series,
        max_thickness=max_thickness,
        kernel=kernel,
        contrast=contrast,
        all_series=all_series,
    )
    if dry_run:
        with progress_bar() as progress, choices_as_options():
            plan = adding.plan(
                paths or (), table=table, folder=folder, progress=progress, **selection
            )
        show(
            plan, as_json, [_planned(plan), *_left_out(plan), plan.sentence, *better_options(plan)]
        )
        return
    with progress_bar() as progress, choices_as_options():
        outcome = adding.add(
            folder,
            paths or (),
            table=table,
            features=features,
            kind=kind,
            preset=preset,
            seed=seed,
            learn_vocabulary=learn_vocabulary,
            like=like,
            rebuild=rebuild,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            **selection,
        )
    readable = _left_out(outcome)
    if outcome.failed:
        readable.append(Table(["id", "reason"], list(outcome.failed.items()), "Failed"))
    show(outcome, as_json, [*readable, outcome.sentence])
    if outcome.failed:
        raise typer.Exit(EXIT_SOME_FAILED)


def _left_out(result: "PlannedScans | AddedScans") -> list[Table | str]:
    rows = [[str(other.path), other.what, other.reason] for other in result.left_out]
    rule = str(result.settings["series_rule"])
    return [Table(["path", "what", "why"], rows, "Left out"), rule] if rows else []


def _planned(plan: "PlannedScans") -> Table:
    columns, described = plan.columns, plan.descriptions.get
    rows = [
        [s.id, s.failure or described(s.id), plan.subjects.get(s.id), *map(s.labels.get, columns)]
        for s in plan.entries
    ]
    return Table(["id", "scan", "subject", *columns], rows, "Would be added")
