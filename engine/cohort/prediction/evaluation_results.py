"""What an evaluation found. Frozen and picklable, for the commands, the window and the report."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from engine.cohort.prediction.evaluation_rows import Outputs
from engine.errors import CohortError
from engine.learn.calibration import Operation
from engine.learn.folds import Scheme
from engine.learn.statistics import Estimate, means_by, roc_curve
from engine.learn.targets import Target
from engine.method import Matrix, Settings

Metric = Literal["auc", "mae"]


@dataclass(frozen=True, eq=False)
class Row(Outputs):
    estimate: Estimate = field(kw_only=True)


@dataclass(frozen=True)
class Counts:
    """A cohort's scans: found = failed + waiting + excluded + unlabelled + analysed."""

    found: int
    failed: int
    waiting: int
    excluded: int
    unlabelled: int
    analysed: int
    subjects: int
    # Empty for a number.
    subjects_by_class: dict[str, int]


@dataclass(frozen=True, eq=False)
class Confounder:
    """A trait of the protocol that varies in the cohort, tried as the only predictor."""

    trait: str
    in_test_cohort: bool
    estimate: Estimate
    predicts_label: bool


@dataclass(frozen=True, eq=False)
class GroupResult:
    """The default classifier on one left-out group. No estimate if a class has too few subjects."""

    name: str
    subjects: int
    estimate: Estimate | None


@dataclass(frozen=True)
class Prediction:
    """One tested scan."""

    id: str
    subject: str
    label: str
    # Why `score` would withhold its score. It counts in every figure all the same.
    withheld: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Evaluation:
    column: str
    settings: Settings
    seed: int
    # The default, which was fixed beforehand, comes first.
    rows: tuple[Row, ...]
    scans: tuple[Prediction, ...]
    counts: Counts
    # All scans, trained on or tested, and how they were split.
    target: Target
    scheme: Scheme
    synthetic: bool
    confounders: tuple[Confounder, ...]
    # The default's AUC over pairs of one protocol. None for a number, for a single protocol, or
    # if too few subjects of different classes share one.
    within_protocol: Estimate | None
    groups: tuple[GroupResult, ...]
    # What the scan adds to the covariates, as a paired difference.
    covariates: tuple[str, ...]
    added_value: Estimate | None
    # Only with an external cohort: its counts, its frozen scores [scan, output], and how they fare.
    test_counts: Counts | None
    test_scores: Matrix | None
    operation: tuple[Operation, ...]
    warnings: tuple[str, ...]

    @property
    def default(self) -> Row:
        return self.rows[0]

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty for a number. Of two, the second is the positive one."""
        return self.target.classes

    @property
    def metric(self) -> Metric:
        return "auc" if self.classes else "mae"

    @property
    def statistics(self) -> str:
        """Where the intervals and tests come from."""
        if self.scheme.resampled:
            return (
                "the corrected resampled t-test (Nadeau and Bengio 2003) with the degrees of "
                "freedom of a single five-fold split"
            )
        return "DeLong’s method (DeLong et al. 1988)" if self.classes else "a t-test over subjects"

    @property
    def withheld(self) -> int:
        return sum(bool(scan.withheld) for scan in self.scans)

    @property
    def values(self) -> Matrix:
        """For each of `scans`, the number or the index into `classes`."""
        return self.target.values[np.unique(self.scheme.tested)]

    def row(self, method: str) -> Row:
        for row in self.rows:
            if row.method == method:
                return row
        known = ", ".join(row.method for row in self.rows)
        raise CohortError(f"There is no row {method!r}. Choose from: {known}.")

    def difference(self, method: str, other: str) -> Estimate:
        """The paired difference of any two rows, with its `ci95` and `p_value`."""
        return self.row(method).estimate - self.row(other).estimate

    def predictions(self, method: str) -> Matrix:
        """[one of `scans`, output]: held-out raw outputs, averaged over the repeats."""
        return means_by(
            np.unique(self.scheme.tested, return_inverse=True)[1], self.row(method).values
        )

    def roc(self, method: str) -> Matrix:
        """[point, (false, true positive rate)], for a target with classes."""
        return roc_curve(self.row(method).values, self.target, self.scheme)
