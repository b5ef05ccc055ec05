"""Changes to a cohort that need no analysis: remove, exclude, relabel and relink."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engine.cohort.candidates import merged
from engine.cohort.intake.joining import AUTOMATIC, Join, JoinResult, join_table
from engine.cohort.intake.tables import read_table
from engine.cohort.records import Entry
from engine.cohort.store import Cohort
from engine.cohort.writer import editing
from engine.compute.progress import Progress, part_of, silent
from engine.errors import ScanError
from engine.scans.read import fingerprint, list_series, stamp


def remove_scans(folder: Path, ids: Sequence[str]) -> None:
    """Erase them from the cohort. Their own files are not touched."""
    with editing(folder) as writer:
        cohort = writer.cohort
        writer.remove([cohort[name].id for name in ids])


def exclude_scans(folder: Path, ids: Sequence[str], reason: str) -> None:
    """Keep them out of every result, but listed and counted. An empty reason takes them back."""
    with editing(folder) as writer:
        cohort = writer.cohort
        writer.update([replace(cohort[name], excluded=reason.strip()) for name in ids])


def relabel_scans(folder: Path, changes: Iterable[Entry]) -> None:
    """Take on these labels, subjects and label maps. An empty label clears the stored one."""
    with editing(folder) as writer:
        cohort = writer.cohort
        writer.update([merged(cohort[change.id], change) for change in changes])


def label_changes(
    cohort: Cohort, table_path: Path, join: Join = AUTOMATIC
) -> tuple[JoinResult, list[Entry]]:
    """How a table's rows match the cohort's scans, and what `relabel_scans` would take on."""
    table = read_table(table_path)
    aliases = {scan.id: [Path(scan.path).name, scan.subject] for scan in cohort.entries}
    result = join_table(table, list(aliases), join, aliases)
    changes = [
        Entry(
            name,
            labelmap=str(labelmap.absolute()) if (labelmap := table.file(row, "labelmap")) else "",
            table=str(table_path.absolute()),
            subject=result.subject(name) or "",
            labels=result.labels(name),
        )
        for name, row in result.rows.items()
    ]
    return result, changes


def moved_scans(cohort: Cohort) -> list[Entry]:
    """The scans whose files are no longer where they were."""
    return [scan for scan in cohort.entries if scan.path and not os.access(scan.path, os.R_OK)]


def relink_scans(folder: Path, root: Path, progress: Progress = silent) -> list[str]:
    """Look under `root` for the scans that have moved, by content. Returns the ids found."""
    with editing(folder) as writer:
        lost: dict[str, list[Entry]] = {}
        for entry in moved_scans(writer.cohort):
            lost.setdefault(entry.fingerprint, []).append(entry)
        found = list_series(root, part_of(progress, 0, 0.3)) if lost else []
        relinked = []
        for done, series in enumerate(found):
            progress("Looking for the scans", 0.3 + 0.7 * done / len(found))
            with suppress(ScanError):
                for entry in lost.pop(fingerprint(series), []) if lost else []:
                    old = Path(entry.path)
                    relinked.append(
                        replace(
                            entry,
                            path=str(series.path),
                            series=series.id,
                            stamp=stamp(series),
                            mask=_moved_along(entry.mask, old, series.path),
                            labelmap=_moved_along(entry.labelmap, old, series.path),
                        )
                    )
        writer.update(relinked)
    return sorted(entry.id for entry in relinked)


def _moved_along(companion: str, old_scan: Path, new_scan: Path) -> str:
    """Where a mask or label map is now, if it has kept its place relative to its scan."""
    if not companion or Path(companion).exists():
        return companion
    for old, new in zip(old_scan.parents, new_scan.parents, strict=False):
        if Path(companion).is_relative_to(old):
            moved = new / Path(companion).relative_to(old)
            return str(moved) if moved.exists() else companion
    return companion
