"""Where a fissure's line is drawn, in the window and in print alike."""

import numpy as np
from numpy.typing import NDArray

from engine.api.chest.images import IS_GUESSED, LOBE, SIDE, Codes

DASH_PIXELS = 4


def on_fissure_line(
    ones: Codes, others: Codes, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Tell which neighbouring pixels have a line between them, given their codes and places.

    It runs where two lobes of one lung meet, and is dashed where the image shows no fissure.
    """
    lobes = LOBE[ones], LOBE[others]
    meet = (lobes[0] != lobes[1]) & (np.minimum(*lobes) > 0) & (SIDE[ones] == SIDE[others])
    # The gaps are the dark squares of a chessboard, which cuts a line at any slant.
    is_gap = (rows // DASH_PIXELS + columns // DASH_PIXELS) % 2 == 0
    return np.asarray(meet & ~(is_gap & (IS_GUESSED[ones] | IS_GUESSED[others])))
