"""Lung density figures, on the scan's original voxels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from engine.compute.threads import thread_map
from engine.lung.anatomy.mask import LEFT, RIGHT, LungMask
from engine.scans.volume import PADDING_BELOW_HU, Volume, stand_ins

Coverage = Literal["whole", "part", "gapped", "single"]
Counts = NDArray[np.int64]

COVERAGE_NAMES: dict[str, str] = {
    "whole": "the whole lungs",
    "part": "part of the lungs",
    "gapped": "slices with gaps between them",
    "single": "a single slice",
}
REGION_NAMES = {
    "both": "Both lungs",
    "right": "Right lung",
    "left": "Left lung",
    "upper": "Upper third",
    "middle": "Middle third",
    "lower": "Lower third",
}

EMPHYSEMA_BELOW_HU = -950
# Histograms have one bin for each HU from LOWEST_HU to the top of a 12-bit scanner's range.
LOWEST_HU, HIGHEST_HU = PADDING_BELOW_HU, 3071
BINS = HIGHEST_HU - LOWEST_HU + 1


@dataclass(frozen=True)
class Figures:
    """`raN` is the percentage of voxels below -N HU, and `pd15` the 15th percentile in HU."""

    volume_ml: float | None
    mean_hu: float
    mass_g: float | None
    ra950: float
    ra910: float
    ra856: float
    pd15: float


@dataclass(frozen=True, eq=False)
class Densitometry:
    # Keyed as REGION_NAMES. A region that the scan cannot give is left out; "both" never is.
    regions: Mapping[str, Figures]
    coverage: Coverage
    counts: Counts  # [label, bin]

    def histogram(
        self, side: int | None = None, bin_hu: int = 10
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Bin centres from -1100 to -300 HU, and the percentage of RIGHT, LEFT or both in each."""
        counts = self.counts.sum(axis=0) if side is None else self.counts[side]
        edges_hu = np.arange(-1100, -300 + 1, bin_hu)
        binned = np.diff(np.cumsum(counts)[edges_hu - LOWEST_HU - 1])
        return edges_hu[:-1].astype(float) + bin_hu / 2, 100 * binned / max(1, counts.sum())


def densitometry(volume: Volume, mask: LungMask) -> Densitometry:
    """Figures for both lungs, each side and each third. Thirds have equal volumes."""
    hu, labels = volume.voxels[mask.box], mask.labels[mask.box]
    by_slice = np.stack(thread_map(lambda z: count_hu(hu[z], labels[z]), range(len(hu))))
    area = by_slice.sum(axis=2).astype(float)
    # The values in missing slices are made up, but the lung between the others is still there.
    z = np.arange(mask.box[0].start, mask.box[0].stop)
    seen = ~np.isin(z, volume.missing_slices)
    for side in (RIGHT, LEFT):
        area[:, side] = np.interp(z, z[seen], area[seen, side])
    by_slice = by_slice[stand_ins(volume)[z] - z[0]]

    coverage = coverage_of(volume, mask)
    everything = np.ones(len(z), bool)
    parts = {"both": (everything, [RIGHT, LEFT])}
    if volume.sides_known:
        parts |= {"right": (everything, [RIGHT]), "left": (everything, [LEFT])}
    if coverage in ("whole", "gapped") and not mask.cut_off:
        share = area.sum(axis=1) / area.sum()
        third = (3 * (np.cumsum(share) - share / 2)).astype(int)
        for name, number in (("upper", 2), ("middle", 1), ("lower", 0)):
            parts[name] = (third == number, [RIGHT, LEFT])

    # Bins hold the floor of fractional values, which would pull means down by half a unit.
    fraction_hu = float(np.mean(hu[len(hu) // 2] % 1))
    regions = {}
    for name, (slices, sides) in parts.items():
        counts = by_slice[slices].sum(axis=0)[sides].sum(axis=0)
        volume_ml = float(area[slices][:, sides].sum()) * volume.grid.voxel_ml
        if counts.any():
            regions[name] = figures(counts, volume_ml if coverage == "whole" else None, fraction_hu)
    return Densitometry(regions, coverage, by_slice.sum(axis=0))


def coverage_of(volume: Volume, mask: LungMask) -> Coverage:
    if volume.sampling == "single" or len(volume.voxels) == 1:
        return "single"
    if volume.sampling == "gapped":
        return "gapped"
    z = mask.box[0]
    gap_in_lung = any(z.start - 1 <= missing <= z.stop for missing in volume.missing_slices)
    gap_matters = volume.has_large_gap and (gap_in_lung or not volume.missing_slices)
    return "part" if mask.cut_off or gap_matters else "whole"


def count_hu(hu: NDArray[Any], labels: NDArray[np.uint8]) -> Counts:
    """[label, bin]: the histogram of each side, with nothing under label 0."""
    lung = labels > 0
    bins = (hu[lung].clip(LOWEST_HU, HIGHEST_HU) - LOWEST_HU).astype(np.int16)
    bins += labels[lung] * np.int16(BINS)
    return np.bincount(bins, minlength=(LEFT + 1) * BINS).reshape(-1, BINS)


def figures(counts: Counts, volume_ml: float | None = None, fraction_hu: float = 0.0) -> Figures:
    share = np.cumsum(counts) / counts.sum()
    mean_hu = float(np.average(np.arange(BINS), weights=counts)) + LOWEST_HU + fraction_hu

    def percent_below(threshold_hu: int) -> float:
        return 100 * float(share[threshold_hu - LOWEST_HU - 1])

    return Figures(
        volume_ml=volume_ml,
        mean_hu=mean_hu,
        # Lung is a mixture of air, at -1000 HU, and tissue of about 1 g/mL, at 0 HU.
        mass_g=None if volume_ml is None else volume_ml * (1 + mean_hu / 1000),
        ra950=percent_below(EMPHYSEMA_BELOW_HU),
        ra910=percent_below(-910),
        ra856=percent_below(-856),
        pd15=float(np.searchsorted(share, 0.15)) + LOWEST_HU + fraction_hu,
    )
