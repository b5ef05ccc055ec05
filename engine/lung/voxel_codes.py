"""What each voxel of a chest is, packed in one byte so that a viewer cuts one array for all.

The tables at the end unpack it: `LOBE[codes]` is a map of the lobes.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]


class Tissue(IntEnum):
    """The lowest three bits. 1 to 4 are emphysema, by the size of its hole."""

    OUTSIDE = 0
    AERATED = 5
    DENSE = 6
    AIRWAY = 7


HOLES = (1, 2, 3, 4)
# The other bits: the lobe from 1 to 5, the left lung, and a fissure that the image does not show.
LOBE_UNIT, LEFT_BIT, GUESSED_BIT = 8, 64, 128
# The thresholds that a user may try.
LOWEST_THRESHOLD_HU, HIGHEST_THRESHOLD_HU = -1000, -750
# The `shades` of whatever no threshold counts.
UNCOUNTED = 255


@dataclass(frozen=True, eq=False)
class PaintedChest:
    """A box of a chest CT, voxel by voxel."""

    codes: Codes
    # The density that the figure to quote counts, as `shade_of` gives it.
    shades: Codes


def shade_of(hu: NDArray[np.generic] | int) -> Codes:
    """Return density in one byte. Below a threshold is the same as below its shade."""
    steps = np.clip(hu, LOWEST_THRESHOLD_HU - 1, HIGHEST_THRESHOLD_HU) - (LOWEST_THRESHOLD_HU - 1)
    return np.asarray(steps).astype(np.uint8)


_EVERY = np.arange(256, dtype=np.uint8)
TISSUE: Codes = _EVERY % LOBE_UNIT
LOBE: Codes = _EVERY % LEFT_BIT // LOBE_UNIT
# 1 for the right lung and 2 for the left, dense lung included.
SIDE: Codes = np.where(
    np.isin(TISSUE, (Tissue.OUTSIDE, Tissue.AIRWAY)), 0, 1 + (_EVERY & LEFT_BIT > 0)
).astype(np.uint8)
IS_GUESSED = _EVERY >= GUESSED_BIT
