"""From a masked chest CT to the filter responses in each of its ROIs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.l1 import Floats
from engine.compute.threads import thread_map
from engine.errors import ScanError
from engine.lung.anatomy.mask import LungMask
from engine.lung.measurement import LungMeasurement
from engine.lung.texture.filters import Axis, responses
from engine.lung.texture.presets import LungPreset
from engine.lung.texture.rois import random_voxels, spread_evenly
from engine.method import Matrix
from engine.scans.volume import Volume

PAPER_ROI_VOXELS = 41
# The lung is divided among the ROIs by this many points for each.
POINTS_PER_ROI = 32


@dataclass(frozen=True, eq=False)
class Field:
    """Filter responses at the places of a grid; infinite outside the lung."""

    values: Floats  # [filter, z, y, x]
    # Along z, y and x, the index in the scan of each place.
    places: tuple[Matrix, ...]

    @property
    def lung(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.values[0]))

    def at_places(self, array: NDArray[Any]) -> NDArray[Any]:
        """Return the nearest values of an array on the scan's grid."""
        return np.asarray(array[np.ix_(*(places.round().astype(int) for places in self.places))])

    def boxes(self, centres: Matrix, size: Matrix) -> list[Floats]:
        """Views of the values in boxes that are given in the scan's voxels."""
        ends = (
            places.searchsorted(middles[:, None] + [-extent / 2, extent / 2]).tolist()
            for places, middles, extent in zip(self.places, centres.T, size, strict=True)
        )
        return [self.values[:, *(slice(*span) for span in box)] for box in zip(*ends, strict=True)]

    def points(self, count: int, rng: np.random.Generator) -> Matrix:
        """[count, zyx] in the scan's voxels: random places in the lung, repeated if it has fewer.

        Every place of the grid draws a lot, so a few voxels more in the mask change few points.
        """
        lung = np.flatnonzero(self.lung)
        lots = rng.random(self.lung.size, np.float32)[lung]
        lowest = np.argpartition(lots, min(count, len(lung)) - 1)[:count]
        drawn = np.resize(lung[lowest[lots[lowest].argsort()]], count)
        indices = np.unravel_index(drawn, self.values.shape[1:])
        return np.column_stack(list(map(np.take, self.places, indices)))


@dataclass(frozen=True, eq=False)
class Texture:
    """A scan's candidate ROIs, with centres and size in its voxels."""

    centres: Matrix
    size: Matrix
    # Each ROI's [filter, z, y, x], infinite outside the lung.
    responses: list[Floats]
    # The whole lung's, where they were computed.
    field: Field | None = None


def is_in_plane(volume: Volume, recipe: LungPreset) -> bool:
    return recipe.grid_mm is not None or volume.sampling != "contiguous" or len(volume.voxels) == 1


def texture_in_3d(
    volume: Volume, mask: LungMask, recipe: LungPreset, rng: np.random.Generator
) -> Texture:
    """The paper's way, but filtering only the ROIs and their margins."""
    hu, lung = volume.voxels[mask.box], mask.labels[mask.box]
    half, spacing_mm = PAPER_ROI_VOXELS // 2, volume.grid.spacing_mm.tolist()

    def filter_roi(centre: list[int]) -> Floats:
        axes = []
        for middle, span, voxel_mm in zip(centre, mask.box, spacing_mm, strict=True):
            start, stop = max(span.start, middle - half), min(span.stop, middle + half + 1)
            axes.append(Axis(start - span.start, stop - start, 1, voxel_mm))
        return responses(hu, lung, axes, recipe.filters)

    centres = random_voxels(mask, recipe.rois, rng)
    rois = thread_map(filter_roi, centres.astype(int).tolist())
    return Texture(centres, np.full(3, float(PAPER_ROI_VOXELS)), rois)


def texture_in_plane(
    volume: Volume, lungs: LungMeasurement, recipe: LungPreset, rng: np.random.Generator
) -> Texture:
    field = _filter_slices(volume, lungs, recipe)
    if not field.lung.any():
        raise ScanError("The lung mask is too small to hold any texture. Give a mask of the lungs.")
    count, spacing_mm = recipe.rois * recipe.candidates, volume.grid.spacing_mm
    points = field.points(count * POINTS_PER_ROI, rng)
    if recipe.spread:
        centres = points[spread_evenly(points * spacing_mm, count, rng)]
    else:
        centres = rng.choice(points, count)
    if recipe.roi_mm is None:
        size = np.array([1.0, PAPER_ROI_VOXELS, PAPER_ROI_VOXELS])
    else:
        size = np.array(recipe.roi_mm) / spacing_mm
    return Texture(centres, size, field.boxes(centres, size), field)


def _filter_slices(volume: Volume, lungs: LungMeasurement, recipe: LungPreset) -> Field:
    mask, sample = lungs.mask, lungs.sample
    rows, columns, lung = sample.rows, sample.columns, lung_of(mask, recipe)
    axes = []
    pixel_mm = lungs.normalisation.pixel_mm
    for span, outer, voxel_mm in zip(mask.box[1:], (rows, columns), pixel_mm, strict=True):
        step = max(1.0, (recipe.grid_mm or 0) / voxel_mm)
        count = int((span.stop - span.start - 1) / step) + 1
        axes.append(Axis(span.start - outer.start, count, step, voxel_mm))
    normalised = dict(zip(sample.z.tolist(), sample.hu, strict=True))
    slices = list(normalised)
    if recipe.grid_mm is None:
        slices = np.flatnonzero(lung[:, rows, columns].max(axis=(1, 2))).tolist()

    def filter_slice(z: int) -> Floats:
        hu = normalised[z] if recipe.normalise else volume.voxels[z, rows, columns]
        return responses(hu, lung[z, rows, columns], axes, recipe.filters)

    places = np.array(slices, float), rows.start + axes[0].places, columns.start + axes[1].places
    return Field(np.stack(thread_map(filter_slice, slices), axis=1), places)


def lung_of(mask: LungMask, recipe: LungPreset) -> NDArray[np.uint8]:
    """Return the labels of the lung whose texture the recipe describes."""
    return mask.outline if recipe.dense_lung else mask.labels
