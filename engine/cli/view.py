"""`kinscan view`."""

from pathlib import Path
from typing import Annotated

import typer

from engine.cli.options import (
    IdentifiedOption,
    JsonOption,
    KindOption,
    PresetOption,
    ScreenshotOption,
    SeedOption,
    SeriesPairOption,
)
from engine.cli.output import show_window
from engine.cli.shared import require_settings
from engine.errors import InputError


def view(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH [PATH]]", help="A scan, a pair or a cohort."),
    ] = None,
    screenshot: ScreenshotOption = None,
    identified: IdentifiedOption = False,
    series: SeriesPairOption = None,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open the viewer: empty, or on a scan, a pair or a cohort.

    Example: kinscan view baseline/ follow-up/
    """
    if len(paths or ()) > 2:
        raise InputError("The viewer opens two paths at most. For more, make a cohort with `add`.")
    require_settings(paths or (), kind=kind, preset=preset, seed=seed)
    status = context.obj(
        paths or [],
        demo=None,
        screenshot=screenshot,
        series=series or [],
        kind=kind,
        preset=preset or "default",
        seed=seed or 0,
        identified=identified,
    )
    show_window(as_json, screenshot, preset=preset, seed=seed)
    raise typer.Exit(status)
