"""The structures within an edited mask: those of the automatic mask, cut again by the edit."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.normalisation import Unedited, unedited
from engine.brain.align.template import GRID
from engine.brain.segment.atlas import LEFT, OWN, labels_of
from engine.brain.segment.structures import by_tissue, labels_and_codes, on_scan
from engine.errors import ScanError
from engine.registration.imaging import moved, resample
from engine.registration.warping import Labels
from engine.scans.volume import Grid, Volume

# An edit that changes more than this share of the mask changes where the atlas belongs.
MOST_SHARE_CHANGED = 0.05


@dataclass(frozen=True, eq=False)
class _Labelled:
    labels: Labels
    grid: Grid
    # What each voxel of `grid`, and of the scan, would be if the mask held it.
    if_inside: Labels
    if_inside_on_scan: NDArray[np.int16]


def recut_structures(
    volume: Volume, edited: NDArray[Any]
) -> tuple[Labels, Grid, NDArray[np.int16]] | None:
    """Return what `label_structures` would, and the labels on the scan's grid, for an edit.

    Return None if the edit is too large, or there is no automatic mask, to keep the atlas's fit.
    """
    try:
        before = unedited(volume)
    except ScanError:
        return None
    change = before.change_by(edited)
    if np.count_nonzero(change) > MOST_SHARE_CHANGED * np.count_nonzero(before.mask):
        return None
    whole = _labelled(before)
    added = resample(change, volume.grid, whole.grid)
    labels = np.where(added > 0.5, whole.if_inside, whole.labels * (added > -0.5))
    return labels, whole.grid, whole.if_inside_on_scan * (edited > 0)


@lru_cache(maxsize=1)
def _labelled(before: Unedited) -> _Labelled:
    found, volume = before.normalisation, before.volume
    posed = found.brain.posed(volume)
    labels, grid, codes = labels_and_codes(posed)
    uncut = resample(found.uncut, moved(GRID, found.brain.affine), grid)
    around = labels_of(by_tissue(uncut, codes), codes[..., OWN] >= LEFT)
    if_inside = np.where(labels, labels, around)
    within = on_scan(labels, grid, volume) * (posed.image > 0)
    native = np.where(before.mask, within, on_scan(if_inside, grid, volume))
    return _Labelled(labels, grid, if_inside, native)
