"""Faults in a scan's values that no correction mends: clipping, and streaks from metal."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.compute.pieces import label_pieces
from engine.lung.anatomy.mask import LungMask
from engine.lung.density.calibration import Calibration
from engine.lung.density.normalisation import SliceSample
from engine.scans.volume import PADDING_BELOW_HU, Volume

# Scanners store nothing below -1024 or -1000 HU. A floor above this cuts into emphysema itself.
HIGHEST_FLOOR_HU = -975
FEWEST_CLIPPED = 20
# Bone stays below this, in any kernel.
METAL_ABOVE_HU = 2500
# Wires, clips and leads are smaller in cross-section, and their streaks stay near them.
LEAST_METAL_MM2 = 40.0
# Streaks reach this far along z beyond the metal's bulk.
STREAK_MARGIN_MM = 6.0
# Lung cannot be darker than air, but a streak can. Noise in holes gets there too, so streaked
# slices must have more of it than their neighbours: by this factor, and this share of the lung.
BELOW_AIR_HU = -1005
STREAK_FACTOR, STREAK_SHARE = 2.0, 0.003


def clipped_at_hu(volume: Volume, mask: LungMask, calibration: Calibration) -> float | None:
    """Return the value at which the scan's darkest lung was cut off, if that hides emphysema."""
    along = mask.box[0]
    slices = slice(along.start, along.stop, max(1, (along.stop - along.start) // 16))
    hu = volume.voxels[slices, ::2, ::2]
    floor = hu[hu >= PADDING_BELOW_HU].min()
    if calibration.apply(floor[None])[0] <= HIGHEST_FLOOR_HU:
        return None
    lung = hu[mask.labels[slices, ::2, ::2] > 0]
    piled = int(np.count_nonzero(lung == floor))
    just_above = int(np.count_nonzero(lung <= floor + 2)) - piled
    return float(floor) if piled > max(FEWEST_CLIPPED, just_above) else None


def streaked_slices(
    volume: Volume, mask: LungMask, calibration: Calibration, sample: SliceSample
) -> NDArray[np.bool_]:
    """Mark along z the slices near bulky metal in which streaks cross the lung."""
    slice_mm, dy_mm, dx_mm = volume.grid.spacing_mm
    limit_hu, metal = METAL_ABOVE_HU + calibration.offset_hu, np.zeros(len(volume.voxels), bool)
    along = mask.box[0]
    for z in along.start + np.flatnonzero(volume.voxels[along].max(axis=(1, 2)) > limit_hu):
        metal[z] = np.count_nonzero(volume.voxels[z] > limit_hu) * dy_mm * dx_mm >= LEAST_METAL_MM2
    streaked = np.zeros_like(metal)
    if not metal.any():
        return streaked

    def dark_share(indices: NDArray[np.intp]) -> float:
        lung = np.concatenate([sample.hu[i][sample.of(mask.labels, i) > 0] for i in indices])
        return float(np.mean(lung < BELOW_AIR_HU))

    near = ndimage.maximum_filter1d(metal, 2 * round(STREAK_MARGIN_MM / slice_mm) + 1)
    runs, count = label_pieces(near)
    clean = np.flatnonzero(~near[sample.z])
    for run in range(1, count + 1):
        inside = np.flatnonzero(runs[sample.z] == run)
        if not inside.size:
            continue
        sides = clean[clean < inside[0]][-2:], clean[clean > inside[-1]][:2]
        usual = max((dark_share(side) for side in sides if side.size), default=0.0)
        if dark_share(inside) > STREAK_FACTOR * usual + STREAK_SHARE:
            streaked |= runs == run
    return streaked
