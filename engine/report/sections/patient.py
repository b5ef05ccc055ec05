"""Whom an identified report is about. The tags are read for each report, and kept nowhere."""

from dataclasses import dataclass

from engine.api.reading import Identity
from engine.report.layout.blocks import TextTable
from engine.report.layout.page import Block
from engine.words import shortened

# So that both fit the line at the top of each page. The table has them whole.
HEADER_NAME_LETTERS, HEADER_ID_LETTERS = 30, 24
NOT_STATED = "not stated"


@dataclass(frozen=True)
class Identification:
    """The scan's patient, the second scan's if there is one, and the user's remarks."""

    patient: Identity
    second: Identity | None
    remarks: str

    @property
    def line(self) -> str:
        """The name, ID and study date for the top of each page. Empty if the scan has none."""
        who = self.patient
        parts = (
            shortened(who.name, HEADER_NAME_LETTERS),
            who.patient_id and f"ID {shortened(who.patient_id, HEADER_ID_LETTERS)}",
            who.study_date and f"study of {who.study_date}",
        )
        return " · ".join(filter(None, parts))

    def section(self) -> list[Block]:
        header = ["Patient", "ID", "Born", "Sex", "Study date", "Series or file"]
        rows = [_row(self.patient)]
        if self.second:
            header, rows = ["", *header], [["Scan", *rows[0]], ["Second scan", *_row(self.second)]]
        remarks = [[line] for line in self.remarks.splitlines() if line.strip()]
        return [TextTable(header, rows), *([TextTable(["Remarks"], remarks)] if remarks else [])]


def _row(who: Identity) -> list[str]:
    cells = who.patient_id, who.birth_date, who.sex, who.study_date, who.description
    return [who.name or NOT_STATED, *(cell or "–" for cell in cells)]
