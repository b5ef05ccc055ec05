"""Cutting the brain out of a T1 head: roughly before alignment, and closely after it."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from engine.brain.align.affine import centroid_mm
from engine.brain.align.template import SPACING_MM, template
from engine.compute.gaussian import blur
from engine.registration.imaging import Image, Mask, dilate, erode
from engine.scans.volume import Grid

# This much of the head, from its top, has the brain at its centre, whatever neck is below.
CRANIUM_HEIGHT_MM = 130.0
# No brain reaches further from that centre or from the top. The spinal cord would lead on into
# the muscles of the neck.
BRAIN_RADIUS_MM = 105.0
LOWEST_BRAIN_MM = 150.0
# A head's section reaches this within a few mm of its top; noise and markers do not.
CROWN_AREA_MM2 = 2000.0
# A ball of this radius at the brain's centre is mostly white matter and never scalp.
CORE_RADIUS_MM = 45.0
# Relative to white matter: fat, marrow and flowing blood are brighter than any brain tissue.
BRIGHTEST_TISSUE = 1.4
# Halfway between fluid and grey matter, in a standardised image.
DARKEST_TISSUE = 0.45
# The fluid around the cortex is kept, as the template keeps it.
RIM_MM = 3.0
BIAS_REACH_MM = 18.0
FLATTENING_ROUNDS = 3


def rough_brain(head: Image, grid: Grid, darkest: float, bridge_mm: float) -> Image:
    """The central lump of tissue, once bridges up to twice `bridge_mm` thick are cut.

    Tissue is brighter than `darkest` times white matter.
    The lump comes flattened, on a background of zeros; all zeros if there is no such lump.
    """
    spacing_mm = grid.spacing_mm
    bright = head > 0.2 * np.percentile(head[::2, ::2, ::2], 98)
    wide = np.flatnonzero(bright.sum(axis=(1, 2)) * spacing_mm[1:].prod() > CROWN_AREA_MM2)
    if not len(wide):
        return np.zeros_like(head)
    bright[: max(0, wide[-1] - round(CRANIUM_HEIGHT_MM / spacing_mm[0]))] = False
    centre = grid.patient_mm_to_index(centroid_mm(bright, grid))
    z, y, x = ((np.arange(head.shape[axis]) - centre[axis]) * spacing_mm[axis] for axis in range(3))
    core = (z[:, None, None] ** 2 < CORE_RADIUS_MM**2 - y[:, None] ** 2 - x**2) & bright
    possible = z[:, None, None] ** 2 < BRAIN_RADIUS_MM**2 - y[:, None] ** 2 - x**2
    possible[: max(0, wide[-1] - round(LOWEST_BRAIN_MM / spacing_mm[0]))] = False
    if not core.any():
        return np.zeros_like(head)
    # Follow the bias field outwards from the core, so that one threshold serves the whole head.
    brain = core
    for _ in range(FLATTENING_ROUNDS):
        head = flattened(head, brain, grid)
        tissue = _is_tissue(head / np.percentile(head[core], 75), darkest) & possible
        lump = _central_lump(tissue, core, bridge_mm / spacing_mm)
        brain = dilate(lump, (bridge_mm + 2) / spacing_mm) & tissue
    return flattened(head, brain, grid) * _closed(brain, 4 / spacing_mm)


def flattened(image: Image, tissue: Mask, grid: Grid) -> Image:
    """The image over the local mean of `tissue`: a crude cure for bias, needing no alignment."""
    total, weight = blur(np.stack([image * tissue, tissue]), BIAS_REACH_MM / grid.spacing_mm)
    # Far from any tissue the divisor fades to the overall mean.
    mean = (total.sum() + 1) / (weight.sum() + 1)
    return np.asarray(image * (weight + 1e-3) / (total + 1e-3 * mean))


def close_brain(head: Image) -> Image:
    """The brain with its sulci and ventricles, from an aligned and standardised head.

    It is positive throughout, on a background of zeros.
    """
    inner, outer = _bounds()
    tissue = (head > DARKEST_TISSUE) & outer | inner
    lump = _central_lump(tissue, inner, 3.5 / SPACING_MM)
    brain = dilate(lump, 4.5 / SPACING_MM) & tissue
    # Gyri too thin to outlast the erosion are regained by growing through tissue alone.
    brain = ndimage.binary_dilation(brain, iterations=2, mask=tissue & (head < BRIGHTEST_TISSUE))
    brain = _closed(brain, 4 / SPACING_MM)
    # Anything bright in the rim is marrow or scalp.
    dimmed = np.where(brain, head, np.minimum(head, DARKEST_TISSUE))
    return np.where(dilate(brain, RIM_MM / SPACING_MM), np.maximum(dimmed, 1e-3), 0)


@cache
def _bounds() -> tuple[Mask, Mask]:
    """What is brain in every aligned head, and what may be."""
    return template().grown(-9), template().grown(7)


def _is_tissue(relative: Image, darkest: float) -> Mask:
    return (relative > darkest) & (relative < BRIGHTEST_TISSUE)


def _central_lump(tissue: Mask, core: Mask, erosion_voxels: ArrayLike) -> Mask:
    """The eroded pieces that hold a fair share of the core: the hemispheres may come apart."""
    pieces, count = ndimage.label(erode(tissue, erosion_voxels))
    shares = np.bincount(pieces[core], minlength=count + 1)
    shares[0] = 0
    return np.asarray((shares > 0.05 * shares.max())[pieces])


def _closed(mask: Mask, voxels: ArrayLike) -> Mask:
    """With narrow clefts and enclosed holes filled."""
    outside, _ = ndimage.label(~np.pad(dilate(mask, voxels), 1))
    return mask | erode((outside != outside[0, 0, 0])[1:-1, 1:-1, 1:-1], voxels)
