"""Correct a scan's mask by hand, and measure it again."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from engine import kept
from engine.api.chest.images import LOBE, SIDE, Codes, LungImages
from engine.api.chest.measures import LungMeasures
from engine.api.examining import LocatedScan, ScanLike, examine, locate, method_for
from engine.api.measuring import measures_of, measures_within
from engine.compute.progress import Progress, silent
from engine.editing.brush import Brush, Stroke
from engine.editing.editor import MaskEditor, MaskState
from engine.editing.labels import (
    BRAIN,
    EDITED_TRAIT,
    KEPT_MASK,
    LABELS,
    LEFT_LUNG,
    OFFSET,
    RIGHT_LUNG,
    SIDE_OF,
    Change,
    ValueRange,
    edited_scans_warning,
    is_edited,
    kept_edit,
    note_on_edits,
)
from engine.editing.packing import pack_slice, unpack, unpack_slice
from engine.lung.voxel_codes import PaintedChest
from engine.method import Kind, Signature
from engine.scans.volume import Volume

__all__ = [
    "EDITED_TRAIT",
    "KEPT_MASK",
    "LABELS",
    "SIDE_OF",
    "Brush",
    "Change",
    "MaskEditor",
    "MaskState",
    "PaintedChest",
    "Stroke",
    "ValueRange",
    "edit",
    "edited_scans_warning",
    "forget_edit",
    "kept_edit",
    "measure_state",
    "note_on_edits",
    "repainted",
    "state_of",
]

# Dense lung is found in coarse cells, so an edit can change it this far away.
EDIT_REACH_MM = 10


def edit(
    scan: ScanLike,
    *,
    series: str | None = None,
    mask: ScanLike | None = None,
    kind: Kind | None = None,
    progress: Progress = silent,
) -> MaskEditor:
    """Open an editor on the mask that `measure` would use with these arguments."""
    located = locate(scan, series=series, mask=mask)
    volume = located.volume()
    examined = examine(located, method_for(volume, kind), progress=progress)
    chest = measures_of(examined, painted=True)
    found = chest.images.painted.codes if chest and chest.images and chest.images.painted else None
    state = state_of(located, examined.signature if found is None else found)
    return MaskEditor(volume, kept.scan_key(volume), state)


def state_of(scan: LocatedScan, found: Codes | Signature) -> MaskState:
    """Return a scan's mask as an editor's first state, from a chest's voxels or a brain's fit."""
    labels = scan.mask_labels()
    was_edited = is_edited(labels)
    if labels is not None and was_edited:
        planes = iter(labels)
    elif isinstance(found, Signature):
        from engine.brain.align.normalisation import Normalised

        if labels is None:
            labels = Normalised.from_arrays(found.arrays).native_mask(scan.volume())
        planes = iter((labels != 0) * np.uint8(BRAIN))
    else:
        of_code = np.where(LOBE, LOBE + OFFSET, np.array([0, RIGHT_LUNG, LEFT_LUNG])[SIDE])
        planes = map(of_code.astype(np.uint8).take, found)
    slices, counts, seen = [], [], np.zeros(256, bool)
    for plane in planes:
        slices.append(pack_slice(plane))
        counts.append(int(np.count_nonzero(plane)))
        seen[plane[::2, ::2]] = True
    groups = list(LABELS)[:5], ["right", "left"], ["brain"]
    parts = next(names for names in groups if any(seen[LABELS[name]] for name in names))
    is_own_file = isinstance(scan.mask, Path) and not was_edited
    origin = Path(str(scan.mask)) if is_own_file else None
    return MaskState(tuple(slices), tuple(counts), tuple(parts), was_edited, origin)


def measure_state(volume: Volume, state: MaskState, progress: Progress = silent) -> LungMeasures:
    """Return a chest's figures within an editor's mask. Their images hold no voxels."""
    found = measures_within(volume, unpack(state.slices, volume.grid.shape), progress)
    assert found.images
    no_mask = replace(volume, voxels=np.empty((0, 0, 0), np.uint8))
    return replace(found, images=replace(found.images, mask=no_mask))


def repainted(
    images: LungImages, state: MaskState, before: MaskState | None
) -> tuple[slice, PaintedChest]:
    """Return the slices that look different than in the state `before`, and their tissue.

    `images` are those that `measure_state` gave for `state`. With no `before`, all are painted.
    """
    from engine.lung.pictures import painted

    assert images.chest
    grid = images.mask.grid
    depth, *plane = grid.shape

    def differs(z: int) -> bool:
        if before is None:
            return True
        if state.slices[z] == before.slices[z]:
            return False
        new, old = (unpack_slice(each.slices[z], grid.shape[1:]) > 0 for each in (state, before))
        return not np.array_equal(new, old)  # A moved fissure changes no tissue.

    first, last = (next(filter(differs, range(depth)[::step]), None) for step in (1, -1))
    slices, reach = slice(0, 0), round(EDIT_REACH_MM / grid.spacing_mm[0])
    if first is not None and last is not None:
        slices = slice(max(0, first - reach), min(depth, last + reach + 1))
    box = slices, *(slice(0, length) for length in plane)
    return slices, painted(images.chest.volume, images.chest.lungs, box)


def forget_edit(scan: ScanLike, *, series: str | None = None) -> None:
    """Delete the edit that is kept for a scan, which then has its automatic mask again."""
    kept.forget(kept.scan_key(locate(scan, series=series).volume()), KEPT_MASK)
