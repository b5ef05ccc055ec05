"""The matching over the two slices that hold the chosen pair."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSplitter, QWidget

from engine.planes import AXIAL
from gui.lung.comparing import MEASURES, Comparing
from gui.lung.matching_picture import COSTLIEST_SHOWN, PROJECTION_SHARE, MatchingPicture
from gui.lung.roi_histograms import RoiHistograms
from gui.lung.tasks import PicturedMatch, lungs_of
from gui.slices.overlays import Boxes
from gui.slices.view import SliceView
from gui.slices.viewpoint import Viewpoint
from gui.theme import CHOSEN, MUTED, SEQUENTIAL
from gui.widgets.controls import column, fill, row
from gui.widgets.legend import Key, Legend
from gui.widgets.pending import Pending
from gui.widgets.text import Label


class MatchingPage(QWidget):
    def __init__(self, comparing: Comparing) -> None:
        super().__init__()
        self._comparing = comparing
        self._drawn: object = None
        self._boxes: list[Boxes] = []
        self.picture, self.histograms = MatchingPicture(comparing), RoiHistograms()
        self.caption, self.legend = Label(role="caption", wrap=True), Legend()
        self.views = [SliceView(Viewpoint(), comparing.session.display) for _ in range(2)]
        for side, view in enumerate(self.views):
            view.clicked.connect(partial(self._choose_at, side))
            view.double_clicked.connect(self._toggle_maximised)
        notes = column(self.legend, self.caption, margins=(8, 3, 8, 4), spacing=0, role="bar")
        self.pending = Pending(column((self.picture, 1), notes, spacing=0))
        self._middle = column(self.histograms, margins=(8, 2, 4, 2), role="panel")
        share = round(100 * PROJECTION_SHARE)
        parts = (self.views[0], share), (self._middle, 100 - 2 * share), (self.views[1], share)
        splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1, childrenCollapsible=False)
        splitter.addWidget(self.pending)
        splitter.addWidget(row(*parts, spacing=0))
        splitter.setSizes([5300, 4700])
        fill(self, splitter)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        state = self._comparing
        match, chosen = state.match, state.chosen
        drawn = match, state.measure, chosen
        moved, self._drawn = drawn != self._drawn, drawn
        if moved:
            self._boxes = [self._boxes_of(match, side) for side in range(2)] if match else []
        for side, view in enumerate(self.views):
            self._show_scan(side, view.viewpoint)
        if not (match and chosen):
            self.histograms.clear()
            waiting = [scan.obstacle for scan in state.scans if scan.obstacle]
            self.pending.show_answer(waiting[0] if waiting else state.matching, "No matching")
            return
        self.pending.show_content()
        if moved:
            for view, picture, roi in zip(self.views, match.pictures, chosen, strict=True):
                if np.isfinite(picture.centres_zyx[roi]).all():
                    view.viewpoint.move_to(picture.centres_zyx[roi])
            found = match.comparison.matching
            pair = found.a.histograms[chosen[0]], found.b.histograms[chosen[1]]
            self.histograms.show_pair(found.filter_names, pair, chosen)
            self.histograms.mark_synthetic(
                any(s.volume and s.volume.synthetic for s in state.scans)
            )
            self._explain()

    def _show_scan(self, side: int, viewpoint: Viewpoint) -> None:
        if not self._comparing.scans:
            viewpoint.show(None)
            return
        scan = self._comparing.scans[side]
        lungs = lungs_of(scan.analysed)
        frame = lungs.surroundings if lungs else None
        viewpoint.show(scan.volume or scan.preview, self._boxes[side : side + 1], scan.name, frame)

    def _boxes_of(self, match: PicturedMatch, side: int) -> Boxes:
        state, picture = self._comparing, match.pictures[side]
        colours = [QColor(MUTED)] * len(picture.centres_zyx)
        for pair in [] if state.measure == "sum" else state.pairs[::-1].tolist():
            colours[pair[side]] = state.colour_of(match.costs[*pair])
        chosen = state.chosen[side] if state.chosen else None
        return Boxes("Matched regions", (), picture.centres_zyx, picture.size_zyx, colours, chosen)

    def _explain(self) -> None:
        state = self._comparing
        low, high = state.cost_range
        keys = [Key(f"Cost {low:.2g}", SEQUENTIAL, f"{high:.3g}"), Key("Chosen pair", CHOSEN)]
        bold = len(state.pairs) > COSTLIEST_SHOWN and state.measure != "sum"
        if not bold:
            keys.append(Key("Other regions", MUTED))
        self.legend.show_keys(keys)
        self.caption.setText(
            f"Lines join like texture, not like places. {MEASURES[state.measure].caption}"
            + (f" The {COSTLIEST_SHOWN} costliest are bold." if bold else "")
        )

    def _choose_at(self, side: int, index_zyx: Sequence[float]) -> None:
        if self._boxes and (roi := self._boxes[side].at(AXIAL, index_zyx)) is not None:
            self._comparing.choose_roi(side, roi)

    def _toggle_maximised(self) -> None:
        restoring = self.pending.isHidden()
        self.pending.setVisible(restoring)
        self._middle.setVisible(restoring)
