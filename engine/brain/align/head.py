"""Finding the brain in a scan by registering the template to it, skull and all.

Marrow and scalp can be as bright as white matter and touch it across thick slices. Only their
place tells them apart, and the template's skull gives that place.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.field_of_view import Plane, covered, padding_planes
from engine.brain.align.template import FILE_GRID, GRID, read_map
from engine.brain.derived import derived
from engine.compute.gaussian import blur, smooth
from engine.registration.affine import Pattern, best_pose, fit_affine
from engine.registration.deformable import register
from engine.registration.imaging import Affine, Image, Mask, dilate, moved, regrid, resample
from engine.registration.warping import warp
from engine.scans.volume import Grid

VOXEL_MM = 2.5
# For each level of the affine fit: the blur, how far beyond the brain it looks, and its points.
LEVELS = ((7.0, 25.0, 3_000), (4.0, 16.0, 6_000), (2.0, 12.0, 12_000))
# Heads nod far more than they turn or lean, so the search starts from several pitches.
START_PITCHES_DEGREES = (0, -25, 25)
# The template is large: this is an average adult beside it.
START_SCALE = 0.92
# This much of a head, from its top, has the brain at its centre, whatever neck is below.
CRANIUM_HEIGHT_MM = 130.0
# A head's section reaches this within a few mm of its top; noise and markers do not.
CROWN_AREA_MM2 = 2000.0
# Tissue is brighter than this share of the 98th percentile, even far from the coil.
TISSUE_SHARE = 0.15
BIAS_REACH_MM = 22.0
# Relative to the tissue around it, anything darker is fluid, bone or air.
TISSUE_ABOVE = 0.55
# Relative to the tissue around it. Fat is cut off here, as bright as the template has it.
BRIGHTEST = 1.25
# The bending is coarse and then smoothed: a supple template follows muscle through the skull base.
BENDING_LEVELS = ((5.0, 20),)
STIFFNESS_MM = 5.0


@dataclass(frozen=True, eq=False)
class HeadFit:
    """The template, as a whole head or as a stripped brain, placed on a scan."""

    affine: Affine  # from the template's mm to the patient's
    stripped: bool
    image: Image  # the scan in coarse voxels
    evened: Image  # the same with tissue at about 1
    grid: Grid
    padding: list[Plane]

    def aligned(self) -> tuple[Image, Mask]:
        """The scan on the template's GRID, and where that lies inside the scan."""
        onto = moved(GRID, self.affine)
        return resample(self.image, self.grid, onto), covered(self.grid, self.padding, onto)

    def expected_brain(self) -> Mask:
        """On GRID, the template's brain once its head has been bent to the shape of this one."""
        model = _model(self.stripped)
        onto = moved(model.grid, self.affine)
        scan = np.where(
            covered(self.grid, self.padding, onto),
            resample(self.evened, self.grid, onto),
            model.image,
        )
        field = register(scan, model.image, model.grid.spacing_mm, BENDING_LEVELS).full()
        brain = warp(model.brain, smooth(field, STIFFNESS_MM / VOXEL_MM), np.eye(4))
        return resample(brain, model.grid, GRID) > 0.5


@dataclass(frozen=True, eq=False)
class _Model:
    image: Image
    grid: Grid
    brain: Image
    patterns: list[Pattern]


def fit_head(voxels: Image, grid: Grid, stripped: bool) -> HeadFit:
    """Place the template on a scan whose background is zero."""
    model = _model(stripped)
    filled, _ = regrid(voxels > 0, grid, VOXEL_MM, VOXEL_MM)
    image, grid = regrid(voxels, grid, VOXEL_MM, VOXEL_MM)
    padding = [] if stripped else padding_planes(filled > 0.5, grid)
    evened = _evened(image, grid)
    centre, own = _cranium_centre_mm(evened, grid), _cranium_centre_mm(model.image, model.grid)
    starts = []
    for pitch in np.radians(START_PITCHES_DEGREES):
        start, cos, sin = np.eye(4), np.cos(pitch), np.sin(pitch)
        start[:3, :3] = START_SCALE * np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
        start[:3, 3] = centre - start[:3, :3] @ own
        starts.append(start)
    coarse, *finer = model.patterns
    known = covered(grid, padding, grid)
    affine = fit_affine(finer, evened, grid, best_pose(coarse, evened, grid, starts, known), known)
    return HeadFit(affine, stripped, image, evened, grid, padding)


def local_mean(image: Image, tissue: Mask, grid: Grid) -> Image:
    """The mean of `tissue` around each voxel, which fades to its overall mean far from any."""
    total, weight = blur(np.stack([image * tissue, tissue]), BIAS_REACH_MM / grid.spacing_mm)
    mean = (total.sum() + 1) / (weight.sum() + 1)
    return np.asarray((total + 1e-3 * mean) / (weight + 1e-3))


def _evened(image: Image, grid: Grid) -> Image:
    """The image with tissue at about 1 everywhere, which needs no alignment."""
    tissue = image > TISSUE_SHARE * np.percentile(image[::2, ::2, ::2], 98)
    image = np.asarray(np.maximum(image, 0) / np.median(image[tissue]), np.float32)
    for _ in range(2):
        image = image / local_mean(np.minimum(image, BRIGHTEST), tissue, grid)
        tissue = image > TISSUE_ABOVE
    return np.asarray(np.minimum(image, BRIGHTEST))


@derived
def _model(stripped: bool) -> _Model:
    head, mask = read_map("head"), read_map("mask")
    image, grid = regrid(head * mask if stripped else head, FILE_GRID, VOXEL_MM, VOXEL_MM)
    brain, _ = regrid(mask, FILE_GRID, VOXEL_MM, VOXEL_MM)
    image = _evened(image, grid)
    patterns = [
        Pattern.of(image, grid, dilate(brain > 0.5, margin_mm / VOXEL_MM), blur_mm, count)
        for blur_mm, margin_mm, count in LEVELS
    ]
    return _Model(image, grid, brain, patterns)


def _cranium_centre_mm(image: Image, grid: Grid) -> NDArray[np.float64]:
    tissue = image > TISSUE_ABOVE
    areas_mm2 = tissue.sum(axis=(1, 2)) * grid.spacing_mm[1:].prod()
    top = np.flatnonzero(areas_mm2 >= min(CROWN_AREA_MM2, areas_mm2.max()))[-1]
    tissue[: max(0, top - round(CRANIUM_HEIGHT_MM / grid.spacing_mm[0]))] = False
    return grid.index_to_patient_mm(np.argwhere(tissue).mean(axis=0))
