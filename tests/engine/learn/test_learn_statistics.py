import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from engine.errors import CohortError
from engine.learn.folds import (
    Fold,
    Scheme,
    leave_one_group_out,
    leave_one_subject_out,
    repeated_folds,
)
from engine.learn.statistics import Estimate, accuracies, accuracy, roc_curve
from engine.learn.targets import make_target


def pooled(count):
    return Scheme("", (Fold(np.arange(0), np.arange(count)),))


def delong_from_the_paper(scores, positive):
    """AUCs and their covariance from the full table of pairs (DeLong et al. 1988, eq. 3 to 5)."""
    gaps = scores[:, positive, None] - scores[:, None, ~positive]
    psi = (gaps > 0) + 0.5 * (gaps == 0)
    m, n = psi.shape[1:]
    return psi.mean(axis=(1, 2)), np.cov(psi.mean(axis=2)) / m + np.cov(psi.mean(axis=1)) / n


@pytest.mark.parametrize("decimals", [0, 6])
def test_delong_agrees_with_a_transcription_of_the_paper(decimals):
    rng = np.random.default_rng(0)
    positive = rng.random(70) < 0.35
    scores = (rng.normal(size=70) + rng.normal(size=(2, 70)) + [[1], [0.4]] * positive).round(
        decimals
    )
    aucs, covariance = delong_from_the_paper(scores, positive)
    first, second = accuracies(scores[..., None], make_target(1 * positive), pooled(70))
    assert first.value == pytest.approx(roc_auc_score(positive, scores[0]))
    assert first.ci95 == pytest.approx(stats.norm.interval(0.95, aucs[0], covariance[0, 0] ** 0.5))
    z = (aucs[0] - aucs[1]) / np.sqrt([1, -1] @ covariance @ [1, -1])
    assert (first - second).p_value == pytest.approx(2 * stats.norm.sf(abs(z)))


@pytest.mark.parametrize(("highest", "bounds"), [(1, (-1, 1)), (np.inf, (-1.56, 2.36))])
def test_a_difference_has_no_interval_beyond_what_it_can_be(highest, bounds):
    a, b = (Estimate(0.5 + s * 0.2, np.array([s * 0.5]), None, (0, highest)) for s in (1, -1))
    assert (a - b).ci95 == pytest.approx(bounds, abs=0.001)


def test_copies_of_scans_do_not_narrow_the_interval():
    rng = np.random.default_rng(1)
    labels, copies = np.arange(30) % 2, np.arange(30).repeat(rng.integers(1, 5, 30))
    scores = (rng.normal(size=30) + labels)[:, None]
    once = accuracy(scores, make_target(labels), pooled(30))
    often = accuracy(scores[copies], make_target(labels[copies], copies), pooled(len(copies)))
    assert (often.value, *often.ci95) == pytest.approx((once.value, *once.ci95))


def test_repeated_folds_give_the_corrected_resampled_interval_of_weighted_scans():
    rng = np.random.default_rng(2)
    subjects = rng.integers(40, size=90)
    target = make_target(subjects % 2, subjects)
    scheme, scores = repeated_folds(target), rng.normal(size=90) + subjects % 2
    weights = 1 / np.bincount(subjects)[subjects]
    tests = [fold.test for fold in scheme.folds]
    aucs = [roc_auc_score(target.values[t], scores[t], sample_weight=weights[t]) for t in tests]
    folds = len(tests) * 90 // len(scheme.tested)
    error = np.sqrt((1 / len(aucs) + 1 / (folds - 1)) * np.var(aucs, ddof=1))
    found = accuracy(scores[scheme.tested, None], target, scheme)
    assert found.ci95 == pytest.approx(stats.t.interval(0.95, 4, np.mean(aucs), error))
    across, up = roc_curve(scores[scheme.tested, None], target, scheme).T
    whole = roc_auc_score(target.values, scores, sample_weight=weights)
    assert np.trapezoid(up, across) == pytest.approx(whole)


def test_several_classes_give_the_mean_auc_against_the_rest():
    rng = np.random.default_rng(3)
    labels = rng.integers(3, size=60)
    scores = np.exp(rng.normal(size=(60, 3)) + np.eye(3)[labels])
    scores /= scores.sum(axis=1, keepdims=True)
    found = accuracy(scores, make_target(labels, as_classes=True), pooled(60))
    assert found.value == pytest.approx(roc_auc_score(labels, scores, multi_class="ovr"))


def test_errors_of_two_methods_get_the_paired_t_test():
    rng = np.random.default_rng(4)
    ages = rng.uniform(20, 80, 25)
    predicted = ages + rng.normal(size=(2, 25)) * [[4], [7]]
    first, second = accuracies(predicted[..., None], make_target(ages), pooled(25))
    expected = stats.ttest_rel(*np.abs(predicted - ages))
    assert (first - second).p_value == pytest.approx(expected.pvalue)
    assert (first - second).ci95 == pytest.approx(expected.confidence_interval())


def test_a_score_that_only_knows_the_protocol_is_at_chance_within_it():
    protocol = np.arange(40) // 20
    labels = protocol ^ (np.arange(40) % 5 == 0)
    arguments = 1.0 * protocol[:, None], make_target(labels), pooled(40)
    assert accuracy(*arguments).value == pytest.approx(0.8)
    assert accuracy(*arguments, protocol).value == 0.5
    assert accuracy(*arguments, labels) is None


@pytest.mark.parametrize("labels", ["by subject", "by scan", "number"])
def test_no_scheme_splits_a_subject(labels):
    rng = np.random.default_rng(5)
    subjects = rng.integers(70, size=110)
    values = {"by subject": subjects % 3 == 0, "by scan": rng.random(110) < 0.3, "number": subjects}
    target = make_target(values[labels], subjects)
    sites = [str(site) for site in rng.integers(4, size=110)]
    repeated = repeated_folds(target)
    for scheme in (
        repeated,
        leave_one_subject_out(target),
        leave_one_group_out(target, sites, "site"),
    ):
        assert len(set(np.bincount(scheme.tested, minlength=110))) == 1
        for fold in scheme.folds:
            assert not set(subjects[fold.train]) & set(subjects[fold.test])
    assert all(len(set(target.values[fold.test])) > 1 for fold in repeated.folds)


@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [
        (["COPD", "healthy", "copd "], None, ("healthy", "COPD")),
        (["emphysema", "no emphysema"], None, ("no emphysema", "emphysema")),
        (["AD", "CN"], None, ("CN", "AD")),
        (["1", "0", "1.0"], None, ("0", "1")),
        (["-1", "1"], None, ("-1", "1")),
        (["0", "-1"], None, ("0", "-1")),
        (["yes", "no"], None, ("no", "yes")),
        (["F", "M"], None, ("F", "M")),
        (["F", "M"], "f", ("M", "F")),
        (["CLE", "NT", "PSE"], None, ("NT", "CLE", "PSE")),
        (["CLE", "NT", "PSE"], "PSE", ("not PSE", "PSE")),
        (["1", "2", "3.5"], None, ()),
    ],
)
def test_labels_are_read_as_people_mean_them(labels, positive, classes):
    assert make_target(labels, positive=positive).classes == classes


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["a"] * 12, None, "nothing to tell apart"),
        (["a", "b"] * 6, "c", "No scan is labelled “c”"),
        (["a"] * 12 + ["b"] * 4, None, "4 of “b”"),
        ([*range(20), ">90"], None, "“>90”"),
        (range(9), None, "9 labelled subjects"),
    ],
)
def test_unusable_labels_get_a_message(labels, positive, message):
    with pytest.raises(CohortError, match=message):
        make_target(labels, positive=positive).require_enough()
