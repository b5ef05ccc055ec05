"""A chest CT's key slices, and the picture of its matching."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.levels import LUNG, Levels
from engine.lung.anatomy.mask import LEFT, RIGHT, LungMask
from engine.lung.matching.comparison import BagComparison, Side
from engine.lung.measurement import LungMeasurement
from engine.lung.pictures import counted_emphysema, projection_hu
from engine.planes import AXIAL, CORONAL, IN_PLANE, PLANE_NAMES
from engine.report.case import Scan
from engine.report.colours import COLOURS
from engine.report.pictures.slices import RISING, ColourScale, Links, Panel, Picture, SlicePlane
from engine.scans.volume import PADDING_HU, Grid, Volume

PROJECTION_WINDOW = Levels(1100, -400)
REGION_COLOURS = {"right": COLOURS[4], "left": COLOURS[5], "both": COLOURS[2]}
EMPHYSEMA_COLOUR = "#ff3fb4"
# Height over width, which suits an axial chest.
ASPECT = 0.7
PIXELS_ACROSS, PROJECTION_PIXELS = 520, 260
# Around the lungs, to show the chest wall.
MARGIN_MM = 18.0
# Fewer millimetres of lung than this make no coronal picture.
CORONAL_FROM_MM = 60.0
COSTLIEST_SHOWN = 5


@dataclass(frozen=True, eq=False)
class KeySlice:
    plane: SlicePlane
    picture: Picture
    labels: NDArray[np.uint8]
    emphysema: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class KeySlices:
    slices: list[KeySlice]
    mask: Volume

    @classmethod
    def of(cls, volume: Volume, lungs: LungMeasurement) -> "KeySlices":
        """They show the emphysema that the figure to quote counts."""
        slices = []
        for axis, index in _key_cuts(volume, lungs.mask):
            plane = _plane_at(volume, lungs.mask, axis, index)
            hu = plane.sample(volume.voxels, volume.grid, outside=PADDING_HU)
            labels = plane.sample(lungs.mask.labels, volume.grid, smooth=False)
            holes, grid = _emphysema(volume, lungs, axis, index)
            counted = f", slice {index + 1} of {volume.grid.shape[axis]}" * (axis == AXIAL)
            picture = plane.picture(hu, LUNG, PLANE_NAMES[axis] + counted)
            slices.append(KeySlice(plane, picture, labels, plane.sample(holes, grid, smooth=False)))
        return cls(slices, replace(volume, voxels=lungs.mask.labels))

    @property
    def outlines(self) -> list[tuple[str, str]]:
        if not self.mask.sides_known:
            return [("Lung mask", REGION_COLOURS["both"])]
        return [(f"{side.capitalize()} lung", REGION_COLOURS[side]) for side in ("right", "left")]

    def with_emphysema(self) -> list[Picture]:
        pictures = []
        for each in self.slices:
            picture = each.picture.tinted(EMPHYSEMA_COLOUR, 0.7 * each.emphysema)
            regions = [each.labels == RIGHT, each.labels == LEFT]
            regions = regions if self.mask.sides_known else [each.labels > 0]
            for (_, colour), region in zip(self.outlines, regions, strict=True):
                picture = picture.outlined(colour, region)
            pictures.append(picture)
        return pictures

    def with_heat(self, heat: Volume, scale: ColourScale) -> list[Picture]:
        pictures = []
        for each in self.slices:
            shares = each.plane.sample(heat.voxels, heat.grid, smooth=False)
            pictures.append(each.picture.heated(shares, scale))
        return pictures


def _key_cuts(volume: Volume, mask: LungMask) -> list[tuple[int, int]]:
    """Axes and indices: an axial slice through each third and a coronal one, or four axial."""
    z, y, _ = mask.box
    lung = mask.labels[mask.box][:, :, ::2]
    tall = (z.stop - z.start) * volume.grid.spacing_mm[0] >= CORONAL_FROM_MM
    coronal = tall and volume.sampling == "contiguous"
    below, count = np.cumsum(np.count_nonzero(lung, axis=(1, 2))), 3 if coronal else 4
    middles = np.searchsorted(below, below[-1] * (np.arange(count) + 0.5) / count)
    cuts = [(AXIAL, z.start + index) for index in np.unique(middles)[::-1].tolist()]
    if coronal:
        cuts.append((CORONAL, y.start + int(np.count_nonzero(lung, axis=(0, 2)).argmax())))
    return cuts


def _plane_at(volume: Volume, mask: LungMask, axis: int, index: int) -> SlicePlane:
    starts, stops = np.transpose([(span.start, span.stop) for span in mask.box])
    centre = (starts + stops - 1) / 2
    centre[axis] = index
    extent_mm = (stops - starts) * volume.grid.spacing_mm + 2 * MARGIN_MM
    height_mm, width_mm = extent_mm[list(IN_PLANE[axis])]
    width_mm = max(width_mm, height_mm / ASPECT)
    size_mm, centre_mm = (width_mm * ASPECT, width_mm), volume.grid.index_to_patient_mm(centre)
    return SlicePlane.around(volume, axis, centre_mm, size_mm, width_mm / PIXELS_ACROSS)


def _emphysema(
    volume: Volume, lungs: LungMeasurement, axis: int, index: int
) -> tuple[NDArray[np.bool_], Grid]:
    """In a slab around one slice, which is thick enough to be normalised."""
    reach = lungs.normalisation.reach
    box = list(lungs.mask.padded_box(reach))
    across = 0 if axis == AXIAL else reach
    box[axis] = slice(max(0, index - across), index + across + 1)
    holes = counted_emphysema(volume, lungs, tuple(box))
    depth, height, width = holes.shape
    return holes, _part_of(volume.grid, [span.start for span in box], (depth, height, width))


def _part_of(grid: Grid, start_zyx: Sequence[float], shape: tuple[int, int, int]) -> Grid:
    affine = grid.affine.copy()
    affine[:3, 3] = grid.index_to_patient_mm(start_zyx)
    return Grid(shape, affine)


def matching(comparison: BagComparison, scan: Scan, other: Scan, other_name: str) -> Panel:
    """Empty if neither this scan's slices nor the places of its ROIs are known."""
    if comparison.a.centres_mm is None:
        return Panel([])
    found = comparison.matchings["assignment"]
    order = np.argsort(found.costs, kind="stable")
    sides = [(scan, comparison.a, "This scan"), (other, comparison.b, other_name)]
    sides = [side for side in sides if side[1].centres_mm is not None]
    side_mm = 4 * MARGIN_MM + max(np.ptp(_centres(side), axis=0).max() for _, side, _ in sides)
    pictures, places = [], []
    for (each, side, name), rois in zip(sides, found.pairs[order].T, strict=False):
        plane, picture = _backdrop(each, _centres(side), side_mm, name)
        pictures.append(picture)
        places.append(plane.places(_centres(side)[rois]))
    scale = ColourScale(RISING, 0, float(found.costs.max()))
    costliest = np.arange(len(order)) >= len(order) - COSTLIEST_SHOWN
    links = Links(np.array(places), scale.colours(found.costs[order]), costliest)
    name = "Cost of a pair"
    if len(sides) == 2:
        name += f"; the {COSTLIEST_SHOWN} costliest are bold"
    return Panel(pictures, [scale.legend(name, "0", f"{scale.high:.2g}")], links)


def _centres(side: Side) -> NDArray[np.float64]:
    assert side.centres_mm is not None
    return side.centres_mm


def _backdrop(
    scan: Scan, centres_mm: NDArray[np.float64], side_mm: float, name: str
) -> tuple[SlicePlane, Picture]:
    """A coronal projection like a radiograph's, or the slice if there is just one."""
    axis = AXIAL if scan.signature.facts.traits["coverage"] == "single" else CORONAL
    middle_mm = (centres_mm.min(axis=0) + centres_mm.max(axis=0)) / 2
    volume, levels, view = scan.source.volume, LUNG, "axial"
    if volume is None:
        air: NDArray[Any] = np.full((1, 1, 1), PADDING_HU)
        volume = Volume(air, Grid.upright((1, 1, 1), (1, 1, 1)), sides_known=False)
        view = "regions alone, as its file is not at hand"
    elif axis == CORONAL:
        volume, levels = _projection(volume, centres_mm, middle_mm), PROJECTION_WINDOW
        view = "coronal projection"
    plane = SlicePlane.around(volume, axis, middle_mm, (side_mm,) * 2, side_mm / PROJECTION_PIXELS)
    hu = plane.sample(volume.voxels, volume.grid, outside=PADDING_HU)
    return plane, plane.picture(hu, levels, f"{name}: {view}")


def _projection(
    volume: Volume, centres_mm: NDArray[np.float64], middle_mm: NDArray[np.float64]
) -> Volume:
    """The mean over the depths at which there are ROIs, as one coronal slice through the middle."""
    grid = volume.grid
    rows = grid.patient_mm_to_index(centres_mm)[:, 1].round().astype(int)
    mean = projection_hu(volume, np.s_[:, rows.min() : rows.max() + 1], CORONAL)[:, None]
    start = (0, grid.patient_mm_to_index(middle_mm)[1], 0)
    return replace(volume, voxels=mean, grid=_part_of(grid, start, (len(mean), 1, grid.shape[2])))
