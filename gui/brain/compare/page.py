"""Compare, for brains: the answer, and both in template space under their maps or cells."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QWidget

from engine.levels import Levels
from engine.method import Matrix
from engine.planes import PLANE_NAMES
from engine.scans.volume import Volume
from engine.words import capitalised
from gui.brain.compare.overlays import Cells, Edges, UnmatchedOverlay
from gui.brain.compare.plots import MatchPlots
from gui.brain.compare.state import STAGES, BrainPair
from gui.slices.overlay_bar import OverlayBar
from gui.slices.overlays import Overlay
from gui.slices.view import SliceView
from gui.slices.viewpoint import Viewpoint
from gui.widgets.controls import Choice, button, column, fill, row, toolbar
from gui.widgets.flow import flow
from gui.widgets.pending import Pending
from gui.widgets.text import Label, Line

# White matter is at 1. Under the codes it is dimmed, so that their colours stand out.
ALIGNED, UNDER_CODES = Levels(1.25, 0.625), Levels(2.0, 1.0)
SPACE = " Millimetres are the template's."
REGION_TIP = "Rank the cohort on a region alone. Ctrl+click cells to choose your own."
# On a lower page the plots would leave the slices no room.
ROOM_FOR_PLOTS_PX = 450


class BrainCompare(QWidget):
    def __init__(self, pair: BrainPair) -> None:
        super().__init__()
        self._pair, self._reflecting = pair, False
        self._levelled: list[object] = [None, None]
        self.viewpoints = Viewpoint(), Viewpoint()
        self.views = [SliceView(each, pair.session.display) for each in self.viewpoints]
        self._sides = [Pending(view) for view in self.views]
        self.answer = Label(role="answer", wrap=True)
        tip = "Show or hide the edges and cells that the dissimilarity comes from"
        self.method = button("", tip, self._toggle_method, "link")
        top = row((self.answer, 1), self.method, margins=(10, 3, 4, 3), role="bar")
        top.setMinimumHeight(34)
        names = [
            f"{n}. {name.capitalize()}" if n else "Differences" for n, name in enumerate(STAGES)
        ]
        tip = "The answer, or the steps from a scan to its signature (, and .)"
        self.stage = Choice(tip, lambda index: pair.set_stage(list(STAGES)[index]), names)
        self.plane = Choice("The plane of both slices", self._choose_plane, PLANE_NAMES)
        self.level = Choice("The pyramid's level, with the width of its cells", pair.set_level)
        self.worst = button(
            "Worst cell", "Go to the next least alike cell (Shift+W)", pair.next_worst
        )
        self.region = Choice(REGION_TIP, self._choose_region)
        self._searching = row(Label("Search by", "muted"), self.region)
        self.region.setSizeAdjustPolicy(
            Choice.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.region.setMinimumContentsLength(12)
        self.region.view().setMinimumWidth(190)
        self.level.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        bar = toolbar(flow(self.stage, self.plane, self.level, self.worst, self._searching))
        self.caption, self.plots = Line(role="caption"), MatchPlots(pair)
        slices = row(*((side, 1) for side in self._sides), spacing=1)
        caption = column(self.caption, margins=(8, 3, 8, 0), role="panel")
        overlays = OverlayBar(self.viewpoints[0], pair.session.display, one_row=True)
        fill(self, top, bar, (slices, 1), caption, overlays, self.plots)
        for side, view in enumerate(self.views):
            view.viewpoint.moved.connect(partial(self._follow_cursor, side))
            view.clicked.connect(self._toggle_if_asked)
        pair.changed.connect(self._reflect)
        self._reflect()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_plots()

    def _show_plots(self) -> None:
        self.plots.setVisible(self._pair.shows_method and self.height() >= ROOM_FOR_PLOTS_PX)

    def _toggle_method(self) -> None:
        self._pair.set_stage("differences" if self._pair.shows_method else "codes")

    def _choose_plane(self, axis: int) -> None:
        for view in self.views:
            view.set_axis(axis)

    def _choose_region(self, index: int) -> None:
        regions = self._regions()
        self._pair.search([*regions.values(), self._pair.region][index])

    def _regions(self) -> dict[str, frozenset[int]]:
        """The regions to offer: the ventricles first, and none that is one side of another."""
        named = self._pair.matched.regions if self._pair.matched else {}
        names = [name for name in named if not name.startswith(("left ", "right "))]
        names.sort(key=lambda name: name != "ventricles")
        return {"Whole brain": frozenset()} | {capitalised(name): named[name] for name in names}

    def _toggle_if_asked(self) -> None:
        if QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier:
            self._pair.toggle_cell()

    def _to_template(self, side: int) -> Matrix | None:
        """From the shown volume's index to parts of the template's grid, if they are known."""
        volume, found = self.viewpoints[side].volume, self._pair.comparison
        aligned = self._pair.images(side).get("aligned")
        if not (volume and aligned and found):
            return None
        scale = np.diag([*(1 / np.array(aligned.grid.shape)), 1])
        scale[:3, 3] = 0.5 / np.array(aligned.grid.shape)
        if volume is not self._pair.scans[side].volume:
            return scale
        to_patient = found.affines[side] @ aligned.grid.affine
        return np.asarray(scale @ np.linalg.solve(to_patient, volume.grid.affine))

    def _follow_cursor(self, side: int) -> None:
        if not self._reflecting and (matrix := self._to_template(side)) is not None:
            self._pair.move_to((matrix @ (*self.viewpoints[side].cursor, 1))[:3])

    def _reflect(self) -> None:
        pair, matched = self._pair, self._pair.matched
        self._reflecting = True
        for side, viewpoint in enumerate(self.viewpoints):
            self._show_side(side) if pair.scans else viewpoint.show(None)
        self._reflecting = False
        self.stage.reflect(list(STAGES).index(pair.stage))
        self.caption.setText(f"{STAGES[pair.stage]}.{'' if pair.stage == 'original' else SPACE}")
        found = pair.comparison if pair.is_mapped else None
        self.answer.setText(found.summary if found else "Comparing…")
        self.method.setText("Back to the differences" if pair.shows_method else "How it is matched")
        for part in (self.level, self.worst):
            part.setVisible(pair.shows_method)
        self._show_plots()
        self.worst.setEnabled(matched is not None)
        self._searching.setVisible(pair.cohorts.cohort.kind == "brain")
        if matched:
            names = (f"Level {at.level}: {at.cell_mm:.0f} mm" for at in matched.levels)
            self.level.reflect(pair.level, names)
            regions = self._regions()
            if pair.region not in regions.values():
                regions["Chosen cells"] = pair.region
            self.region.reflect(list(regions.values()).index(pair.region), regions)

    def _dress(self, side: int, image: Volume | None) -> Volume | None:
        """Mark a stage's image as its scan is marked: synthetic, or unsure of left and right."""
        shown, scan = self.viewpoints[side].volume, self._pair.scans[side].volume
        if image is None or image is scan:
            return image
        marks = scan is not None and scan.synthetic, scan is not None and scan.sides_known
        if shown and shown.voxels is image.voxels and (shown.synthetic, shown.sides_known) == marks:
            return shown
        return replace(image, synthetic=marks[0], sides_known=marks[1])

    def _overlays(self, side: int, volume: Volume) -> list[Overlay]:
        pair, images = self._pair, self._pair.images(side)
        if (found := pair.comparison) is None:
            return []
        overlays: list[Overlay] = []
        if found.difference and not pair.shows_method:
            overlays.append(UnmatchedOverlay(found.difference.maps[side]))
        if pair.shows_method or pair.region:
            chosen = pair.level, pair.cell, pair.region
            overlays.append(Cells(found.matching, volume.grid.shape, *chosen, pair.shows_method))
        if pair.stage == "codes" and "codes" in images:
            overlays.append(Edges(images["codes"], images["filtered"], found.matching.codes))
        return overlays

    def _show_side(self, side: int) -> None:
        pair, viewpoint = self._pair, self.viewpoints[side]
        scan, images = pair.scans[side], pair.images(side)
        wanted = "aligned" if pair.stage in ("differences", "codes") else pair.stage
        stage = next((name for name in (wanted, "aligned", "original") if name in images), "")
        volume = self._dress(side, images.get(stage))
        overlays = self._overlays(side, volume) if volume and stage != "original" else []
        viewpoint.show(volume, overlays, scan.caption_as("AB"[side]))
        if volume and (volume, pair.stage) != self._levelled[side]:
            self._levelled[side] = volume, pair.stage
            if stage in ("aligned", "filtered"):
                viewpoint.set_levels(UNDER_CODES if pair.stage == "codes" else ALIGNED)
        if (matrix := self._to_template(side)) is not None:
            viewpoint.move_to(np.linalg.solve(matrix, (*pair.point, 1))[:3])
        if volume:
            self._sides[side].show_content()
        else:
            self._sides[side].show_answer(scan.reading, f"{scan.name} is not open")
