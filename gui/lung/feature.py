"""Plugs chest CT into the window."""

from functools import partial
from weakref import WeakSet

from engine.api.chest.images import LOBE, SIDE, Codes, LungImages
from engine.planes import SAGITTAL, has_plane
from gui.lung.answer_bar import AnswerBar
from gui.lung.compare.page import MatchingPage
from gui.lung.compare.sections import DissimilaritySection, FlowsSection, PairsSection
from gui.lung.compare.state import Comparing
from gui.lung.density_section import DensitySection
from gui.lung.overlays import lung_overlays
from gui.lung.solid.feature import add_solid_view
from gui.shell.exports import export_volume
from gui.shell.window import MainWindow
from gui.slices.viewpoint import Viewpoint
from gui.state.display import HEAT_MAP
from gui.state.loading import lungs_of
from gui.widgets.table import export_table


def add_lungs(window: MainWindow) -> None:
    session = window.session

    def images() -> LungImages | None:
        return lungs_of(session.current.analysed) if session.current else None

    def export_figures() -> None:
        if measures := density.measures:
            export_table(window, "densitometry", measures.rows())

    def export_matches() -> None:
        if match := comparing.match:
            table = match.comparison.rows(comparing.measure)
            export_table(window, "matches", table, session.notes_on_pair)

    def export_labels(name: str, label_of: Codes) -> None:
        if (scan := session.current) and (found := images()) and found.painted:
            codes = found.painted.codes
            export_volume(
                window,
                f"Export the {name}",
                name,
                codes,
                found.mask,
                label_of,
                edited=scan.is_edited,
            )

    def note_new_lungs() -> None:
        if (found := images()) and found not in in_view:
            in_view.clear()
            in_view.add(found)
            _leave_the_midline(window.view_page.viewpoint, found)

    in_view: WeakSet[LungImages] = WeakSet()
    session.changed.connect(note_new_lungs)
    comparing, density = Comparing(session), DensitySection(session, export_figures)
    session.overlays_of["lung"] = lambda scan, analysed: lung_overlays(
        scan, analysed, density.threshold.value(), partial(session.shows_overlay, scan, HEAT_MAP)
    )
    window.view_page.header.box.addWidget(AnswerBar(session))
    add_solid_view(window, density.threshold)
    window.compare_page.add_page("lung", MatchingPage(comparing))
    window.results.add(density, ["view"], 30)
    window.results.add(DissimilaritySection(comparing), ["compare"], 10)
    window.results.add(FlowsSection(comparing), ["compare"], 18)
    window.results.add(PairsSection(comparing, export_matches), ["compare"], 20)

    add = window.commands.add
    add(
        "Export", "Densitometry…", "Save the density figures as CSV", export_figures, enabled=images
    )
    add(
        "Export",
        "Lung mask…",
        "Save the mask as NIfTI, on the scan's own grid: 1 right, 2 left",
        lambda: export_labels("lung mask", SIDE),
        enabled=images,
    )
    add(
        "Export",
        "Lobes…",
        "Save the lobes as NIfTI: 1 to 3 right and 4 and 5 left, from the top down",
        lambda: export_labels("lobes", LOBE),
        enabled=lambda: (found := images()) and found.lobe_names,
    )


def _leave_the_midline(viewpoint: Viewpoint, lungs: LungImages) -> None:
    """Move the sagittal slice out of the spine and into a lung, unless the user has moved it."""
    (z, y, x), across = viewpoint.cursor, lungs.box[2]
    if x == lungs.mask.grid.shape[2] // 2 and has_plane(lungs.mask.grid, SAGITTAL):
        viewpoint.move_to((z, y, across.start + (across.stop - across.start) / 4))
