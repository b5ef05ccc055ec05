"""From a masked chest CT to the filter responses in each of its ROIs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.l1 import Floats
from engine.lung.filters import Axis, responses
from engine.lung.mask import LungMask
from engine.lung.normalisation import REACH_MM, Normalisation
from engine.lung.recipes import Recipe
from engine.method import Matrix
from engine.scans.volume import Volume
from engine.threads import thread_map

PAPER_ROI_VOXELS = 41
# Closer slices repeat each other's texture.
SLICE_STEP_MM = 3.0


@dataclass(frozen=True, eq=False)
class Field:
    """Filter responses at the lung's places on a grid."""

    values: Floats  # [filter, z, y, x]
    lung: NDArray[np.bool_]
    # Along z, y and x, the index in the scan of each place.
    places: tuple[Matrix, ...]

    def within(self, centre: Matrix, size: Matrix) -> Floats:
        """[filter, place]: the responses in a box given in the scan's voxels."""
        box = tuple(
            slice(*places.searchsorted([middle - extent / 2, middle + extent / 2]))
            for places, middle, extent in zip(self.places, centre, size, strict=True)
        )
        lung = self.lung[box]
        return np.stack([values[box][lung] for values in self.values])


def is_in_plane(volume: Volume, recipe: Recipe) -> bool:
    return recipe.grid_mm is not None or volume.sampling != "contiguous" or len(volume.voxels) == 1


def roi_field(volume: Volume, mask: LungMask, recipe: Recipe, centre: Matrix) -> Field:
    """Filter one of the paper's ROIs in three dimensions, and nothing beyond its margin."""
    half = PAPER_ROI_VOXELS // 2
    box = tuple(
        slice(max(span.start, middle - half), min(span.stop, middle + half + 1))
        for span, middle in zip(mask.box, centre.astype(int).tolist(), strict=True)
    )
    axes = [
        Axis(span.start - whole.start, span.stop - span.start, 1, voxel_mm)
        for span, whole, voxel_mm in zip(
            box, mask.box, volume.grid.spacing_mm.tolist(), strict=True
        )
    ]
    values = responses(volume.voxels[mask.box], mask.labels[mask.box], axes, recipe.filters)
    places = tuple(np.arange(span.start, span.stop, dtype=float) for span in box)
    return Field(values, mask.labels[box] > 0, places)


def slice_field(
    volume: Volume, mask: LungMask, recipe: Recipe, normalisation: Normalisation
) -> Field:
    """Filter the lungs slice by slice."""
    slice_mm, *pixel_mm = volume.grid.spacing_mm.tolist()
    _, rows, columns = mask.padded_box(round(REACH_MM / min(pixel_mm)))
    axes = []
    for span, outer, voxel_mm in zip(mask.box[1:], (rows, columns), pixel_mm, strict=True):
        step = max(1.0, (recipe.grid_mm or 0) / voxel_mm)
        count = int((span.stop - span.start - 1) / step) + 1
        axes.append(Axis(span.start - outer.start, count, step, voxel_mm))
    nearest = np.ix_(*(axis.places.round().astype(int) for axis in axes))

    slices = np.flatnonzero(mask.labels[:, rows, columns].max(axis=(1, 2)))
    if recipe.grid_mm is not None:
        slices = slices[:: max(1, round(SLICE_STEP_MM / slice_mm))]
    lung = np.empty((len(slices), axes[0].count, axes[1].count), bool)
    values = np.empty((len(recipe.filters), *lung.shape), np.float32)

    def fill(index: int) -> None:
        hu, labels = (image[slices[index], rows, columns] for image in (volume.voxels, mask.labels))
        hu = normalisation.apply(hu) if recipe.normalise else hu
        values[:, index] = responses(hu, labels, axes, recipe.filters)
        lung[index] = labels[nearest] > 0

    thread_map(fill, range(len(slices)))
    places = slices.astype(float), rows.start + axes[0].places, columns.start + axes[1].places
    return Field(values, lung, places)
