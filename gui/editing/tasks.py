"""The editor's jobs. They run in the worker."""

from collections.abc import Sequence
from contextlib import suppress

from engine.api.chest.images import Codes
from engine.api.editing import Change, MaskEditor, MaskState, ValueRange, state_of
from engine.api.examining import ScanRef, locate
from engine.api.measuring import measure
from engine.api.reading import OpenedScan
from engine.compute.progress import Progress
from engine.errors import InputError
from engine.method import Signature

Point = tuple[float, ...]
# What an analysis found: the voxels of a chest, or the fit of a brain.
Found = Codes | Signature


def first_state(scan: OpenedScan, source: ScanRef, found: Found, progress: Progress) -> MaskState:
    return state_of(locate(scan.volume, mask=source.mask), found)


def prepare_brain(scan: OpenedScan, state: MaskState, progress: Progress) -> None:
    """Fit the template and the atlas, which the analyses of all later edits share."""
    with suppress(InputError):  # The analysis of an edit will say why.
        measure(scan.volume, mask=MaskEditor(scan.volume, scan.key, state).mask, kind="brain")


def piece(
    scan: OpenedScan, state: MaskState, at: Point, values: ValueRange | None, progress: Progress
) -> Change:
    return MaskEditor(scan.volume, scan.key, state).piece_at(at, values=values)


def fissure(
    scan: OpenedScan, state: MaskState, points: Sequence[Point], progress: Progress
) -> Change:
    return MaskEditor(scan.volume, scan.key, state).fissure_through(points)
