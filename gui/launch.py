"""From the command line to the window. The worker starts first, and loads while Qt does."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from engine.compute.imports import import_to_stay
from engine.errors import InputError
from engine.files import check_output
from engine.method import Kind, Preset
from gui.display_check import check_display
from gui.worker.lanes import Worker

READERS = "engine.scans.dicom.grouping", "engine.scans.volume_files.nifti"


def run(
    paths: Sequence[Path],
    *,
    demo: str | None = None,
    screenshot: Path | None = None,
    series: Sequence[str] = (),
    kind: Kind | None = None,
    preset: Preset = "default",
    seed: int = 0,
    identified: bool = False,
) -> int:
    """Show the window until it is closed, or until its `screenshot` is saved."""
    if screenshot:
        if screenshot.suffix.lower() != ".png":
            raise InputError(f"A screenshot is a PNG picture. Name it {screenshot.stem}.png.")
        check_output(screenshot, paths)
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        if sys.platform == "win32":  # For labels in scripts that the picture's own font lacks.
            os.environ.setdefault("QT_QPA_FONTDIR", os.path.expandvars(r"%SYSTEMROOT%\Fonts"))
    check_display()
    with closing(Worker()) as worker:
        worker.warm_up("quick", "gui.state.loading", *READERS)
        if demo:
            worker.warm_up("analysis", "gui.state.loading", f"engine.{demo}.method")

        from engine.api.cohorts import is_cohort

        if demo or any(map(is_cohort, paths)):
            worker.warm_up("cohort", "engine.api.cohorts.contents", "gui.cohort.workspace.shading")

        import_to_stay("gui.application")
        from gui.application import LaunchOptions, show

        options = LaunchOptions(paths, series, demo, screenshot, kind, preset, seed, identified)
        return show(worker, options)
