"""A chest CT's key slices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.api.chest.images import HOLES, LOBE, SIDE, TISSUE, Codes, LungImages, Tissue
from engine.api.chest.measures import LungMeasures
from engine.api.picturing import MeasuredChest
from engine.levels import LUNG
from engine.planes import AXIAL, CORONAL, IN_PLANE, PLANE_NAMES
from engine.report import colours
from engine.report.fissures import on_fissure_line
from engine.report.pictures.slices import (
    ColourScale,
    LegendEntry,
    Panel,
    Picture,
    SlicePlane,
)
from engine.scans.volume import PADDING_HU, Volume

LOBE_OPACITY = 0.16
# Each tissue that is tinted, with its colour and opacity.
TINTS = (
    *((code, colour, 0.75) for code, colour in zip(HOLES, colours.HOLE_COLOURS, strict=True)),
    (Tissue.DENSE, colours.DENSE_COLOUR, 0.35),
    (Tissue.AIRWAY, colours.AIRWAY_COLOUR, 0.7),
)
# Height over width, which suits an axial chest.
ASPECT = 0.7
PIXELS_ACROSS = 520
# Around the lungs, to show the chest wall.
MARGIN_MM = 18.0
# Fewer millimetres of lung than this make no coronal picture.
CORONAL_FROM_MM = 60.0


@dataclass(frozen=True, eq=False)
class LungSlices:
    """An axial slice through each third of the lungs and a coronal one, or four axial slices."""

    chest: MeasuredChest
    planes: Sequence[SlicePlane]
    pictures: Sequence[Picture]
    # The same, with the anatomy and the emphysema that the figure to quote counts.
    marked: Panel

    @classmethod
    def of(cls, measures: LungMeasures) -> "LungSlices | None":
        """Return None if the scan's voxels are not at hand."""
        if not ((images := measures.images) and (chest := images.chest)):
            return None
        volume, planes, pictures, marked = chest.volume, [], [], []
        for axis, index in _key_cuts(images):
            plane, caption = _plane_at(images, axis, index), PLANE_NAMES[axis]
            if axis == AXIAL:
                caption += f", slice {index + 1} of {volume.grid.shape[axis]}"
            picture = plane.picture(plane.sample(volume, outside=PADDING_HU), LUNG, caption)
            planes.append(plane)
            pictures.append(picture)
            codes = plane.sample(chest.codes_of(axis, index), smooth=False)
            marked.append(_with_anatomy(picture, codes, images))
        return cls(chest, planes, pictures, Panel(marked, _legend(images)))

    def with_heat(self, heat: Volume, scale: ColourScale) -> list[Picture]:
        pairs = zip(self.planes, self.pictures, strict=True)
        return [each.heated(plane.sample(heat, smooth=False), scale) for plane, each in pairs]


def _with_anatomy(picture: Picture, codes: Codes, images: LungImages) -> Picture:
    tissue, lobes, sides = TISSUE[codes], LOBE[codes], SIDE[codes]
    for label in images.lobe_names:
        picture = picture.tinted(colours.LOBE_COLOURS[label - 1], LOBE_OPACITY * (lobes == label))
    for code, colour, opacity in TINTS:
        picture = picture.tinted(colour, opacity * (tissue == code))
    for label, side in images.sides.items():
        picture = picture.outlined(colours.SIDE_COLOURS[side], sides == label)
    beside = np.stack([np.roll(codes, step, (0, 1)) for step in ((1, 0), (0, 1), (1, 1))])
    lines = on_fissure_line(codes, beside, *np.indices(codes.shape))
    return picture.tinted(colours.FISSURE_COLOUR, np.logical_or.reduce(lines))


def _legend(images: LungImages) -> list[LegendEntry]:
    named = {images.side_names[side]: colours.SIDE_COLOURS[side] for side in images.sides.values()}
    for label, name in images.lobe_names.items():
        named[name.removesuffix(" lobe")] = colours.LOBE_COLOURS[label - 1]
    named |= {"Dense lung": colours.DENSE_COLOUR, "Airways": colours.AIRWAY_COLOUR}
    if images.counted_as:
        holes = (f"Holes {size}" for size in images.hole_names)
        named |= dict(zip(holes, colours.HOLE_COLOURS, strict=True))
    return [LegendEntry(name, [colour]) for name, colour in named.items()]


def _key_cuts(images: LungImages) -> list[tuple[int, int]]:
    """Return the axis and the index of each key slice."""
    (z, y, _), mask = images.box, images.mask
    lung = mask.voxels[images.box][:, :, ::2]
    tall = (z.stop - z.start) * mask.grid.spacing_mm[0] >= CORONAL_FROM_MM
    coronal = tall and mask.sampling == "contiguous"
    below, count = np.cumsum(np.count_nonzero(lung, axis=(1, 2))), 3 if coronal else 4
    middles = np.searchsorted(below, below[-1] * (np.arange(count) + 0.5) / count)
    cuts = [(AXIAL, z.start + index) for index in np.unique(middles)[::-1].tolist()]
    if coronal:
        cuts.append((CORONAL, y.start + int(np.count_nonzero(lung, axis=(0, 2)).argmax())))
    return cuts


def _plane_at(images: LungImages, axis: int, index: int) -> SlicePlane:
    grid = images.mask.grid
    starts, stops = np.transpose([(span.start, span.stop) for span in images.box])
    centre = (starts + stops - 1) / 2
    centre[axis] = index
    extent_mm = (stops - starts) * grid.spacing_mm + 2 * MARGIN_MM
    height_mm, width_mm = extent_mm[list(IN_PLANE[axis])]
    width_mm = max(width_mm, height_mm / ASPECT)
    size_mm, centre_mm = (width_mm * ASPECT, width_mm), grid.index_to_patient_mm(centre)
    return SlicePlane.around(images.mask, axis, centre_mm, size_mm, width_mm / PIXELS_ACROSS)
