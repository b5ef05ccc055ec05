"""An edited mask corrects the automatic one, so its figures change by the edit and nothing else.

The airways, the dense lung, the atlas, the findings and the scanner's calibration and sharpness
are those of the automatic search.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from engine.compute.threads import thread_map
from engine.editing.labels import LEFT_LOWER, LEFT_LUNG, LEFT_UPPER, OFFSET, RIGHT_LUNG
from engine.lung.anatomy.coarse_grid import LUNG_BELOW_HU, Cells, Coarse, Labels
from engine.lung.anatomy.dense import opened
from engine.lung.anatomy.few_voxels import FewVoxels
from engine.lung.anatomy.search import Found
from engine.scans.geometry import bounding_box

# The coarse scan, its body, and the air within that.
Survey = tuple[Coarse, Cells, Cells]

# A mask that shares less with the automatic one is no correction of it.
LEAST_SHARED = 0.5


@dataclass(frozen=True, eq=False)
class Unedited:
    """What the search found in a scan. All but the `survey` is missing if it found no lungs."""

    survey: Survey
    found: Found | None = None
    # The automatic outline at the middle of each cell.
    outline: Labels | None = None
    # The flat indices of the airways' voxels.
    airways: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))

    def voxels_of(self, edited: Labels) -> tuple[Labels, FewVoxels, Labels | None]:
        """Return an edited mask's lungs by side, the airways beside it, and its lobes if any."""
        outline, lobes = np.zeros((2, *edited.shape), np.uint8)
        along, rows, columns = bounding_box(edited)

        def unpack(z: int) -> None:
            labels = edited[z, rows, columns]
            is_left = (labels == LEFT_UPPER) | (labels == LEFT_LOWER) | (labels == LEFT_LUNG)
            np.add(labels > 0, is_left, out=outline[z, rows, columns], dtype=np.uint8)
            np.bitwise_and(labels, 255 - OFFSET, out=lobes[z, rows, columns])

        thread_map(unpack, range(along.start, along.stop))
        airways = FewVoxels(self.airways[edited.take(self.airways) == 0], edited.shape)
        return outline, airways, lobes if edited[along].max() < RIGHT_LUNG else None

    def corrected(self, outline: Labels) -> Found | None:
        """Return the search's result with an edited outline, or None if too little of it holds."""
        coarse, found = self.survey[0], self.found
        if found is None:
            return None
        lung = outline > 0
        if np.count_nonzero(lung & (found.sides > 0)) <= LEAST_SHARED * np.count_nonzero(lung):
            return None
        is_changed = outline != self.outline
        dense = found.dense
        if coarse.takes_atlas:
            dense = dense | opened(coarse, is_changed & lung & (coarse.hu >= LUNG_BELOW_HU))
        return replace(found, sides=np.where(is_changed, outline, found.sides), dense=dense)
