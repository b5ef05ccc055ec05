"""Which scans an evaluation trains on and tests on, also across two cohorts."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.cohort.prediction.evaluation_data import (
    Labelled,
    cells_of,
    figures_of,
    labels_of,
    people_of,
)
from engine.cohort.prediction.goal import Goal
from engine.cohort.query import shared_subjects
from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import Cohort, open_cohort
from engine.compute.progress import Progress, silent
from engine.errors import CohortError
from engine.learn import folds
from engine.learn.targets import Target, make_target
from engine.method import Arrays, Matrix, Stack


@dataclass(frozen=True)
class Question:
    """What an evaluation is asked."""

    goal: Goal
    # An external cohort to test on, with everything frozen.
    test: Path | None = None
    # A column or trait, such as the site, to leave out one at a time.
    group: str | None = None
    # Columns or figures that the score should add to.
    covariates: tuple[str, ...] = ()
    # Of the folds. By default the cohort's.
    seed: int | None = None


@dataclass(frozen=True, eq=False)
class EvaluationSplit:
    """The cohort's labelled scans, followed by those of the external cohort if there is one."""

    labelled: Labelled
    external: Cohort | None
    scans: list[Entry]
    target: Target
    scheme: folds.Scheme
    seed: int

    @classmethod
    def of(cls, labelled: Labelled, question: Question) -> "EvaluationSplit":
        cohort, scans, target = labelled.cohort, labelled.scans, labelled.target
        seed = cohort.settings.seed if question.seed is None else question.seed
        if question.test and question.group:
            raise CohortError("Test on another cohort or leave groups out, not both.")
        if question.test:
            external = open_cohort(question.test)
            more, target = _joined(labelled, external)
            scheme = folds.external_test(len(scans), len(target))
            design = cls(labelled, external, scans + more, target, scheme, seed)
            design._refuse_copies()
            return design
        if question.group:
            scheme = folds.leave_one_group_out(
                target, groups_of(scans, question.group), question.group
            )
        elif cohort.settings.preset == "paper":
            scheme = folds.leave_one_subject_out(target, seed)
        else:
            scheme = folds.repeated_folds(target, seed)
        return cls(labelled, None, scans, target, scheme, seed)

    @cached_property
    def terms(self) -> Matrix:
        return figures_of([scan.facts for scan in self.scans], self.labelled.term_names)

    @cached_property
    def stack(self) -> Stack:
        own = self.labelled.cohort.stack.take(self.labelled.rows)
        if self.external is None:
            return own
        more = self.external.stack_of(self.scans[len(own) :])
        return Stack.of([stack[scan] for stack in (own, more) for scan in range(len(stack))])

    def arrays(self, scan: int) -> Arrays:
        external = scan >= len(self.labelled.rows) and self.external
        return (external or self.labelled.cohort).arrays(self.scans[scan])

    def matrix(self, measure: str, progress: Progress = silent) -> Matrix:
        """[scan, scan of the cohort]: an external scan is never a prototype."""
        own = self.labelled.matrix(measure, progress)
        if self.external is None:
            return own
        return np.vstack([own, self._across[self.labelled.cohort.method.measures.index(measure)]])

    def _refuse_copies(self) -> None:
        """Refuse an external cohort that holds a near copy of a training scan."""
        cohort, rows = self.labelled.cohort, self.labelled.rows
        assert self.external
        distances = np.full(len(cohort.scans), np.inf)
        for scan, across in zip(self.scans[len(rows) :], self._across[0], strict=True):
            distances[rows] = across
            if copies := people_of(cohort).copies_of(self.external.signature(scan), distances):
                raise CohortError(
                    f"The test cohort’s {scan.id} is a near copy of the training cohort’s "
                    f"{cohort.scans[copies[0]].id}, so the two share subjects. Exclude one of them."
                )

    @cached_property
    def _across(self) -> Matrix:
        (fold,) = self.scheme.folds
        method = self.labelled.cohort.method
        return method.dissimilarities(self.stack.take(fold.test), self.stack.take(fold.train))


def groups_of(scans: list[Entry], name: str) -> list[str]:
    cells = cells_of(scans, name)
    missing = [scan.id for scan, cell in zip(scans, cells, strict=True) if cell is None]
    if missing:
        raise CohortError(
            f"{name} is empty for {len(missing)} of the labelled scans, such as {missing[0]}. "
            "Fill it in, or exclude them."
        )
    return [str(cell) for cell in cells]


def _joined(labelled: Labelled, external: Cohort) -> tuple[list[Entry], Target]:
    """The external cohort's labelled scans, and the target of both cohorts together."""
    cohort, goal = labelled.cohort, labelled.goal
    _require_alike(cohort, external)
    shared = shared_subjects(cohort, external)
    if shared:
        raise CohortError(
            f"The test cohort shares subjects with the training cohort ({len(shared)} of its "
            f"scans, such as {shared[0]}). Remove them from one of the two."
        )
    _, labels, subjects = labels_of(cohort, goal.column)
    rows, more_labels, more_subjects = labels_of(external, goal.column)
    owners = [*subjects, *((subject,) for subject in more_subjects)]
    as_classes = bool(labelled.target.classes)
    target = make_target(
        labels + more_labels, owners, positive=goal.positive, as_classes=as_classes
    )
    if target.classes != labelled.target.classes:
        raise CohortError(
            f"The test cohort has values of {goal.column} that the training cohort does not know. "
            "Label both in the same way."
        )
    target.take(np.arange(len(labels), len(target))).require_enough("The test cohort")
    return [external.scans[row] for row in rows], target


def _require_alike(cohort: Cohort, external: Cohort) -> None:
    # Another seed only draws other ROIs.
    theirs = replace(
        external.recipe, settings=replace(external.settings, seed=cohort.settings.seed)
    )
    if not cohort.recipe.same_as(theirs) or cohort.header.width != external.header.width:
        raise CohortError(
            "The two cohorts were made with another kind, preset or vocabulary, so their "
            "signatures cannot be compared. Make the test cohort like the training cohort.",
            use="add",
            argument="like",
        )
