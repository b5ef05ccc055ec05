"""Register two T1s of one person, and map where the brain has shrunk or grown."""

from dataclasses import dataclass

import numpy as np

from engine.change import ChangeMaps
from engine.compute.gaussian import smooth
from engine.registration.atlases import Posed
from engine.registration.deformable import register
from engine.registration.imaging import Image, erode, regrid
from engine.registration.pairs import (
    Carrier,
    agreement,
    displacement_of,
    enlarged,
    inverse,
    volume_ratio,
)
from engine.registration.warping import at_rest, warp
from engine.scans.volume import Grid, Volume

VOXEL_MM = 1.5
# The first levels take up what the two fits to the template leave, and a ventricle's growth.
ROUGH_LEVELS, ROUGH_STIFFNESS = ((6.0, 15), (3.0, 20)), 1.5
FINE_LEVELS, FINE_STIFFNESS = ((1.5, 12),), 2.0
# A wall that has moved far is found by brightness, which is the same in both corrected images.
SAMENESS = 3.0
INSIDE_FROM, SURFACE_MM = 0.1, 4.0
MAP_SIGMA_MM = 3.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """The earlier and the later scan's maps."""

    maps: tuple[ChangeMaps, ChangeMaps]
    # On the earlier scan: the factor by which the tissue has grown.
    ratio: Volume
    # The correlation of the folds before the deformable fit, which can make any two brains alike.
    agreement: float


def align(earlier: Posed, later: Posed) -> Alignment:
    """Register two stripped and corrected brains, starting from their fits to the template."""
    resolution_mm = max(VOXEL_MM, *(float(np.median(b.grid.spacing_mm)) for b in (earlier, later)))
    (fixed, grid), (moving, other) = (_even(each, resolution_mm) for each in (earlier, later))
    affine = later.affine @ np.linalg.inv(earlier.affine)
    to_moving = np.asarray(np.linalg.solve(other.affine, affine @ grid.affine), float)
    field = at_rest(grid.shape)
    brain, placed = fixed > INSIDE_FROM, warp(moving, field, to_moving)
    shared = erode(brain & (placed > INSIDE_FROM), SURFACE_MM / VOXEL_MM)
    for levels, stiffness in ((ROUGH_LEVELS, ROUGH_STIFFNESS), (FINE_LEVELS, FINE_STIFFNESS)):
        field = register(
            fixed, moving, grid.spacing_mm, levels, SAMENESS, stiffness, field, to_moving
        ).full()
    forth = displacement_of(field, grid, affine)
    back = inverse(forth, other)
    ratio = enlarged(volume_ratio(forth), forth.grid, grid)
    percent = 100 * (smooth(ratio, MAP_SIGMA_MM / VOXEL_MM) - 1)
    # The surface follows how closely each scan was stripped.
    percent *= smooth(erode(brain, SURFACE_MM / VOXEL_MM), 1.0) * brain
    on_later = Carrier(back, other).values(percent, grid)
    maps = ChangeMaps(forth, Volume(percent, grid)), ChangeMaps(back, Volume(on_later, other))
    return Alignment(maps, Volume(ratio, grid), agreement(fixed, placed, shared))


def _even(brain: Posed, resolution_mm: float) -> tuple[Image, Grid]:
    box = brain.boxed()
    return regrid(box.image, box.grid, VOXEL_MM, resolution_mm)
