"""The page layout, with no scan behind it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rcParams

from engine.report.blocks import Beside, Either, Heading, Table, Text, Tiles, Warnings
from engine.report.lettering import BODY
from engine.report.page import Frame, Room, Sheet, write_pages
from engine.report.picture_blocks import Legend, Pictures
from engine.report.pictures import Key, Picture
from tests.support.reports import Pdf

FRAME = Frame("Title", "reference", "footer", "STAMP")
AWKWARD = ["=1+1", "<b>x</b>", r"$\frac$", "$x$", "Эмфизема", "εμφύσημα", "肺气肿", "(a\\"]


def written(tmp_path, *sections, wanted=2):
    pages = write_pages(tmp_path / "out.pdf", FRAME, sections, wanted)
    pdf = Pdf.at(tmp_path / "out.pdf")
    assert len(pdf.pages) == pages
    return pdf


@given(st.text("iW é肺\n", max_size=120), st.floats(5, 80))
def test_wrapping_drops_nothing_and_fits(text, width_mm):
    lines = BODY.wrap(text, width_mm)
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert max(map(BODY.width_mm, lines)) <= width_mm + 1e-3


@pytest.mark.usefixtures("tidy_pages")
def test_text_stays_text_on_an_a4_page_whatever_the_user_s_matplotlibrc(tmp_path, monkeypatch):
    monkeypatch.setitem(rcParams, "savefig.bbox", "tight")
    pdf = written(tmp_path, [Table(["label"], [[label] for label in AWKWARD])])
    assert all(label in pdf.text for label in AWKWARD)
    size_mm = np.array(pdf.reader.pages[0].mediabox[2:], float) * 25.4 / 72
    assert size_mm == pytest.approx([210, 297], abs=0.1)


@pytest.mark.usefixtures("tidy_pages")
def test_long_text_wraps_in_every_block_and_runs_on_to_more_pages(tmp_path):
    long = "§" * 130 + " 肺气肿WWW" * 12 + " word" * 25
    blocks = [
        Heading(long),
        Tiles([("1", long), ("2", long)]),
        Warnings([long] * 6),
        Table([long, "b"], [["a", long], [long, long]]),
        Beside([[Text(long)], [Legend([Key(long, ["red"]), Key(long, ["red", "blue"])])]], (1, 1)),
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
    choice = Either([Text("roomy")] * 30, [Text("tight")])
    assert "roomy" in written(tmp_path, [choice], wanted=1).text
    assert "roomy" not in written(tmp_path, [Text("filler")] * 30, [choice], wanted=1).text


def test_a_picture_keeps_its_aspect_and_its_scale_bar_is_true():
    sheet, picture = Sheet(), Picture(np.zeros((100, 200, 3), np.float32), "", width_mm=300)
    (strip,) = Pictures([picture], 1).strips(Room(90))
    strip.draw(sheet, 15, 30)
    assert sheet.axes.images[0].get_extent() == pytest.approx([15, 105, 75, 30])
    assert sheet.axes.texts[-1].get_text() == "5 cm"
    assert sheet.axes.patches[-1].get_width() == pytest.approx(90 * 50 / 300)
