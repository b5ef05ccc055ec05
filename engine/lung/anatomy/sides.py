"""Right lung from left, also where they touch."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.lung.anatomy.coarse_grid import Cells, Coarse, tally

RIGHT, LEFT = 1, 2

# The junction lines of the lungs stay this near the midline.
SEAM_REACH_MM = 60.0
# Cost of straying that far, for each row, where cutting one cell of lung costs about 1.
STRAY_COST = 0.06
# A piece with no more than this share across the seam is one lung, and is left whole.
MOST_ACROSS = 0.08


def midline_of(air: Cells, body: Cells) -> float:
    """The column between the lungs; the body's middle if there is only one lung."""
    area = air.sum(axis=(1, 2))
    chest = area > area.max() // 2
    columns = np.arange(air.shape[2])
    middle = float(np.average(columns, weights=(body | air)[chest].sum(axis=(0, 1))))
    profile = air[chest].sum(axis=(0, 1))
    share = np.cumsum(profile) / profile.sum()
    if not 0.25 < share[int(middle)] < 0.75:
        return middle
    first, inner, outer, last = np.searchsorted(share, (0.01, 0.2, 0.8, 0.99))
    if profile[inner : outer + 1].min() < 0.6 * min(profile[inner], profile[outer]):
        return float(first + last) / 2
    # No mediastinum parts the air, so the field of view holds one lung and ends at the midline.
    right_edge, left_edge = body[chest][:, :, [0, -1]].sum(axis=(0, 1))
    return middle if right_edge == left_edge else float(columns[-int(left_edge > right_edge)])


def seam_between(coarse: Coarse, lung: Cells, midline: float) -> NDArray[np.intp]:
    """[z, y]: the column of the front-to-back path that cuts the least and the densest lung."""
    reach = coarse.cells(SEAM_REACH_MM)
    start, stop = max(0, int(midline) - reach), min(lung.shape[2], int(midline) + reach + 1)
    darkness = np.clip(-coarse.hu[:, :, start:stop] / 1000, 0.5, 1) ** 4
    stray = STRAY_COST * np.abs(np.arange(start, stop, dtype=np.float32) - midline) / reach
    cost = np.ascontiguousarray((darkness * lung[:, :, start:stop] + stray).transpose(1, 0, 2))
    cost = np.pad(cost, ((0, 0), (0, 0), (1, 1)), constant_values=np.inf)
    for above, row in pairwise(cost):
        row[:, 1:-1] += np.minimum(np.minimum(above[:, :-2], above[:, 2:]), above[:, 1:-1])
    slices, moves = np.arange(len(lung))[:, None], np.array([0, -1, 1])
    seam = np.empty(lung.shape[:2], np.intp)
    column = cost[-1].argmin(axis=1)
    for y in reversed(range(len(cost))):
        column = column + moves[cost[y][slices, column[:, None] + moves].argmin(axis=1)]
        seam[:, y] = column + start - 1
    return seam


def sides_of_pieces(pieces: NDArray[Any], on_left: Cells) -> NDArray[np.uint8]:
    """By piece number: RIGHT, LEFT, or 0 for a piece that spans both and has to be cut."""
    count, lung = int(pieces.max()) + 1, pieces > 0
    left = tally(pieces, count, lung & on_left) / np.maximum(tally(pieces, count, lung), 1)
    sides = RIGHT * (left <= MOST_ACROSS) + LEFT * (left >= 1 - MOST_ACROSS)
    sides[0] = 0
    return np.asarray(sides, np.uint8)


def split_sides(pieces: NDArray[Any], seam: NDArray[np.intp]) -> NDArray[np.uint8]:
    """Label numbered pieces of lung RIGHT or LEFT."""
    on_left = np.arange(pieces.shape[2], dtype=np.int16) > seam[:, :, None].astype(np.int16)
    whole = sides_of_pieces(pieces, on_left).take(pieces)
    cut = (on_left.view(np.uint8) + np.uint8(RIGHT)) * (pieces > 0)
    return np.where(whole > 0, whole, cut)
