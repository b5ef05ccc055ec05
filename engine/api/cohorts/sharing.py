"""A copy of a cohort that is safe to hand on: signatures and chosen labels under generated ids."""

import random
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.api.result import Result, Table, settings_of
from engine.cohort.columns import is_identifying
from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import Cohort, forget_opened, open_cohort
from engine.cohort.storage.writer import editing
from engine.compute.progress import Progress, silent
from engine.errors import CohortError
from engine.files import draft_beside
from engine.method import Facts, Signature

NO_LABELS = "No label was named, so the copy has none. It can search, but not score."


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedCopy(Result):
    """Where the copy is, how many scans it holds, and which label columns went with it."""

    out: Path
    scans: int
    columns: Sequence[str]
    left_out: Sequence[str]

    @property
    def sentence(self) -> str:
        labels = ", ".join(self.columns) or "none"
        return f"Wrote {self.scans} scans to {self.out}. Labels: {labels}."

    def rows(self) -> Table:
        rows = [[name, name in self.columns] for name in (*self.columns, *self.left_out)]
        return Table(["column", "shared"], rows)

    def json_fields(self) -> Mapping[str, object]:
        return {name: getattr(self, name) for name in ("out", "scans", "columns", "left_out")}


def share(
    folder: str | Path,
    out: str | Path,
    *,
    targets: str | Sequence[str] = (),
    progress: Progress = silent,
) -> SharedCopy:
    """Write a copy for search and scoring, whole or not at all, with no images, paths or dates.

    It takes the label columns in `targets`, and no others.
    """
    cohort, out = open_cohort(Path(folder)), Path(out).expanduser()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise CohortError(f"{out} already exists. Name a new folder for the shared copy.")
    if out.resolve().is_relative_to(cohort.folder.resolve()):
        raise CohortError("The shared copy cannot lie inside the cohort. Name another place.")
    if not cohort.scans:
        raise CohortError(f"The cohort {cohort.folder} has no analysed scans to share.")
    named = [targets] if isinstance(targets, str) else targets
    columns = list(dict.fromkeys(map(cohort.column, named)))
    for name in columns:
        if is_identifying(cohort.scans, name):
            raise CohortError(f"The column {name!r} holds dates, paths or UIDs. Leave it out.")
    place = out.absolute()
    draft = draft_beside(place)
    try:
        with editing(draft, create_with=cohort.method) as writer:
            writer.put(_anonymous(cohort, columns))
            writer.complete_matrix(progress=progress)
        forget_opened()
        if place.exists():
            place.rmdir()
        draft.rename(place)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return SharedCopy(
        out=out,
        scans=len(cohort.scans),
        columns=columns,
        left_out=[name for name in cohort.columns if name not in columns],
        warnings=() if columns or not cohort.columns else (NO_LABELS,),
        settings=settings_of(cohort.recipe),
    )


def _anonymous(cohort: Cohort, columns: Sequence[str]) -> Iterator[tuple[Entry, Signature]]:
    from engine.cohort.prediction.evaluation_data import people_of

    # The copy has no pictures by which to find a scan's other kernel, so it is told who is who.
    people = people_of(cohort).numbers.tolist()
    # The order of ids would tell which scan is which.
    order = random.SystemRandom().sample(range(len(cohort.scans)), len(cohort.scans))
    # Unlike those of any other copy, or two copies would seem to hold the same subjects.
    batch, subjects = secrets.token_hex(3), dict[int, str]()
    for number, at in enumerate(order, 1):
        scan = cohort.scans[at]
        subject = subjects.setdefault(people[at], f"{batch}-{len(subjects) + 1}")
        labels = {name: scan.labels[name] for name in columns if name in scan.labels}
        # Warnings can quote file names.
        facts = Facts(scan.facts.figures, scan.facts.traits)
        yield (
            Entry(f"scan-{number:04d}", subject=subject, labels=labels),
            Signature(cohort.stack[at], facts),
        )
