"""Where a scan holds measurements: inside its grid, and short of any padding.

A stack that was resampled onto a larger grid, or defaced, ends at flat faces with zeros beyond.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.registration.imaging import Mask
from engine.scans.volume import Grid

# Four numbers: a point p, in the patient's mm, lies beyond the plane if plane @ (p, 1) > 0.
Plane = NDArray[np.float64]

# A face is flat if this much of it lies within FACE_DEPTH_MM of a plane. A round head has half.
FLAT_FROM_MM2 = 4000.0
FACE_DEPTH_MM = 3.0
# Only the largest facets of the hull can lie in such a plane.
FACETS_TRIED = 40
# Interpolation has darkened a face to this depth.
BLURRED_MM = 1.5
# A face with less than this beyond it is the grid's own.
LEAST_PADDING_ML = 50.0
ROUNDING = 1e-3


def padding_planes(filled: Mask, grid: Grid) -> list[Plane]:
    """The flat faces of a head, given its voxels that are not zero."""
    from scipy.spatial import ConvexHull, QhullError

    points = grid.index_to_patient_mm(np.argwhere(filled & ~ndimage.binary_erosion(filled)))
    try:
        hull = ConvexHull(points)
    except (QhullError, ValueError):  # Next to nothing is there, which later checks will say.
        return []
    a, b, c = points[hull.simplices].transpose(1, 0, 2)
    largest = np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1))[:FACETS_TRIED]
    planes, free, face_mm2 = [], np.ones(len(points), bool), (1000 * grid.voxel_ml) ** (2 / 3)
    for plane in hull.equations[largest]:
        near = free & (points @ plane[:3] + plane[3] > -FACE_DEPTH_MM)
        if near.sum() * face_mm2 >= FLAT_FROM_MM2:
            free &= ~near
            if (~covered(grid, [plane], grid)).sum() * grid.voxel_ml > LEAST_PADDING_ML:
                planes.append(np.add(plane, (0, 0, 0, BLURRED_MM)))
    return planes


def covered(grid: Grid, padding: Sequence[Plane], onto: Grid) -> Mask:
    """Which voxels of `onto` lie between the outermost voxels of `grid`, and in no padding."""
    to_index = np.linalg.inv(grid.affine)[:3]
    last = np.outer(np.subtract(grid.shape, 1), (0, 0, 0, 1))
    planes = np.vstack([-to_index, to_index - last, *padding]) @ onto.affine
    z, y, x = np.indices(onto.shape, np.float32, sparse=True)
    inside = np.ones(onto.shape, bool)
    for per_z, per_y, per_x, offset in planes.astype(np.float32):
        inside &= per_z * z + per_y * y + offset - ROUNDING <= -per_x * x
    return inside
