import numpy as np
import pytest
from PySide6.QtCore import QPointF
from scipy.optimize import linear_sum_assignment

from engine.api.chest_images import HOLES, TISSUE
from gui.lung.compare_page import LungCompare
from gui.lung.density_section import DensitySection
from gui.lung.pair_sections import ChangeSection, DissimilaritySection, PairsSection


@pytest.fixture
def user(launch, small):
    return launch(small.healthy, small.diseased)


def assert_slices_show(page, pair):
    match = page.comparing.match
    assert page.comparing.chosen == tuple(pair)
    for side, (view, bag) in enumerate(zip(page.matching.views, match.pictures, strict=True)):
        assert abs(view.index - bag.centres_zyx[pair[side], 0]) <= 0.5 + 1e-6
        drawn = page.matching.histograms.curves[0][side].getData()[1]
        own = (match.comparison.matching.a, match.comparison.matching.b)[side]
        assert drawn / drawn.sum() == pytest.approx(own.histograms[pair[side], 0], abs=1e-4)


def test_the_window_shows_the_optimal_matching_that_the_command_gives(user, small, kinscan):
    page, section = user.find(LungCompare), user.find(DissimilaritySection)
    costs, pairs = page.comparing.match.costs, page.comparing.pairs
    assert costs[*pairs.T].sum() == pytest.approx(costs[linear_sum_assignment(costs)].sum())
    expected = kinscan("compare", small.healthy, small.diseased, "--json").json["dissimilarity"]
    assert float(section.value.text()) == pytest.approx(expected, rel=0.01)
    assert section.scale.isVisible()
    assert "Quote" in section.verdicts[1].text()
    assert user.window.badge.isVisible()


def test_a_line_a_node_a_row_a_box_and_a_key_each_take_both_slices_to_a_pair(user):
    page = user.find(LungCompare)
    picture, match, pairs = page.matching.picture, page.comparing.match, page.comparing.pairs
    nodes = [picture.nodes(match, side)[pairs[:, side]] for side in range(2)]
    heights = (nodes[0][:, 1] + nodes[1][:, 1]) / 2
    heights[0] = np.inf
    top = heights.argmin()
    user.click(picture, QPointF(*(nodes[0][top] + nodes[1][top]) / 2))
    assert_slices_show(page, pairs[top])

    lowest = nodes[1][:, 1].argmax()
    user.click(picture, QPointF(*nodes[1][lowest]))
    assert_slices_show(page, pairs[lowest])

    user.click_row(user.find(PairsSection).table, 7)
    assert_slices_show(page, pairs[7])
    user.press("Down", picture)
    assert_slices_show(page, pairs[8])
    assert user.find(PairsSection).table.current == 8

    view, centre = page.matching.views[0], match.pictures[0].centres_zyx[pairs[3, 0]]
    user.wheel(view, round(centre[0]) - view.index)
    user.click(view, view.to_screen(centre))
    assert_slices_show(page, pairs[3])


def test_each_measure_draws_its_own_pairs(user):
    page, table = user.find(LungCompare), user.find(PairsSection).table
    costs, picture = page.comparing.match.costs, page.matching.picture
    user.press("Down", page.measures)
    assert len(table.rows) == sum(costs.shape)
    user.press("Down", page.measures)
    assert [row[2] for row in table.rows] == [max(costs.min(0).max(), costs.min(1).max())]
    user.press("Down", page.measures)
    assert len(table.rows) == costs.size
    frame = picture.matrix_frame()
    user.click(picture, frame.topLeft() + QPointF(20.5, 5.5) * frame.width() / len(costs))
    assert_slices_show(page, (5, 20))


def test_follow_up_links_the_lungs_and_gives_the_change(launch, small):
    user = launch(small.healthy, small.later)
    page = user.find(LungCompare)
    user.click(page.tabs, page.tabs.tabRect(1).center())
    a, b = page.follow_up.views
    user.wheel(a, 5)
    assert b.index == pytest.approx(a.index, abs=1)
    user.press("Space", page.follow_up.link)
    user.wheel(b, 4)
    user.press("Space", page.follow_up.link)
    user.wheel(a, -9)
    assert b.index - a.index == pytest.approx(4, abs=1)
    user.settle()
    before, after = (scan.analysed.signature.facts.figures for scan in user.session.pair)
    assert after["ra950"] > before["ra950"] + 2
    assert user.find(ChangeSection).table.rows[1][3] == f"{after['ra950'] - before['ra950']:+.1f}"


def test_follow_up_says_why_two_kernels_are_not_comparable(launch, real):
    user = launch(real("lung/petctdx-a0001"), series=["2", "3"])
    user.press("Right", user.find(LungCompare).tabs)
    section = user.settle().find(ChangeSection)
    assert "Not comparable\nThe kernels differ: L and B." in user.text(section)
    assert [row[3] for row in section.table.rows] == [None] * 4
    sharp = user.session.pair[0].analysed
    holes = np.isin(TISSUE[sharp.measures.images.painted.codes], HOLES)
    painted = holes.sum() / np.count_nonzero(sharp.images["mask"].voxels)
    assert 100 * painted == pytest.approx(
        sharp.signature.facts.figures["ra950_normalised"], abs=0.1
    )
    user.session.show("view")
    figures, shown = sharp.signature.facts.figures, user.settle().find(DensitySection).figures[1]
    assert abs(figures["pd15_normalised"] - figures["pd15"]) > 10
    assert shown.text() == f"−{-figures['pd15_normalised']:.0f}"
