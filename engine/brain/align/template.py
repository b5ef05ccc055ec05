"""The ICBM152 2009a symmetric template, from the files that nilearn bundles.

Template space is MNI space in LPS millimetres, so x and y have the opposite sign to MNI's.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.files import cache_dir, whole_file
from engine.registration.imaging import Image, Mask, dilate, erode, moved, regrid, resample
from engine.scans.volume import Grid

# Each side divides by 16, for five pyramid levels. The brain lies in the middle.
SPACING_MM = 1.75
GRID = Grid.upright((96, 112, 96), [SPACING_MM] * 3, (-83.125, -80.125, -77.125))
# Every aligned image is brought to the sharpness of 2 mm voxels, so that a scan's voxel size
# does not change its signature.
RESOLUTION_MM = 2.0

FILE_GRID = Grid.upright((189, 233, 197), (1, 1, 1), (-98, -98, -72))
CSF, GREY, WHITE = 1, 2, 3
# nilearn's own brain mask is the T1 above 0.2 of its maximum, which is 0.23 of white matter.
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
    t1, grey, white = (_read(name) for name in ("t1", "gm", "wm"))
    return Template(FILE_GRID, t1 / np.median(t1[white > 0.9]), grey, white)


@cache
def template() -> Template:
    """The template on GRID."""
    path = cache_dir("brain") / "template.npy"
    try:
        maps = np.load(path)
    except (OSError, ValueError, EOFError):  # not made yet, or damaged
        fine = fine_template()
        maps = np.stack([to_template(one, fine.grid) for one in (fine.t1, fine.grey, fine.white)])
        with whole_file(path) as draft:
            np.save(draft, maps)
    return Template(GRID, *maps)


def to_template(
    image: NDArray[np.generic], grid: Grid, affine: NDArray[np.float64] | None = None
) -> Image:
    """An image on GRID at the common sharpness. `affine` takes template mm to the image's mm."""
    # Trilinear interpolation blurs unevenly, unless the voxels are finer than the detail.
    smooth, smooth_grid = regrid(image, grid, 0.7 * RESOLUTION_MM, RESOLUTION_MM)
    onto = GRID if affine is None else moved(GRID, affine)
    return np.maximum(resample(smooth, smooth_grid, onto), 0)


def _read(name: str) -> Image:
    """One map, from 0 to 1. Going by the file spares the two seconds of importing nilearn."""
    from nibabel.nifti1 import Nifti1Image

    package = find_spec("nilearn")
    folder = Path(package.origin).parent if package and package.origin else Path("nilearn")
    path = folder / f"datasets/data/mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz"
    if not path.is_file():
        raise InputError(f"The brain template {path} is missing. Reinstall nilearn.")
    ras_xyz = np.asarray(Nifti1Image.from_filename(path).dataobj, np.float32)
    return np.ascontiguousarray(ras_xyz.T[:, ::-1, ::-1] / ras_xyz.max())
