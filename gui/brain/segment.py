"""Segment, in the results panel: labels over the scan, their volumes, and the atlases used."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSpinBox

from engine.api.brain import ATLAS_COUNT
from engine.api.brain.segmenting import Segmentation
from engine.words import capitalised
from gui.brain.answers import ScanAnswers
from gui.brain.labels import CHOSEN_LABEL, LabelOverlay, LabelTree, StructureRow
from gui.brain.tasks import Segmented, segment
from gui.cohort.state import OpenCohort
from gui.shell.exports import export_volume
from gui.shell.panels.results import Section
from gui.slices.overlays import Tint
from gui.state.display import DISAGREEMENT, LABELS
from gui.state.jobs import Answer
from gui.state.scan import OpenScan
from gui.theme import ramp
from gui.widgets.controls import button, column, row
from gui.widgets.dialogs import IMAGE_FILES, ask_file
from gui.widgets.forms import count_field
from gui.widgets.legend import Key
from gui.widgets.pending import Pending
from gui.widgets.table import Column, TableView, export_table
from gui.widgets.text import Label, Notes

MOST_ATLASES = 30
DISAGREEMENT_COLOURS = ("#7a1f5c", "#ff4fa3")
# With half of the vote against it, a label is a toss-up.
FULL_DISAGREEMENT = 0.5
# The panel is scrolled to a new result once it has been laid out.
LAYOUT_MS = 30


def atlas_count_field() -> QSpinBox:
    field = count_field("How many of the nearest atlases vote", ATLAS_COUNT, MOST_ATLASES)
    field.setSuffix(" atlases")
    return field


def _overlays(found: Segmentation) -> tuple[LabelOverlay, Tint]:
    doubts = ramp(DISAGREEMENT_COLOURS).copy()
    doubts[:, 3] = np.arange(256)
    return (
        LabelOverlay(LABELS, found.labels.voxels, found.legend),
        Tint(
            DISAGREEMENT,
            [Key("Vote against 0", DISAGREEMENT_COLOURS, f"{FULL_DISAGREEMENT:.0%}")],
            lambda cut: np.minimum(
                cut.of(found.disagreement.voxels) * (255 / FULL_DISAGREEMENT), 255
            ),
            doubts,
        ),
    )


class SegmentSection(Section):
    def __init__(self, cohort: OpenCohort) -> None:
        self._cohort, self._window, self._session = cohort, cohort.window, cohort.session
        self._answers = ScanAnswers[Segmented](self._session.jobs, "batch", self._decorate)
        self._shown: Segmentation | None = None
        self.go = button("Segment", "Label this brain (Ctrl+G)", self.start, "primary")
        self.k = atlas_count_field()
        tip = "Segment, and give Dice against a label map of your own"
        self.reference = button("Dice…", tip, self._ask_reference)
        self.tree = LabelTree(self._window)
        self.atlases = TableView("atlases", "Double-click an atlas to compare it", fitted=True)
        self.atlases.opened.connect(self._compare)
        self.summary, self.notes = Label(role="muted", wrap=True), Notes()
        self.exports = [
            button(
                "Labels…",
                "Save them as NIfTI, on the scan's own grid",
                partial(self._save, True),
                "link",
            ),
            button("Disagreement…", "Save it as NIfTI", partial(self._save, False), "link"),
            button("Volumes…", "Save the table as CSV", self._save_table, "link"),
        ]
        exports = row(Label("Save", "muted"), *self.exports, None, spacing=0)
        self.pending = Pending(
            column(self.tree, self.summary, self.atlases, self.notes, exports), compact=True
        )
        super().__init__("Segmentation", row(self.go, self.k, self.reference, None), self.pending)
        self._session.changed.connect(self._reflect)
        cohort.changed.connect(self._reflect)
        self._reflect()

    @property
    def scan(self) -> OpenScan | None:
        return self._session.current_brain

    @property
    def answer(self) -> Answer[Segmented] | None:
        return self._answers.of(self.scan)

    def start(self, reference: Path | None = None) -> None:
        if (scan := self.scan) is None:
            return
        folder = self._cohort.folder if self._has_atlases else None
        task = partial(segment, folder, scan.source, self.k.value(), reference)
        self._answers.ask(scan, f"Segmenting {scan.name}", task)
        self._decorate(scan)
        self._session.show("view")

    @property
    def _has_atlases(self) -> bool:
        snapshot = self._cohort.snapshot
        brains = snapshot.having("analysed") if snapshot and self._cohort.kind == "brain" else ()
        return any(entry.labelmap for entry in brains)

    def _ask_reference(self) -> None:
        ask_file(self, "A reference label map of this scan", self.start, IMAGE_FILES)

    def _decorate(self, scan: OpenScan) -> None:
        found = answer.value if (answer := self._answers.of(scan)) else None
        for name in (LABELS, DISAGREEMENT, CHOSEN_LABEL):
            scan.remove_overlay(name)
        for overlay in _overlays(found[0]) if found else ():
            scan.set_overlay(overlay)
        self._reflect()
        if found and scan is self.scan:
            reveal = partial(self._window.results.ensureWidgetVisible, self)
            QTimer.singleShot(LAYOUT_MS, self, reveal)

    def _reflect(self) -> None:
        self._answers.prune()
        self.setVisible(self.scan is not None)
        if self.scan is None:
            return
        self.k.setVisible(self._has_atlases)
        if (answer := self.answer) is None:
            source = "the nearest labelled scans" if self._has_atlases else "the template's tissues"
            self.pending.show_empty("", f"Labels and volumes, from {source}.")
            return
        self.pending.show_answer(answer, "Not segmented")
        if answer.value and answer.value[0] is not self._shown:
            self._list(self.scan, *answer.value)
        self._shown = answer.value[0] if answer.value else None

    def _list(
        self, scan: OpenScan, found: Segmentation, middles_zyx: Mapping[int, tuple[int, ...]]
    ) -> None:
        rows = []
        for label, one in found.legend.items():
            cells = [f"{found.volumes_ml.get(label, 0):.1f}"]
            if found.dice:
                cells.append(f"{found.dice[label]:.3f}" if label in found.dice else "–")
            rows.append(StructureRow(capitalised(one.title), (label,), cells, one.colour))
        self.tree.attach(scan, _overlays(found)[0], middles_zyx)
        self.tree.show_rows(["Label", "mL", *(["Dice"] if found.dice else [])], rows)
        self.summary.say(f"Mean Dice {found.mean_dice:.3f}" if found.mean_dice is not None else "")
        self.atlases.setVisible(bool(found.atlases))
        self.atlases.notes = found.warnings
        self.atlases.show_rows(
            [Column("Atlas used"), Column("Dissimilarity", ".4f")], list(found.atlases.items())
        )
        self.notes.say(note for note in found.warnings if note not in scan.warnings)

    def _compare(self, row: int) -> None:
        snapshot, atlas = self._cohort.snapshot, str(self.atlases.rows[row][0])
        if self.scan and snapshot and atlas in snapshot.entries:
            self._cohort.compare(self.scan, atlas)

    def _save_table(self) -> None:
        if self._shown:
            export_table(self._window, "volumes", self._shown.rows(), self._shown.warnings)

    def _save(self, labels: bool) -> None:
        if found := self._shown:
            name, image = (
                ("labels", found.labels) if labels else ("disagreement", found.disagreement)
            )
            export_volume(
                self._window, f"Export {name}", name, image.voxels, image, edited=bool(found.edits)
            )
