"""Segmentation as the window shows it. No Qt: the worker runs these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.cohort.store import open_cohort
from engine.compute.progress import Progress
from gui.state.loading import Source

Rows = Sequence[Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Segmented:
    """See `engine.cohort.atlases.segmentation.Segmentation`."""

    labels: NDArray[Any]
    disagreement: NDArray[Any]
    # Each label's number, name, mL and Dice.
    rows: Rows
    # A voxel of each label, near its middle.
    middles_zyx: Mapping[int, tuple[int, ...]]
    mean_dice: float | None
    # Ids with their dissimilarities, nearest first.
    atlases: Sequence[tuple[str, float]]
    warnings: Sequence[str]


def segment(
    folder: Path | None, source: Source, k: int, reference: Path | None, progress: Progress
) -> Segmented:
    from engine.cohort.atlases.segmentation import segment_scan

    cohort = open_cohort(folder) if folder else None
    found = segment_scan(
        cohort,
        source.path,
        k,
        series=source.series,
        mask=source.mask,
        reference=reference,
        progress=progress,
    )
    rows = [
        (n, found.label_names.get(n, f"Label {n}"), found.volumes_ml.get(n, 0.0), found.dice.get(n))
        for n in sorted({*found.volumes_ml, *found.dice})
    ]
    return Segmented(
        found.labels.voxels,
        found.disagreement.voxels,
        rows,
        _middles(found.labels.voxels),
        found.mean_dice,
        [(atlas.id, atlas.dissimilarity) for atlas in found.atlases],
        found.warnings,
    )


def _middles(labels: NDArray[Any]) -> dict[int, tuple[int, ...]]:
    """The middle voxel in scan order, which unlike a centroid lies within its label."""
    inside = np.flatnonzero(labels)
    inside = inside[np.argsort(labels.ravel()[inside], kind="stable")]
    numbers, starts, counts = np.unique(labels.ravel()[inside], True, return_counts=True)
    places = np.transpose(np.unravel_index(inside[starts + counts // 2], labels.shape))
    return dict(zip(numbers.tolist(), map(tuple, places.tolist()), strict=True))


def measure_volumes(
    folder: Path, k: int, progress: Progress
) -> tuple[Sequence[str], Rows, Mapping[str, str]]:
    """Header, rows, and why any scan is missing."""
    from engine.cohort.atlases.volumes import cohort_volumes

    found = cohort_volumes(open_cohort(folder), k, progress=progress)
    return *found.table(), found.failed
