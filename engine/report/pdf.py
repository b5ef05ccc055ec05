"""The PDF report of one scan. Commands and the window's worker alike call `write_report`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Protocol

from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.files import whole_file
from engine.learn.model import Vector
from engine.methods import KIND_NAMES, MethodSpec
from engine.report.anonymity import without_names
from engine.report.case import Case, Request, Scan, gather
from engine.report.layout.blocks import Tiles, Warnings, heading
from engine.report.layout.page import Block, Letterhead, write_pages
from engine.report.pictures.slices import ColourScale
from engine.report.sections import brain, lung
from engine.report.sections import common as sections

RESEARCH_USE = "For research use only. Kinscan is not a medical device, and this is no diagnosis."
REFERENCE_DIGITS = 8


class Content(Protocol):
    """What `<kind>_content.Content(case)` offers for its kind of scan."""

    def tiles(self) -> Sequence[Sequence[str]]: ...

    def slices(self) -> Sequence[Block]: ...

    def measurements(self) -> Sequence[Block]: ...

    def heat_map(self, shares: Vector, scale: ColourScale) -> Sequence[Block]:
        """Empty where there is nothing to draw on."""

    def matching(self, other: Scan) -> Sequence[Block]: ...

    def protocol(self) -> Sequence[tuple[str, str]]: ...


@dataclass(frozen=True)
class Written:
    pages: int
    # Printed on each page in place of a name: the start of a hash of the scan's files.
    reference: str | None
    # The ids behind the report's ranks, nearest first.
    neighbours: tuple[str, ...]
    target: str | None
    score: float | None
    interval: tuple[float, float] | None
    # Why a cohort gave no score.
    withheld: tuple[str, ...]
    warnings: tuple[str, ...]
    recipe: MethodSpec


def write_report(request: Request, out: Path, progress: Progress = silent) -> Written:
    """Raise InputError, and leave `out` as it was, if the scan or the cohort cannot be used."""
    if out.suffix.lower() != ".pdf":
        raise InputError(f"A report is a PDF, so {out.name} needs to end in .pdf.")
    case = gather(request, out, part_of(progress, 0, 0.6))
    progress("Drawing the report", 0.6)
    kind, score = case.method.settings.kind, case.score
    content: Content = lung.Content(case) if kind == "lung" else brain.Content(case)
    warnings = tuple(dict.fromkeys(_warnings(case)))
    tiles = [*content.tiles(), *([sections.score_tile(score)] if score else [])]
    listed: list[Block] = [heading("Warnings"), Warnings(without_names(warnings, case))]
    parts: list[Sequence[Block]] = [
        [Tiles(tiles), *(listed if warnings else [])],
        content.slices(),
        content.measurements(),
        sections.record_section(case, content.protocol()),
        [*sections.score_section(case), *sections.heat_section(score, content.heat_map)],
        content.matching(case.other) if case.other else [],
        sections.neighbour_section(case),
    ]
    reference = case.scan.source.fingerprint[:REFERENCE_DIGITS] or None
    named = f"Scan reference {reference}" if reference else "A scan of a shared cohort"
    frame = Letterhead(
        title=f"Kinscan report: {KIND_NAMES[kind]}",
        reference=f"{named} · made on {date.today().isoformat()} · names no person or file",
        footer=RESEARCH_USE,
        stamp=_stamp(case),
    )
    progress("Writing the PDF", 0.8)
    with whole_file(out) as draft:
        pages = write_pages(draft, frame, parts, 2 if case.cohort or case.other else 1)
    return Written(
        pages=pages,
        reference=reference,
        neighbours=tuple(each.id for each in case.neighbours),
        target=score.column if score else None,
        score=score.score if score else None,
        interval=score.interval if score else None,
        withheld=score.withheld if score else (sections.how_to_score(case),) if case.cohort else (),
        warnings=warnings,
        recipe=MethodSpec.of(case.method),
    )


def _warnings(case: Case) -> Iterator[str]:
    yield from (*case.scan.source.warnings, *case.scan.signature.facts.warnings)
    if case.score:
        yield from case.score.warnings
    if other := case.other:
        found = (*other.source.warnings, *other.signature.facts.warnings)
        yield from (f"{case.other_name}: {sentence}" for sentence in found)


def _stamp(case: Case) -> str:
    if case.scan.synthetic:
        return "SYNTHETIC"
    if case.cohort and any(scan.facts.traits.get("synthetic") for scan in case.cohort.scans):
        return "SYNTHETIC COHORT"
    return "SYNTHETIC SECOND SCAN" if case.other and case.other.synthetic else ""
