"""The PDF report of one scan. The command, the window and Python all call `write_report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from engine.api import filing
from engine.api.examining import ScanLike
from engine.api.reporting import ScanFindings, gather_findings
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.files import make_folder, outputs_in, unused_path, whole_file
from engine.report.layout.blocks import Text, Tiles, Warnings, heading
from engine.report.layout.page import Block, Letterhead, write_pages
from engine.report.layout.text import ANSWER, NOTE
from engine.report.sections.brain import brain_sections
from engine.report.sections.common import neighbour_section, record_section
from engine.report.sections.follow_up import follow_up_section
from engine.report.sections.lung import lung_sections
from engine.report.sections.patient import Identification
from engine.report.sections.score import score_section, score_tile


@dataclass(frozen=True, eq=False, kw_only=True)
class Report(ScanFindings):
    """A PDF that has been written, with the results that it shows."""

    out: Path
    pages: int

    def json_fields(self) -> Mapping[str, object]:
        return {"out": self.out, "pages": self.pages, **super().json_fields()}


def write_report(
    scan: ScanLike,
    out: str | Path | None = None,
    *,
    identified: bool = False,
    remarks: str = "",
    dicom_out: str | Path | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Report:
    """Write a PDF with a scan's key slices, figures, matching, score and warnings.

    If `identified`, it names the patient and holds the `remarks`, and `out` may be a folder, in
    which it is named after the patient. `dicom_out`, a folder or a .dcm file, gets the report as a
    DICOM document, which is always identified.

    The `options` are `series`, `mask`, `cohort`, `target`, `positive`, `as_classes`, `columns`,
    `subject`, `against`, `against_series`, `against_mask`, `age`, `sex`, `kind`,
    `preset` and `seed`. If the scan or the cohort cannot be used, this raises InputError and
    leaves `out` as it was.
    """
    pdf = Path(out).expanduser() if out else None
    document = filing.document_path(Path(dicom_out).expanduser()) if dicom_out else None
    is_to_name = bool(identified and pdf and (pdf.is_dir() or not pdf.suffix))
    if not (pdf or document):
        raise InputError("Say where to write the report.", argument="out")
    if pdf and not is_to_name and pdf.suffix.lower() != ".pdf":
        raise InputError(f"A report is a PDF, so {pdf.name} needs to end in .pdf.")
    if pdf and is_to_name:
        outputs_in(pdf, (), argument="out")
    if remarks and not (identified or document):
        raise InputError("Only an identified report holds remarks.", argument="identified")
    findings = gather_findings(
        scan,
        None if is_to_name else pdf,
        identified=identified or not pdf,
        progress=part_of(progress, 0, 0.85),
        **options,
    )
    progress("Drawing the report", 0.85)
    located, named = findings.scan.located, None
    if identified or document:
        second = findings.scans[-1].located.identity() if options.get("against") else None
        named = Identification(located.identity(), second, remarks)
    if document:
        with BytesIO() as content:
            pages = _draw(content, findings, named)
            filing.file_document(document, findings.scans, content.getvalue(), _title(findings))
    if pdf:
        if named and is_to_name:
            make_folder(pdf)
            pdf = unused_path(pdf / f"{named.patient.file_stem}.pdf")
        with whole_file(pdf) as draft, draft.open("wb") as file:
            pages = _draw(file, findings, named if identified else None)
    if document:
        findings = replace(findings, warnings=(*findings.warnings, filing.IDENTIFIED))
    written = pdf or document
    assert written is not None
    return Report(**vars(findings), out=written, pages=pages)


def _title(findings: ScanFindings) -> str:
    return f"Kinscan report: {findings.kind_name}"


def _draw(file: BinaryIO, findings: ScanFindings, who: Identification | None) -> int:
    """Lay the findings out, and return the number of pages."""
    reference = findings.reference
    named = f"Scan reference {reference}" if reference else "A scan without a file"
    has_text = any(each.has_burned_in_text for each in findings.scans)
    privacy = "its pictures may name the patient" if has_text else "names no person or file"
    if who:
        named, privacy = who.line or named, "identified: it may name the patient"
    letterhead = Letterhead(
        title=_title(findings),
        reference=f"{named} · made on {date.today().isoformat()} · {privacy}",
        footer=filing.RESEARCH_USE,
        stamp=_stamp(findings),
    )
    wanted_pages = 2 if findings.scan.located.cohort or findings.comparison else 1
    wanted_pages += findings.follow_up is not None
    sections = [who.section() if who else [], *_sections(findings)]
    return write_pages(file, letterhead, sections, wanted_pages)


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
