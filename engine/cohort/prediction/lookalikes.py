"""Finding chests that are one scan reconstructed twice, by the pictures that a cohort keeps.

Another kernel moves a chest's texture almost as far as a stranger's, but leaves its anatomy.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from engine.cohort.storage.store import Cohort
from engine.errors import CohortError
from engine.learn.model import Vector
from engine.method import Arrays, Facts, Signature

THUMBNAIL = "thumbnail"
# Two reconstructions of a scan correlate at 0.98, and strangers below 0.8.
ALIKE_FROM = 0.95
# A copy is one of the first few in texture, with the same lung volume. So many are looked at.
LOOKED_AT, FIRST_FEW, VOLUMES_WITHIN = 10, 3, 0.03


class Lookalikes:
    """Finds the members that have a scan's picture, unless more than `most_copies` have it."""

    def __init__(self, cohort: Cohort, most_copies: int) -> None:
        self._cohort, self._most = cohort, min(most_copies, LOOKED_AT // 2)
        self._volumes_ml = np.array([_volume_ml(scan.facts) for scan in cohort.scans])
        self._picture = cache(lambda at: _picture(cohort.arrays(cohort.scans[at], [THUMBNAIL])))

    def of(self, scan: Signature, distances: Vector) -> list[int]:
        """Return the copies of a scan from outside. An infinite distance rules a member out."""
        return self._like(lambda: _picture(scan.arrays), _volume_ml(scan.facts), distances)

    def pairs(self) -> list[tuple[int, int]]:
        """Return the pairs of members that are each other's copies."""
        scans = np.arange(len(self._volumes_ml))
        found = {
            (scan, other)
            for scan, row in enumerate(self._cohort.matrix())
            for other in self._like(
                partial(self._picture, scan),
                self._volumes_ml[scan],
                np.where(scans == scan, np.inf, row),
            )
        }
        return sorted((a, b) for a, b in found if a < b and (b, a) in found)

    def _like(self, picture: Callable[[], Vector], volume_ml: float, to: Vector) -> list[int]:
        if self._cohort.settings.kind != "lung" or not self._most:
            return []
        count = min(LOOKED_AT, int(np.isfinite(to).sum()))
        nearest = np.argpartition(to, range(max(count, 1)))[:count]
        # A part of the lungs has no volume, and passes.
        is_unequal = abs(self._volumes_ml[nearest] / volume_ml - 1) > VOLUMES_WITHIN
        if is_unequal[:FIRST_FEW].all():
            return []
        try:
            is_alike = np.array(list(map(self._picture, nearest))) @ picture() > ALIKE_FROM
        except (CohortError, KeyError):  # A shared cohort has no pictures.
            return []
        copies = nearest[:FIRST_FEW][(is_alike & ~is_unequal)[:FIRST_FEW]]
        return list(map(int, copies)) if is_alike.sum() <= self._most else []


def _volume_ml(facts: Facts) -> float:
    return facts.figures.get("volume_ml") or np.nan


def _picture(arrays: Arrays) -> Vector:
    """Scaled so that the product of two is their correlation."""
    grey = arrays[THUMBNAIL][::2, ::2, 1].ravel()
    return np.asarray((grey - grey.mean()) / (grey.std() * np.sqrt(grey.size) or 1))
