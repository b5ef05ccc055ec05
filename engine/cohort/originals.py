"""From a cohort's members back to their own files, and from files to members."""

from pathlib import Path

from engine.cohort.records import Entry
from engine.cohort.store import Cohort
from engine.compute.progress import Progress, silent
from engine.errors import CohortError, ScanError
from engine.scans.read import Series, find_series, fingerprint, read_series, stamp
from engine.scans.volume import Volume


def member_series(entry: Entry) -> Series:
    """A member's original scan, which must still be the one that was analysed."""
    if not entry.path:
        raise CohortError(f"The cohort keeps no image of {entry.id}. Give the scan's file instead.")
    if not Path(entry.path).exists():
        raise CohortError(
            f"The scan of {entry.id} is no longer at {entry.path}. "
            "Point the cohort to its new place.",
            use="relink",
        )
    series = find_series(Path(entry.path), entry.series or None)
    if stamp(series) != entry.stamp and fingerprint(series) != entry.fingerprint:
        raise CohortError(
            f"The scan of {entry.id} has changed since it was added. Add it again.", use="add"
        )
    return series


def read_member(entry: Entry) -> Volume:
    return read_series(member_series(entry))


def recognise(
    cohort: Cohort, scan: str | Path, series_id: str | None, progress: Progress = silent
) -> tuple[Series, str, Entry | None]:
    """A file's series, its fingerprint, and the analysed member with that content, if any."""
    if not Path(scan).exists():
        raise ScanError(f"{scan} is neither a file, a folder nor an id in the cohort. Check it.")
    series = find_series(Path(scan), series_id, progress)
    content = fingerprint(series)
    copies = (entry for entry in cohort.entries if entry.slot and entry.fingerprint == content)
    return series, content, next(copies, None)
