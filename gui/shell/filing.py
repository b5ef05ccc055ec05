"""The Export menu's identified entries: a report that names the patient, and DICOM objects."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QPlainTextEdit

from engine.api.brain.measures import BrainMeasures
from engine.api.filing import IDENTIFIED
from engine.files import unused_path
from gui.shell.exports import can_report, report_request, write_in_worker
from gui.shell.window import MainWindow
from gui.state.scan import OpenScan
from gui.state.writing import save_dicom, save_report
from gui.widgets.dialogs import PDF, ask_folder, ask_output
from gui.widgets.forms import Form
from gui.widgets.text import set_tip

DICOM = ("DICOM document", ".dcm")
NAMED = (
    "This is an identified export: the report carries the patient’s name, ID and dates, read from "
    "the scan now. Kinscan keeps neither those nor your remarks."
)


def add_filing(window: MainWindow) -> None:
    session, add = window.session, partial(window.commands.add, "Export")

    def chest() -> OpenScan | None:
        scan = session.current
        return scan if is_dicom(scan) and scan and scan.analysed and scan.measures else None

    add(
        "Identified report…",
        "Save a PDF with the patient’s name, ID and study date, and your remarks",
        partial(_ask_remarks, window, "Identified report", as_dicom=False),
        "Ctrl+Shift+R",
        enabled=partial(can_report, session),
    )
    add(
        "Report as DICOM…",
        "Save the identified report as a document in the scan’s own study. Needs a DICOM scan.",
        partial(_ask_remarks, window, "Report as DICOM", as_dicom=True),
        enabled=lambda: can_report(session) and is_dicom(session.shown[0]),
    )
    add(
        "Lungs and figures as DICOM…",
        "Save an identified SEG and structured report in the scan’s study. Needs a DICOM scan.",
        lambda: export_dicom(window, scan) if (scan := chest()) else None,
        enabled=chest,
    )
    window.commands.separate("Export")


def is_dicom(scan: OpenScan | None) -> bool:
    return bool(scan and scan.loaded and scan.loaded.is_dicom)


def export_dicom(window: MainWindow, scan: OpenScan, brain: BrainMeasures | None = None) -> None:
    """Ask for a folder, and save the labels and figures on screen in a new folder within it."""
    assert scan.loaded is not None
    measures, stem = brain or scan.measures, scan.loaded.identity.file_stem
    assert measures is not None

    def save(parent: Path) -> None:
        folder = unused_path(parent / stem)
        write_in_worker(
            window, folder, partial(save_dicom, folder, scan.source, measures), "analysis"
        )

    advice = (
        f"{IDENTIFIED} They are a segmentation and a structured report of the figures, which an "
        "archive files under the scan’s own study."
    )
    choose = partial(ask_folder, window, "Where to make the folder of DICOM files", save)
    Form(window, "Labels and figures as DICOM", advice, [], ("Save…", choose)).open()


def _ask_remarks(window: MainWindow, title: str, *, as_dicom: bool) -> None:
    loaded, request = window.session.shown[0].loaded, report_request(window)
    assert loaded is not None
    remarks = QPlainTextEdit(tabChangesFocus=True)
    set_tip(remarks, "Printed under the patient’s name")

    def choose() -> None:
        request.update(identified=True, remarks=remarks.toPlainText())
        ask_output(window, title, loaded.identity.file_stem, (DICOM if as_dicom else PDF,), save)

    def save(path: Path) -> None:
        out, options = (None, request | {"dicom_out": path}) if as_dicom else (path, request)
        write_in_worker(window, path, partial(save_report, out, options), "analysis")

    Form(window, title, NAMED, [("Remarks", remarks)], ("Save…", choose)).open()
