"""A T1's named structures in the results panel: their volumes, centiles and curves."""

from collections.abc import Iterator
from datetime import date
from functools import partial

import pyqtgraph as pg
from PySide6.QtGui import QRegularExpressionValidator

from engine.api.brain.measures import CURVE_CENTILES, BrainMeasures, StructureVolume, person_in
from engine.words import capitalised
from gui.brain.answers import ScanAnswers
from gui.brain.labels import LabelOverlay, LabelTree, StructureRow
from gui.brain.tasks import Measured, measure_structures
from gui.cohort.state import OpenCohort
from gui.shell.exports import export_volume
from gui.shell.filing import export_dicom, is_dicom
from gui.shell.panels.results import Section
from gui.state.display import HEAT_MAP, LABELS
from gui.state.jobs import Answer
from gui.state.scan import OpenScan
from gui.theme import ACCENT, CHOSEN, faded
from gui.widgets.controls import Choice, button, column, row
from gui.widgets.forms import text_field
from gui.widgets.legend import Key
from gui.widgets.pending import Pending
from gui.widgets.plot import Plot
from gui.widgets.table import export_table
from gui.widgets.text import Label, Notes

STRUCTURES = "Structures"
SEXES = {"Sex unknown": None, "Female": "F", "Male": "M"}
DAYS_A_YEAR = 365.25


class StructuresSection(Section):
    def __init__(self, cohort: OpenCohort) -> None:
        self._cohort, self._window, self._session = cohort, cohort.window, cohort.session
        self._answers = ScanAnswers[Measured](
            self._session.jobs, "analysis", lambda scan: self._reflect()
        )
        self._listed: OpenScan | None = None
        self._shown: tuple[object, ...] = ()
        self.measures: BrainMeasures | None = None
        self._volumes: dict[str, StructureVolume] = {}
        self.age = text_field("The person’s age at the scan, for the centiles", hint="years")
        self.age.setValidator(QRegularExpressionValidator(r"((1[01]|\d)?\d(\.\d{0,2})?)?"))
        self.age.editingFinished.connect(self._set_person)
        self.sex = Choice("The person’s sex, for the centiles", self._set_person, SEXES)
        self.figures = [(Label(role="figure"), Label(role="caption")) for _ in range(3)]
        self.tree = LabelTree(self._window)
        self.tree.chosen.connect(self._draw_curves)
        self.about, self.sentence = Label(wrap=True), Label(role="caption", wrap=True)
        self.plot, self.notes = Plot("Centiles", x="Age, years", y="mL"), Notes()
        self.plot.setFixedHeight(190)
        self.exports = [
            button("Labels…", "Save them on the scan’s own grid", self._save_labels, "link"),
            button("Volumes…", "Save every structure’s figures as CSV", self._save_table, "link"),
            button("DICOM…", "Save both in a DICOM scan’s own study", self._save_dicom, "link"),
        ]
        self.pending = Pending(
            column(
                row(*(column(*tile, None, spacing=0) for tile in self.figures)),
                row(Label("Age", "muted"), (self.age, 1), (self.sex, 2)),
                self.tree,
                self.about,
                self.plot,
                self.sentence,
                self.notes,
                row(Label("Save", "muted"), *self.exports, None, spacing=0),
            ),
            compact=True,
        )
        super().__init__(STRUCTURES, self.pending)
        self._session.changed.connect(self._reflect)
        self._session.display.changed.connect(self._reflect)
        self._reflect()

    @property
    def scan(self) -> OpenScan | None:
        return self._session.current_brain

    def _reflect(self) -> None:
        scan, current = self.scan, self._session.current
        self._answers.prune(lambda other: other is scan)
        answer = self._answers.of(scan)
        if scan and not answer and self._session.workspace == "view":
            answer = self._ask(scan)
        step = answer or (current.analysing if current else None)
        # After an edit the old figures stay, greyed, so that the panel does not blink.
        if not (current is self._listed and step and step.state in ("empty", "busy")):
            self._listed = None
        self.setVisible(bool(scan or self._listed))
        self.pending.setEnabled(self._listed is None)
        if scan and answer and not self._listed and self._session.workspace == "view":
            self.exports[-1].setEnabled(is_dicom(scan))
            self.pending.show_answer(answer, "No structures")
            if answer.value:
                self._listed = scan
                self._show(scan, answer.value)

    def _ask(self, scan: OpenScan) -> Answer[Measured]:
        analysed = scan.analysed
        assert analysed
        assert scan.volume
        scan.person = scan.person or self._known_person(scan)
        found = analysed.signature, analysed.recipe
        task = partial(measure_structures, scan.volume, scan.source.mask, *found)
        return self._answers.ask(scan, f"Finding the structures of {scan.name}", task)

    def _known_person(self, scan: OpenScan) -> tuple[float | None, str | None]:
        """The age and sex that the cohort's table gives, or else the scan's own file."""
        member, labels = self._cohort.member_of(scan), {}
        if scan.loaded and (who := scan.loaded.identity):
            labels["sex"] = who.sex
            if who.birth_date and who.study_date:
                lived = date.fromisoformat(who.study_date) - date.fromisoformat(who.birth_date)
                labels["age"] = f"{lived.days / DAYS_A_YEAR:.1f}"
        return person_in(labels | dict(member.labels if member else {}))

    def _set_person(self, change: object = None) -> None:
        if scan := self.scan:
            scan.person = (
                float(self.age.text()) if self.age.text() else None,
                SEXES[self.sex.currentText()],
            )
            self._reflect()

    def _show(self, scan: OpenScan, found: Measured) -> None:
        is_covered = any(self._session.shows_overlay(scan, name) for name in (HEAT_MAP, LABELS))
        age, sex = scan.person or (None, None)
        if (wanted := (found[0], age, sex, is_covered)) == self._shown:
            return
        if self._shown[:1] != wanted[:1]:
            self._leave_the_middle(found)
        self._shown, self.measures = wanted, found[0].for_person(age, sex)
        self.age.setText("" if age is None else f"{round(age, 2):g}")
        self.sex.reflect(list(SEXES.values()).index(sex))
        measures = self.measures
        for figure, (value, name) in zip(measures.headline, self.figures, strict=True):
            value.setText(figure[0])
            name.setText("\n".join(figure[1:]))
        self.sentence.setText(measures.centile_sentence)
        self.notes.say(note for note in measures.warnings if note not in scan.warnings)
        deep = measures.total("deep grey matter").labels if is_covered else ()
        overlay = LabelOverlay(STRUCTURES, measures.labels.voxels, measures.legend, deep)
        self.tree.attach(scan, overlay, found[1])
        header = ["Structure", "mL", *([] if measures.withheld else ["Centile"])]
        self.tree.show_rows(header, list(self._rows(measures)))
        self._draw_curves()
        scan.set_overlay(overlay)

    def _leave_the_middle(self, found: Measured) -> None:
        """Go from the scan's middle, often the face, to the thalamus, unless the user has moved."""
        (measures, middles_zyx), viewpoint = found, self._window.view_page.viewpoint
        is_unmoved = viewpoint.cursor == tuple(n // 2 for n in measures.labels.grid.shape)
        if is_unmoved and (middle := middles_zyx.get(measures.total("thalamus").labels[0])):
            viewpoint.move_to(middle)

    def _rows(self, measures: BrainMeasures) -> Iterator[StructureRow]:
        def line(volume: StructureVolume, children: tuple[StructureRow, ...] = ()) -> StructureRow:
            title, centile = capitalised(volume.title), volume.centile_text
            self._volumes[title] = volume
            cells = [volume.ml_text, *([] if measures.withheld else [centile])]
            colour = measures.legend[volume.label].colour if volume.label else ""
            return StructureRow(title, volume.labels, cells, colour, children, volume.is_unusual)

        for group in measures.groups:
            members = [one for one in measures.structures if one.group == group.name]
            yield line(group, tuple(map(line, members)) if len(members) > 1 else ())

    def _draw_curves(self) -> None:
        if (measures := self.measures) is None:
            return
        current = self.tree.current
        volume = self._volumes[current.title] if current else measures.total("hippocampus")
        self.about.setText(volume.sentence)
        curves = measures.curves(volume)
        self.plot.setVisible(curves is not None)
        if curves is None:
            return
        ages, lines_ml = curves
        self.plot.item.clear()
        self.plot.title.setText(capitalised(volume.title))
        drawn = [pg.PlotCurveItem(ages, line_ml) for line_ml in lines_ml]
        for low, high in ((drawn[0], drawn[-1]), (drawn[1], drawn[-2])):
            self.plot.item.addItem(pg.FillBetweenItem(low, high, faded(ACCENT, 0.2)))
        self.plot.curve(ages, lines_ml[len(lines_ml) // 2], ACCENT, width_px=1.5)
        dot = pg.ScatterPlotItem([measures.age], [volume.ml], size=9, brush=CHOSEN, pen=None)
        self.plot.item.addItem(dot)
        bands = f"Centiles {', '.join(map(str, CURVE_CENTILES))}"
        self.plot.legend.show_keys([Key("This scan", CHOSEN), Key(bands, ACCENT)])

    def _save_labels(self) -> None:
        if self.measures:
            labels, edited = self.measures.labels, bool(self.measures.edits)
            export_volume(
                self._window,
                "Export structures",
                "structures",
                labels.voxels,
                labels,
                edited=edited,
            )

    def _save_dicom(self) -> None:
        if self.measures and self.scan:
            export_dicom(self._window, self.scan, self.measures)

    def _save_table(self) -> None:
        if self.measures:
            export_table(self._window, "structures", self.measures.rows())
