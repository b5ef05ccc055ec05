"""Compare, for brains: both in template space, under the pyramid's cells."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from engine.api.brain_measures import capitalised
from engine.api.comparing import BrainComparison
from engine.levels import Levels
from engine.method import Matrix
from engine.planes import PLANE_NAMES
from engine.scans.volume import Volume
from gui.brain.overlays import Cells, edges_overlay
from gui.brain.pair import STAGES, BrainPair
from gui.brain.plots import MatchPlots
from gui.shell.results import Section
from gui.slices.overlay_bar import OverlayBar
from gui.slices.overlays import Overlay
from gui.slices.view import SliceView
from gui.slices.viewpoint import Viewpoint
from gui.widgets.controls import Choice, button, column, fill, row, toolbar
from gui.widgets.pending import Pending
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label, Line

# White matter is at 1. Under the codes it is dimmed, so that their colours stand out.
ALIGNED, UNDER_CODES = Levels(1.25, 0.625), Levels(2.0, 1.0)
SPACE = " Millimetres are the template's."
REGION_TIP = "Rank the cohort on a region alone. Ctrl+click cells to choose your own."


class BrainCompare(QWidget):
    def __init__(self, pair: BrainPair) -> None:
        super().__init__()
        self._pair, self._reflecting = pair, False
        self._levelled: list[object] = [None, None]
        self.viewpoints = Viewpoint(), Viewpoint()
        self.views = [SliceView(each, pair.session.display) for each in self.viewpoints]
        self._sides = [Pending(view) for view in self.views]
        names = [f"{number}. {name.capitalize()}" for number, name in enumerate(STAGES, 1)]
        tip = "The steps from a scan to its signature (, and .)"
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
        bar = toolbar(self.stage, self.plane, self.level, self.worst, None, self._searching)
        self.caption, self.plots = Line(role="caption"), MatchPlots(pair)
        slices = row(*((side, 1) for side in self._sides), spacing=1)
        caption = column(self.caption, margins=(8, 3, 8, 0), role="panel")
        overlays = OverlayBar(self.viewpoints[0], pair.session.display)
        fill(self, bar, (slices, 1), caption, overlays, self.plots)
        for side, view in enumerate(self.views):
            view.viewpoint.moved.connect(partial(self._follow_cursor, side))
            view.clicked.connect(self._toggle_if_asked)
        pair.changed.connect(self._reflect)
        self._reflect()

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
        self.worst.setEnabled(matched is not None)
        self._searching.setVisible(pair.cohorts.cohort.kind == "brain")
        if matched:
            levels = range(len(matched.levels))
            names = (f"Level {at}: {matched.side_mm / 2**at:.0f} mm" for at in levels)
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

    def _show_side(self, side: int) -> None:
        pair, viewpoint = self._pair, self.viewpoints[side]
        scan, images, matched = pair.scans[side], pair.images(side), pair.matched
        wanted = "aligned" if pair.stage == "codes" else pair.stage
        stage = next((name for name in (wanted, "aligned", "original") if name in images), "")
        volume = self._dress(side, images.get(stage))
        overlays: list[Overlay] = []
        if volume and matched and stage != "original":
            overlays.append(Cells(matched, volume.grid.shape, pair.level, pair.cell, pair.region))
            if pair.stage == "codes" and "codes" in images:
                overlays.append(edges_overlay(images["codes"], matched.codes))
        viewpoint.show(volume, overlays, scan.alias or f"{'AB'[side]}: {scan.name}")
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


class MatchSection(Section):
    def __init__(self, pair: BrainPair) -> None:
        self._pair = pair
        self._shown: object = None
        self.figure = Label(role="figure")
        caption = Label(BrainComparison.sentence, "caption", wrap=True)
        self.pending = Pending(row(self.figure, (caption, 1), spacing=10), compact=True)
        super().__init__("Dissimilarity", self.pending)
        self.table = TableView("levels", "The pyramid match kernel, level by level", fitted=True)
        self.table.chosen.connect(pair.set_level)
        self.levels = Section("Levels", self.table, export=self.table.export)
        pair.changed.connect(self._reflect)

    def _reflect(self) -> None:
        pair, matched = self._pair, self._pair.matched
        self.setVisible(bool(pair.scans))
        self.levels.setVisible(bool(pair.scans and matched))
        if matched is None and pair.matching.state == "empty":
            self.pending.show_busy("Analysing both brains")
        elif matched is None:
            self.pending.show_answer(pair.matching, "No matching")
        else:
            self.pending.show_content()
            if matched is not self._shown:
                self._shown = matched
                self.figure.setText(f"{matched.dissimilarity:.4f}")
                columns = [
                    Column("Level", "d"),
                    Column("Weight", ".3g", "What a match first made at this level is worth"),
                    Column("Gained", ",.0f", "Matches that the next finer level did not make"),
                    Column("Similarity", ".4f", "Weighted and normalised"),
                ]
                rows = [
                    (at.level, at.weight, at.new_matches, at.similarity) for at in matched.levels
                ]
                self.table.show_rows(columns, rows)
            self.table.reflect(pair.level)
