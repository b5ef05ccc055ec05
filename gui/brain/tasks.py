"""What the worker computes for the brain views. No Qt, and the method is imported only there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.api.comparing import BrainComparison, aligned_brain, compare_signatures
from engine.api.examining import member_signature
from engine.compute.progress import Progress
from engine.method import Arrays, Matrix, Method, Signature, Stack
from engine.methods import MethodSpec
from engine.scans.volume import Volume
from gui.cohort.scoring.parts import Likeness, Places

if TYPE_CHECKING:
    from engine.brain.method import BrainMethod


@dataclass(frozen=True, eq=False)
class PicturedBrains:
    """A comparison of two brains, with the aligned image of each that is not read yet."""

    comparison: BrainComparison
    aligned: Sequence[Volume | None]


def _brains(method: Method) -> "BrainMethod":
    from engine.brain.method import BrainMethod

    assert isinstance(method, BrainMethod)
    return method


def match(
    recipe: MethodSpec, pair: Sequence[Signature | tuple[Path, str]], progress: Progress
) -> PicturedBrains:
    """Match two brains, each given by its signature or, until it is read, by cohort and id."""
    a, b = (member_signature(*scan) if isinstance(scan, tuple) else scan for scan in pair)
    found = compare_signatures(recipe, a, b)
    assert isinstance(found, BrainComparison)
    aligned = [
        None if own is scan else aligned_brain(own) for own, scan in zip((a, b), pair, strict=True)
    ]
    return PicturedBrains(found, aligned)


def within_cells(
    cells: Sequence[int], method: Method, features: NDArray[Any], others: Stack
) -> Matrix:
    return method.within(features, np.array(cells), others)


@dataclass(frozen=True)
class CellParts:
    """See `Parts`."""

    noun: str = "cell"

    def places(self, method: Method, arrays: Arrays) -> Places:
        from engine.brain.align.template import GRID
        from engine.registration.imaging import moved

        cells = _brains(method).pyramid
        sizes = np.array(GRID.shape) / 2.0 ** cells.levels[:, None]
        centres = (cells.positions_zyx + 0.5) * sizes - 0.5
        mni = np.rint(GRID.index_to_patient_mm(centres) * (-1, -1, 1)).astype(int).tolist()
        names = [
            f"Level {level} at {x}, {y}, {z}".replace("-", "−")
            for level, (x, y, z) in zip(cells.levels.tolist(), mni, strict=True)
        ]
        grid = moved(GRID, arrays["affine"])
        return Places(grid.index_to_patient_mm(centres), sizes * grid.spacing_mm, names)

    def similar(
        self, method: Method, features: NDArray[Any], part: int, others: Stack, count: int
    ) -> list[Likeness]:
        costs = within_cells([part], method, features, others)
        return [Likeness(int(at), part, float(costs[at])) for at in np.argsort(costs)[:count]]
