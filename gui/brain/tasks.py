"""What the worker computes for the brain views. No Qt, and the method is imported only there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.cohort.store import open_cohort
from engine.compute.progress import Progress
from engine.method import Arrays, Matrix, Method, Signature, Stack
from engine.methods import MethodSpec
from engine.scans.volume import Volume
from gui.cohort.scoring.parts import Likeness, Places

if TYPE_CHECKING:
    from engine.brain.method import BrainMethod
    from engine.brain.pyramid.comparison import PyramidComparison

# Of the cells of a level, many lie at the rim and are half empty. This one is full.
FULL_PERCENTILE = 80


@dataclass(frozen=True, eq=False)
class Matched:
    """A `PyramidComparison` in plain arrays, which run over the cells unless they say otherwise."""

    dissimilarity: float
    # [level, (weight, matches, new matches, similarity)]
    by_level: Matrix
    levels: NDArray[np.int64]
    positions_zyx: NDArray[np.int64]
    codes: int
    # [scan, cell, bin]
    counts: NDArray[np.float32]
    # What is unmatched, as a share of a full cell.
    mismatch: NDArray[np.float32]
    octant_names: Sequence[str]
    ventricles: frozenset[int]
    side_mm: float
    # For each scan: from the template to the patient, and its stored aligned image if asked for.
    affines: Sequence[Matrix]
    aligned: Sequence[Volume | None]


def _brains(method: Method) -> "BrainMethod":
    from engine.brain.method import BrainMethod

    assert isinstance(method, BrainMethod)
    return method


def _mismatch(found: "PyramidComparison") -> NDArray[np.float32]:
    """As a share of its own contents, a nearly empty cell at the rim would always look worst."""
    contents = (found.counts_a + found.counts_b).sum(axis=1) / 2
    levels = found.pyramid.levels
    full = np.array(
        [np.percentile(contents[levels == n], FULL_PERCENTILE) for n in np.unique(levels)]
    )
    unmatched = contents - found.intersections.sum(axis=1)
    return np.asarray(unmatched / np.maximum(contents, full[levels]), np.float32)


def match(
    recipe: MethodSpec, folder: Path | None, pair: Sequence[Signature | str], progress: Progress
) -> Matched:
    """A `str` is a member of the cohort, whose stored signature can be shown before it is read."""
    from engine.brain.align.normalisation import Normalised
    from engine.brain.align.template import GRID
    from engine.brain.pyramid.cells import OCTANT_NAMES

    signatures: list[Signature] = []
    aligned: list[Volume | None] = []
    for scan in pair:
        if isinstance(scan, str):
            assert folder is not None
            cohort = open_cohort(folder)
            signatures.append(cohort.signature(cohort[scan]))
            aligned.append(Volume(Normalised.from_arrays(signatures[-1].arrays).image, GRID))
        else:
            signatures.append(scan)
            aligned.append(None)
    found = _brains(recipe.method()).compare(*signatures)
    cells = found.pyramid
    return Matched(
        found.dissimilarity,
        np.array([(at.weight, at.matches, at.new_matches, at.similarity) for at in found.levels]),
        cells.levels,
        cells.positions_zyx,
        found.codes,
        np.stack([found.counts_a, found.counts_b]),
        _mismatch(found),
        OCTANT_NAMES,
        frozenset(cells.named_regions()["ventricles"].tolist()),
        float(GRID.shape[0] * GRID.spacing_mm[0]),
        [signature.arrays["affine"] for signature in signatures],
        aligned,
    )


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
