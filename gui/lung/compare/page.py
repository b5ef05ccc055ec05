"""Two chests: the answer, their slices with what is unmatched, the matching and its chosen pair."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSplitter, QWidget

from engine.api.chest.difference import TissueFinding
from engine.planes import AXIAL
from gui.lung.compare.band import MatchingBand
from gui.lung.compare.overlays import UnmatchedOverlay
from gui.lung.compare.patches import PairPatches
from gui.lung.compare.state import Comparing
from gui.lung.compare.tasks import PicturedMatch
from gui.slices.overlay_bar import OverlayBar
from gui.slices.overlays import Boxes, Overlay
from gui.slices.view import SliceView
from gui.slices.viewpoint import Viewpoint
from gui.state.loading import lungs_of
from gui.theme import faded
from gui.widgets.controls import button, column, fill, row
from gui.widgets.pending import Pending
from gui.widgets.text import Label

# Each of two scans may have holes and dense lung.
MOST_FINDINGS = 4


class MatchingPage(QWidget):
    def __init__(self, comparing: Comparing) -> None:
        super().__init__()
        self.comparing, display = comparing, comparing.session.display
        self._match: PicturedMatch | None = None
        self._drawn: object = None
        self._boxes: list[Boxes] = []
        self._maps: list[Overlay] = []
        self.answer = Label(role="answer", wrap=True)
        self.finding_buttons = [
            button("", "Go to where it shows best", partial(self._go_to_finding, number), "link")
            for number in range(MOST_FINDINGS)
        ]
        self.views = [SliceView(Viewpoint(), display) for _ in range(2)]
        for side, view in enumerate(self.views):
            view.clicked.connect(partial(self._choose_at, side))
            view.double_clicked.connect(self._toggle_maximised)
        self.band, self.pair = MatchingBand(comparing), PairPatches(self.views)
        chosen = column(self.pair, margins=(8, 6, 6, 2), role="panel")
        self.pending = Pending(row((self.band, 62), (chosen, 38), spacing=1))
        slices = row(*((view, 1) for view in self.views), spacing=1)
        switches = OverlayBar(self.views[0].viewpoint, display, one_row=True)
        splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        splitter.addWidget(column((slices, 1), switches, spacing=0))
        splitter.addWidget(self.pending)
        splitter.setSizes([6200, 3800])
        top = row((self.answer, 1), *self.finding_buttons, margins=(10, 3, 4, 3), role="bar")
        top.setMinimumHeight(34)
        fill(self, top, (splitter, 1))
        comparing.changed.connect(self._reflect)

    @property
    def _findings(self) -> Sequence[TissueFinding]:
        difference = self._match.comparison.difference if self._match else None
        return difference.findings if difference else ()

    def _reflect(self) -> None:
        state = self.comparing
        match, chosen = state.match, state.chosen
        drawn = match, state.measure, state.filters, chosen
        is_new, has_moved = match is not self._match, drawn != self._drawn
        self._match, self._drawn = match, drawn
        if is_new:
            self._show_answer()
        if has_moved:
            self._boxes = [self._boxes_of(match, side) for side in range(2)] if match else []
        for side, view in enumerate(self.views):
            self._show_scan(side, view.viewpoint)
        if not (match and chosen):
            waiting = [scan.obstacle for scan in state.scans if scan.obstacle]
            self.pending.show_answer(waiting[0] if waiting else state.matching, "No matching")
            return
        self.pending.show_content()
        if has_moved:
            self._show_pair(match, chosen)
        if is_new and self._findings:
            self._show_finding(self._findings[0])

    def _show_answer(self) -> None:
        found = self._match.comparison if self._match else None
        difference = found.difference if found else None
        self._maps = list(map(UnmatchedOverlay, difference.maps)) if difference else []
        self.answer.setText(found.summary if found and difference else "Comparing…")
        texts = [f"{each.scan}: {each.kind}" for each in self._findings]
        for number, link in enumerate(self.finding_buttons):
            link.setVisible(number < len(texts))
            link.setText(texts[number] if number < len(texts) else "")

    def _show_scan(self, side: int, viewpoint: Viewpoint) -> None:
        if not self.comparing.scans:
            viewpoint.show(None)
            return
        scan, own = self.comparing.scans[side], slice(side, side + 1)
        lungs = lungs_of(scan.analysed)
        overlays = [*self._maps[own], *self._boxes[own]]
        frame = lungs.surroundings if lungs else None
        viewpoint.show(scan.volume or scan.preview, overlays, scan.caption_as("AB"[side]), frame)

    def _show_pair(self, match: PicturedMatch, chosen: tuple[int, int]) -> None:
        found = match.comparison
        explained = found.difference.explain(*chosen) if found.difference else None
        self.pair.words.setText(explained.words if explained else "")
        for side, (picture, roi) in enumerate(zip(match.pictures, chosen, strict=True)):
            centre = picture.centres_zyx[roi].copy()
            if explained:
                centre[0] = explained.slices[side]
            self.pair.patches[side].show_roi(centre, picture.size_zyx)
            self.pair.names[side].setText(found.name_of(side, roi))
            if np.isfinite(centre).all():
                self.views[side].viewpoint.move_to(centre)

    def _go_to_finding(self, number: int) -> None:
        self.comparing.choose_near(self._findings[number])
        self._show_finding(self._findings[number])

    def _show_finding(self, finding: TissueFinding) -> None:
        """Show it, beside the same height of the other scan's lungs."""
        side = "AB".index(finding.scan)
        lungs = [lungs_of(scan.analysed) for scan in self.comparing.scans]
        if (own := lungs[side]) and (other := lungs[1 - side]):
            here, beside = [(each.box[0].start, each.box[0].stop - 1) for each in (own, other)]
            there = self.views[1 - side].viewpoint
            there.move_to((np.interp(finding.index[0], here, beside), *there.cursor[1:]))
        self.views[side].viewpoint.move_to(finding.index)

    def _boxes_of(self, match: PicturedMatch, side: int) -> Boxes:
        state, picture = self.comparing, match.pictures[side]
        colours = [QColor(Qt.GlobalColor.transparent)] * len(picture.centres_zyx)
        for pair in [] if state.measure == "sum" else state.pairs[::-1].tolist():
            # On the slices, the quieter half would only clutter.
            colour = state.colour_of(*pair)
            colours[pair[side]] = faded(colour, max(0, 2 * colour.alphaF() - 1))
        chosen = state.chosen[side] if state.chosen else None
        return Boxes("Matched regions", (), picture.centres_zyx, picture.size_zyx, colours, chosen)

    def _choose_at(self, side: int, index_zyx: Sequence[float]) -> None:
        if self._boxes and (roi := self._boxes[side].at(AXIAL, index_zyx)) is not None:
            self.comparing.choose_roi(side, roi)

    def _toggle_maximised(self) -> None:
        self.pending.setVisible(self.pending.isHidden())
