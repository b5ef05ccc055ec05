import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from engine.api.cohorts.evaluation import evaluate
from engine.api.cohorts.upkeep import remove
from engine.api.examining import ExaminedScan, LocatedScan
from engine.api.queries.scoring import score
from engine.cohort.prediction import keeping, scoring
from engine.cohort.prediction.goal import Goal
from engine.cohort.storage.store import Cohort
from tests.support.planted_cohorts import (
    ROIS,
    planted_scans,
    planted_signature,
    relabelled,
    stored,
    with_twins,
)

DIAGNOSIS = Goal("diagnosis")


@pytest.fixture(scope="module", params=["default", "paper"])
def cohort(tmp_path_factory, request):
    return stored(tmp_path_factory.mktemp("cohort"), planted_scans(40), request.param)


def newcomer(cohort, extent, traits=None, seed=99):
    return planted_signature(np.random.default_rng(seed), extent, traits, terms=cohort.method.terms)


def scored(cohort, signature, goal=DIAGNOSIS):
    scan = ExaminedScan(LocatedScan("new", cohort=cohort), signature, cohort.recipe)
    return score(cohort, scan, goal.column)


def test_the_score_rises_with_the_disease_and_lies_in_its_interval(cohort):
    found = [scored(cohort, newcomer(cohort, extent)) for extent in (0, 0.17, 0.33, 0.5)]
    scores = [each.score for each in found]
    assert scores == sorted(scores)
    assert scores[0] < 0.5 < scores[2]
    assert all(0 <= each.interval[0] < each.score < each.interval[1] <= 1 for each in found)
    last = pickle.loads(pickle.dumps(found[-1]))
    assert [each.labels["diagnosis"] for each in last.neighbours[:3]] == ["COPD"] * 3
    assert roc_auc_score(last.cohort_values, last.cohort_scores) > 0.9


@pytest.mark.parametrize("column", ["diagnosis", "stage", "fev1"])
def test_shares_add_up_and_ignore_the_order_of_the_rois(cohort, column):
    signature, order = newcomer(cohort, 0.33), np.random.default_rng(0).permutation(ROIS)
    found = scored(cohort, signature, Goal(column))
    parts = found.explanation
    assert parts.baseline + parts.shares.sum() + parts.terms.sum() == pytest.approx(
        parts.raw, abs=1e-6
    )
    adds = [reason.adds for reason in found.reasons]
    assert adds == sorted(adds, key=abs, reverse=True)
    for listed in (found.reasons, found.leading_reasons()):
        total = found.typical_score + sum(reason.adds for reason in listed)
        assert total == pytest.approx(found.score, abs=1e-6)
    again = scored(cohort, replace(signature, features=signature.features[order]), Goal(column))
    np.testing.assert_allclose(again.explanation.shares, parts.shares[order], atol=1e-6)
    if column == "fev1":
        assert found.score == pytest.approx(parts.raw, abs=1e-6)


# The cohort's own disease ends at one half.
@pytest.mark.parametrize("planted", [3, 8])
def test_shares_are_centred_on_the_controls_and_find_the_planted_rois(cohort, planted):
    def shares(extent):
        scans = (newcomer(cohort, extent, seed=seed) for seed in range(100, 115))
        return np.array([scored(cohort, scan).explanation.shares for scan in scans])

    healthy, diseased = shares(0), shares(planted / ROIS)
    assert abs(healthy.sum(axis=1).mean()) < 0.25 * diseased.sum(axis=1).mean()
    assert roc_auc_score(np.tile(np.arange(ROIS) < planted, 15), diseased.ravel()) > 0.9


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_member_is_scored_as_if_its_subject_had_never_been_added(tmp_path, preset):
    scans = with_twins(planted_scans(16))
    whole = stored(tmp_path / "whole", scans, preset)
    without = stored(tmp_path / "without", scans[:6] + scans[8:], preset)
    member = score(whole, "s0003", "diagnosis")
    stranger = scored(without, scans[6][1])
    assert member.left_out == ("s0003", "s0003-again")
    assert (member.score, *member.interval) == pytest.approx((stranger.score, *stranger.interval))
    assert member.neighbours == stranger.neighbours


def scored_afresh(folder, scan, column="diagnosis"):
    """As a new process would."""
    return score(Cohort(folder), scan, column).to_json()


@pytest.mark.parametrize("column", ["stage", "fev1"])
def test_a_kept_model_gives_the_same_score_and_mends_itself(tmp_path, monkeypatch, column):
    folder = stored(tmp_path, planted_scans(24)).folder
    expected = scored_afresh(folder, "s0001", column)
    monkeypatch.setattr(keeping, "KEPT_FROM_SCANS", 0)
    assert scored_afresh(folder, "s0001", column) == expected
    for model in folder.glob("model-*"):
        model.write_bytes(model.read_bytes().replace(b"1", b"2"))
    assert scored_afresh(folder, "s0001", column) == expected
    monkeypatch.delattr(Cohort, "matrix")
    assert scored_afresh(folder, "s0001", column) == expected


@pytest.mark.parametrize("changed", ["features", "figures", "labels", "subjects"])
def test_a_model_of_other_inputs_is_never_used(tmp_path, monkeypatch, changed):
    scans = planted_scans(16)
    first, (entry, signature) = stored(tmp_path / "first", scans), scans[2]
    figures = dict.fromkeys(signature.facts.figures, 9.0)
    scans[2] = {
        "features": (entry, replace(signature, features=scans[3][1].features[::-1] * 0.9)),
        "figures": (entry, replace(signature, facts=replace(signature.facts, figures=figures))),
        "labels": (replace(entry, labels=scans[3][0].labels), signature),
        "subjects": (replace(entry, subject="s"), signature),
    }[changed]
    if changed == "subjects":
        scans[4] = replace(scans[4][0], subject="s"), scans[4][1]
    second = stored(tmp_path / "second", scans)
    expected = scored_afresh(second.folder, "s0001")
    monkeypatch.setattr(keeping, "KEPT_FROM_SCANS", 0)
    assert scored_afresh(first.folder, "s0001")["score"] != expected["score"]
    for model in first.folder.glob("model-*"):
        shutil.copy(model, second.folder)
    assert scored_afresh(second.folder, "s0001") == expected


def test_remove_erases_the_models_and_a_late_reader_keeps_none(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "KEPT_FROM_SCANS", 0)
    before = stored(tmp_path, planted_scans(16))
    score(before, "s0001", "diagnosis")
    assert list(tmp_path.glob("model-*"))
    remove(tmp_path, "s0002")
    assert "s0002" in score(before, "s0003", "diagnosis").cohort_ids
    assert not list(tmp_path.glob("model-*"))


def test_a_kept_accuracy_is_reused_until_the_labels_change(tmp_path, monkeypatch, move_cache):
    def accuracy(name, labels):
        cohort = stored(tmp_path / name, relabelled(planted_scans(12), "diagnosis", labels))
        return score(cohort, "s0001", "diagnosis").accuracy

    move_cache(tmp_path / "cache")
    monkeypatch.setattr(keeping, "KEPT_FROM_SCANS", 0)
    first = accuracy("first", ["no", "yes"] * 6)
    assert accuracy("other", ["no"] * 6 + ["yes"] * 6).value < first.value
    monkeypatch.delattr(scoring, "default_outputs")
    assert accuracy("copy", ["no", "yes"] * 6) == first


def test_the_accuracy_is_that_of_evaluate_and_few_own_scans_are_withheld(cohort):
    evaluation = evaluate(cohort.folder, "diagnosis")
    scores = [score(cohort, scan.id, "diagnosis") for scan in cohort.scans]
    estimate = evaluation.default.estimate
    assert (scores[0].accuracy.value, scores[0].accuracy.ci95) == (estimate.value, estimate.ci95)
    assert sum(each.score is None for each in scores) == evaluation.withheld <= 2


@pytest.mark.parametrize(
    ("traits", "shift", "reason"),
    [
        ({"synthetic": True}, 0, "This scan is synthetic"),
        ({"thickness_mm": 5.0}, 0, "slice thickness is 5 mm"),
        ({}, -3, "far outside the cohort"),
    ],
)
def test_a_scan_unlike_the_cohort_gets_its_neighbours_but_no_score(cohort, traits, shift, reason):
    signature = newcomer(cohort, 0, traits)
    found = scored(cohort, replace(signature, features=signature.features + shift))
    assert (found.score, found.interval, found.explanation, found.by_class) == (
        None,
        None,
        None,
        {},
    )
    assert reason in " ".join(found.withheld)
    assert len(found.neighbours) == 5


def test_a_classifier_that_points_the_wrong_way_says_that_all_scores_are_one(tmp_path):
    scans = planted_scans(16)
    for (entry, _), label in zip(scans, np.random.default_rng(0).permutation(16) % 2, strict=True):
        entry.labels["shuffled"] = "yes" if label else "no"
    cohort = stored(tmp_path, scans)
    for column, is_flat in (("shuffled", True), ("diagnosis", False)):
        mild, severe = (scored(cohort, newcomer(cohort, e), Goal(column)) for e in (0.1, 0.4))
        assert (mild.score == severe.score) == is_flat
        assert any("gets the same score" in warning for warning in mild.warnings) == is_flat


def test_a_real_scan_gets_no_score_from_a_synthetic_cohort(tmp_path):
    cohort = stored(tmp_path, planted_scans(12, traits=lambda index: {"synthetic": True}))
    assert "This scan is real" in scored(cohort, newcomer(cohort, 0)).withheld[0]


def test_disease_beyond_the_cohorts_range_is_scored_with_a_warning(cohort):
    signature = newcomer(cohort, 1.5)
    signature.features[:, :2] += 3
    found = scored(cohort, signature)
    # The paper's SVM does not keep rising beyond the cohort.
    assert found.score > (0.9 if cohort.settings.preset == "default" else 0)
    assert "extrapolation" in found.warnings[0]
