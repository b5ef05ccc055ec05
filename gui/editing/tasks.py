"""The editor's jobs. They run in the worker."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from engine.api.chest.images import Codes
from engine.api.chest.measures import LungMeasures
from engine.api.editing import (
    Change,
    MaskEditor,
    MaskState,
    PaintedChest,
    ValueRange,
    measure_state,
    repainted,
    state_of,
)
from engine.api.examining import ScanRef, locate
from engine.api.measuring import measure
from engine.api.reading import OpenedScan
from engine.compute.progress import Progress
from engine.errors import InputError
from engine.method import Signature
from gui.worker.process import publish

Point = tuple[float, ...]
# What an analysis found: the voxels of a chest, or the fit of a brain.
Found = Codes | Signature


@dataclass(frozen=True, eq=False)
class Repainted:
    """A chest's figures after an edit, and the tissue of the slices that it touched."""

    measures: LungMeasures
    slices: slice
    painted: PaintedChest


def first_state(scan: OpenedScan, source: ScanRef, found: Found, progress: Progress) -> MaskState:
    return state_of(locate(scan.volume, mask=source.mask), found)


def measure_chest(
    scan: OpenedScan, state: MaskState, before: MaskState, counted_as: str, progress: Progress
) -> Repainted:
    """Publish the figures, and then paint what differs from `before`, which was `counted_as` so."""
    found = measure_state(scan.volume, state, progress)
    publish(found)
    assert found.images
    is_alike = found.images.counted_as == counted_as
    return Repainted(found, *repainted(found.images, state, before if is_alike else None))


def prepare(scan: OpenedScan, state: MaskState, progress: Progress) -> None:
    """Measure once as if edited, which does the work that all later edits share."""
    with suppress(InputError):  # The first edit will say why.
        mask = MaskEditor(scan.volume, scan.key, state).mask
        measure(scan.volume, mask=mask, kind=scan.kind, progress=progress)


def piece(
    scan: OpenedScan, state: MaskState, at: Point, values: ValueRange | None, progress: Progress
) -> Change:
    return MaskEditor(scan.volume, scan.key, state).piece_at(at, values=values)


def fissure(
    scan: OpenedScan, state: MaskState, points: Sequence[Point], progress: Progress
) -> Change:
    return MaskEditor(scan.volume, scan.key, state).fissure_through(points)
