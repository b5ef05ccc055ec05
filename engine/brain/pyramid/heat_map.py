"""Each cell's share of a score, painted on the template's grid."""

import numpy as np
from numpy.typing import ArrayLike

from engine.brain.align.template import GRID
from engine.brain.pyramid.cells import Pyramid
from engine.compute.gaussian import blur
from engine.registration.imaging import Image

# As a part of the finest cells' width: enough to hide their borders.
BLEND_SIGMA = 1 / 3


def paint_cell_shares(shares: ArrayLike, pyramid: Pyramid) -> Image:
    """The shares [cell], each spread evenly over its cell, as the share of a finest cell there."""
    spread = np.asarray(shares) / 8.0 ** (pyramid.depth - pyramid.levels)
    per_cell = np.append(spread, 0)  # Where there is no cell, the map's −1 finds this zero.
    heat = np.sum([per_cell[pyramid.cell_map(level)] for level in range(pyramid.depth + 1)], axis=0)
    return blur(heat, BLEND_SIGMA * np.array(GRID.shape) / 2**pyramid.depth)
