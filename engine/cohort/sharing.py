"""A copy of a cohort that is safe to hand on: signatures and chosen labels under generated ids."""

import random
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.cohort.records import Entry
from engine.cohort.store import Cohort
from engine.cohort.subjects import person_column
from engine.cohort.writer import editing
from engine.compute.progress import Progress, silent
from engine.errors import CohortError
from engine.method import Facts, Signature

# Cells that point back to a person or a file: dates, UIDs, paths.
IDENTIFYING = re.compile(
    r"\b\d{1,4}[-./]\d{1,2}[-./]\d{1,4}\b|^(19|20)\d\d[01]\d[0-3]\d$|\d+(\.\d+){4,}"
    r"|[\\/].+[\\/]|\.(nii|dcm|nrrd|mh[ad]|gz|zip)$"
)
IDENTIFIER_HEADING = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|number|mrn|date|notes?|comments?)($|[\W_]))|[a-z]I[Dd]$"
)
# With more different texts than this, a column names scans or people, not classes.
MOST_CLASSES = 12


def shareable_columns(cohort: Cohort) -> list[str]:
    """The label columns that plainly hold classes or measurements."""
    people = person_column(cohort.entries)
    return [
        name
        for name in cohort.columns
        if name != people
        and not _points_back(cohort, name)
        and _is_plain_label(name, cohort.labels(name))
    ]


def _points_back(cohort: Cohort, column: str) -> bool:
    return any(IDENTIFYING.search(cell) for cell in cohort.labels(column) if cell)


def _is_plain_label(column: str, labels: Sequence[str | None]) -> bool:
    cells = [cell for cell in labels if cell]
    if IDENTIFIER_HEADING.search(column) or any(re.search(r"^\D*\d{5}", cell) for cell in cells):
        return False
    texts = {cell for cell in cells if not re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", cell, re.I)}
    return len(texts) <= min(MOST_CLASSES, max(2, len(cells) / 2))


def share_cohort(
    cohort: Cohort, out: Path, columns: Sequence[str], progress: Progress = silent
) -> int:
    """Write the copy, whole or not at all, and return its number of scans."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise CohortError(f"{out} already exists. Name a new folder for the shared copy.")
    if out.resolve().is_relative_to(cohort.folder.resolve()):
        raise CohortError("The shared copy cannot lie inside the cohort. Name another place.")
    if not cohort.scans:
        raise CohortError(f"The cohort {cohort.folder} has no analysed scans to share.")
    columns = [cohort.column(name) for name in columns]
    for name in columns:
        if _points_back(cohort, name):
            raise CohortError(f"The column {name!r} holds dates, paths or UIDs. Leave it out.")
    out = out.absolute()
    draft = out.with_name(f".{secrets.token_hex(4)}-{out.name}")
    try:
        with editing(draft, create_with=cohort.method) as writer:
            writer.put(_anonymous(cohort, columns))
            writer.complete_matrix(progress=progress)
        if out.exists():
            out.rmdir()
        draft.rename(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return len(cohort.scans)


def _anonymous(cohort: Cohort, columns: Sequence[str]) -> Iterator[tuple[Entry, Signature]]:
    # The order of ids would tell which scan is which.
    order = random.SystemRandom().sample(range(len(cohort.scans)), len(cohort.scans))
    # Unlike those of any other copy, or two copies would seem to hold the same subjects.
    batch, subjects = secrets.token_hex(3), dict[str, str]()
    for number, at in enumerate(order, 1):
        scan = cohort.scans[at]
        subject = subjects.setdefault(cohort.subject_of[scan.id], f"{batch}-{len(subjects) + 1}")
        labels = {name: scan.labels[name] for name in columns if name in scan.labels}
        # Warnings can quote file names.
        facts = Facts(scan.facts.figures, scan.facts.traits)
        yield (
            Entry(f"scan-{number:04d}", subject=subject, labels=labels),
            Signature(cohort.stack[at], facts),
        )
