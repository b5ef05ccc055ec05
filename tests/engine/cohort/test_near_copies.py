"""Near copies stay in one fold without a table's help, and strangers stay apart."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from engine.api.cohorts.evaluation import evaluate
from engine.api.cohorts.sharing import share
from engine.api.queries.scoring import score
from engine.cohort.prediction.evaluation_data import Labelled, people_of
from engine.cohort.prediction.goal import Goal
from engine.cohort.query import VISITOR, place
from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import open_cohort
from engine.errors import CohortError
from engine.learn.near_copies import CopyRule
from tests.support.planted_cohorts import planted_scans, stored, with_twins


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Twelve people with two scans each, and nothing to say so."""
    scans = [(replace(entry, subject=""), kept) for entry, kept in with_twins(planted_scans(12))]
    return stored(tmp_path_factory.mktemp("twins") / "c", scans)


def test_near_copies_share_a_fold_and_the_result_says_so(twins):
    found = evaluate(twins.folder, "diagnosis")
    people = np.array([scan.id[:5] for scan in twins.scans])
    assert not any(set(people[f.train]) & set(people[f.test]) for f in found.scheme.folds)
    assert found.counts.subjects == 12
    assert found.to_json()["near_copies"] == [[f"s{n:04}", f"s{n:04}-again"] for n in range(12)]
    assert any("24 scans are near copies" in warning for warning in found.warnings)
    assert "12 pairs of scans" in found.methods_paragraph


def test_a_score_is_trained_without_near_copies(twins):
    assert score(twins, "s0003", "diagnosis").left_out == ("s0003", "s0003-again")
    visitor = twins.matrix()[0] + twins.matrix()[0, 1]
    own = Labelled.of(twins, Goal("diagnosis")).of_one_person(np.zeros(24, bool), visitor)
    assert np.flatnonzero(own).tolist() == [0, 1]


def test_a_test_cohort_with_a_near_copy_is_refused(twins, tmp_path):
    entry, signature = planted_scans(1)[0]
    copy = replace(entry, id="copy"), replace(signature, features=signature.features + 0.01)
    other = stored(tmp_path / "other", [*planted_scans(12, seed=5, prefix="t"), copy])
    with pytest.raises(CohortError, match=r"copy is a near copy of .*s0000"):
        evaluate(twins.folder, "diagnosis", test=other.folder)


def with_another_kernel(anatomies=20):
    """Twenty people, and then the first one's picture with a texture that is far from theirs."""
    rng, scans = np.random.default_rng(0), planted_scans(20)
    entry, first = scans[0]
    sharp = first.features + rng.normal(0, 0.9, first.features.shape).astype(np.float32)
    scans.append((replace(entry, id="sharp"), replace(first, features=sharp)))
    pictures = rng.integers(0, 200, (anatomies, 40, 40, 3))
    for at, (entry, signature) in enumerate(scans):
        noisy = pictures[at % 20 % anatomies] + rng.integers(0, 30, (40, 40, 3))
        scans[at] = entry, replace(signature, arrays={"thumbnail": noisy.astype(np.uint8)})
    return scans


@pytest.mark.parametrize(("anatomies", "joined"), [(20, [("s0000", "sharp")]), (1, [])])
def test_another_kernel_is_told_by_its_picture_unless_all_have_it(tmp_path, anatomies, joined):
    people = people_of(cohort := stored(tmp_path / "c", with_another_kernel(anatomies)))
    assert people.rule.pairs(cohort.matrix()) == []
    assert list(people.copies) == joined


def test_another_kernel_is_known_in_a_new_scan_a_test_cohort_and_a_shared_copy(tmp_path):
    *members, (entry, sharp) = scans = with_another_kernel()
    cohort = stored(tmp_path / "c", members)
    query = place(cohort, sharp, Entry(VISITOR), None)
    labelled = Labelled.of(cohort, Goal("diagnosis"))
    assert not labelled.of_one_person(query.same_subject, query.distances).any()
    own = labelled.of_one_person(query.same_subject, query.distances, sharp)
    assert np.flatnonzero(own).tolist() == [0]

    others = [*planted_scans(12, seed=5, prefix="t"), (replace(entry, subject=""), sharp)]
    with pytest.raises(CohortError, match=r"sharp is a near copy of .*s0000"):
        evaluate(cohort.folder, "diagnosis", test=stored(tmp_path / "test", others).folder)

    copy = share(stored(tmp_path / "all", scans).folder, tmp_path / "copy")
    assert len(set(open_cohort(copy.out).subjects)) == 20


@pytest.mark.parametrize("features", [1, 2, 3, 10, 50])
@pytest.mark.parametrize("visits", [1, 2, 5])
def test_exactly_the_planted_copies_are_found_in_any_dimension(features, visits):
    rng, people = np.random.default_rng(features), np.repeat(np.arange(40), visits)
    # Two classes that lie far apart, and a few outliers.
    points = rng.standard_t(4, (40, features)) + 30 * (np.arange(40) % 2)[:, None]
    points = points[people] + rng.normal(0, 1e-9, (len(people), features))
    matrix = cdist(points, points, "cityblock")
    planted = [(a, b) for a, b in np.argwhere(np.triu(people[:, None] == people, 1)).tolist()]
    assert CopyRule.of(matrix, meets_by_chance=True).pairs(matrix) == planted
