"""The PDF report of one scan. The command, the window and Python all call `write_report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from engine.api.examining import ScanLike
from engine.api.reporting import ScanFindings, gather_findings
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.files import whole_file
from engine.report.layout.blocks import Text, Tiles, Warnings, heading
from engine.report.layout.page import Block, Letterhead, write_pages
from engine.report.layout.text import ANSWER, NOTE
from engine.report.sections.brain import brain_sections
from engine.report.sections.common import neighbour_section, record_section
from engine.report.sections.follow_up import follow_up_section
from engine.report.sections.lung import lung_sections
from engine.report.sections.score import score_section, score_tile

RESEARCH_USE = "For research use only. Kinscan is not a medical device, and this is no diagnosis."


@dataclass(frozen=True, eq=False, kw_only=True)
class Report(ScanFindings):
    """A PDF that has been written, with the results that it shows."""

    out: Path
    pages: int

    def json_fields(self) -> Mapping[str, object]:
        return {"out": self.out, "pages": self.pages, **super().json_fields()}


def write_report(
    scan: ScanLike, out: str | Path, *, progress: Progress = silent, **options: Any
) -> Report:
    """Write a PDF with a scan's key slices, figures, matching, score and warnings.

    The `options` are `series`, `mask`, `cohort`, `target`, `positive`, `as_classes`, `columns`,
    `identified`, `subject`, `against`, `against_series`, `against_mask`, `age`, `sex`, `kind`,
    `preset` and `seed`. If the scan or the cohort cannot be used, this raises InputError and
    leaves `out` as it was.
    """
    out = Path(out).expanduser()
    if out.suffix.lower() != ".pdf":
        raise InputError(f"A report is a PDF, so {out.name} needs to end in .pdf.")
    findings = gather_findings(scan, out, progress=part_of(progress, 0, 0.85), **options)
    progress("Drawing the report", 0.85)
    reference = findings.reference
    named = f"Scan reference {reference}" if reference else "A scan without a file"
    has_text = any(each.has_burned_in_text for each in findings.scans)
    privacy = "its pictures may name the patient" if has_text else "names no person or file"
    letterhead = Letterhead(
        title=f"Kinscan report: {findings.kind_name}",
        reference=f"{named} · made on {date.today().isoformat()} · {privacy}",
        footer=RESEARCH_USE,
        stamp=_stamp(findings),
    )
    wanted_pages = 2 if findings.scan.located.cohort or findings.comparison else 1
    wanted_pages += findings.follow_up is not None
    with whole_file(out) as draft:
        pages = write_pages(draft, letterhead, _sections(findings), wanted_pages)
    return Report(**vars(findings), out=out, pages=pages)


def _sections(findings: ScanFindings) -> list[Sequence[Block]]:
    """Return the report's sections in their order. Each is kept on one page where that can be."""
    measures, score = findings.measures, findings.score
    own = lung_sections(findings, measures) if measures else brain_sections(findings)
    tiles = [*own.tiles, *([score_tile(score)] if score else [])]
    warnings = [*own.cautions, *findings.printable_warnings()]
    return [
        [Text(" ".join(own.answer), ANSWER)] if own.answer else [],
        [Text(f"Follow-up: {findings.follow_up.summary}", ANSWER)] if findings.follow_up else [],
        [Tiles(tiles)] if tiles else [],
        [heading("Warnings"), Warnings(warnings)] if warnings else [],
        *own.about_scan,
        follow_up_section(findings),
        record_section(findings.scan, own.protocol),
        score_section(findings, own.heat_map),
        own.matching,
        neighbour_section(findings),
        [Text(" ".join(["Sources:", *own.sources]), NOTE)] if own.sources else [],
    ]


def _stamp(findings: ScanFindings) -> str:
    cohort = findings.scan.located.cohort
    if findings.scan.synthetic:
        return "SYNTHETIC"
    if cohort and any(scan.facts.traits.get("synthetic") for scan in cohort.scans):
        return "SYNTHETIC COHORT"
    return "SYNTHETIC SECOND SCAN" if findings.scans[-1].synthetic else ""
