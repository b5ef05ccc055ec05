"""The drawing of the whole matching, under the choice of its measure and its filters."""

from PySide6.QtWidgets import QWidget

from engine.report.colours import COST_COLOURS
from gui.lung.compare.picture import MatchingPicture
from gui.lung.compare.state import COST_FILTERS, MEASURES, Comparing
from gui.theme import CHOSEN
from gui.widgets.controls import Choice, fill, row
from gui.widgets.legend import Key, Legend
from gui.widgets.text import Line, set_tip

LEAST_LIST_PX = 90


class MatchingBand(QWidget):
    def __init__(self, comparing: Comparing) -> None:
        super().__init__()
        self._comparing = comparing
        self.picture, self.legend = MatchingPicture(comparing), Legend()
        self.measures = Choice(
            "How the costs of the regions add up to a dissimilarity",
            lambda index: comparing.use_measure(list(MEASURES)[index]),
            (measure.title for measure in MEASURES.values()),
        )
        self.places = Choice("Keep to the pairs with a region in this lobe", self._filter)
        self.places.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        self.costs = Choice("Keep to the costliest pairs", self._filter, COST_FILTERS)
        self.caption = Line("Lines join like tissue.", "caption")
        lists = self.measures, self.places, self.costs
        for each in lists:
            each.setMinimumWidth(LEAST_LIST_PX)
        choices = row(*lists, None, margins=(8, 2, 8, 2), role="bar")
        notes = row(self.legend, (self.caption, 1), margins=(8, 1, 8, 1), role="panel")
        fill(self, choices, (self.picture, 1), notes)
        comparing.changed.connect(self._reflect)

    def _filter(self, index: int) -> None:
        place = [None, *self._comparing.places][self.places.currentIndex()]
        self._comparing.filter(place, COST_FILTERS[self.costs.currentText()])

    def _reflect(self) -> None:
        state = self._comparing
        place, share = state.filters
        self.measures.reflect(list(MEASURES).index(state.measure))
        names = ["Everywhere", *(name.capitalize() for name in state.places)]
        self.places.reflect([None, *state.places].index(place), names)
        self.costs.reflect(list(COST_FILTERS.values()).index(share))
        self.places.setVisible(len(state.places) > 1)
        ramp = Key("Cost 0", COST_COLOURS, f"{state.highest_cost:.2g}")
        self.legend.show_keys([ramp, Key("Chosen", CHOSEN, stroke="solid")])
        set_tip(self.caption, MEASURES[state.measure].caption)
