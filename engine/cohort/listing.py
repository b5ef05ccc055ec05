"""A cohort as a table with one row per scan."""

from engine.cohort.store import Cohort


def scan_table(cohort: Cohort) -> tuple[list[str], list[list[object]]]:
    """Header and rows: status, labels, figures, protocol and warnings, failed scans included."""
    figures = list(dict.fromkeys(name for scan in cohort.entries for name in scan.facts.figures))
    traits = list(dict.fromkeys(name for scan in cohort.entries for name in scan.facts.traits))
    own = ["id", "subject", "status", "reason", *figures, *traits, "doubt", "warnings"]
    labels = [f"{name} (label)" if name in own else name for name in cohort.columns]
    rows: list[list[object]] = [
        [
            scan.id,
            scan.subject or cohort.subject_of[scan.id],
            scan.status,
            scan.failure or scan.excluded,
            *(_number_or_text(scan.labels.get(name)) for name in cohort.columns),
            *map(scan.facts.figures.get, figures),
            *map(scan.facts.traits.get, traits),
            scan.facts.doubt,
            " ".join(scan.facts.warnings),
        ]
        for scan in cohort.entries
    ]
    return [*own[:4], *labels, *own[4:]], rows


def _number_or_text(cell: str | None) -> float | str | None:
    """A negative number would be written as quoted text, like a formula."""
    is_negative = cell and cell[0] == "-" and cell[1:].replace(".", "", 1).isdecimal()
    return float(cell) if cell and is_negative else cell
