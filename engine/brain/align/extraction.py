"""Drawing the brain's border by the scan's own voxels, near where the template expects it."""

import numpy as np
from scipy import ndimage

from engine.brain.align.template import SPACING_MM
from engine.compute.gaussian import blur
from engine.registration.imaging import Image, Mask, dilate, erode

# In a standardised image: halfway between fluid and grey matter, and where fat and marrow begin.
DARKEST_TISSUE = 0.44
BRIGHTEST_TISSUE = 1.4
# The border lies at most this far outside and inside the expected one.
FURTHEST_OUT_MM = 4.0
FURTHEST_IN_MM = 7.0
# Anything bright that lies deeper than this is a vessel or a lesion, and belongs to the brain.
MARROW_DEPTH_MM = 2.0
# Bridges to dura and marrow are cut if they are thinner than twice this.
BRIDGE_MM = 3.0
# Sulci narrower than twice this are closed over.
SULCUS_MM = 5.0
# A mask is smoothed by so many voxels and cut at this level, which keeps the pial voxels.
SMOOTHING_VOXELS = 0.8
RIM_LEVEL = 0.3


def cut_brain(head: Image, expected: Mask) -> Mask:
    """The brain with its sulci and ventricles, from a standardised head on the template's grid."""
    certain = erode(expected, FURTHEST_IN_MM / SPACING_MM)
    tissue = (head > DARKEST_TISSUE) & dilate(expected, FURTHEST_OUT_MM / SPACING_MM)
    tissue &= (head < BRIGHTEST_TISSUE) | erode(expected, MARROW_DEPTH_MM / SPACING_MM)
    tissue |= certain
    pieces, _ = ndimage.label(erode(tissue, BRIDGE_MM / SPACING_MM))
    lump = (pieces > 0) & np.isin(pieces, pieces[certain], kind="table")
    # Gyri too thin to outlast the erosion are regained by growing through tissue alone.
    brain = ndimage.binary_dilation(
        dilate(lump, (BRIDGE_MM + 1) / SPACING_MM) & tissue, mask=tissue
    )
    return blur(_closed(brain, SULCUS_MM / SPACING_MM), SMOOTHING_VOXELS) > RIM_LEVEL


def _closed(mask: Mask, voxels: float) -> Mask:
    """With narrow clefts and enclosed holes filled."""
    outside, _ = ndimage.label(~np.pad(dilate(mask, voxels), 1))
    return mask | erode((outside != outside[0, 0, 0])[1:-1, 1:-1, 1:-1], voxels)
