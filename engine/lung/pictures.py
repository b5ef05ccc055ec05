"""What the window and the report both draw of a chest."""

import numpy as np
from numpy.typing import NDArray

from engine.compute.threads import thread_map
from engine.lung.density.holes import hole_sizes
from engine.lung.density.normalisation import EMPHYSEMA_BELOW_HU
from engine.lung.measurement import LungMeasurement
from engine.scans.volume import Volume

# Closer depths add nothing to a projection.
PROJECTED_EVERY_MM = 3.0
# Padding is projected as air.
AIR_HU = -1000


def counted_emphysema(
    volume: Volume, lungs: LungMeasurement, box: tuple[slice, ...]
) -> NDArray[np.bool_]:
    """What the RA950 to quote counts in `box`. Give it a margin of the normalisation's reach."""
    voxels, labels = volume.voxels[box], lungs.mask.labels[box]
    found = (labels > 0) & ~lungs.untrusted[box[0], None, None]
    normalised = lungs.verdict.quote != "ra950"

    def mark(z: int) -> None:
        hu = lungs.normalisation.counted_hu(voxels[z], labels[z]) if normalised else voxels[z]
        found[z] &= hu < EMPHYSEMA_BELOW_HU

    thread_map(mark, np.flatnonzero(found.any(axis=(1, 2))).tolist())
    return found


def emphysema_by_size(
    volume: Volume, lungs: LungMeasurement, box: tuple[slice, ...]
) -> NDArray[np.uint8]:
    """Return `counted_emphysema`, labelled by the size of its holes as in SIZE_NAMES."""
    pixel_mm = lungs.normalisation.pixel_mm
    counted = counted_emphysema(volume, lungs, box)
    return np.stack(thread_map(lambda plane: hole_sizes(plane, pixel_mm)[0], counted))


def projection_hu(volume: Volume, box: tuple[slice, ...], axis: int) -> NDArray[np.float32]:
    """The mean of `box` along `axis`, like a radiograph."""
    step = max(1, round(PROJECTED_EVERY_MM / volume.grid.spacing_mm[axis]))
    depths = np.moveaxis(volume.voxels[box], axis, 0)[::step]
    return np.asarray(np.maximum(depths, AIR_HU).mean(axis=0, dtype=np.float32))
