"""Where each point of one scan lies in another. It needs only numpy, so the window may ask it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.scans.volume import Grid


@dataclass(frozen=True, eq=False)
class Displacement:
    """How far each voxel of `grid` moves. Beyond the grid, a point moves as its border does."""

    grid: Grid
    # [LPS axis, z, y, x]
    mm: NDArray[np.float32]

    def moved(self, points_lps: ArrayLike) -> NDArray[np.float64]:
        """Return the places in the other scan of points [..., 3] in this one."""
        last = np.subtract(self.grid.shape, 1)
        index = self.grid.patient_mm_to_index(points_lps).clip(0, last)
        low = np.minimum(index.astype(int), last - 1)
        result = np.array(points_lps, float)
        for corner in np.ndindex(2, 2, 2):
            weight = (1 - np.abs(low + corner - index)).prod(axis=-1)
            result += np.moveaxis(weight * self.mm[:, *np.moveaxis(low + corner, -1, 0)], 0, -1)
        return result
