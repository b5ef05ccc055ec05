"""What the window and the report both draw of a chest."""

import numpy as np
from numpy.typing import NDArray

from engine.compute.threads import thread_map
from engine.lung.anatomy.coarse_grid import AIR_HU
from engine.lung.anatomy.mask import LEFT
from engine.lung.density.holes import hole_sizes
from engine.lung.density.normalisation import EMPHYSEMA_BELOW_HU
from engine.lung.measurement import LungMeasurement
from engine.lung.voxel_codes import (
    GUESSED_BIT,
    LEFT_BIT,
    LOBE_UNIT,
    UNCOUNTED,
    PaintedChest,
    Tissue,
    shade_of,
)
from engine.scans.geometry import Box
from engine.scans.volume import Volume

# The filter's reach, and room for the disc that makes a hole a bulla.
HOLE_REACH_MM = 32.0
# Closer depths add nothing to a projection.
PROJECTED_EVERY_MM = 3.0


def painted(volume: Volume, lungs: LungMeasurement, box: Box) -> PaintedChest:
    """Return the anatomy in `box`, with the emphysema that the figure to quote counts.

    Holes are sized within axial slices, so those near the sides of a box that cuts the lungs may
    seem smaller than they are. HOLE_REACH_MM further in, they do not.
    """
    mask, lobes, quote = lungs.mask, lungs.lobes, lungs.verdict.quote
    shape = volume.voxels[box].shape
    codes, shades = np.zeros(shape, np.uint8), np.full(shape, UNCOUNTED, np.uint8)
    # Filtering is dear, so it keeps to the lungs.
    within = mask.padded_box(lungs.normalisation.reach)
    around = tuple(
        slice(max(0, lung.start - span.start), max(0, lung.stop - span.start))
        for lung, span in zip(within[1:], box[1:], strict=True)
    )

    def paint(index: int) -> None:
        z = box[0].start + index
        plane = z, *box[1:]
        codes[index][mask.airways.plane(z)[box[1:]]] = Tissue.AIRWAY
        outline, labels = mask.outline[plane][around], mask.labels[plane][around]
        if not outline.any():
            return
        own = (outline > 0) * (np.uint8(Tissue.DENSE) - (labels > 0))
        if quote and not lungs.untrusted[z]:
            hu = volume.voxels[plane][around]
            if quote != "ra950":
                hu = lungs.normalisation.counted_hu(hu, labels)
            np.copyto(shades[index][around], shade_of(hu), where=labels > 0)
            emphysema = (hu < EMPHYSEMA_BELOW_HU) & (labels > 0)
            if emphysema.any():
                sizes = hole_sizes(emphysema, lungs.normalisation.pixel_mm)[0]
                np.copyto(own, sizes, where=emphysema)
        own += (outline == LEFT) * np.uint8(LEFT_BIT)
        if lobes:
            own += lobes.labels[plane][around] * np.uint8(LOBE_UNIT)
            own += lobes.guessed.plane(z)[box[1:]][around] * np.uint8(GUESSED_BIT)
        np.copyto(codes[index][around], own, where=outline > 0)

    thread_map(paint, range(shape[0]))
    return PaintedChest(codes, shades)


def projection_hu(volume: Volume, box: Box, axis: int) -> NDArray[np.float32]:
    """The mean of `box` along `axis`, like a radiograph. Padding counts as air."""
    step = max(1, round(PROJECTED_EVERY_MM / volume.grid.spacing_mm[axis]))
    depths = np.moveaxis(volume.voxels[box], axis, 0)[::step]
    return np.asarray(np.maximum(depths, AIR_HU).mean(axis=0, dtype=np.float32))
