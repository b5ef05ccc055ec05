"""What the results panel says of two brains."""

from engine.words import capitalised
from gui.brain.compare.state import BrainPair
from gui.shell.panels.results import Section
from gui.widgets.controls import column, row
from gui.widgets.pending import Pending
from gui.widgets.scale_bar import ScaleBar
from gui.widgets.table import Column, TableView
from gui.widgets.text import Label

STRUCTURE_COLUMNS = (
    Column("Structure"),
    Column("Difference"),
    Column(
        "No match\n%", ".0f", "The share of it that has no match in the other brain", "Unmatched %"
    ),
)
LEVEL_COLUMNS = (
    Column("Cell, mm", ".0f"),
    Column("Weight", ".3g", "What a match first made in cells of this size is worth"),
    Column("Unmatched", ".1%", "The edges that find no like edge in a cell of this size"),
    Column("Adds", ".3f", "Its part of the dissimilarity: what matched only in larger cells"),
)


class MatchSection(Section):
    """The dissimilarity on its scale, with sections for the `structures` and the `levels`."""

    def __init__(self, pair: BrainPair) -> None:
        self._pair = pair
        self._shown: object = None
        self.figure, self.reading = Label(role="figure"), Label(wrap=True)
        self.scale = ScaleBar("rescan")
        top = row(self.figure, (self.reading, 1), spacing=10)
        self.pending = Pending(column(top, self.scale, spacing=2), compact=True)
        super().__init__("Dissimilarity", self.pending)
        tip = "Where the brains differ most. Choose a row to go there."
        self.differing = TableView("structures", tip, fitted=True)
        self.differing.chosen.connect(pair.go_to_region)
        self.structures = Section("Differing most", self.differing, export=self.differing.export)
        self.table = TableView("levels", "The dissimilarity, from coarse to fine", fitted=True)
        self.table.chosen.connect(pair.set_level)
        self.levels = Section("Levels", self.table, export=self.table.export)
        pair.changed.connect(self._reflect)

    def _reflect(self) -> None:
        pair, found = self._pair, self._pair.comparison
        steps = [scan.obstacle.state for scan in pair.scans if scan.obstacle]
        self.setVisible(bool(pair.scans) and not {"failed", "cancelled"} & set(steps))
        self.structures.setVisible(bool(pair.scans and found and found.structures))
        self.levels.setVisible(bool(pair.scans and found and pair.shows_method))
        if found is None and pair.matching.state == "empty":
            self.pending.show_busy("Analysing both brains")
        elif found is None:
            self.pending.show_answer(pair.matching, "No matching")
        else:
            self.pending.show_content()
            if found is not self._shown:
                self._shown = found
                self._show()
            self.table.reflect(pair.level)
            self.table.notes = self.differing.notes = pair.session.notes_on_pair

    def _show(self) -> None:
        found = self._pair.comparison
        assert found
        self.figure.setText(f"{found.dissimilarity:.4f}")
        self.reading.setText(found.sentence)
        scale = found.matching.scale
        self.scale.setVisible(scale is not None)
        if scale:
            self.scale.show_value(found.dissimilarity, scale.rescan, scale.strangers)
        structures = [
            (capitalised(each.name), each.words(), each.unmatched_percent)
            for each in found.leading_structures
        ]
        self.differing.show_rows(STRUCTURE_COLUMNS, structures)
        levels = found.matching.levels
        rows = [(at.cell_mm, at.weight, at.unmatched_edges, at.dissimilarity) for at in levels]
        self.table.show_rows(LEVEL_COLUMNS, rows)
