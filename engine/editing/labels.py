"""The labels of an edited mask, by which it is known as one in any array, file or cohort."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.kept import kept_file
from engine.method import Facts
from engine.scans.geometry import Box
from engine.scans.volume import Volume

Labels = NDArray[np.uint8]
# The lowest and highest of the scan's values that a tool touches.
ValueRange = tuple[float, float]

# What the edit is called among a scan's kept work.
KEPT_MASK = "mask.nrrd"
EDITED = "The mask was edited by hand, and these figures follow that edit."
EDITED_IN_COHORT = "The cohort has masks that were edited by hand"
EDITED_TRAIT = "mask_edited"

# No other program numbers its masks so. Below this offset, the lobes are 1 to 5 as everywhere.
OFFSET = 240
RIGHT_UPPER, RIGHT_MIDDLE, RIGHT_LOWER, LEFT_UPPER, LEFT_LOWER = range(OFFSET + 1, OFFSET + 6)
RIGHT_LUNG, LEFT_LUNG, BRAIN = range(OFFSET + 6, OFFSET + 9)
LABELS = {
    "right_upper": RIGHT_UPPER,
    "right_middle": RIGHT_MIDDLE,
    "right_lower": RIGHT_LOWER,
    "left_upper": LEFT_UPPER,
    "left_lower": LEFT_LOWER,
    "right": RIGHT_LUNG,
    "left": LEFT_LUNG,
    "brain": BRAIN,
}
# Of each label: 1 for the right lung, 2 for the left, and otherwise 0.
SIDE_OF: Labels = np.zeros(256, np.uint8)
SIDE_OF[[RIGHT_UPPER, RIGHT_MIDDLE, RIGHT_LOWER, RIGHT_LUNG]] = 1
SIDE_OF[[LEFT_UPPER, LEFT_LOWER, LEFT_LUNG]] = 2


@dataclass(frozen=True, eq=False)
class Change:
    """New labels for a box of a mask. It can be shown before it is applied."""

    box: Box
    labels: Labels
    # The voxels of the box that it changes.
    changed: NDArray[np.bool_]
    # What it would do, such as "Remove 41.2 mL".
    summary: str


def is_edited(mask: NDArray[Any] | None) -> bool:
    """Tell whether a mask was made by the editor."""
    return mask is not None and mask.dtype == np.uint8 and OFFSET < mask.max() <= BRAIN


def kept_edit(key: str) -> Path | None:
    """Return the file of the edit that is kept for the scan of this key, if there is one."""
    file = kept_file(key, KEPT_MASK)
    return file if file.exists() else None


def marked_as_edited(facts: Facts) -> Facts:
    """Return the facts with the trait and the warning that carry the edit into every result."""
    traits = {**facts.traits, EDITED_TRAIT: True}
    return replace(facts, traits=traits, warnings=tuple(dict.fromkeys((EDITED, *facts.warnings))))


def edited_scans_warning(scans: Iterable[Facts]) -> tuple[str, ...]:
    """Return a sentence on how many of a cohort's scans have an edited mask, if any has."""
    count = sum(EDITED_TRAIT in facts.traits for facts in scans)
    return (f"{EDITED_IN_COHORT}: {count}.",) if count else ()


def note_on_edits(warnings: Iterable[str]) -> str:
    """Return those of some warnings that speak of edited masks, as one text."""
    return " ".join(each for each in warnings if EDITED in each or EDITED_IN_COHORT in each)


def amount_of(voxels: int, scan: Volume) -> str:
    """Say how much so many voxels are. Separate slices have no volume."""
    if scan.sampling != "contiguous":
        return f"{voxels:,} voxels"
    volume_ml = voxels * scan.grid.voxel_ml
    return f"{volume_ml:,.{0 if volume_ml >= 100 else 1}f} mL"


def box_around(points_zyx: NDArray[Any], reach_zyx: NDArray[Any], shape: Sequence[int]) -> Box:
    """Return the voxels of a scan that lie within reach, along each axis, of [point, axis]."""
    low = np.clip(np.ceil(points_zyx.min(axis=0) - reach_zyx), 0, shape).astype(int)
    high = np.clip(np.floor(points_zyx.max(axis=0) + reach_zyx) + 1, low, shape).astype(int)
    return tuple(map(slice, low.tolist(), high.tolist()))


def within(values: NDArray[Any], wanted: ValueRange) -> NDArray[np.bool_]:
    return np.asarray((values >= wanted[0]) & (values <= wanted[1]))
