"""The lung mask: right and left, without central airways, bowel gas, couch or padding."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.errors import ScanError
from engine.lung.anatomy.air import (
    air_in_body,
    body_of,
    field_edge,
    lung_air,
    with_vessels,
)
from engine.lung.anatomy.airways import central_airways
from engine.lung.anatomy.coarse_grid import (
    IN_PLANE,
    LUNG_BELOW_HU,
    Box,
    Cells,
    Coarse,
    Labels,
    bounding_box,
    coarsen,
    grow,
    label_slices,
    refine,
    shrink,
)
from engine.lung.anatomy.sides import LEFT, RIGHT, midline_of, seam_between, split_sides
from engine.scans.volume import PADDING_BELOW_HU, Volume

__all__ = ["LEFT", "RIGHT", "LungMask", "lung_mask"]

# Any less in the widest slice is a pocket of gas, or too little to measure.
LEAST_LUNG_CM2 = 12.0
# Sinuses can pass for small lungs, but a chest as narrow as a head is a child's, and full of lung.
LARGEST_HEAD_CM2, MOST_SINUS_SHARE = 350.0, 0.18
# Losing an end with a smaller share of the widest cross-section costs about 1% of the volume.
CUT_END_SHARE = 0.12
# The same for the share of the lungs' outline that lies on the edge of the field of view.
CUT_OUTLINE_SHARE = 0.03
# A scan that cuts the lungs and runs on this far, and twice their length, was aimed elsewhere.
OTHER_REGION_MM = 75.0
SHORTEST_LUNG_MM, NARROWEST_LUNG_MM = 130.0, 70.0
# Below this share of the lung, a side is missing, collapsed or consolidated.
SMALL_SIDE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class LungMask:
    """`labels` is RIGHT or LEFT on the scan's grid; 0 elsewhere, on padding and missing slices."""

    labels: Labels
    box: Box  # the smallest that holds the lungs
    cut_off: bool  # the lungs go on beyond the scan
    doubt: float  # from 0 to 1: how much the mask deserves a human look
    warnings: tuple[str, ...]

    def padded_box(self, margin: int) -> Box:
        """The box, wider by `margin` voxels within the slices."""
        y, x = (slice(max(0, span.start - margin), span.stop + margin) for span in self.box[1:])
        return self.box[0], y, x


def lung_mask(volume: Volume, user_mask: NDArray[Any] | None = None) -> LungMask:
    """Find the lungs, or raise ScanError with the reason why there are none.

    A `user_mask` on the scan's grid replaces the search. It may be binary, by side or by lobe:
    everything above zero is lung, and the sides come from where it lies.
    """
    _check_is_ct(volume)
    coarse = coarsen(volume)
    if user_mask is None:
        sides, airways = _find_lungs(volume, coarse)
        labels = refine(volume, coarse, sides, airways)
    else:
        labels = _adopt(volume, coarse, user_mask)
        sides = _on_cells(labels, coarse)
    labels[list(volume.missing_slices)] = 0
    if not labels.max():
        raise _no_lungs()
    cut_off = _ends_are_cut(coarse, sides > 0) or _field_is_narrow(coarse, sides)
    doubt, warnings = _doubts(coarse, sides, cut_off)
    return LungMask(labels, bounding_box(labels), cut_off, doubt, warnings)


def _check_is_ct(volume: Volume) -> None:
    modality = volume.acquisition.modality
    if modality not in ("", "CT"):
        raise ScanError(f"This scan's modality is {modality}, not CT. Choose a chest CT.")
    sample = volume.voxels[:: max(1, len(volume.voxels) // 16), ::3, ::3]
    sample = sample[sample >= PADDING_BELOW_HU]
    if not sample.size:
        raise _no_lungs()
    low, high = np.percentile(sample, (0.5, 99.5))
    if low > LUNG_BELOW_HU:
        raise ScanError(
            f"This scan holds no air: its values run from {low:.0f} to {high:.0f}, and lung is "
            "near -850. It shows no lungs or is not in Hounsfield units (HU). Choose a chest CT, "
            "exported with its rescale slope and intercept."
        )


def _no_lungs() -> ScanError:
    return ScanError(
        "No lungs were found: the scan seems to show another part of the body. "
        "Choose a chest CT, or give a lung mask."
    )


def _find_lungs(volume: Volume, coarse: Coarse) -> tuple[Labels, Cells]:
    body = body_of(coarse)
    air = air_in_body(coarse, body)
    if not air.any():
        raise _no_lungs()
    midline = midline_of(air, body)
    sides, airways = np.zeros(air.shape, np.uint8), central_airways(volume, coarse, air, midline)
    box = bounding_box(air, margin=4)
    chest, air, midline = coarse.cropped(box), air[box], midline - box[2].start
    lung = lung_air(chest, air & ~airways[box], midline)
    if lung.sum(axis=IN_PLANE).max() * coarse.cell_cm2 < LEAST_LUNG_CM2:
        raise _no_lungs()
    split = split_sides(_pieces(chest, lung), seam_between(chest, lung, midline))
    for side in (RIGHT, LEFT):
        added = with_vessels(chest, split == side) & (split == 0) & ~airways[box]
        split[added] = side
    sides[box] = split
    _check_is_chest(coarse, sides > 0, body)
    return sides, airways


def _pieces(coarse: Coarse, lung: Cells) -> NDArray[np.int32]:
    return np.asarray((label_slices(lung) if coarse.planar else ndimage.label(lung))[0])


def _check_is_chest(coarse: Coarse, lung: Cells, body: Cells) -> None:
    area = np.count_nonzero(lung, axis=IN_PLANE)
    widest, with_lung = area.argmax(), area > 0
    section = np.count_nonzero(body[widest]) + area[widest]
    seen_whole = body[widest][field_edge(coarse)[widest] & ~coarse.unseen[widest]].mean() < 0.3
    narrow = seen_whole and section * coarse.cell_cm2 < LARGEST_HEAD_CM2
    if narrow and area[widest] < MOST_SINUS_SHARE * section:
        raise ScanError("This seems to be a scan of the head, with no lungs. Choose a chest CT.")
    lung_mm, other_mm = np.array([with_lung.sum(), (~with_lung).sum()]) * coarse.cell_mm[0]
    if (
        other_mm > max(OTHER_REGION_MM, 2 * lung_mm)
        and lung_mm < SHORTEST_LUNG_MM
        and _ends_are_cut(coarse, lung)
    ):
        region, part = ("abdomen", "bases") if with_lung[-1] else ("head or neck", "tips")
        raise ScanError(
            f"This seems to be a scan of the {region}: it shows only the {part} of the lungs "
            f"({lung_mm:.0f} of {lung_mm + other_mm:.0f} mm). Choose a chest CT, or give a lung "
            "mask to measure that part."
        )


def _adopt(volume: Volume, coarse: Coarse, user_mask: NDArray[Any]) -> Labels:
    if user_mask.shape != volume.voxels.shape:
        raise ScanError(
            f"The mask has shape {user_mask.shape} and the scan {volume.voxels.shape}. "
            "Give the mask that was made for this scan."
        )
    lung = (user_mask > 0) & (volume.voxels >= PADDING_BELOW_HU)
    cells = _on_cells(lung, coarse)
    if not cells.any():
        raise ScanError("The mask covers next to nothing of the scan. Give this scan's lung mask.")
    median_hu = np.median(coarse.hu[cells])
    if median_hu > LUNG_BELOW_HU / 2:
        raise ScanError(
            f"The mask lies on tissue of {median_hu:.0f} HU, not on lung. "
            "Give a mask of this scan's lungs, with 0 everywhere else."
        )
    seam = seam_between(coarse, cells, midline_of(cells, body_of(coarse)))
    box = bounding_box(lung)
    z, y = (
        np.minimum(np.arange(span.start, span.stop) // step, size - 1)
        for span, step, size in zip(box, coarse.step, seam.shape, strict=False)
    )
    fine_seam = (seam[np.ix_(z, y)] + 0.5) * coarse.step[2] - box[2].start
    numbers = user_mask[box].astype(np.int32) * lung[box]
    if np.count_nonzero(np.unique(_on_cells(user_mask, coarse))) < 2:
        numbers = _pieces(coarse, lung[box])
    labels = np.zeros(lung.shape, np.uint8)
    labels[box] = split_sides(numbers, fine_seam.astype(np.intp))
    return labels


def _on_cells(voxels: NDArray[Any], coarse: Coarse) -> NDArray[Any]:
    """The voxel in the middle of each cell."""
    z, y, x = (
        np.minimum(np.arange(cells) * step + (step - 1) // 2, size - 1)
        for cells, step, size in zip(coarse.hu.shape, coarse.step, voxels.shape, strict=True)
    )
    return np.asarray(voxels[np.ix_(z, y, x)])


def _ends_are_cut(coarse: Coarse, lung: Cells) -> bool:
    area = np.count_nonzero(lung, axis=IN_PLANE)
    # The last slice of a gapped scan may lie a whole gap inside the lung.
    share = 0.6 if coarse.planar else CUT_END_SHARE
    return bool(max(area[0], area[-1]) > share * area.max())


def _field_is_narrow(coarse: Coarse, sides: Labels) -> bool:
    """Whether the field of view cuts the lungs, or has no room for one that is missing."""
    lung = sides > 0
    columns = np.flatnonzero(lung.max(axis=(0, 1)))
    for side, room in ((RIGHT, columns[0]), (LEFT, lung.shape[2] - 1 - columns[-1])):
        if room * coarse.cell_mm[2] < NARROWEST_LUNG_MM and side not in sides:
            return True
    cut = np.count_nonzero(lung & field_edge(coarse))
    return bool(cut > CUT_OUTLINE_SHARE * np.count_nonzero(grow(lung, IN_PLANE) & ~lung))


def _doubts(coarse: Coarse, sides: Labels, cut_off: bool) -> tuple[float, tuple[str, ...]]:
    """Masks go wrong where a side is small, the lung is dense or the outline is ragged."""
    lung = sides > 0
    size = np.count_nonzero(lung)
    left_share = np.count_nonzero(sides == LEFT) / size
    smaller, share = ("left", left_share) if left_share < 0.5 else ("right", 1 - left_share)
    dense_share = np.count_nonzero(lung & (coarse.hu > -600)) / size
    rim_share = 1 - np.count_nonzero(shrink(lung, IN_PLANE)) / size
    signs = (
        np.interp(share, (0.1, 0.45), (0.9, 0)),
        np.interp(dense_share, (0.1, 0.6), (0, 0.8)),
        np.interp(rim_share / coarse.cell_mm[2], (0.04, 0.15), (0, 0.6)),
        0.3 * (cut_off and not coarse.planar),
    )
    warnings = []
    if share < 0.01:
        warnings.append(f"No {smaller} lung was found. Check the mask.")
    elif share < SMALL_SIDE_SHARE and not cut_off:
        warnings.append(f"The {smaller} lung is only {share:.0%} of the mask. Check the mask.")
    if dense_share > 0.5:
        warnings.append("The lungs are very dense, so the mask may miss parts of them. Check it.")
    return float(1 - np.prod(1 - np.array(signs))), tuple(warnings)
