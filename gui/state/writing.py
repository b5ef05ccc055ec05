"""Writing large files. These tasks run in the worker."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.compute.progress import Progress


def save_report(path: Path, options: Mapping[str, Any], progress: Progress) -> None:
    """Call `write_report`, which is slow to import and whose result is too large to send back."""
    from engine.report.pdf import write_report

    write_report(out=path, progress=progress, **options)
