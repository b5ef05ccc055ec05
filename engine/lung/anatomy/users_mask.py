"""A user's own mask: whether it fits the scan, and which of its labels are lobes or airways."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.compute.pieces import label_pieces
from engine.errors import ScanError
from engine.lung.anatomy.atlas import Part
from engine.lung.anatomy.coarse_grid import (
    IN_PLANE,
    LUNG_BELOW_HU,
    Cells,
    Coarse,
    Labels,
    grow,
    indices_of,
    label_slices,
    shrink,
)
from engine.lung.anatomy.few_voxels import FewVoxels, flat_indices
from engine.lung.anatomy.sides import LEFT, RIGHT, midline_of, seam_between, split_sides
from engine.scans.geometry import bounding_box
from engine.scans.volume import PADDING_BELOW_HU, Volume

# The whole airway tree is a smaller share of a mask than this, and a lobe a larger one than that.
MOST_AIRWAY_SHARE, LEAST_LOBE_SHARE = 0.08, 0.01
# A lobe has cells this deep inside it, and so does only a small share of the airways.
LOBE_DEPTH_MM, MOST_DEEP_SHARE = 7.5, 0.1
# Around most of an airway's label, or within it, lies a wall this much denser than the lung.
WALL_OVER_LUNG_HU, LEAST_WALLED_SHARE = 150, 0.5
# A misplaced mask has tissue under one edge and lung beyond the other. Dense lung gives only the
# first, and a mask of a part of the lungs only the second.
EDGE_MM, MOST_SOLID_EDGE, MOST_AIR_BEYOND = 2.5, 0.1, 0.1


def adopt(
    volume: Volume, coarse: Coarse, body: Cells, air: Cells, user_mask: NDArray[Any]
) -> tuple[Labels, FewVoxels, Labels | None]:
    """The mask's lungs by side, its airways, and its lobes from 1 to 5 if it has them."""
    if user_mask.shape != volume.voxels.shape:
        raise ScanError(
            f"The mask has shape {user_mask.shape} and the scan {volume.voxels.shape}. "
            "Give the mask that was made for this scan."
        )
    marked = (user_mask > 0) & (volume.voxels >= PADDING_BELOW_HU)
    cells = coarse.sampled(marked)
    check_fit(coarse, cells, air)
    box = bounding_box(marked)
    numbers = user_mask[box].astype(np.int32) * marked[box]
    in_airway = _airways(volume, coarse, cells, volume.voxels[box], numbers)
    airways = FewVoxels(flat_indices(indices_of(in_airway), box, marked.shape), marked.shape)
    numbers[in_airway] = 0
    marked.put(airways.indices, False)
    cells = coarse.sampled(marked)

    seam = seam_between(coarse, cells, midline_of(cells, body))
    z, y, _ = coarse.cells_at(np.arange(span.start, span.stop) for span in box)
    fine_seam = (seam[np.ix_(z, y)] + 0.5) * coarse.step[2] - box[2].start
    pieces = numbers
    if len(np.unique(coarse.sampled(user_mask)[cells])) < 2:
        pieces = (label_slices(numbers > 0) if coarse.planar else label_pieces(numbers))[0]
    sides = np.zeros(marked.shape, np.uint8)
    sides[box] = split_sides(pieces, fine_seam.astype(np.intp))

    names = _lobe_names(coarse, coarse.sampled(user_mask), coarse.sampled(sides), numbers.max())
    # One slice cannot tell the upper lobe from the middle one.
    if names is None or len(numbers) == 1:
        return sides, airways, None
    lobes = np.zeros(marked.shape, np.uint8)
    lobes[box] = names[sides[box], numbers]
    return sides, airways, lobes


def check_fit(coarse: Coarse, cells: Cells, air: Cells) -> None:
    """Raise ScanError unless these cells lie on the scan's lungs."""
    if not cells.any():
        raise ScanError("The mask covers next to nothing of the scan. Give this scan's lung mask.")
    median_hu = np.median(coarse.hu[cells])
    if median_hu > LUNG_BELOW_HU / 2:
        raise ScanError(
            f"The mask lies on tissue of {median_hu:.0f} HU, not on lung. "
            "Give a mask of this scan's lungs, with 0 everywhere else."
        )
    # The cells on the border itself are part lung and part wall, so the next ones are asked.
    depth = coarse.cells(EDGE_MM)
    within = shrink(cells, IN_PLANE) & ~shrink(cells, IN_PLANE, depth + 1)
    beyond = grow(cells, IN_PLANE, depth + 1) & ~grow(cells, IN_PLANE)
    solid = np.count_nonzero(within & (coarse.hu > LUNG_BELOW_HU / 2)) / max(within.sum(), 1)
    aerated = np.count_nonzero(beyond & air) / max(beyond.sum(), 1)
    if solid > MOST_SOLID_EDGE and aerated > MOST_AIR_BEYOND:
        raise ScanError(
            f"The mask does not fit the scan: {solid:.0%} of its edge lies on solid tissue, and "
            f"lung goes on beyond {aerated:.0%} of it. It seems shifted, flipped or made for "
            "another scan. Give this scan's own mask, or none."
        )


def _airways(
    volume: Volume, coarse: Coarse, cells: Cells, hu: NDArray[Any], numbers: NDArray[np.int32]
) -> Cells:
    """The voxels of labels that are small, thin, hollow and walled."""
    airways, total = np.zeros(numbers.shape, bool), np.count_nonzero(numbers)
    wall_hu = np.median(coarse.hu[cells]) + coarse.offset_hu + WALL_OVER_LUNG_HU
    depth = max(1, round(LOBE_DEPTH_MM / volume.grid.spacing_mm[2]))
    for number, tight in enumerate(ndimage.find_objects(numbers), 1):
        if tight is None:
            continue
        box = tuple(slice(max(0, span.start - 2), span.stop + 2) for span in tight)
        label = numbers[box] == number
        size = np.count_nonzero(label)
        if size > MOST_AIRWAY_SHARE * total:
            continue
        thin = np.count_nonzero(shrink(label, IN_PLANE, depth)) < MOST_DEEP_SHARE * size
        hollow = np.percentile(hu[box][label], 25) < LUNG_BELOW_HU
        around = grow(label, IN_PLANE) & ~label
        walled = np.count_nonzero(around & grow(hu[box] > wall_hu, IN_PLANE))
        if thin and hollow and walled > LEAST_WALLED_SHARE * np.count_nonzero(around):
            airways[box] |= label
    return airways


def _lobe_names(
    coarse: Coarse, numbers: NDArray[Any], sides: Labels, highest: int
) -> Labels | None:
    """[side, user's label]: the lobe, told by where it lies. None unless the labels are lobes."""
    names = np.zeros((LEFT + 1, highest + 1), np.uint8)
    for side, expected in ((RIGHT, 3), (LEFT, 2)):
        lung = sides == side
        labels, sizes = np.unique(numbers[lung].astype(int), return_counts=True)
        labels = labels[sizes > LEAST_LOBE_SHARE * sizes.sum()]
        if len(labels) not in (0, expected):
            return None
        if not len(labels):
            continue
        places_mm = [
            np.argwhere(lung & (numbers == n)).mean(axis=0) * coarse.cell_mm for n in labels
        ]
        z, y, _ = np.transpose(places_mm)
        # The lower lobe lies lowest and furthest back, and the upper is the highest of the rest.
        lower = np.argmax(y - z)
        upper = np.argmax(np.where(np.arange(expected) == lower, -np.inf, z))
        names[side, labels] = Part.RIGHT_MIDDLE
        names[side, labels[lower]] = Part.RIGHT_LOWER if side == RIGHT else Part.LEFT_LOWER
        names[side, labels[upper]] = Part.RIGHT_UPPER if side == RIGHT else Part.LEFT_UPPER
    return names
