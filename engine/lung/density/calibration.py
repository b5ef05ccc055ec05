"""Where a scan puts air and soft tissue, and the correction that puts them where they belong."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.compute.gaussian import Image
from engine.lung.anatomy.coarse_grid import AIR_HU, IN_PLANE, grow, shrink
from engine.lung.anatomy.mask import LungMask
from engine.scans.volume import PADDING_BELOW_HU, Volume

# Medians over twenty public chests, among which each varies by 5 to 10 HU. Scatter lifts the air in
# the trachea.
TRACHEA_HU, FAT_HU, MUSCLE_HU = -978, -106, 45
# So people differ by this much on a good scanner, and a smaller offset cannot be told from inside.
BODY_TOLERANCE_HU = 15
# The same where only one of the three is in view, which contrast agent may have raised.
LONE_TOLERANCE_HU = 45
LARGEST_OFFSET_HU = 130
SLICES_SAMPLED = 10
AIR_PATCH_MM, TISSUE_PATCH_MM, AIRWAY_WALL_MM = 8.0, 3.0, 3.0
FEWEST_PATCHES = 8
# Patches of one air differ by less than this through noise.
SAME_AIR_HU = 10
# Noise keeps half of the air above a floor at air's own value. With this share on it, air is lower.
STUCK_SHARE = 0.85
PEAK_REACH_HU = 25
PEAK_OVER_VALLEY = 1.8


@dataclass(frozen=True)
class Calibration:
    """The line that takes a scan's air to -1000 HU and its soft tissue to the usual values."""

    air_hu: int = AIR_HU
    # "body" stands for tracheal air, fat and muscle, where no air is in view around the patient.
    reference: Literal["outside air", "body", "none"] = "none"
    slope: float = 1.0

    @property
    def offset_hu(self) -> int:
        """By how much the scan reads too high."""
        return self.air_hu - AIR_HU

    def apply(self, hu: NDArray[Any]) -> Image:
        """Return calibrated values. Padding stays far below air."""
        result: Image = np.subtract(hu, self.air_hu, dtype=np.float32)
        result *= self.slope
        result += AIR_HU
        return result


def calibration_of(volume: Volume, mask: LungMask) -> Calibration:
    """Measure the air around the patient, and check it against tracheal air, fat and muscle."""
    with_lung = np.setdiff1d(np.arange(mask.box[0].start, mask.box[0].stop), volume.missing_slices)
    shares = (np.arange(SLICES_SAMPLED) + 0.5) / SLICES_SAMPLED
    slices = np.unique(with_lung[(shares * len(with_lung)).astype(int)])
    hu, pixel_mm = volume.voxels[slices], float(volume.grid.spacing_mm[1:].max())
    trachea = _trachea_offset(hu, np.array([mask.airways.plane(z) for z in slices]), pixel_mm)
    tissues = _tissue_offsets(hu, pixel_mm, trachea)
    inside = [*tissues, *([] if trachea is None else [trachea])]

    tolerance_hu = BODY_TOLERANCE_HU if len(inside) > 1 else LONE_TOLERANCE_HU
    air_hu = _outside_air_hu(hu, mask.outline[slices] > 0, pixel_mm)
    # Couch foam and blankets read higher than air, and may be all that is in view.
    if air_hu is not None and air_hu - AIR_HU <= max(inside, default=np.inf) + tolerance_hu:
        return Calibration(air_hu, "outside air", _slope(air_hu, tissues))
    if not inside:
        return Calibration()
    body_hu = float(np.median(inside))
    return Calibration(AIR_HU + (round(body_hu) if abs(body_hu) > tolerance_hu else 0), "body")


def _slope(air_hu: int, tissue_offsets: list[float]) -> float:
    """1, unless fat and muscle both stay out of place once air is right."""
    left = np.subtract(tissue_offsets, air_hu - AIR_HU)
    if len(left) == 2 and (left.min() > BODY_TOLERANCE_HU or left.max() < -BODY_TOLERANCE_HU):
        span_hu = (FAT_HU + MUSCLE_HU) / 2 - AIR_HU
        return round(float(span_hu / (span_hu + left.mean())), 3)
    return 1.0


def _patches(images: NDArray[Any], size: int) -> NDArray[Any]:
    """[slice, row, column, voxel]: the slices cut into squares."""
    depth, rows, columns = len(images), images.shape[1] // size, images.shape[2] // size
    cut = images[:, : rows * size, : columns * size].reshape(depth, rows, size, columns, size)
    return cut.swapaxes(2, 3).reshape(depth, rows, columns, size * size)


def _outside_air_hu(hu: NDArray[Any], lung: NDArray[np.bool_], pixel_mm: float) -> int | None:
    """The darkest large expanse around the patient. None if it is missing, clipped or painted."""
    size = max(3, round(AIR_PATCH_MM / pixel_mm))
    patches = _patches(hu, size)
    lowest, highest = patches.min(axis=3), patches.max(axis=3)
    body = (lowest > AIR_HU / 2) | _patches(lung, size).any(axis=3)
    enclosed = np.ones_like(body)
    for axis in IN_PLANE:
        enclosed &= np.logical_or.accumulate(body, axis)
        enclosed &= np.flip(np.logical_or.accumulate(np.flip(body, axis), axis), axis)
    air = ~enclosed & (lowest >= PADDING_BELOW_HU) & (highest < AIR_HU / 2)
    stuck = air & ((patches == lowest[..., None]).mean(axis=3) > STUCK_SHARE)
    air &= ~grow(grow(stuck, (1,)), (2,))
    # The corners outside a round field of view are filled with a constant, which is no clipping.
    y, x = (np.abs(np.arange(count) - (count - 1) / 2) + 1 for count in body.shape[1:])
    in_field = np.hypot(y[:, None], x) < min(body.shape[1:]) / 2
    # Those corners can pass for air once a scan has been resampled or its noise changed.
    if hu.shape[1] == hu.shape[2]:
        air &= in_field
    if air.sum() < max(FEWEST_PATCHES, 3 * np.count_nonzero(stuck & in_field)):
        return None
    # Medians, because most scanners cut off the dark half of the noise.
    medians = np.median(patches[air], axis=1)
    level_hu = np.quantile(medians, 0.2, method="lower")
    for _ in range(5):
        level_hu = medians[np.abs(medians - level_hu) <= SAME_AIR_HU].mean()
    return int(np.floor(level_hu + 0.5))


def _trachea_offset(hu: NDArray[Any], airways: NDArray[np.bool_], pixel_mm: float) -> float | None:
    lumen = hu[shrink(airways, IN_PLANE, max(1, round(AIRWAY_WALL_MM / pixel_mm)))]
    if lumen.size < FEWEST_PATCHES or (lumen == lumen.min()).mean() > 0.5:
        return None
    return float(np.median(lumen)) - TRACHEA_HU


def _tissue_offsets(hu: NDArray[Any], pixel_mm: float, trachea_offset: float | None) -> list[float]:
    """How far the peaks of muscle (with unenhanced blood) and fat lie from their usual places."""
    means = _patches(hu, max(1, round(TISSUE_PATCH_MM / pixel_mm))).mean(axis=3, dtype=np.float32)
    reach = LARGEST_OFFSET_HU + PEAK_REACH_HU
    counts = np.histogram(
        means, MUSCLE_HU - FAT_HU + 2 * reach, (FAT_HU - reach, MUSCLE_HU + reach)
    )
    smooth = ndimage.gaussian_filter1d(counts[0].astype(float), 6, mode="nearest")
    # Both as functions of the offset. Only the right one finds a peak in each.
    offsets, fat, muscle = np.arange(-reach, reach), smooth[: 2 * reach], smooth[-2 * reach :]
    possible = np.abs(offsets) <= LARGEST_OFFSET_HU
    if trachea_offset is not None:
        possible &= np.abs(offsets - trachea_offset) <= 2 * PEAK_REACH_HU
    best = np.argmax(np.where(possible, (fat + 1) * muscle, 0))
    near = np.flatnonzero(np.abs(offsets - offsets[best]) <= PEAK_REACH_HU)
    # In a lean or swollen body there is no pure fat, and no valley parts it from muscle.
    valley = smooth[best : best + MUSCLE_HU - FAT_HU].min()
    return [
        float(offsets[peak])
        for tissue in (muscle, fat)
        if near[0] < (peak := near[tissue[near].argmax()]) < near[-1]
        and tissue[peak] > max(PEAK_OVER_VALLEY * valley, 0.05 * smooth.max())
    ]
