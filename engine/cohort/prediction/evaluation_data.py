"""The labelled scans of a cohort, as the arrays that `engine.learn` works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from engine.cohort.prediction.goal import Goal
from engine.cohort.prediction.keeping import kept_in_cohort
from engine.cohort.prediction.lookalikes import Lookalikes
from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import Cohort, slot_of
from engine.compute.progress import Progress, silent
from engine.errors import CohortError
from engine.learn.model import Vector
from engine.learn.near_copies import CopyRule, joined
from engine.learn.targets import Indices, Mask, Target, as_number, codes, is_control, make_target
from engine.method import Facts, Matrix, Signature

# Whole numbers of no more values than this may well be codes for classes.
MOST_CODES = 6


@dataclass(frozen=True, eq=False)
class People:
    """Who is who among a cohort's analysed scans, with near copies counted as one person."""

    numbers: Indices
    rule: CopyRule
    lookalikes: Lookalikes
    # The ids of those pairs of near copies that the cohort knows as two subjects.
    copies: tuple[tuple[str, str], ...]

    def copies_of(self, visitor: Signature | None, distances: Vector) -> list[int]:
        """Return a scan's near copies. A member's lookalikes are in `numbers`, so it gives None."""
        by_picture = self.lookalikes.of(visitor, distances) if visitor else []
        return [*self.rule.copies(distances).tolist(), *by_picture]

    @property
    def warnings(self) -> list[str]:
        if not self.copies:
            return []
        scans = len({scan for pair in self.copies for scan in pair})
        return [
            f"{scans} scans are near copies of a scan of another subject, such as "
            f"{' and '.join(self.copies[0])}. They count as one subject, and stay in one fold. "
            "Check whose scans they are."
        ]


@lru_cache(maxsize=2)
def people_of(cohort: Cohort) -> People:
    def near_copies() -> tuple[CopyRule, list[tuple[int, int]]]:
        rule = CopyRule.of(cohort.matrix(), meets_by_chance=cohort.settings.kind == "bags")
        by_picture = Lookalikes(cohort, rule.most_copies).pairs()
        return rule, sorted({*rule.pairs(cohort.matrix()), *by_picture})

    subjects, scans = codes(cohort.subjects), cohort.scans
    # A slot's number stands for its picture and its figures.
    slots = cohort.header.salt, [slot_of(scan).number for scan in scans]
    rule, alike = kept_in_cohort(cohort, scans, ("near copies", slots), near_copies)
    pairs = [(a, b) for a, b in alike if subjects[a] != subjects[b]]
    ids = tuple((scans[a].id, scans[b].id) for a, b in pairs)
    return People(joined(subjects, pairs), rule, Lookalikes(cohort, rule.most_copies), ids)


@dataclass(frozen=True, eq=False)
class Labelled:
    """The analysed scans of a cohort that have a label in the goal's column."""

    cohort: Cohort
    goal: Goal
    # Positions in `cohort.scans`.
    rows: Indices
    target: Target

    @classmethod
    def of(cls, cohort: Cohort, goal: Goal) -> "Labelled":
        """Read the goal's column as a target, and refuse one with too few subjects."""
        cohort.require_scans()
        goal = Goal(cohort.column(goal.column), goal.positive, goal.as_classes)
        rows, labels, subjects = labels_of(cohort, goal.column)
        target = make_target(labels, subjects, positive=goal.positive, as_classes=goal.as_classes)
        try:
            target.require_enough()
        except CohortError as error:
            raise CohortError(" ".join([str(error), *people_of(cohort).warnings])) from error
        return cls(cohort, goal, rows, target)

    def of_one_person(
        self, same_subject: Mask, distances: Vector, visitor: Signature | None = None
    ) -> Mask:
        """Mark the labelled scans that a model must not see if it is to score a scan.

        Those are its subject's and its near copies'. The arguments follow `cohort.scans`.
        """
        people = people_of(self.cohort)
        copies = people.copies_of(visitor, np.where(same_subject, np.inf, distances))
        own = np.union1d(people.numbers[same_subject], people.numbers[copies])
        return np.isin(people.numbers[self.rows], own)

    @cached_property
    def scans(self) -> list[Entry]:
        return [self.cohort.scans[row] for row in self.rows]

    @property
    def has_bags(self) -> bool:
        return self.cohort.method.instances(self.cohort.stack.take([0])) is not None

    @property
    def uses_svm(self) -> bool:
        """Whether the default is the paper's SVM, which serves for bags with classes only."""
        return (
            self.cohort.settings.preset == "paper" and bool(self.target.classes) and self.has_bags
        )

    @property
    def svm_scale(self) -> float:
        """What dissimilarities are multiplied by for the SVM, whose C = 1 presumes large ones."""
        return float(self.cohort.recipe.parameters.get("svm_scale", 1.0))

    @property
    def term_names(self) -> tuple[str, ...]:
        return () if self.uses_svm else self.cohort.method.terms

    @property
    def default_name(self) -> str:
        return f"{self.cohort.method.measures[0]}_{'svm' if self.uses_svm else 'ridge'}"

    @cached_property
    def terms(self) -> Matrix:
        return figures_of([scan.facts for scan in self.scans], self.term_names)

    def matrix(self, measure: str | None = None, progress: Progress = silent) -> Matrix:
        whole = self.cohort.matrix(measure, progress)
        return whole if len(self.rows) == len(whole) else whole[np.ix_(self.rows, self.rows)]

    @property
    def warnings(self) -> list[str]:
        """A sentence for each guess that was made in reading the labels."""
        classes, column, values = self.target.classes, self.goal.column, self.target.values
        if not classes and len(np.unique(values)) <= MOST_CODES and (values % 1 == 0).all():
            return [f"{column} was read as a number. Its values can be read as classes instead."]
        if len(classes) == 2 and self.goal.positive is None and not is_control(classes[0]):
            return [f"“{classes[1]}” was taken as the positive class. Another can be chosen."]
        return []


def labels_of(cohort: Cohort, column: str) -> tuple[Indices, list[str], list[int]]:
    """The positions, labels and subjects of the analysed scans that have a label."""
    labels = cohort.labels(column)
    rows = [row for row, label in enumerate(labels) if label]
    if not rows:
        raise CohortError(
            f"No analysed scan of {cohort.folder.name} has a value for {column}. Load labels.",
            use="relabel",
        )
    return (
        np.array(rows),
        [str(labels[row]) for row in rows],
        people_of(cohort).numbers[rows].tolist(),
    )


def figures_of(scans: Sequence[Facts], names: Sequence[str]) -> Matrix:
    """[scan, name], with NaN for a figure that was not given."""
    figures = [[facts.figures.get(name) for name in names] for facts in scans]
    return np.array(figures, np.float64).reshape(len(scans), len(names))


def cells_of(scans: Sequence[Entry], name: str) -> list[str | None]:
    """A label column, or else a measured figure or a trait of the protocol, as text."""
    known: dict[str, None] = {}
    for tables in zip(*((s.labels, s.facts.figures, s.facts.traits) for s in scans), strict=True):
        names = dict.fromkeys(key for table in tables for key in table)
        known |= names
        spellings = [key for key in names if key.casefold() == name.strip().casefold()]
        if spellings:
            found = ([t[key] for key in spellings if t.get(key) is not None] for t in tables)
            return [str(cells[0]) if cells else None for cells in found]
    raise CohortError(f"The scans have no {name!r}. Choose from: {', '.join(known)}.")


def covariate_columns(cells: Sequence[str | None]) -> list[Vector]:
    """One column for a number, or one for each category. An empty cell is NaN."""
    numbers = [as_number(cell) for cell in cells]
    if 2 * sum(number is not None for number in numbers) > sum(cell is not None for cell in cells):
        return [np.array(numbers, np.float64)]
    keys = [cell and cell.casefold() for cell in cells]
    levels = sorted({key for key in keys if key})
    return [np.array([key and key == level for key in keys], np.float64) for level in levels]
