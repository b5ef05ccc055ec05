"""Plugs chest CT into the window."""

from gui.lung.compare_page import LungCompare
from gui.lung.comparing import Comparing
from gui.lung.density_section import DensitySection
from gui.lung.overlays import lung_overlays
from gui.lung.pair_sections import ChangeSection, DissimilaritySection, PairsSection
from gui.lung.tasks import measures_of
from gui.shell.exports import export_volume
from gui.shell.window import MainWindow


def add_lungs(window: MainWindow) -> None:
    session = window.session
    session.overlays_of["lung"] = lung_overlays
    comparing, density = Comparing(session), DensitySection(session)
    window.compare_page.add_page("lung", LungCompare(comparing))
    window.results.add(density, ["view"], 30)
    window.results.add(DissimilaritySection(comparing), ["compare"], 10)
    window.results.add(ChangeSection(comparing), ["compare"], 10)
    window.results.add(PairsSection(comparing), ["compare"], 20)

    def is_measured() -> bool:
        return bool(session.current and measures_of(session.current.analysed))

    def export_mask() -> None:
        if (scan := session.current) and scan.analysed and scan.volume:
            mask = scan.analysed.images["mask"].voxels
            export_volume(window, "Export the lung mask", "lung-mask", mask, scan.volume)

    for text, tip, run in (
        ("Densitometry…", "Save the density figures as CSV", density.export),
        ("Lung mask…", "Save the mask as NIfTI, on the scan's own grid", export_mask),
    ):
        window.commands.add("Export", text, tip, run, enabled=is_measured)
