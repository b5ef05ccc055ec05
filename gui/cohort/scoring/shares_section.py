"""Where a score comes from: its reasons, its heat map, and what each part resembles."""

from collections.abc import Sequence
from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage

from engine.api.queries.score_result import Score
from engine.report.colours import SIGNED_COLOURS
from engine.words import capitalised
from gui.cohort.gallery import Gallery
from gui.cohort.scoring.placement import CohortPlacement
from gui.cohort.scoring.placement_tasks import ZERO_HEAT, Heat, write_heat
from gui.cohort.scoring.reason_list import ReasonList
from gui.cohort.scoring.score_section import cards_of
from gui.shell.exports import write_in_worker
from gui.shell.panels.results import Section
from gui.slices.overlays import Boxes, Overlay, Tint
from gui.state.display import HEAT_MAP, LABELS
from gui.state.scan import OpenScan
from gui.theme import CHOSEN, ramp
from gui.widgets.controls import button, column, row
from gui.widgets.dialogs import NIFTI, ask_output
from gui.widgets.legend import Key
from gui.widgets.pending import Pending
from gui.widgets.pictures import as_image
from gui.widgets.table import ROW_PX, Column, TableView, style_for
from gui.widgets.text import Label, signed

CHOSEN_REGION = "Chosen region"
# Even the hottest tissue must still be seen.
FULL_ALPHA = 220
LISTED_ROWS = 5


def _share_column(shares: Sequence[float]) -> Column:
    return Column(
        "Share", f"+z{style_for(shares, 3)}", "What it adds to the classifier's raw output"
    )


def _name_column(title: str) -> Column:
    """The window says "region" where the exports say "ROI"."""
    in_words = methodcaller("replace", "ROI", "region")
    return Column(capitalised(in_words(title)), key=title, as_words=in_words)


def heat_overlay(heat: Heat) -> Tint:
    """Return the heat map as a tint that is clear at zero, so that only what matters shows."""
    colours = ramp(SIGNED_COLOURS).copy()
    colours[:, 3] = np.interp(abs(np.arange(256) - ZERO_HEAT), (0, ZERO_HEAT), (0, FULL_ALPHA))
    key = Key("Lowers the score", SIGNED_COLOURS, "raises it")
    return Tint(HEAT_MAP, [key], lambda cut: cut.of(heat.codes), colours)


class SharesSection(Section):
    def __init__(self, placing: CohortPlacement) -> None:
        self._placing, self._window = placing, placing.cohort.window
        self._shown: Score | None = None
        self._ranked: list[int] = []
        self._painted: tuple[OpenScan, Heat] | None = None
        self._boxed: tuple[OpenScan, object, int] | None = None
        self.sum = TableView(
            "score-terms", "The raw output, and all that adds up to it", fitted=True
        )
        self.ranked = TableView("score-shares", "Largest share first. Choose one to go there.")
        self.ranked.setFixedHeight((LISTED_ROWS + 1) * ROW_PX + 6)
        self.ranked.chosen.connect(lambda rank: self.choose(self._ranked[rank]))
        tip = "The most similar regions in other subjects. Choose one to open its scan there."
        self.similar = Gallery(tip, self._patch_of, QSize(92, 84))
        self.similar.setFixedHeight(self.similar.card_height_px + 4)
        self.similar.chosen.connect(self._visit)
        self.likeness = Label(role="caption", wrap=True)
        self.pending = Pending(column(self.similar), compact=True)
        self.failure = Label(role="warning", wrap=True)
        self.typical, self.reasons = Label(role="caption", wrap=True), ReasonList(self.choose)
        tip = "Show or hide every share of the classifier's raw output"
        self.details_button = button("Details", tip, self._toggle_details, "link")
        self.details = column(self.ranked, self.sum)
        self.details.hide()
        hint = row((self.likeness, 1), self.details_button)
        parts = self.failure, self.typical, self.reasons, hint, self.pending, self.details
        super().__init__("Why this score", *parts, export=self.export)
        for view in self._window.view_page.views:
            view.clicked.connect(self._choose_at)
        placing.changed.connect(self._reflect)
        self._window.session.display.changed.connect(self._reflect)
        self._reflect()

    def choose(self, part: int) -> None:
        self._placing.choose_part(part)
        if self._shown and self._shown.places:
            self._window.view_page.viewpoint.move_to_mm(self._shown.places.centres_mm[part])

    def _toggle_details(self) -> None:
        self.details.setVisible(self.details.isHidden())

    def show_peak(self, heat: Heat) -> None:
        self._window.session.display.show_overlay(HEAT_MAP, True)
        self._window.view_page.viewpoint.move_to(heat.peak_zyx)
        self._choose_at(heat.peak_zyx)

    def export(self) -> None:
        """Save the heat map or, without an image, the ranked list."""
        painting, window = self._placing.painting, self._window
        if painting is None:
            return self.ranked.export()

        def write(path: Path) -> None:
            task = partial(write_heat, *painting, path, window.input_paths())
            write_in_worker(window, path, task, "analysis")

        return ask_output(self, "Export heat map", "heat-map", (NIFTI,), write)

    def _reflect(self) -> None:
        placing, scored = self._placing, self._placing.score.value
        self.setVisible(bool(scored and scored.explanation))
        if scored is not self._shown:
            self._shown = scored
            self._list(scored)
        part = placing.part if self._ranked else None
        self.ranked.reflect(None if part is None else self._ranked.index(part))
        self.failure.say(placing.heat.message if placing.heat.state == "failed" else "")
        self.pending.setVisible(part is not None)
        if part is None:
            self.likeness.setText("Click a slice to find similar regions.")
        else:
            self.likeness.setText("The most similar regions in labelled scans:")
            self.pending.show_answer(placing.similar, "No similar regions")
        found = placing.similar.value
        self.similar.show_cards(cards_of(placing, found.regions if found else ()))
        self.similar.redraw()
        self._overlay(part)

    def _list(self, scored: Score | None) -> None:
        self._ranked = []
        if not (scored and scored.explanation):
            return
        self.typical.setText(scored.typical_sentence)
        self.reasons.show_score(scored)
        self.ranked.notes = self.sum.notes = scored.warnings
        parts = scored.ranked_parts()
        self._ranked = [part - 1 for part, _, _ in parts]
        self.ranked.show_rows(
            [
                _name_column(scored.part_title),
                Column("Rank", "d", is_shown=False),
                _share_column([share for _, _, share in parts]),
            ],
            [(name, rank, share) for rank, (_, name, share) in enumerate(parts, 1)],
        )
        rows = [
            (
                name
                if figure is None
                else f"{name}: {signed(f'{figure:{style_for([figure], 3)}}')}",
                share,
            )
            for name, figure, share in scored.breakdown()
        ]
        self.sum.show_rows([_name_column("Term"), _share_column([row[1] for row in rows])], rows)

    def _overlay(self, part: int | None) -> None:
        scan, heat = self._placing.scan, self._placing.heat.value
        if scan and self._window.session.shows_overlay(scan, LABELS):
            heat = None
        wanted = (scan, heat) if scan and heat else None
        if wanted != self._painted:
            old, self._painted = self._painted, wanted
            _swap(HEAT_MAP, old and old[0], scan, heat_overlay(heat) if heat else None)
        places = self._shown.places if self._shown else None
        boxed = (scan, places, part) if scan and scan.analysed and part is not None else None
        if boxed != self._boxed:
            was, self._boxed, box = self._boxed, boxed, None
            if scan and scan.volume and places and part is not None:
                grid = scan.volume.grid
                centre = grid.patient_mm_to_index(places.centres_mm[[part]])
                size, keys = (
                    places.sizes_mm[part] / grid.spacing_mm,
                    [Key(CHOSEN_REGION, CHOSEN, stroke="solid")],
                )
                box = Boxes(CHOSEN_REGION, keys, centre, size, [CHOSEN], 0)
            _swap(CHOSEN_REGION, was and was[0], scan, box)

    def _choose_at(self, index_zyx: tuple[float, ...]) -> None:
        scan, places = self._placing.scan, self._shown.places if self._shown else None
        shown = self._window.session.display.look.shows(HEAT_MAP) and self._painted
        if shown and scan and scan.volume and places:
            self._placing.choose_part(
                places.part_at(scan.volume.grid.index_to_patient_mm(index_zyx))
            )

    def _patch_of(self, scan_id: str) -> QImage | None:
        patches = self._placing.patches.value or self._placing.patches.partial
        found = patches.get(scan_id) if isinstance(patches, dict) else None
        return None if found is None else as_image(found)

    def _visit(self, scan_id: str) -> None:
        found = self._placing.similar.value
        assert found
        near = next(near for near in found.regions if near.id == scan_id)
        cohort, viewpoint = self._placing.cohort, self._window.view_page.viewpoint
        if (scan := cohort.scan_of(scan_id)) is None:
            return

        def arrive() -> None:
            if scan.volume or cohort.session.current is not scan:
                cohort.session.changed.disconnect(arrive)
            if scan.volume and cohort.session.current is scan and near.centre_mm:
                viewpoint.move_to_mm(near.centre_mm)

        cohort.session.open(scan.source)
        cohort.session.changed.connect(arrive)
        arrive()


def _swap(name: str, old: OpenScan | None, new: OpenScan | None, overlay: Overlay | None) -> None:
    if old:
        old.remove_overlay(name)
    if new and overlay:
        new.set_overlay(overlay)
