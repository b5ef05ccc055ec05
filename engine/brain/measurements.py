"""Whole-brain figures and traits: what alignment removes, or a pyramid of edges sees poorly."""

from collections.abc import Sequence

import numpy as np

from engine.brain.normalisation import Normalisation
from engine.brain.template import GRID
from engine.method import Facts
from engine.scans.volume import Volume

TERMS = ("brain_ml",)


def measure(volume: Volume, result: Normalisation) -> Facts:
    brain = result.brain
    return Facts(
        {"brain_ml": float(brain.mask.sum() * GRID.voxel_ml * np.linalg.det(brain.affine))},
        {"synthetic": volume.synthetic},
    )


def mismatches(scan: Facts, cohort: Sequence[Facts]) -> list[str]:
    return []
