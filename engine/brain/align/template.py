"""The ICBM152 2009c symmetric template: a whole head, its brain and its tissues.

Template space is MNI space in LPS millimetres, so x and y have the opposite sign to MNI's.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from engine.brain.derived import derived
from engine.registration.imaging import Image, Mask, dilate, erode, moved, regrid, resample
from engine.scans.volume import Grid
from resources import FOLDER

# Each side divides by 16, for five pyramid levels. The brain lies in the middle.
SPACING_MM = 1.75
GRID = Grid.upright((96, 112, 96), [SPACING_MM] * 3, (-83.125, -80.125, -77.125))
# Every aligned image is brought to the sharpness of 2 mm voxels, so that a scan's voxel size
# does not change its signature.
RESOLUTION_MM = 2.0

RESOURCE = FOLDER / "brain_template.npz"
FILE_GRID = Grid.upright((193, 229, 193), (1, 1, 1), (-96, -96, -78))
# The file holds the right half of each map, in whole steps of which this many make 1.
FILE_STEPS = 100
CSF, GREY, WHITE = 1, 2, 3
# Of white matter: about half of what the template has just inside the border of its mask.
BRAIN_ABOVE = 0.23


@dataclass(frozen=True, eq=False)
class Template:
    """The stripped T1, with white matter at 1, and tissue probabilities."""

    grid: Grid
    t1: Image
    grey: Image
    white: Image

    @cached_property
    def mask(self) -> Mask:
        return self.t1 > BRAIN_ABOVE

    @cached_property
    def csf(self) -> Image:
        return np.asarray(np.clip(1 - self.grey - self.white, 0, 1) * self.mask)

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """The likeliest tissue: 0 outside the brain, else CSF, GREY or WHITE."""
        tissue = np.where(self.grey > self.white, GREY, WHITE).astype(np.uint8)
        tissue[self.csf > np.maximum(self.grey, self.white)] = CSF
        return tissue * self.mask

    @cached_property
    def ventricles(self) -> Mask:
        """The lateral ventricles: deep fluid above the thalami or well off the midline."""
        z, y, x = axes_mm(self.grid)
        side = abs(x)
        box = (side < 33) & (y > -32) & (y < 56) & (z > 0) & (z < 32)
        cisterns = (side < 14) & (y > 20) & ((z < 14) | (y > 38))
        return np.asarray((self.csf > 0.5) & box & ~cisterns)

    def grown(self, margin_mm: float) -> Mask:
        """The brain mask with a margin added or, if negative, removed."""
        change = dilate if margin_mm > 0 else erode
        return change(self.mask, abs(margin_mm) / self.grid.spacing_mm)


def axes_mm(grid: Grid) -> list[NDArray[np.float64]]:
    """The coordinates z, y and x of an upright grid's voxels, shaped to broadcast."""
    origin, index = grid.affine[2::-1, 3], np.indices(grid.shape, sparse=True)
    return [origin[axis] + grid.spacing_mm[axis] * index[axis] for axis in range(3)]


@cache
def fine_template() -> Template:
    """The template on its own 1 mm grid."""
    t1 = np.maximum(read_map("head"), BRAIN_ABOVE + 1 / FILE_STEPS) * read_map("mask")
    return Template(FILE_GRID, t1, read_map("grey"), read_map("white"))


@derived
def template() -> Template:
    """The template on GRID."""
    fine = fine_template()
    return Template(
        GRID, *(to_template(one, fine.grid) for one in (fine.t1, fine.grey, fine.white))
    )


def common_sharpness(image: NDArray[np.generic], grid: Grid) -> tuple[Image, Grid]:
    """An image without detail finer than RESOLUTION_MM, ready to be resampled."""
    # Trilinear interpolation blurs unevenly, unless the voxels are finer than the detail.
    return regrid(image, grid, 0.7 * RESOLUTION_MM, RESOLUTION_MM)


def to_template(
    image: NDArray[np.generic], grid: Grid, affine: NDArray[np.float64] | None = None
) -> Image:
    """An image on GRID at the common sharpness. `affine` takes template mm to the image's mm."""
    smooth, smooth_grid = common_sharpness(image, grid)
    onto = GRID if affine is None else moved(GRID, affine)
    return np.maximum(resample(smooth, smooth_grid, onto), 0)


def read_map(name: str) -> Image:
    """The shipped "head", brain "mask", "grey" or "white" on FILE_GRID. White matter is at 1."""
    with np.load(RESOURCE) as maps:
        half = maps[name]
    return np.asarray(np.concatenate([half, half[..., -2::-1]], axis=2) / np.float32(FILE_STEPS))
