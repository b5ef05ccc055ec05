"""`kinscan demo`."""

from typing import Annotated, Literal

import typer

from engine.cli.options import (
    JobsOption,
    JsonOption,
    PresetOption,
    SchedulerOption,
    ScreenshotOption,
    SeedOption,
)
from engine.cli.output import progress_bar, show, show_window
from engine.errors import InputError


def demo(
    context: typer.Context,
    kind: Annotated[Literal["lung", "brain"], typer.Argument(help="Which demo.")] = "lung",
    screenshot: ScreenshotOption = None,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="Generate the cohort now, and open no window.")
    ] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Discard the stored demo first.")] = False,
    preset: PresetOption = None,
    seed: SeedOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open the viewer on a cohort of synthetic scans, generated on first use.

    Example: kinscan demo brain
    """
    if preset == "paper" or seed:
        raise InputError(
            "A demo has the default preset and seed 0. For others, give its scans to "
            "`kinscan view` or `kinscan add`."
        )
    if reset or prepare:
        from engine.api.cohorts.demos import prepare_demo, reset_demo

        if reset:
            reset_demo(kind)
        if prepare:
            with progress_bar() as progress:
                made = prepare_demo(kind, jobs=jobs, scheduler=scheduler, progress=progress)
            show(made, as_json, [f"The synthetic {kind} cohort is ready in {made.folder}"])
            return
    status = context.obj([], demo=kind, screenshot=screenshot)
    show_window(as_json, screenshot)
    raise typer.Exit(status)
