"""What an evaluation found, as attributes, tables and JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np

from engine.api.cohorts import evaluation_text
from engine.api.cohorts.method_text import DELONG, NADEAU
from engine.api.result import Result, Table
from engine.cohort.figure_names import title_of
from engine.cohort.prediction.evaluation_parts import (
    MEAN_GUESS,
    Confounder,
    Counts,
    Difference,
    GroupResult,
    MethodResult,
    Prediction,
)
from engine.errors import CohortError
from engine.learn.calibration import Operation
from engine.learn.folds import Scheme
from engine.learn.statistics import Estimate, means_by, roc_curve
from engine.learn.targets import Target
from engine.learn.trend import Correlation, Trend
from engine.method import Matrix
from engine.methods import MethodSpec


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Evaluation(Result):
    """How well the default classifier and its rivals predict one label column."""

    column: str
    # The method as the cohort stores it.
    spec: MethodSpec
    # That in words, and the figures that the default weighs. A viewer imports no method for them.
    method_sentences: tuple[str, ...]
    terms: tuple[str, ...]
    # Pairs of scans that were counted as one subject only because they are so alike.
    near_copies: tuple[tuple[str, str], ...]
    # Of the folds.
    seed: int
    # The default, which was fixed beforehand, comes first.
    results: tuple[MethodResult, ...]
    # The paired test of every two methods, and the method that all are shown against.
    differences: Mapping[tuple[str, str], Difference]
    versus: str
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
    added_value: Difference | None
    # Only with an external cohort: its counts, its frozen scores [scan, output], and how they fare.
    test_counts: Counts | None
    test_scores: Matrix | None
    operation: tuple[Operation, ...]
    test_trend: Trend | None  # of a number, from the training cohort
    # The tables and figures of it that were written.
    files: Sequence[Path] = ()

    def __repr__(self) -> str:
        return f"<{self.column}. {self.findings[0]}>"

    @property
    def default(self) -> MethodResult:
        return self.results[0]

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty for a number. Of two, the second is the positive one."""
        return self.target.classes

    @property
    def metric(self) -> Literal["auc", "mae"]:
        return "auc" if self.classes else "mae"

    @property
    def statistics(self) -> str:
        """Where the intervals and tests come from."""
        if self.scheme.resampled:
            return (
                f"the corrected resampled t-test ({NADEAU}) with the degrees of "
                "freedom of a single five-fold split"
            )
        return f"DeLong’s method ({DELONG})" if self.classes else "a t-test over subjects"

    @property
    def withheld(self) -> int:
        return sum(bool(scan.withheld) for scan in self.scans)

    @property
    def values(self) -> Matrix:
        """For each of `scans`, the number or the index into `classes`."""
        return self.target.values[np.unique(self.scheme.tested)]

    @property
    def correlation(self) -> Correlation | None:
        """Of a number with the default's held-out predictions of it."""
        return None if self.classes else Correlation.of(*self._predicted())

    @property
    def mean_guess(self) -> Estimate | None:
        """The error of guessing the training mean of a number."""
        return None if self.classes else self.row(MEAN_GUESS).estimate

    @property
    def trend(self) -> Trend | None:
        """The line that corrects a number's gaps. An external cohort has no say in it."""
        return None if self.classes else self.test_trend or Trend.fit(*self._predicted())

    @property
    def gaps(self) -> dict[str, list[float]]:
        """For each of `scans`, predicted less labelled, plain and corrected. Empty for classes."""
        if (trend := self.trend) is None:
            return {}
        predicted, tested = self._predicted()
        return {
            "gap": (predicted - tested.values).tolist(),
            "corrected_gap": trend.gaps(predicted, tested.values).tolist(),
        }

    def _predicted(self) -> tuple[Matrix, Target]:
        tested = self.target.take(np.unique(self.scheme.tested))
        return self.predictions(self.default.method)[:, 0], tested

    def row(self, method: str) -> MethodResult:
        for row in self.results:
            if row.method == method:
                return row
        known = ", ".join(row.method for row in self.results)
        raise CohortError(f"There is no row {method!r}. Choose from: {known}.")

    def predictions(self, method: str) -> Matrix:
        """Return [one of `scans`, output]: held-out raw outputs, averaged over the repeats."""
        return means_by(
            np.unique(self.scheme.tested, return_inverse=True)[1], self.row(method).values
        )

    def roc(self, method: str) -> Matrix:
        """Return [point, (false, true positive rate)], for a target with classes."""
        return roc_curve(self.row(method).values, self.target, self.scheme)

    @property
    def task(self) -> str:
        """The target and how it was read, in words."""
        classes = self.classes
        if len(classes) == 2:
            return f"{self.column}, “{classes[1]}” (positive) against “{classes[0]}”"
        if classes:
            return f"{self.column}, each of {len(classes)} classes against the rest"
        return f"{self.column}, as a number"

    @property
    def findings(self) -> list[str]:
        """The main results, a sentence each."""
        return list(evaluation_text.findings(self))

    @property
    def summary(self) -> str:
        """The findings, with what was predicted and how."""
        subjects = (self.test_counts or self.counts).subjects
        design = f"Target: {self.task}; {subjects} subjects; {self.scheme.description}."
        return " ".join([*self.findings, design])

    @property
    def methods_paragraph(self) -> str:
        return evaluation_text.methods_paragraph(self)

    @property
    def titles(self) -> list[str]:
        """Each method's label as a heading. A label starts with a figure's or a measure's name."""
        rivals = (row.label.partition(" ") for row in self.results[1:])
        titles = (f"{title_of(name)}{space}{rest}" for name, space, rest in rivals)
        return [f"Default ({self.default.label})", *titles]

    def rows(self) -> Table:
        header = ["method", "description", self.metric, "ci95_low", "ci95_high", "default"]
        rows = [
            [row.method, row.label, row.estimate.value, *row.estimate.ci95, row is self.default]
            for row in self.results
        ]
        return Table(header, rows)

    def comparison_rows(self) -> Table:
        """Return the paired test between every two methods."""
        pairs = combinations([row.method for row in self.results], 2)
        gaps = {pair: self.differences[pair] for pair in pairs}
        rows = [[*pair, gap.value, *gap.ci95, gap.p_value] for pair, gap in gaps.items()]
        return Table(["method", "versus", "difference", "ci95_low", "ci95_high", "p_value"], rows)

    def prediction_rows(self) -> Table:
        """Return each tested scan's frozen score, if any, every method's output, and any gaps."""
        columns = {row.method: self.predictions(row.method) for row in self.results}
        if self.test_scores is not None:
            columns = {"score": self.test_scores, **columns}
        columns |= {name: np.array(gaps)[:, None] for name, gaps in self.gaps.items()}
        suffixes = [f":{name}" for name in self.classes] if len(self.classes) > 2 else [""]
        header = ["id", "subject", "label", "withheld", *(c + s for c in columns for s in suffixes)]
        # A number stays one, or a negative label would be escaped as text.
        labels = [scan.label for scan in self.scans] if self.classes else self.values.tolist()
        numbers = np.hstack(list(columns.values())).tolist()
        rows = [
            [scan.id, scan.subject, label, " ".join(scan.withheld), *outputs]
            for scan, label, outputs in zip(self.scans, labels, numbers, strict=True)
        ]
        return Table(header, rows)

    def json_fields(self) -> Mapping[str, object]:
        def figure(estimate: Estimate | None) -> dict[str, object]:
            return {self.metric: estimate and estimate.value, "ci95": estimate and estimate.ci95}

        def paired(gap: Difference) -> dict[str, object]:
            return {"difference": gap.value, "difference_ci95": gap.ci95, "p_value": gap.p_value}

        def per_scan(values: Matrix) -> list[object]:
            return list(values[:, 0] if values.shape[1] == 1 else values)

        outputs = per_scan(self.predictions(self.default.method))
        predictions = [
            vars(scan) | {"output": o} for scan, o in zip(self.scans, outputs, strict=True)
        ]
        if self.test_scores is not None:
            for prediction, score in zip(predictions, per_scan(self.test_scores), strict=True):
                prediction["score"] = score
        for name, gaps in self.gaps.items():
            for prediction, gap in zip(predictions, gaps, strict=True):
                prediction[name] = gap
        r = self.correlation
        return {
            "target": self.column,
            "classes": self.classes,
            "positive": self.classes[1] if len(self.classes) == 2 else None,
            "default": self.default.method,
            "versus": self.versus,
            "results": [
                {"method": row.method, "description": row.label}
                | figure(row.estimate)
                | paired(self.differences[row.method, self.versus])
                for row in self.results
            ],
            "r": r and r.value,
            "r_ci95": r and r.ci95,
            "mean_guess": self.mean_guess and figure(self.mean_guess),
            "trend": self.trend,
            "scheme": self.scheme.description,
            "statistics": self.statistics,
            "counts": self.counts,
            "near_copies": self.near_copies,
            "withheld": self.withheld,
            "confounders": [
                {key: value for key, value in vars(each).items() if key != "estimate"}
                | figure(each.estimate)
                for each in self.confounders
            ],
            "within_protocol": self.within_protocol and figure(self.within_protocol),
            "groups": [
                {"name": each.name, "subjects": each.subjects} | figure(each.estimate)
                for each in self.groups
            ],
            "added_value": self.added_value and paired(self.added_value),
            "test": self.test_counts and {"counts": self.test_counts, "operation": self.operation},
            "predictions": predictions,
            "methods": self.methods_paragraph,
            **({"files": self.files} if self.files else {}),
        }
