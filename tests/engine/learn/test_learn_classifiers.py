import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR

from engine.learn import decompositions, ridge
from engine.learn.calibration import Sigmoids, operation
from engine.learn.embedding import map_2d
from engine.learn.folds import leave_one_subject_out, repeated_folds
from engine.learn.instance_votes import FUSION_QUANTILES, fused_instance_votes
from engine.learn.paper_table import table_line
from engine.learn.svm import svm_model
from engine.learn.targets import make_target
from engine.learn.trained import train
from engine.method import Stack


def problem(count=40, seed=0, signal=1.5):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    points = rng.normal(size=(count, 6))
    points[:, 0] += signal * labels
    return cdist(points, points, "cityblock"), labels, points


# From a margin so soft that every scan is at its bound, to a hard one.
@pytest.mark.parametrize("scale", [0.003, 0.05, 1])
@pytest.mark.parametrize("split", [repeated_folds, leave_one_subject_out])
def test_a_line_of_table_1_agrees_with_scikit_learn(scale, split):
    matrix, labels, _ = problem(33)
    matrix, target = scale * matrix, make_target(labels)
    scheme = split(target)
    found, start = table_line(matrix, target, scheme)[..., 0], 0
    for fold in scheme.folds[:12]:
        x, new = (matrix[np.ix_(rows, fold.train)] for rows in (fold.train, fold.test))
        y, k = labels[fold.train], int(len(fold.train) ** 0.5)
        expected = [SVC(kernel="linear", tol=1e-7).fit(x, y).decision_function(new)] + [
            KNeighborsClassifier(size, metric=metric).fit(x, y).predict_proba(new)[:, 1]
            for metric in ("euclidean", "precomputed")
            for size in (1, k)
        ]
        np.testing.assert_allclose(found[:, start : start + len(new)], expected, atol=2e-3)
        start += len(new)


def test_the_svm_copes_with_copies_whose_labels_conflict():
    matrix, labels, _ = problem(20)
    copies = np.r_[0:20, 0:6]
    matrix, labels = matrix[np.ix_(copies, copies)] / 5, np.r_[labels, 0, 0, 0, 1, 1, 1]
    expected = SVC(kernel="linear", tol=1e-7).fit(matrix, labels).decision_function(matrix)
    found = svm_model(matrix, make_target(labels)).outputs(matrix)
    np.testing.assert_allclose(found[:, 0], expected, atol=2e-3)


def test_the_svm_for_a_number_agrees_with_scikit_learn():
    matrix, _, points = problem()
    matrix, ages = matrix / 20, 50 + 10 * points[:, 1]
    svr = SVR(kernel="linear", epsilon=0, tol=1e-7).fit(matrix, (ages - ages.mean()) / ages.std())
    found = svm_model(matrix, make_target(ages)).outputs(matrix)[:, 0]
    np.testing.assert_allclose(found, ages.mean() + ages.std() * svr.predict(matrix), atol=0.01)


@pytest.mark.parametrize("split", [repeated_folds, leave_one_subject_out])
def test_fused_roi_votes_agree_with_a_plain_search(split):
    rng = np.random.default_rng(0)
    # Whole numbers, so that many distances tie.
    bags = [rng.integers(5, size=(rng.integers(1, 90), 5)).astype(np.float32) for _ in range(24)]
    target = make_target(np.arange(24) // 2 % 2, np.arange(24) // 2)
    scheme, stack = split(target), Stack.of(bags)
    found = iter(fused_instance_votes(stack, stack, target, scheme)[..., 0].transpose(2, 0, 1))
    for fold in scheme.folds[:10]:
        known = np.concatenate([bags[scan] for scan in fold.train])
        labels = target.values[fold.train].repeat([len(bags[scan]) for scan in fold.train])
        for scan in fold.test:
            votes = labels[cdist(bags[scan], known, "cityblock").argsort(axis=1, kind="stable")]
            for k, fused in zip((1, int(len(known) ** 0.5)), next(found), strict=True):
                shares = votes[:, :k].mean(axis=1)
                quantiles = np.quantile(shares, list(FUSION_QUANTILES.values()), method="nearest")
                np.testing.assert_allclose(fused, [shares.mean(), *quantiles])


@pytest.mark.parametrize("inputs", ["dissimilarities", "figures"])
def test_the_ridges_closed_form_equals_refitting_without_each_subject(monkeypatch, inputs):
    monkeypatch.setattr(ridge, "_votes", lambda errors, subjects: np.eye(len(errors))[2])
    monkeypatch.setattr(ridge, "GRADING_ROUNDS", 0)
    matrix, labels, points = problem()
    target = make_target(labels, np.random.default_rng(1).integers(22, size=40))
    weights = target.weights
    centring = np.eye(40) - weights / weights.sum()
    if inputs == "figures":
        fit, strength = ridge.fit_ridge(None, target, points), ridge.TERM_STRENGTHS[2]
        products = fit.model.scale(points) @ fit.model.scale(points).T
    else:
        fit, strength = ridge.fit_ridge(matrix, target, 0 * points), ridge.KERNEL_STRENGTHS[2]
        products = -matrix
    kernel = centring @ products @ centring.T
    # A huge constant frees the intercept.
    kernel = kernel * strength / np.average(kernel.diagonal(), weights=weights) + 1e7

    def predicted(kept):
        system = kernel[np.ix_(kept, kept)] + np.diag(1 / weights[kept])
        return kernel[:, kept] @ np.linalg.solve(system, labels[kept])

    outputs = fit.model.outputs(matrix, points)[:, 0]
    np.testing.assert_allclose(outputs, predicted(np.ones(40, bool)), atol=1e-5)
    for subject in set(target.subjects):
        own = target.subjects == subject
        np.testing.assert_allclose(fit.held_out[own, 0], predicted(~own)[own], atol=1e-5)


@pytest.mark.parametrize(
    ("metric", "twins", "form"),
    [("cityblock", 0, "Tridiagonal"), ("cityblock", 2, "Diagonal"), ("chebyshev", 0, "Diagonal")],
)
def test_a_large_cohorts_algebra_gives_what_a_small_ones_does(monkeypatch, metric, twins, form):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 6))
    points[:twins] = points[0]
    matrix, scans = cdist(points, points, metric), rng.random((5, 60))
    target = make_target(points[:, 0] + rng.normal(size=60) > 0.4, rng.integers(40, size=60))
    small = ridge.fit_ridge(matrix, target)
    monkeypatch.setattr(decompositions, "TRIDIAGONAL_FROM_SCANS", 0)
    prepared = ridge._on_kernel(matrix, target)
    large = ridge.fit_ridge(matrix, target, None, prepared)
    assert type(prepared._kernel).__name__ == form
    np.testing.assert_allclose(large.held_out, small.held_out, atol=1e-8)
    np.testing.assert_allclose(large.model.outputs(scans), small.model.outputs(scans), atol=1e-8)


@pytest.mark.parametrize(("signal", "least_gain"), [(0, -0.02), (1.6, 0.02)])
def test_dissimilarities_add_to_a_good_figure_and_cost_little_if_useless(signal, least_gain):
    gains = []
    for seed in range(20):
        matrix, labels, _ = problem(300, seed, signal)
        figure = np.exp(np.random.default_rng([1, seed]).normal(1.6 * labels))[:, None]
        model = ridge.fit_ridge(matrix[:40, :40], make_target(labels[:40]), figure[:40]).model
        scores = model.outputs(matrix[40:, :40], figure[40:]), figure[40:]
        gains.append(np.subtract(*(roc_auc_score(labels[40:], each) for each in scores)))
    assert np.mean(gains) > least_gain


def test_shares_point_at_the_disease_even_where_a_figure_tells_all():
    matrix, labels, points = problem(60, signal=2)
    figure = labels[:, None] + 0.01 * points[:, 1:2]
    model = ridge.fit_ridge(matrix, make_target(labels), figure).model
    assert roc_auc_score(labels, matrix @ model.weights) > 0.9


def test_the_output_keeps_rising_with_disease_among_the_severe(monkeypatch):
    rng = np.random.default_rng(0)
    extents = np.r_[np.zeros(30), np.exp(rng.uniform(-4, -1, 30)), 0.05, 0.1, 0.2, 0.3]
    points = np.sqrt(extents)[:, None] + np.r_[rng.normal(0, 0.03, (60, 8)), np.zeros((4, 8))]
    matrix, figure = cdist(points, points[:60], "cityblock"), points[:, :1] ** 2

    def rises():
        model = ridge.fit_ridge(matrix[:60], make_target(extents[:60] > 0), figure[:60]).model
        return np.diff(model.outputs(matrix[60:], figure[60:])[:, 0])

    graded = rises()
    monkeypatch.setattr(ridge, "GRADING_ROUNDS", 0)
    assert graded.min() > 0
    assert graded.sum() > 2 * rises().sum()


def test_constant_and_missing_inputs_do_no_harm():
    matrix, labels, _ = problem()
    useless = np.column_stack([np.full(40, 0.1), np.full(40, np.nan)])
    target = make_target(labels)
    for fold in repeated_folds(target).folds[:5]:
        plain, other = ridge.ridge_outputs(matrix, [None, useless], target, fold)
        np.testing.assert_allclose(other, plain, atol=1e-6)
        assert np.ptp(ridge.ridge_outputs(np.zeros((40, 40)), [None], target, fold)) < 1e-12


def test_a_score_assumes_equal_priors_and_its_interval_shrinks_with_subjects():
    widths = []
    for count in (100, 2000):
        labels = 1 * (np.arange(count) % 5 == 0)
        outputs = np.random.default_rng(0).normal(1.5 * labels)[:, None]
        sigmoids = Sigmoids.fit(outputs, make_target(labels), seed=0)
        widths.append(np.ptp(sigmoids.intervals(np.array([[0.75]]))))
    expected = LogisticRegression(C=1e6, class_weight="balanced").fit(outputs, labels)
    scores = sigmoids.scores(outputs)
    np.testing.assert_allclose(scores, expected.predict_proba(outputs)[:, 1:], atol=0.01)
    assert widths[1] < widths[0] / 2
    (found,) = operation(scores, make_target(labels))
    assert found.sensitivity.value == np.mean(scores[labels == 1] >= 0.5)
    assert found.specificity.value == np.mean(scores[labels == 0] < 0.5)
    assert (found.calibration_slope, found.calibration_intercept) == pytest.approx((1, 0), abs=1e-6)


def test_outputs_that_point_the_wrong_way_give_one_half():
    labels = np.arange(20) % 2
    sigmoids = Sigmoids.fit(-1.0 * labels[:, None], make_target(labels), seed=0)
    assert sigmoids.scores(np.array([[-3.0], [3.0]])) == pytest.approx(0.5)


def test_prediction_intervals_cover_new_subjects():
    covered = []
    for seed in range(20):
        matrix, _, points = problem(150, seed)
        ages = 10 * points[:, 0] + np.random.default_rng([1, seed]).normal(50, 5, 150)
        trained = train(
            matrix[:50, :50], points[:50, :0], make_target(ages[:50]), svm=False, seed=0
        )
        low, high = trained.calibration.intervals(trained.model.outputs(matrix[50:, :50]))[:, 0].T
        covered.append(np.mean((low <= ages[50:]) & (ages[50:] <= high)))
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize("count", [2, 3, 200])
def test_the_map_of_points_in_a_plane_keeps_their_distances(count):
    points = np.random.default_rng(0).normal(size=(count, 2)) * [3, 1]
    np.testing.assert_allclose(pdist(map_2d(cdist(points, points))), pdist(points), atol=1e-6)
