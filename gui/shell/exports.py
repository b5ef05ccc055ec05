"""The Export menu: pictures, volumes and the report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from engine.api.reading import save_volume
from engine.compute.progress import Progress
from engine.files import remove_dead_drafts
from engine.scans.volume import Volume
from gui.shell.window import MainWindow
from gui.state.session import Session
from gui.state.writing import save_report
from gui.widgets.controls import button
from gui.widgets.dialogs import NIFTI, PDF, ask_folder, ask_output
from gui.widgets.pictures import export_picture
from gui.worker.lanes import LaneName
from gui.worker.process import api_task


def add_exports(window: MainWindow) -> None:
    session, add = window.session, partial(window.commands.add, "Export")
    report = add(
        "Report…",
        "Save a PDF on the scan in view. In Compare it is on A, matched with B.",
        partial(_export_report, window),
        "Ctrl+R",
        enabled=partial(can_report, session),
    )
    shortcut = button(report.text(), f"{report.toolTip()} (Ctrl+R)", report.trigger)
    window.top_right.box.addWidget(shortcut)
    shortcut.hide()
    report.enabledChanged.connect(shortcut.setVisible)
    add("View as picture…", "Save the workspace as PNG", partial(_export_view, window), "Ctrl+E")
    add(
        "Identified exports",
        "Let pictures and reports show names and burned-in text.",
        lambda: setattr(session, "identified_exports", not session.identified_exports),
        checked=lambda: session.identified_exports,
    )
    window.commands.separate("Export")


def can_report(session: Session) -> bool:
    """Whether the scans on screen are analysed, and of one kind."""
    shown = session.shown
    return all(scan.analysed for scan in shown) and len({scan.kind for scan in shown}) == 1


def export_volume(
    window: MainWindow,
    title: str,
    stem: str,
    voxels: NDArray[Any],
    like: Volume,
    label_of: NDArray[Any] | None = None,
    *,
    edited: bool,
) -> None:
    """Ask for a file, and write `voxels` there on the grid of the file that `like` came from."""

    def save(path: Path) -> None:
        inputs = window.input_paths()
        task = partial(save_volume, path, voxels, like, inputs, label_of=label_of, edited=edited)
        write_in_worker(window, path, task, "quick")

    ask_output(window, title, stem, (NIFTI,), save)


def export_folder(
    window: MainWindow, what: str, write: Callable[..., object], result: object
) -> None:
    """Ask for a folder, and have a writer of `engine.report.folders` put a result there."""

    def save(folder: Path) -> None:
        task = api_task(write, result, folder, window.input_paths())
        window.session.jobs.submit(
            "Saving",
            task,
            lane="batch",
            done=lambda _: window.tell(f"Saved {what} in {folder}"),
            saves=True,
        )

    ask_folder(window, f"A folder for {what}", save)


def _export_view(window: MainWindow) -> None:
    workspace = window.session.workspace
    page = (
        window.compare_page.pending if workspace == "compare" else window.workspaces.currentWidget()
    )
    assert page is not None
    export_picture(page, f"kinscan-{workspace}")


def report_request(window: MainWindow) -> dict[str, Any]:
    """Return the arguments of `write_report` for the scans on screen."""
    first, *others = window.session.shown
    assert first.analysed is not None
    source, settings = first.source, first.analysed.recipe.settings
    request: dict[str, Any] = {"scan": source.path, "series": source.series, "mask": source.mask}
    request["age"], request["sex"] = first.person or (None, None)
    for source in (other.source for other in others):
        request |= {
            "against": source.path,
            "against_series": source.series,
            "against_mask": source.mask,
        }
    request["identified"] = window.session.identified_exports
    context = window.report_context()
    if context and (recipe := window.session.recipe) and recipe.settings.kind == settings.kind:
        request |= context
    else:
        request |= vars(settings)
    return request


def _export_report(window: MainWindow) -> None:
    request = report_request(window)

    def save(path: Path) -> None:
        write_in_worker(window, path, partial(save_report, path, request), "analysis")

    ask_output(window, "Save the report", "kinscan-report", (PDF,), save)


def write_in_worker(
    window: MainWindow, path: Path, task: Callable[[Progress], None], lane: LaneName
) -> None:
    """Run a task that writes `path`, and tell the user how it went."""

    def fail(reason: str) -> None:
        remove_dead_drafts(path.parent)
        window.refuse(reason)

    window.session.jobs.submit(
        f"Saving {path.name}",
        task,
        lane=lane,
        done=lambda nothing: window.tell(f"Saved {path}"),
        failed=fail,
        cancelled=partial(remove_dead_drafts, path.parent),
        saves=True,
    )
