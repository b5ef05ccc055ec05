"""Cohorts of synthetic scans as each release stored them. Never write these folders again."""

import shutil
from pathlib import Path

import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from engine.cohort.store import open_cohort


def test_a_format_1_cohort_opens_whole(tmp_path):
    cohort = open_cohort(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "c"))
    assert [(e.id, e.status, e.subject, dict(e.labels)) for e in cohort.entries] == [
        ("broken", "failed", "", {}),
        ("synthetic-0", "analysed", "s0", {"group": "A"}),
        ("synthetic-2", "analysed", "s1", {"group": "A"}),
        ("synthetic-3", "excluded", "s1", {"group": "B"}),
    ]
    a, b = map(cohort.signature, cohort.scans)
    assert b.facts.figures["mean_hu"] == pytest.approx(-860, abs=5)
    assert len(a.arrays["roi_centres_mm"]) == len(a.features)
    costs = cdist(a.features, b.features, "cityblock")
    expected = 50 * costs[linear_sum_assignment(costs)].mean()
    assert cohort.matrix()[0, 1] == pytest.approx(expected, rel=1e-5)
