"""Which scan's mask is being edited. Each finished edit is kept at once, and then measured."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from engine.api.chest.measures import LungMeasures
from engine.api.editing import Change, MaskEditor, MaskState, measure_state
from engine.errors import InputError
from gui.editing import tasks
from gui.state.jobs import Answer
from gui.state.loading import Analysed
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
        self.measuring: Answer[LungMeasures] = Answer(session.jobs)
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

    @property
    def is_ready(self) -> bool:
        """Whether the editor is open and holds the scan's present mask."""
        return bool(self.scan and self.editor and self.scan.source.mask == self._mask)

    def open(self) -> None:
        scan = self.session.current
        if scan and scan.loaded and not self.scan:
            if self.editor and self.editor.scan is not scan.volume:
                self.editor = None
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
            self.session.forget_edit(scan)

    def _keep(self, scan: OpenScan, editor: MaskEditor, before: MaskState) -> None:
        try:
            self._mask = editor.keep()
        except InputError:
            editor.go_to(before)  # What is shown must be what is kept.
            raise
        self.loading.clear()
        self._rest.start()
        self.session.use_edit(scan, self._mask)
        if scan.is_held:
            task = partial(measure_state, editor.scan, editor.state)
            self.measuring.ask(editor.state, f"Measuring {scan.name}", task)

    def _follow(self) -> None:
        session, scan = self.session, self.scan
        if scan and not (scan is session.current and session.workspace == "view" and scan.loaded):
            self.close()
        if self.editor and all(self.editor.scan is not each.volume for each in session.scans):
            self.editor = self._handed_on = None
        if (scan := self.scan) and scan.loaded and scan.analysed and not self.is_ready:
            task = partial(tasks.first_state, scan.loaded, scan.source, _found_in(scan.analysed))
            self.loading.ask(scan.analysed, "Preparing the mask", task)
        self.changed.emit()

    def _note_state(self) -> None:
        scan, state = self.scan, self.loading.value
        if scan and scan.loaded and state and self.loading.key is scan.analysed:
            if self.editor:
                self.editor.replace_with(state)
            else:
                self.editor = MaskEditor(scan.loaded.volume, scan.loaded.key, state)
                if scan.kind == "lung":
                    # The first measurement does what all later ones share.
                    task = partial(measure_state, self.editor.scan, state)
                    self.measuring.ask(state, "Preparing to measure", task)
                else:
                    self.session.jobs.submit(
                        "Preparing to measure", partial(tasks.prepare_brain, scan.loaded, state)
                    )
            self._mask, self._handed_on = scan.source.mask, state
        if self.loading.state not in ("empty", "busy"):
            reason = "" if state else self.loading.message
            self.loading.clear() if state else self.close()
            if reason:
                self.refused.emit(reason)
        self.changed.emit()

    def _note_figures(self) -> None:
        scan, state = self.scan, self.measuring.state
        if scan and scan.is_held and state == "done":
            scan.show_interim(self.measuring.value)
        elif scan and scan.is_held and state in ("failed", "cancelled"):
            self._stop_measuring(scan)  # The full analysis will give the figures, or the reason.
        self.changed.emit()

    def _stop_measuring(self, scan: OpenScan) -> None:
        if scan.is_held and self.measuring.state != "done":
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
