"""`kinscan view`."""

from pathlib import Path
from typing import Annotated

import typer

from engine.cli.options import (
    KindOption,
    PresetOption,
    ScreenshotOption,
    SeedOption,
    SeriesPairOption,
)
from engine.errors import InputError


def view(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH [PATH]]", help="A scan, a pair or a cohort."),
    ] = None,
    screenshot: ScreenshotOption = None,
    series: SeriesPairOption = None,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
) -> None:
    """Open the viewer: empty, or on a scan, a pair or a cohort.

    Example: kinscan view baseline/ follow-up/
    """
    if len(paths or ()) > 2:
        raise InputError("The viewer opens two paths at most. For more, make a cohort with `add`.")
    raise typer.Exit(
        context.obj(
            paths or [],
            demo=None,
            screenshot=screenshot,
            series=series or [],
            kind=kind,
            preset=preset or "default",
            seed=seed or 0,
        )
    )
