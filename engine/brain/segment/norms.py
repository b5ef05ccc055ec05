"""What is normal: centiles of a volume for age, sex and head size, from a table of healthy heads.

The logarithm of a volume is regressed on age, its square, sex and the logarithm of the head's size.
A centile is that of Student's prediction interval, which allows for the table being small.
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.method import Facts, Matrix
from resources import FOLDER

TABLE = FOLDER / "brain_norms.csv"
# Added before taking logarithms, because a temporal horn can be too thin to see at all.
FLOOR_ML = 0.05
# Across thicker slices the cortex and the small nuclei are mostly partial volume.
THICKEST_MM = 2.5
# How far a scan's grey-to-white ratio, and its head's size, may lie outside the table's range.
# In scans 0.05 below its lowest ratio, a fifth of the volumes already lay outside 5 to 95.
GREY_RATIO_MARGIN, SIZE_MARGIN = 0.03, 0.15

Sex = Literal["F", "M"]


@dataclass(frozen=True)
class Person:
    """What a centile is adjusted for. Without a `sex`, women and men are taken together."""

    age: float
    sex: Sex | None
    size_ml: float
    # A stripped scan has no skull, so its size is that of its brain's outline.
    size_column: str = "icv_ml"


@dataclass(frozen=True, eq=False)
class Norms:
    """Columns over the heads: "age", "male", their sizes and ratio, and mL by label number."""

    columns: Mapping[str, Matrix]

    @property
    def count(self) -> int:
        return len(self.columns["age"])

    def range_of(self, column: str) -> tuple[float, float]:
        return float(self.columns[column].min()), float(self.columns[column].max())

    @property
    def ages(self) -> tuple[int, int]:
        """The first and the last year of age, as people give it."""
        youngest, oldest = self.range_of("age")
        return int(youngest), int(oldest)

    def objections(self, person: Person, facts: Facts) -> list[str]:
        """Reasons, as clauses, why this scan cannot be set beside these heads."""
        traits, (youngest, oldest) = facts.traits, self.ages
        ratio = facts.figures["grey_white_ratio"] or 0
        darkest, brightest = self.range_of("grey_white_ratio")
        least_ml, most_ml = self.range_of(person.size_column)
        reasons = {
            f"the reference covers only ages {youngest} to {oldest}": not (
                youngest <= person.age < oldest + 1
            ),
            "the scan is synthetic": traits["synthetic"],
            "the scan has contrast, and the reference has none": traits.get("contrast"),
            "part of the brain lies outside the scan": traits.get("cut_off"),
            f"its slices of {traits['thickness_mm']} mm are thicker than the reference's": (
                float(traits["thickness_mm"]) > THICKEST_MM
            ),
            "its contrast of grey and white matter is unlike the reference's": (
                max(darkest - ratio, ratio - brightest) > GREY_RATIO_MARGIN
            ),
            "the head's size lies outside the reference's": not (
                least_ml * (1 - SIZE_MARGIN) < person.size_ml < most_ml * (1 + SIZE_MARGIN)
            ),
        }
        return [reason for reason, holds in reasons.items() if holds]

    def centile(self, labels: Sequence[int], ml: float, person: Person) -> float:
        """The percentage of like people in whom these labels together are smaller than `ml`."""
        (expected,), (spread,), freedom = self._predict(labels, person, [person.age])
        t = (np.log(ml + FLOOR_ML) - expected) / spread
        # Student's t as a normal deviate, within 0.02 centiles from 60 degrees of freedom on.
        deviate = t * (1 - 1 / (4 * freedom)) / np.sqrt(1 + t * t / (2 * freedom))
        return 100 * NormalDist().cdf(deviate)

    def curves_ml(
        self, labels: Sequence[int], person: Person, ages: ArrayLike, centiles: Sequence[float]
    ) -> Matrix:
        """[centile, age]: the volumes of people of this sex and head size."""
        expected, spread, freedom = self._predict(labels, person, ages)
        deviates = np.array([NormalDist().inv_cdf(centile / 100) for centile in centiles])
        t = deviates / np.sqrt((1 - 1 / (4 * freedom)) ** 2 - deviates**2 / (2 * freedom))
        return np.asarray(np.maximum(np.exp(expected + t[:, None] * spread) - FLOOR_ML, 0))

    def _predict(
        self, labels: Sequence[int], person: Person, ages: ArrayLike
    ) -> tuple[Matrix, Matrix, int]:
        """The expected logarithm at each age, its standard error, and the degrees of freedom."""
        columns = self.columns

        def terms(age: ArrayLike, male: ArrayLike, size_ml: ArrayLike) -> NDArray[np.float64]:
            decades = (np.asarray(age) - 50) / 10
            chosen = [1, decades, decades**2, np.log(size_ml), *([male] if person.sex else [])]
            return np.column_stack(np.broadcast_arrays(*chosen))

        known = terms(columns["age"], columns["male"], columns[person.size_column])
        asked = terms(ages, person.sex == "M", person.size_ml)
        logs = np.log(np.sum([columns[str(label)] for label in labels], axis=0) + FLOOR_ML)
        inverse, freedom = np.linalg.inv(known.T @ known), self.count - known.shape[1]
        weights = inverse @ known.T @ logs
        variance = ((logs - known @ weights) ** 2).sum() / freedom
        leverage = np.einsum("ai,ij,aj->a", asked, inverse, asked)
        return asked @ weights, np.sqrt(variance * (1 + leverage)), freedom


@cache
def shipped_norms() -> Norms:
    """The IXI heads, as resources/recipes/brain_norms.py measured them."""
    with TABLE.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    values = np.array([row[1:] for row in rows], float)
    return Norms(dict(zip(header[1:], values.T, strict=True)))


def person_of(age: float, sex: Sex | None, facts: Facts) -> Person:
    """Describe a scan's owner, with the measure of size that the scan allows."""
    if facts.traits["stripped"]:
        return Person(age, sex, facts.figures.get("outline_ml") or 0, "outline_ml")
    return Person(age, sex, facts.figures["icv_ml"] or 0)
