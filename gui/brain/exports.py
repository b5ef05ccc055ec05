"""The Export menu's entries for a brain: its mask, its aligned image and the transform."""

from functools import partial
from pathlib import Path

from engine.api.brain.alignment import AlignmentPart, save_alignment
from engine.api.examining import locate
from gui.shell.exports import write_in_worker
from gui.shell.window import MainWindow
from gui.widgets.dialogs import NIFTI, Format, ask_output

ITK_TRANSFORM = ("ITK transform", ".tfm")
EXPORTS: tuple[tuple[AlignmentPart, str, str, Format], ...] = (
    ("mask", "Brain mask", "Save it on the scan’s own grid", NIFTI),
    ("aligned", "Aligned brain", "Save the stripped and corrected scan in MNI space", NIFTI),
    (
        "transform",
        "Brain transform",
        "Save the affine to MNI space, for ITK or ANTs",
        ITK_TRANSFORM,
    ),
)


def add_brain_exports(window: MainWindow) -> None:
    for part, title, tip, file_format in EXPORTS:
        run = partial(_export, window, part, title, file_format)
        window.commands.add(
            "Export", f"{title}…", tip, run, enabled=lambda: window.session.current_brain
        )


def _export(window: MainWindow, part: AlignmentPart, title: str, file_format: Format) -> None:
    scan = window.session.current_brain
    assert scan
    assert scan.volume
    assert scan.analysed
    volume, arrays = scan.volume, scan.analysed.signature.arrays
    edited = locate(volume, mask=scan.source.mask) if scan.is_edited else None

    def save(path: Path) -> None:
        task = partial(
            save_alignment, part, path, volume, arrays, window.input_paths(), edited=edited
        )
        write_in_worker(window, path, task, "analysis")

    ask_output(window, f"Export the {title.lower()}", f"brain-{part}", (file_format,), save)
