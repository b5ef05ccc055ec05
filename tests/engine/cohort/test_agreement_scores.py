from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from engine.api.brain.agreement_result import Agreement
from engine.cohort.atlases.agreement import named_references
from engine.cohort.atlases.agreement_scores import DiceCurves, neighbour_scores
from engine.errors import InputError


def distances(places):
    return np.abs(np.subtract.outer(places, places)).astype(float)


def first_query(count):
    candidates = np.zeros((count, count), bool)
    candidates[0, 1:] = True
    return candidates


def test_accuracy_and_radius_ratio_of_a_planted_ranking():
    reference, method = distances([0, 1, 2, 5, 9]), distances([0, 1, 8, 2, 9])
    assert neighbour_scores(reference, method, first_query(5), 2) == (0.5, 2.5)
    assert neighbour_scores(reference, 3 * reference, ~np.eye(5, dtype=bool), 2) == (1, 1)


def test_chance_is_the_mean_over_every_possible_choice():
    reference = distances([0, 7, 1, 4, 20, 2, 11])
    choices = [~np.isin(np.arange(7), chosen)[None] for chosen in combinations(range(1, 7), 3)]
    every = [neighbour_scores(reference, choice, first_query(7), 3) for choice in choices]
    assert neighbour_scores(reference, None, first_query(7), 3) == pytest.approx(np.mean(every, 0))


def test_the_regression_equals_scipys_over_each_pair_once():
    a, b = (distances(row) for row in np.random.default_rng(0).random((2, 8)))
    matrices, others = {"slow": a + b, "fast": b}, ~np.eye(8, dtype=bool)
    result = Agreement(2, tuple("abcdefgh"), others, ("slow",), matrices, {}, {}, None, False, {})
    fit, upper = result.regression("slow", "fast"), np.triu_indices(8, 1)
    expected = stats.linregress(b[upper], (a + b)[upper])
    assert (fit.slope, fit.intercept, fit.r) == pytest.approx(expected[:3])


def test_the_gain_over_random_atlases_has_a_paired_interval():
    chosen, random = np.random.default_rng(0).random((2, 9, 1))
    curves = DiceCurves(
        (5,), tuple("abcdefghi"), "", {"pyramid": chosen, "random": random}, stats.t.ppf(0.975, 8)
    )
    gain, margin = curves.gain("pyramid")
    expected = stats.ttest_rel(chosen, random).confidence_interval()
    np.testing.assert_allclose([gain - margin, gain + margin], expected)


def test_references_are_named_whole_or_in_part():
    assert named_references(["Smooth", " elastic-fine"]) == (
        "lddmm_smooth",
        "elastic_fine",
        "elastic_smooth",
    )
    assert len(named_references([""])) == 4
    with pytest.raises(InputError, match=r"no reference 'demons'.*lddmm_fine"):
        named_references(["demons"])
