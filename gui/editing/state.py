"""Which scan's mask is being edited. Each finished edit is kept at once, and then measured."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from engine.api.chest.measures import LungMeasures
from engine.api.editing import Change, MaskEditor, MaskState
from engine.errors import InputError
from gui.editing import tasks
from gui.editing.repainting import RepaintedChest
from gui.state.jobs import Answer
from gui.state.loading import Analysed, lungs_of
from gui.state.scan import OpenScan
from gui.state.session import Session

# A member's edit goes into its cohort when the editor closes, or has rested this long.
REST_MS = 20_000


class Editing(QObject):
    changed = Signal()
    # An edit could not be made or kept, for the reason given.
    refused = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.scan: OpenScan | None = None
        # It outlasts `scan`, so that a scan's edits can still be undone when the user comes back.
        self.editor: MaskEditor | None = None
        self.loading: Answer[MaskState] = Answer(session.jobs)
        self.measuring: Answer[tasks.Repainted] = Answer(session.jobs)
        self.chest: RepaintedChest | None = None
        # The unedited state with its analysis, to which Undo returns at once.
        self._unedited: tuple[MaskState, Hashable, Analysed] | None = None
        self.proposal: Answer[Change] = Answer(session.jobs, "quick")
        # The scan's mask that the editor's state stands for, and the state last handed on.
        self._mask: Path | None = None
        self._handed_on: MaskState | None = None
        self._rest = QTimer(self, singleShot=True, interval=REST_MS)
        self._rest.timeout.connect(self._hand_on)
        self.loading.changed.connect(self._note_state)
        self.measuring.changed.connect(self._note_figures)
        self.proposal.changed.connect(self.changed)
        session.changed.connect(self._follow)
        session.ending.connect(self.close)

    @property
    def is_ready(self) -> bool:
        """Whether the editor is open and holds the scan's present mask."""
        return bool(self.scan and self.editor and self.scan.source.mask == self._mask)

    def open(self) -> None:
        scan = self.session.current
        if scan and scan.loaded and not self.scan:
            if self.editor and self.editor.scan is not scan.volume:
                self._forget_editor()
            self.scan = scan
            self.session.jobs.worker.warm_up("quick", "engine.editing.pieces", "scipy.spatial")
            self.session.display.use("mask")
            self.session.show("view")

    def close(self) -> None:
        if self.is_ready:
            self.change(MaskEditor.commit)  # A key may close it in the middle of a stroke.
        if scan := self.scan:
            self._hand_on()
            self.scan = None
            for answer in (self.loading, self.proposal):
                answer.clear()
            if self.session.display.tool == "mask":
                self.session.display.use("levels")
            self._stop_measuring(scan)
            self.changed.emit()

    def change(self, edit: Callable[[MaskEditor], object]) -> None:
        """Make an edit, keep it, and have the figures follow."""
        scan, editor = self.scan, self.editor
        if not (scan and editor):
            return
        before, was_ready = editor.state, self.is_ready
        try:
            edit(editor)
            if editor.state is not before or not was_ready:
                self._keep(scan, editor, before)
        except InputError as refusal:
            self.refused.emit(str(refusal))
        self.proposal.clear()
        self.changed.emit()

    def undo(self) -> None:
        """Drop a proposal, or else take back the last step, even a revert that is under way."""
        if self.proposal.state != "empty":
            self.proposal.clear()
        else:
            self.change(MaskEditor.undo if self.is_ready else lambda editor: None)

    def redo(self) -> None:
        if self.is_ready:
            self.change(MaskEditor.redo)

    def revert(self) -> None:
        if scan := self.scan:
            self.proposal.clear()
            self.measuring.clear()
            self._handed_on = None  # A cohort loses the edit at once, and Undo must bring it back.
            self.session.forget_edit(scan)

    def _keep(self, scan: OpenScan, editor: MaskEditor, before: MaskState) -> None:
        try:
            self._mask = editor.keep()
        except InputError:
            editor.go_to(before)  # What is shown must be what is kept.
            raise
        self.loading.clear()
        self._rest.start()
        # A loaded mask whose file has gone, as a cohort's copy does, comes back only as an edit.
        is_as_it_was = self._mask == editor.state.origin
        if is_as_it_was and self._unedited and self._unedited[0] is editor.state:
            self.measuring.clear()
            self.session.restore(scan, self._mask, *self._unedited[1:])
        else:
            self.session.use_edit(scan, self._mask)
            if scan.loaded and (chest := self.chest):
                painted = chest.state, chest.images.counted_as
                task = partial(tasks.measure_chest, scan.loaded, editor.state, *painted)
                self.measuring.ask(editor.state, f"Measuring {scan.name}", task)

    def _note_analysis(self) -> None:
        """Start again from the scan's analysis, if that is of the editor's present mask."""
        scan, editor = self.scan, self.editor
        if scan and scan.analysed and editor and self.is_ready:
            images = lungs_of(scan.analysed)
            if images is not (self.chest and self.chest.images):
                self.chest = RepaintedChest(images, editor.state) if images else None
            if not editor.state.is_edited:
                self._unedited = editor.state, scan.analysing.key, scan.analysed

    def _follow(self) -> None:
        session, scan = self.session, self.scan
        if scan and not (scan is session.current and session.workspace == "view" and scan.loaded):
            self.close()
        if self.editor and all(self.editor.scan is not each.volume for each in session.scans):
            self._forget_editor()
        if (scan := self.scan) and scan.loaded and scan.analysed and not self.is_ready:
            task = partial(tasks.first_state, scan.loaded, scan.source, _found_in(scan.analysed))
            self.loading.ask(scan.analysed, "Preparing the mask", task)
        self._note_analysis()
        self.changed.emit()

    def _forget_editor(self) -> None:
        self.editor = self._handed_on = self.chest = self._unedited = None

    def _note_state(self) -> None:
        scan, state = self.scan, self.loading.value
        if scan and scan.loaded and state and self.loading.key is scan.analysed:
            is_first = self.editor is None
            if self.editor:
                self.editor.replace_with(state)
            else:
                self.editor = MaskEditor(scan.loaded.volume, scan.loaded.key, state)
            self._mask, self._handed_on = scan.source.mask, state
            self._note_analysis()
            if is_first:
                task = partial(tasks.prepare, scan.loaded, state)
                self.session.jobs.submit("Preparing to measure", task)
        if self.loading.state not in ("empty", "busy"):
            reason = "" if state else self.loading.message
            self.loading.clear() if state else self.close()
            if reason:
                self.refused.emit(reason)
        self.changed.emit()

    def _note_figures(self) -> None:
        scan, measuring = self.scan, self.measuring
        if scan and scan.is_held and isinstance(measuring.partial, LungMeasures):
            scan.show_interim(measuring.partial)
        elif self.chest and self.editor and measuring.value:
            self.chest.take(measuring.value, self.editor.state)
        elif scan and scan.is_held and measuring.state in ("failed", "cancelled"):
            self._stop_measuring(scan)  # The full analysis will give the figures, or the reason.
        self.changed.emit()

    def _stop_measuring(self, scan: OpenScan) -> None:
        if scan.is_held and not (self.measuring.value or self.measuring.partial):
            scan.show_interim(None)
        self.measuring.clear()
        self.session.release(scan)

    def _hand_on(self) -> None:
        self._rest.stop()
        if self.editor and self.is_ready and self.editor.state is not self._handed_on:
            self._handed_on = self.editor.state
            self.session.mask_replaced.emit(self.scan)


def _found_in(analysed: Analysed) -> tasks.Found:
    images = analysed.measures.images if analysed.measures else None
    return images.painted.codes if images and images.painted else analysed.signature
