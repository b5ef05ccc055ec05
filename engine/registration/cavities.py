"""A head start for registration where a scan's cavity is far larger than an atlas's.

Left to itself, a registration may fill a brain's very large ventricle with the atlas's cisterns.
"""

import numpy as np

from engine.compute.gaussian import blur
from engine.registration.deformable import shrink, strides_for
from engine.registration.imaging import Image
from engine.registration.warping import CoarseField, at_rest, compose, unmoved, warp
from engine.scans.volume import Grid, Volume

VOXEL_MM = 4.0
# A step moves the wall by up to this, and fades over about the second into the tissue around.
STEP_MM, REACH_MM = 1.5, 7.0
MOST_STEPS = 16


def inflation(scan: Image, atlas: Image, cavity: Volume, grid: Grid) -> CoarseField | None:
    """The field that swells the atlas's `cavity` for as long as that makes it more like the scan.

    `scan` and `atlas` lie on `grid`, in the cavity's space. None means that it is large enough.
    """
    strides = strides_for(VOXEL_MM, grid.spacing_mm)
    wanted, image = shrink(scan, strides), shrink(atlas, strides)
    to_cavity = np.linalg.solve(cavity.grid.affine, grid.affine)
    inside = shrink(warp(cavity.voxels, unmoved(scan.shape), to_cavity), strides)
    voxel_mm, same = strides * grid.spacing_mm, np.eye(4)
    field, best, least = at_rest(wanted.shape), None, float(((image - wanted) ** 2).sum())
    for _ in range(MOST_STEPS):
        inwards = np.array(np.gradient(blur(warp(inside, field, same), REACH_MM / voxel_mm)))
        step = inwards * (STEP_MM / voxel_mm).reshape(3, 1, 1, 1) / max(abs(inwards).max(), 1e-6)
        field = compose(step.astype(np.float32), field)
        if (unlike := float(((warp(image, field, same) - wanted) ** 2).sum())) >= least:
            break
        best, least = field, unlike
    return None if best is None else CoarseField(best, strides, scan.shape)
