"""The page layout, with no scan behind it."""

import numpy as np
import pytest

from engine.report.layout.blocks import (
    Beside,
    Shrinkable,
    Text,
    TextTable,
    Tiles,
    Warnings,
    heading,
)
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Letterhead, write_pages
from engine.report.layout.text import markup
from engine.report.pictures.slices import LegendEntry, Picture
from tests.support.reports import Pdf, operations, text_boxes_mm

FRAME = Letterhead("Title", "reference", "footer", "STAMP")
AWKWARD = ["=1+1", "<b>x</b>", r"$\frac$", "$x$", "Эмфизема", "εμφύσημα", "肺气肿", "(a\\"]
AWKWARD += ["폐기종", "はいきしゅ", "&amp; R&D", "<img src='x'/>", "a < b"]


def written(tmp_path, *sections, wanted=2):
    with (tmp_path / "out.pdf").open("wb") as file:
        pages = write_pages(file, FRAME, sections, wanted)
    pdf = Pdf.at(tmp_path / "out.pdf")
    assert len(pdf.pages) == pages
    pdf.check_tidy()
    return pdf


def test_text_stays_text_in_every_block_on_an_a4_page(tmp_path):
    blocks = [
        TextTable(["label"], [[label] for label in AWKWARD]),
        Legend([LegendEntry(label, ["red"]) for label in AWKWARD]),
        Warnings(AWKWARD),
        *map(heading, AWKWARD),
    ]
    pdf = written(tmp_path, blocks)
    assert [pdf.text.count(label) for label in AWKWARD] == [4] * len(AWKWARD)
    size_mm = np.array(pdf.reader.pages[0].mediabox[2:], float) * 25.4 / 72
    assert size_mm == pytest.approx([210, 297], abs=0.1)


def test_hebrew_and_arabic_run_from_the_right_and_arabic_letters_join():
    assert markup("a אב גד b") == "a דג בא b"
    # Reh alone, then yeh with hamza in its initial form and teh marbuta in its final one.
    assert markup("رئة") == "\ufe94\ufe8b\u0631"


def test_a_cell_or_a_warning_that_is_longer_than_a_page_loses_nothing(tmp_path):
    long = "§§§§§§§§§ " * 1100
    pdf = written(tmp_path, [Warnings([long]), TextTable(["a", "b"], [["c", long]])])
    assert pdf.text.count("§") == 2 * long.count("§")


def test_long_text_wraps_in_every_block_and_runs_on_to_more_pages(tmp_path):
    long = "§" * 130 + " 肺气肿WWW" * 12 + " word" * 25
    blocks = [
        heading(long),
        Tiles([("1", long), ("2", long)]),
        Warnings([long] * 6),
        TextTable([long, "b"], [["a", long], [long, long]]),
        Beside(
            [
                [Text(long)],
                [Legend([LegendEntry(long, ["red"]), LegendEntry(long, ["red", "blue"])])],
            ],
            (1, 1),
        ),
        Beside([[Text(long)] * 12, [Text(long)]], (1, 1)),
    ]
    pdf = written(tmp_path, blocks, wanted=1)
    assert pdf.text.count("§") == 130 * 29
    assert len(pdf.pages) > 1
    for number, page in enumerate(pdf.pages, 1):
        assert f"Page {number} of {len(pdf.pages)}" in page
        assert "STAMP" in page
        assert "footer" in page


def test_blocks_shrink_only_to_save_a_page(tmp_path):
    choice = Shrinkable([Text("roomy")] * 30, [Text("tight")])
    assert "roomy" in written(tmp_path, [choice], wanted=1).text
    assert "roomy" not in written(tmp_path, [Text("filler")] * 30, [choice], wanted=1).text


def test_a_picture_keeps_its_aspect_and_its_scale_bar_is_true(tmp_path):
    picture = Picture(np.zeros((100, 200, 3), np.float32), "", width_mm=300)
    pdf = written(tmp_path, [Pictures([picture], 2)])
    drawn = list(operations(pdf.reader.pages[0]))
    ((width, height),) = [matrix.diagonal()[:2] for name, _, matrix in drawn if name == b"Do"]
    bar = [arguments[2] for name, arguments, _ in drawn if name == b"re"][-1]
    assert width == pytest.approx(2 * height)
    assert "5 cm" in pdf.text
    assert bar == pytest.approx(width * 50 / 300, abs=0.01)


def test_a_chart_s_marks_lie_at_their_ticks(tmp_path):
    line = Marks("line", [-20, 60], [0.1, 0.3])
    page = written(tmp_path, [Chart(60, [line], "x", "y")]).reader.pages[0]
    # The letterhead's two rules come first.
    ends = [[*xy, 1] @ matrix for name, xy, matrix in operations(page) if name == b"l"]
    middles = {text: np.reshape(box, (2, 2)).mean(axis=0) for text, box in text_boxes_mm(page)}
    expected = middles[b"60"][0], middles[b"0.3"][1]
    assert ends[2][:2] * 25.4 / 72 == pytest.approx(expected, abs=0.3)
