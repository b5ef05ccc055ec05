import pytest

from tests.gui.cohort_driver import views_of
from tests.support.released_cohorts import released, released_figures


@pytest.mark.parametrize("name", ["brain", "shared"])
def test_the_workspace_scores_a_released_cohorts_member_as_it_did(launch, tmp_path, name):
    then, driver = released_figures(name), launch(released(name, tmp_path))
    views = views_of(driver)
    driver.click_row(views.list.table, 0)
    driver.settle()
    assert [card.id for card in views.neighbours.gallery.cards[:3]] == list(then["neighbours"])
    assert views.score.figure.text() == f"{then['score']['score']:.2f}"
    driver.click(views.shares.details_button)
    driver.click_row(views.shares.ranked, 0)
    driver.settle()
    assert len(views.shares.similar.cards) == 3
