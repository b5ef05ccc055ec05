from itertools import combinations

import pytest
from matplotlib import rcParams
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.backends.backend_pdf import PdfPages

from engine.cohort.store import open_cohort
from tests.support.reports import Pdf, cohort_of, one_slice, saved


@pytest.fixture(scope="session")
def slices(tmp_path_factory):
    """A cohort of twelve single slices, of which the odd ones are "COPD"."""
    root = tmp_path_factory.mktemp("slices")
    paths = [saved(root / f"case{index:02}.nii", one_slice(index)) for index in range(12)]
    diagnosis = ("healthy", "COPD")
    return open_cohort(cohort_of(root / "cohort", paths, lambda i: {"diagnosis": diagnosis[i % 2]}))


@pytest.fixture
def report(kinscan, tmp_path):
    """report(scan, *options) -> the PDF and the JSON."""

    def write(*arguments):
        run = kinscan("report", *arguments, "--out", tmp_path / "report.pdf", "--json")
        assert run.status == 0, run.err
        return Pdf.at(tmp_path / "report.pdf"), run.json

    return write


@pytest.fixture
def tidy_pages(monkeypatch):
    """Fails the test if, by matplotlib's own measure, text leaves the margins or meets text."""
    save = PdfPages.savefig

    def checked(pdf, figure):
        save(pdf, figure)
        figure.set_dpi(600)
        rcParams["text.hinting"] = "none"  # As in a PDF. The report's style restores it.
        renderer, mm = RendererAgg(1, 1, 600), 600 / 25.4
        texts = [text for text in figure.axes[0].texts if text.get_text()]
        boxes = [(text.get_text(), text.get_window_extent(renderer)) for text in texts]
        for text, box in boxes:
            assert 14.7 < box.x0 / mm < box.x1 / mm < 195.3, text
            assert 8 < box.y0 / mm < box.y1 / mm < 289, text
        boxes += [("a chart", axes.get_tightbbox(renderer)) for axes in figure.axes[1:]]
        boxes = [(text, box.padded(-0.3 * mm)) for text, box in boxes]
        for (first, a), (second, b) in combinations(boxes, 2):
            assert not a.overlaps(b), (first, second)

    monkeypatch.setattr(PdfPages, "savefig", checked)
