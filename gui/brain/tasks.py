"""The jobs that label a brain: its segmentation and its structures. They run in the worker."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.api.brain import segmenting
from engine.api.brain.measures import BrainMeasures
from engine.api.brain.measuring import measure_brain
from engine.api.examining import ExaminedScan, ScanRef, locate
from engine.compute.progress import Progress
from engine.method import Signature
from engine.methods import MethodSpec
from engine.scans.volume import Volume

# With a voxel of each label, near its middle.
Segmented = tuple[segmenting.Segmentation, dict[int, tuple[int, ...]]]
Measured = tuple[BrainMeasures, dict[int, tuple[int, ...]]]


def segment(
    folder: Path | None, source: ScanRef, k: int, reference: Path | None, progress: Progress
) -> Segmented:
    found = segmenting.segment(
        source.path,
        cohort=folder,
        k=k,
        series=source.series,
        mask=source.mask,
        reference=reference,
        progress=progress,
    )
    return found, _middles(found.labels.voxels)


def measure_structures(
    volume: Volume, mask: Path | None, signature: Signature, spec: MethodSpec, progress: Progress
) -> Measured:
    found = measure_brain(ExaminedScan(locate(volume, mask=mask), signature, spec), progress)
    return found, _middles(found.labels.voxels)


def _middles(labels: NDArray[Any]) -> dict[int, tuple[int, ...]]:
    """Return each label's middle voxel in scan order, which unlike a centroid lies within it."""
    inside = np.flatnonzero(labels)
    inside = inside[np.argsort(labels.ravel()[inside], kind="stable")]
    numbers, starts, counts = np.unique(labels.ravel()[inside], True, return_counts=True)
    places = np.transpose(np.unravel_index(inside[starts + counts // 2], labels.shape))
    return dict(zip(numbers.tolist(), map(tuple, places.tolist()), strict=True))
