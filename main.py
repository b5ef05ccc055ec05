"""Kinscan's entry point, and the only file that knows both the commands and the window."""

import atexit
import gc
from typing import Any

from engine.compute.imports import postpone_unused_imports
from engine.compute.threads import use_one_blas_thread

# Imports make some 300,000 objects that stay, and Python would look for garbage after every 700.
OBJECTS_BETWEEN_COLLECTIONS = 50_000
USUAL_THRESHOLDS = gc.get_threshold()


def open_window(*paths: Any, **options: Any) -> int:
    from gui.launch import run

    gc.set_threshold(*USUAL_THRESHOLDS)  # A window stays open, and its garbage holds whole scans.
    return run(*paths, **options)


def main() -> None:
    use_one_blas_thread()
    postpone_unused_imports()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Or Python takes a quarter of a second to dismantle those objects.
    # Imported here because the window's workers import this file again.
    from engine.cli.app import run
    from engine.cli.process import explain_crashes, print_any_text

    print_any_text()
    explain_crashes()
    run(open_window)


if __name__ == "__main__":
    main()
