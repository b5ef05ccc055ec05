"""The matplotlib figures that a result gives."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib import rcParams

from engine.api.cohorts.evaluation import evaluate
from engine.api.comparing import compare
from engine.api.measuring import measure
from engine.api.queries.searching import search
from engine.errors import InputError
from engine.report.figures import figure_of, figures_of
from tests.support.reports import one_slice


def test_a_measurement_shows_its_headline_and_its_hole_and_changes_no_setting():
    before, measures = dict(rcParams), measure(replace(one_slice(1), synthetic=True))
    figure = figure_of(measures)
    assert dict(rcParams) == before
    assert figure.canvas.manager is None
    assert measures.headline[1].text in figure.get_suptitle()
    assert "SYNTHETIC" in figure.get_suptitle()
    assert " ".join(figure.get_suptitle().split()).startswith(measures.answer[0])
    bars = [bar.get_width() for bar in figure_of(measures, "regions").axes[0].patches]
    assert bars == [measures.regions[n][measures.verdict.quote] for n in ("both", "right", "left")]
    rgb = figure.axes[0].images[0].get_array()
    _, columns = np.nonzero(np.minimum(rgb[..., 0], rgb[..., 2]) - rgb[..., 1] > 0.08)
    assert np.median(columns) > 0.6 * rgb.shape[1]  # The patient's left.
    right, left, _ = figure_of(measures, "histogram").axes[0].lines
    assert right.get_ydata()[:15].sum() == 0 < left.get_ydata()[:15].sum()
    with pytest.raises(InputError, match="slices, histogram"):
        figure_of(measures, "roc")


def test_a_comparison_shows_both_scans_with_a_line_for_each_pair():
    comparison = compare(one_slice(0), one_slice(1))
    figure = figure_of(comparison)
    assert [axes.get_title("left") for axes in figure.axes[:2]] == ["A: axial", "B: axial"]
    assert figure.get_suptitle().startswith("B has more holes in the left lung.")
    assert figure_of(comparison, "findings").axes[0].get_title("left") == "B, slice 1: more holes"
    assert len(figure.artists) == len(comparison.rows().rows)


def test_an_evaluation_has_figures_and_a_search_none(slices):
    assert list(figures_of(evaluate(slices.folder, "diagnosis"))) == [
        "results",
        "roc",
        "predictions",
    ]
    with pytest.raises(InputError, match="no figure"):
        figure_of(search(slices.folder, "case00"))
