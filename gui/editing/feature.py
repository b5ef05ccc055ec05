"""Plugs the mask editor into the window."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakSet

from PySide6.QtCore import QObject

from engine.api.editing import kept_edit
from engine.api.reading import OpenedScan
from gui.cohort.feature import cohorts_of
from gui.editing.bar import EDIT_TOOLS, EditBar
from gui.editing.hand import EditingHand, EditTool
from gui.editing.overlays import ProposalOverlay, mask_overlay
from gui.editing.state import Editing
from gui.lung.density_section import DensitySection
from gui.lung.overlays import density_overlays
from gui.shell.window import MainWindow
from gui.widgets.controls import button


class MaskEditing(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, session = window, window.session
        self.editing = Editing(session)
        self.hand = EditingHand(self.editing)
        self.bar: EditBar | None = None
        self._drawn: object = None
        self._checked: WeakSet[OpenedScan] = WeakSet()
        self.button = button("Edit mask", "Correct the mask by hand (M)", self.toggle, "link")
        window.scan_section.mask_links.box.insertWidget(0, self.button)
        self.editing.refused.connect(self._refuse)
        self.editing.changed.connect(self._reflect)
        density = window.findChild(DensitySection)
        assert density is not None, "add_lungs comes before the editor."
        self._threshold = density.threshold
        self._threshold.valueChanged.connect(self._reflect)
        session.changed.connect(self._update_cohort)
        cohorts_of(window).cohort.changed.connect(self._update_cohort)
        self._add_commands()

    def toggle(self) -> None:
        self.hand.release()
        if self.editing.scan:
            self.editing.close()
            return
        if self.bar is None:
            self.bar = EditBar(self.editing, self.hand)
            self._window.view_page.add_bar(self.bar)
        self.editing.open()
        self._window.tools.offer_focus()

    def _refuse(self, reason: str) -> None:
        self._drawn = None  # What was painted has been taken back.
        self._window.refuse(reason)

    def _can_open(self) -> bool:
        scan = self._window.session.current
        is_awaited = scan and scan.analysing.state == "busy"
        return bool(scan and (scan.analysed or is_awaited) and scan in self._window.session.shown)

    def _add_commands(self) -> None:
        editing, commands = self.editing, self._window.commands
        add = partial(commands.add, "Edit")
        add(
            "Edit mask",
            "Correct the lungs, the lobes or the brain by hand",
            self.toggle,
            "M",
            enabled=lambda: editing.scan or self._can_open(),
            checked=lambda: editing.scan,
        )
        commands.separate("Edit")
        for tool, (name, key, use) in EDIT_TOOLS.items():
            add(name, use, partial(self.hand.set, tool=tool), key, enabled=partial(self._has, tool))
        commands.separate("Edit")
        for name, tip, run, key in (
            ("Undo", "Take back the last edit of the mask", editing.undo, "Ctrl+Z"),
            ("Redo", "Make it again", editing.redo, "Ctrl+Shift+Z"),
            ("Revert mask", "Return to the automatic mask", editing.revert, ""),
        ):
            add(name, tip, partial(self._between_strokes, run), key, enabled=lambda: editing.scan)

    def _between_strokes(self, run: Callable[[], None]) -> None:
        self.hand.release()
        run()

    def _has(self, tool: EditTool) -> bool:
        editor = self.editing.editor
        return bool(editor and self.editing.is_ready and (editor.has_lobes or tool != "fissure"))

    def _reflect(self) -> None:
        editing, page = self.editing, self._window.view_page
        self.button.setVisible(not editing.scan and self._can_open())
        # An answer that grows by a line would move the slices under the brush.
        page.header.setVisible(editing.scan is None)
        editor = editing.editor if editing.is_ready else None
        chest, below_hu, proposal = editing.chest, self._threshold.value(), editing.proposal.value
        drawn = (editor.state, proposal, chest and chest.images, below_hu) if editor else None
        if drawn != self._drawn:
            self._drawn = drawn
            overlays = None if editor is None else [mask_overlay(editor)]
            if overlays and chest:
                overlays += density_overlays(chest.images, chest.codes, chest.shades, below_hu)
            if overlays:
                overlays.append(ProposalOverlay(proposal))
            page.viewpoint.hand = self.hand if editor else None
            page.show_only(overlays)
            self._window.session.display.changed.emit()

    def _update_cohort(self) -> None:
        """Give a member's edit to its cohort, if it was made since the cohort got its mask."""
        session, cohort = self._window.session, cohorts_of(self._window).cohort
        for scan in session.shown:
            loaded, member = scan.loaded, cohort.member_of(scan)
            if loaded and not member:
                self._checked.discard(loaded)
            elif (
                loaded and member and loaded not in self._checked and scan is not self.editing.scan
            ):
                self._checked.add(loaded)
                edit, own = kept_edit(loaded.key), Path(member.mask) if member.mask else None
                if edit and _written_ns(edit) > _written_ns(own):
                    session.set_mask(scan, edit)
                elif edit and scan.source.mask == edit:
                    session.add(replace(scan.source, mask=own))
                    session.show(session.workspace)


def _written_ns(mask: Path | None) -> int:
    return mask.stat().st_mtime_ns if mask and mask.exists() else 0
