"""Changes to a cohort's scans, as tasks. No Qt: the worker runs these."""

from collections.abc import Sequence
from pathlib import Path

from engine.cohort import upkeep
from engine.cohort.intake.personal import is_personal
from engine.cohort.records import Entry
from engine.cohort.sharing import share_cohort
from engine.cohort.store import open_cohort
from engine.compute.progress import Progress
from engine.errors import CohortError


def exclude(folder: Path, scan_id: str, reason: str, progress: Progress) -> None:
    upkeep.exclude_scans(folder, [scan_id], reason)


def remove(folder: Path, scan_id: str, progress: Progress) -> None:
    upkeep.remove_scans(folder, [scan_id])


def relabel(folder: Path, scan_id: str, column: str, label: str, progress: Progress) -> None:
    if is_personal(column, [label]):
        raise CohortError(f"A cohort keeps no names or birth dates, so no column {column!r}.")
    upkeep.relabel_scans(folder, [Entry(scan_id, labels={column.strip(): label.strip()})])


def share(folder: Path, out: Path, columns: Sequence[str], progress: Progress) -> int:
    return share_cohort(open_cohort(folder), out, columns, progress)
