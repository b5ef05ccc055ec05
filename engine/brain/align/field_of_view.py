"""Where a scan holds measurements: inside its grid, and short of any padding.

A stack that was resampled onto a larger grid, or defaced, ends at flat faces with zeros beyond.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError

from engine.registration.imaging import Mask
from engine.scans.volume import Grid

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


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """A convex region: the points p, in the patient's mm, with planes @ (p, 1) <= 0."""

    planes: NDArray[np.float64]

    @classmethod
    def of_grid(cls, grid: Grid) -> "FieldOfView":
        """Between the outermost voxels."""
        to_index = np.linalg.inv(grid.affine)[:3]
        last = np.outer(np.subtract(grid.shape, 1), (0, 0, 0, 1))
        return cls(np.vstack([-to_index, to_index - last]))

    @classmethod
    def of_head(cls, filled: Mask, grid: Grid) -> "FieldOfView":
        """Within the grid, and within the flat faces of the voxels that are not zero."""
        planes = list(cls.of_grid(grid).planes)
        rim = filled & ~ndimage.binary_erosion(filled)
        points = grid.index_to_patient_mm(np.argwhere(rim))
        try:
            hull = ConvexHull(points)
        except (QhullError, ValueError):  # Next to nothing is there, which later checks will say.
            return cls(np.array(planes))
        a, b, c = points[hull.simplices].transpose(1, 0, 2)
        largest = np.argsort(-np.linalg.norm(np.cross(b - a, c - a), axis=1))[:FACETS_TRIED]
        free, face_mm2 = np.ones(len(points), bool), (1000 * grid.voxel_ml) ** (2 / 3)
        for plane in hull.equations[largest]:
            near = free & (points @ plane[:3] + plane[3] > -FACE_DEPTH_MM)
            if near.sum() * face_mm2 < FLAT_FROM_MM2:
                continue
            free &= ~near
            padding = ~cls(plane[None]).covers(grid)
            if padding.sum() * grid.voxel_ml > LEAST_PADDING_ML:
                planes.append(np.add(plane, (0, 0, 0, BLURRED_MM)))
        return cls(np.array(planes))

    def covers(self, grid: Grid) -> Mask:
        """Which voxels of a grid lie inside."""
        z, y, x = np.indices(grid.shape, np.float32, sparse=True)
        inside = np.ones(grid.shape, bool)
        for per_z, per_y, per_x, offset in (self.planes @ grid.affine).astype(np.float32):
            inside &= per_z * z + per_y * y + offset - ROUNDING <= -per_x * x
        return inside
