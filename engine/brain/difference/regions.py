"""The template's space, divided into lobes and deep structures that a reader would name."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.brain.align.template import GRID, axes_mm
from engine.brain.derived import derived
from engine.brain.segment import atlas
from engine.brain.segment.names import codes_of, structures
from engine.registration.imaging import Mask

Regions = NDArray[np.uint8]

VENTRICLES, CALLOSUM = "ventricles", "corpus callosum"
# The atlas does not label it: it is what is left within this of the midline, and in this range of
# height and of depth from the front.
CALLOSUM_SIDE_MM, CALLOSUM_Z_MM, CALLOSUM_Y_MM = 14, (4, 34), (-34, 48)
# White matter, and fluid outside the ventricles, belong to the nearest of these.
SURROUNDING = ("lobe", "cerebellum", "brainstem")


@cache
def region_names() -> tuple[str, ...]:
    return (*dict.fromkeys(each.region for each in structures().values()), CALLOSUM)


def regions_around(fluid: Mask) -> Regions:
    """Return each voxel's index into `region_names`, for brains that have this `fluid`.

    Ventricles vary too much for an atlas: they are the deep fluid that is joined to the atlas's.
    """
    regions, may_be_ventricle = _atlas_regions()
    ventricles = region_names().index(VENTRICLES)
    pieces, _ = ndimage.label(fluid & may_be_ventricle)
    joined = np.unique(pieces[(regions == ventricles) & (pieces > 0)])
    # Their walls, which are part fluid, belong to them too.
    inside = ndimage.binary_dilation(np.isin(pieces, joined, kind="table"))
    return np.where(inside, np.uint8(ventricles), regions)


@derived
def _atlas_regions() -> tuple[Regions, Mask]:
    """Every voxel's region in the atlas, and where fluid would be a ventricle."""
    to_atlas = np.linalg.solve(atlas.GRID.affine, GRID.affine)
    along = (
        np.rint(to_atlas[axis, axis] * np.arange(length) + to_atlas[axis, 3]).clip(0, limit - 1)
        for axis, (length, limit) in enumerate(zip(GRID.shape, atlas.GRID.shape, strict=True))
    )
    codes = atlas.shipped_atlas().codes[np.ix_(*(index.astype(int) for index in along))]
    own = codes[..., atlas.OWN]
    labels, names = atlas.labels_of(own % atlas.LEFT, own >= atlas.LEFT), region_names()
    table = np.full(max(structures()) + 1, names.index("white matter"), np.uint8)
    for label, structure in structures().items():
        table[label] = names.index(structure.region)
    regions, (z, y, x) = table[labels], axes_mm(GRID)
    middle = (
        (abs(x) < CALLOSUM_SIDE_MM) & (z == z.clip(*CALLOSUM_Z_MM)) & (y == y.clip(*CALLOSUM_Y_MM))
    )
    regions[middle & (regions == names.index("white matter"))] = names.index(CALLOSUM)
    sources = np.array([name.endswith(SURROUNDING) for name in names])[regions]
    nearest = ndimage.distance_transform_edt(~sources, return_distances=False, return_indices=True)
    regions = np.where(regions == names.index("white matter"), regions[*nearest], regions)
    return regions, np.isin(codes[..., atlas.IF_FLUID], codes_of(VENTRICLES), kind="table")
