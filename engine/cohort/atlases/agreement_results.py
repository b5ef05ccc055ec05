"""How well one dissimilarity finds another's neighbours: the measures of Zhu et al. 2011."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import NDArray

from engine.method import Matrix

CHANCE = "chance"
# How atlases are chosen.
PYRAMID, REGISTRATION, RANDOM = CHOICES = ("pyramid", "registration", "random")

# {row: {column: value}}
Scores = Mapping[str, Mapping[str, float]]
# [query, scan]: whether that scan may be a neighbour. A row of False is not a query.
Candidates = NDArray[np.bool_]


def neighbour_scores(
    reference: Matrix, method: Matrix | None, candidates: Candidates, k: int
) -> tuple[float, float]:
    """Mean k-NN accuracy and ε-ball radius ratio. With no `method`, their values by chance."""
    scores = []
    for query in np.flatnonzero(candidates.any(axis=1)):
        far = reference[query, candidates[query]]
        order, count = np.argsort(far, kind="stable"), len(far)
        if method is None:
            # The chance that the farthest of k random scans has each rank.
            odds = [comb(rank, k - 1) / comb(count, k) for rank in range(count)]
            shared, radius = k * k / count, far[order] @ odds
        else:
            found = np.argsort(method[query, candidates[query]], kind="stable")[:k]
            shared, radius = np.isin(found, order[:k]).sum(), far[found].max()
        least = far[order[k - 1]]
        scores.append((shared / k, radius / least if least else np.nan))
    accuracy, ratio = np.mean(scores, axis=0)
    return float(accuracy), float(ratio)


@dataclass(frozen=True, eq=False)
class Regression:
    """One point a pair of scans, and the least-squares line of `y` on `x`."""

    pairs: NDArray[np.intp]  # [point, 2], positions in `Agreement.ids`
    x: Matrix
    y: Matrix
    slope: float
    intercept: float
    r: float


@dataclass(frozen=True, eq=False)
class DiceCurves:
    """Dice, averaged over labels, against the number of atlases."""

    ks: tuple[int, ...]
    ids: tuple[str, ...]
    # The reference that chose the atlases of REGISTRATION.
    reference: str
    # For each of CHOICES: [scan, k].
    dice: Mapping[str, Matrix]

    @property
    def means(self) -> dict[str, Matrix]:
        return {choice: values.mean(axis=0) for choice, values in self.dice.items()}

    def gain(self, choice: str) -> tuple[Matrix, Matrix]:
        """[k]: the mean paired gain over random atlases, and half its 95% t interval over scans."""
        from scipy.special import stdtrit

        gains, count = self.dice[choice] - self.dice[RANDOM], len(self.ids)
        if count < 2:
            return gains[0], np.full(len(self.ks), np.nan)
        error = gains.std(axis=0, ddof=1) / np.sqrt(count)
        return gains.mean(axis=0), stdtrit(count - 1, 0.975) * error


@dataclass(frozen=True, eq=False)
class Agreement:
    k: int
    ids: tuple[str, ...]
    candidates: Candidates
    references: tuple[str, ...]
    # All pairs of `ids`, by each reference and then by each fast method.
    matrices: Mapping[str, Matrix]
    # A row for every matrix; columns are those and CHANCE.
    accuracy: Scores
    # A row for every reference.
    radius_ratio: Scores
    # None without label maps.
    curves: DiceCurves | None
    synthetic: bool
    # Reasons, by id, why a scan is missing from `curves`.
    failed: Mapping[str, str]

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(name for name in self.matrices if name not in self.references)

    @property
    def queries(self) -> list[str]:
        return [self.ids[at] for at in np.flatnonzero(self.candidates.any(axis=1))]

    def regression(self, reference: str, method: str) -> Regression:
        """The reference's distance against the method's, over the pairs that were searched."""
        pairs = np.argwhere(np.triu(self.candidates | self.candidates.T))
        x, y = self.matrices[method][*pairs.T], self.matrices[reference][*pairs.T]
        (xx, xy), (_, yy) = np.cov(x, y)
        slope = float(xy / xx)
        intercept = float(y.mean() - slope * x.mean())
        return Regression(pairs, x, y, slope, intercept, float(xy / np.sqrt(xx * yy)))

    def tables(self) -> dict[str, tuple[list[str], list[list[object]]]]:
        """Header and rows of "accuracy", "radius_ratio" and, with label maps, "dice"."""
        columns = [*self.matrices, CHANCE]
        tables: dict[str, tuple[list[str], list[list[object]]]] = {
            name: (["reference", *columns], [[row, *scores[row].values()] for row in scores])
            for name, scores in (("accuracy", self.accuracy), ("radius_ratio", self.radius_ratio))
        }
        if curves := self.curves:
            gain, margin = curves.gain(PYRAMID)
            values = np.column_stack([*curves.means.values(), gain, gain - margin, gain + margin])
            tables["dice"] = (
                ["k", *curves.means, "pyramid_gain", "ci95_low", "ci95_high"],
                [[k, *row] for k, row in zip(curves.ks, values.tolist(), strict=True)],
            )
        return tables
