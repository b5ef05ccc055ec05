"""Writing large files. These tasks run in the worker."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.compute.progress import Progress


def save_report(path: Path, request: Mapping[str, Any], progress: Progress) -> None:
    """`request` holds the fields of `engine.report.case.Request`, which is slow to import."""
    from engine.report.case import Request
    from engine.report.pdf import write_report

    write_report(Request(**request), path, progress)
