"""Whether a scan is a T1 of a whole brain, and whether it was aligned."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.brain.align.affine import RADIUS_MM
from engine.brain.align.extraction import DARKEST_TISSUE, flattened
from engine.brain.align.template import GRID, template
from engine.errors import ScanError
from engine.registration.imaging import Affine, Image, Mask, moved
from engine.scans.volume import Grid, Volume

REMEDY = "Give a T1-weighted volume of the whole head or brain."
# Slices thicker than this blur away the gyri whose edges are compared.
THICKEST_SLICE_MM = 6.0
# Magnitude MR has no negative values; air in a CT is at -1000.
CT_AIR_RANGE = (-1100, -900)
# Neighbouring voxels are equal in over 0.8 of a label map, and under 0.2 of an 8-bit T1.
MOST_EQUAL_NEIGHBOURS = 0.7
# Against the template, inside its brain, aligned T1 scans correlate above GOOD_FIT, and brains
# turned the wrong way or of another contrast below POOREST_FIT.
GOOD_FIT = 0.5
POOREST_FIT = 0.4
# A first fit below this has not found the brain, and refining it would not help.
HOPELESS_FIT = 0.1
# In a T1, grey matter is at most this bright beside white matter.
BRIGHTEST_GREY = 0.95
# Beside white matter, and beyond what a misplaced T1 gives by chance.
BRIGHT_FLUID, BRIGHT_GREY, DARK_FLUID = 1.2, 1.08, 0.65
# The template is large: adults' axes are 0.75 to 1.05 of its own.
SCALE_RANGE = (0.55, 1.3)
MOST_BRAIN_OUTSIDE = 0.03
# Brain this near a face of the scan is taken to be cut by it.
CUT_DEPTH_MM = 4.0


@dataclass(frozen=True)
class Fit:
    """How an aligned scan compares with the template."""

    correlation: float
    # Median values where the template has grey matter and ventricles, over those in white matter.
    grey_ratio: float
    fluid_ratio: float
    plausible_size: bool

    @property
    def quality(self) -> float:
        return self.correlation if self.plausible_size else -1.0

    @property
    def is_another_contrast(self) -> bool:
        return self.grey_ratio > BRIGHTEST_GREY


def check_scan(volume: Volume) -> None:
    """Refuse what the tags, the geometry or the range of values already rule out."""
    acquisition, sample = volume.acquisition, volume.voxels[::3, ::3, ::3]
    air = ((sample > CT_AIR_RANGE[0]) & (sample < CT_AIR_RANGE[1])).mean()
    if acquisition.modality == "CT" or (acquisition.modality != "MR" and air > 0.05):
        raise ScanError(f"This is a CT, and brains are compared on MRI. {REMEDY}")
    if acquisition.modality in ("PT", "NM", "US"):
        raise ScanError(f"This scan's modality is {acquisition.modality}, not MR. {REMEDY}")
    if acquisition.weighting not in ("", "T1"):
        raise ScanError(f"This scan is marked as {acquisition.weighting}, not T1. {REMEDY}")
    if volume.sampling == "single":
        raise ScanError(f"This is a single slice. {REMEDY}")
    if volume.has_large_gap:
        raise ScanError("Many slices are missing from this scan. Export the series again.")
    if (step_mm := volume.grid.spacing_mm.max()) > THICKEST_SLICE_MM:
        raise ScanError(
            f"The slices are {step_mm:.1f} mm apart, and comparing brains needs "
            f"{THICKEST_SLICE_MM:.0f} mm or less. {REMEDY}"
        )
    if sample.min() == sample.max():
        raise ScanError(f"This scan is blank. {REMEDY}")
    if _is_label_map(volume):
        raise ScanError(
            f"This is a label map or a mask: it is made of regions of one value each. {REMEDY}"
        )


def _is_label_map(volume: Volume) -> bool:
    """Flat along every axis, background aside. Repeated slices are flat along only one."""
    here = volume.voxels[:-1:3, :-1:3, :-1:3]
    values, counts = np.unique(here, return_counts=True)
    if len(values) < 2:
        return False
    inside = here != values[counts.argmax()]
    return all(
        (volume.voxels[z::3, y::3, x::3][*map(slice, here.shape)] == here)[inside].mean()
        > MOST_EQUAL_NEIGHBOURS
        for z, y, x in np.eye(3, dtype=int)
    )


def measure_fit(aligned: Image, affine: Affine) -> Fit:
    """Judge an unstripped, uncorrected scan on GRID, so that no mask can flatter it."""
    maps = template()
    inside, white, grey, fluid = _regions()
    flat = flattened(aligned, inside, GRID)
    scales = np.linalg.svd(affine[:3, :3], compute_uv=False)
    level = float(np.median(flat[white]))
    if level <= 0:
        return Fit(-1.0, 1.0, 1.0, False)
    return Fit(
        correlation=float(np.corrcoef(flat[inside].clip(0, 1.5 * level), maps.t1[inside])[0, 1]),
        grey_ratio=float(np.median(flat[grey])) / level,
        fluid_ratio=float(np.median(flat[fluid])) / level,
        plausible_size=bool(SCALE_RANGE[0] < scales.min() and scales.max() < SCALE_RANGE[1]),
    )


def check_fit(fit: Fit | None, signs: list[Fit]) -> None:
    """Refuse a failed fit. The other attempts' `signs` may show a wrong contrast as its cause."""
    if fit and fit.quality >= POOREST_FIT and not fit.is_another_contrast:
        return
    sized = [sign for sign in signs if sign.plausible_size]
    if any(sign.fluid_ratio > BRIGHT_FLUID and sign.grey_ratio > BRIGHT_GREY for sign in sized):
        raise ScanError(
            "The ventricles are brighter than white matter, as in a T2-weighted or "
            f"proton-density scan. {REMEDY}"
        )
    if any(sign.fluid_ratio < DARK_FLUID and sign.is_another_contrast for sign in sized):
        raise ScanError(f"Grey matter is no darker than white matter, as in a FLAIR scan. {REMEDY}")
    raise ScanError(
        "No T1-weighted brain could be aligned to the template. The scan may show only part of "
        "the brain, another organ or another contrast, or its orientation or voxel size may be "
        f"recorded wrongly. {REMEDY} If it is one, check it in the viewer, or give a brain mask."
    )


def check_coverage(brain: Image, grid: Grid, affine: Affine) -> float:
    """The share of an aligned `brain` that lay outside the scan's `grid`; refuse if too much.

    The fit squashes a brain that is cut off, so the loss is judged by the area of each cut.
    """
    placed = moved(GRID, affine)
    tissue = np.argwhere(brain[::2, ::2, ::2] > DARKEST_TISSUE) * 2
    index = grid.patient_mm_to_index(placed.index_to_patient_mm(tissue))
    depths_mm = np.array([index + 0.5, np.subtract(grid.shape, 0.5) - index]) * grid.spacing_mm
    point_mm3 = 8000 * placed.voxel_ml
    areas_mm2 = (depths_mm < CUT_DEPTH_MM).sum(axis=1) * point_mm3 / CUT_DEPTH_MM
    lost_mm3 = (areas_mm2**2).sum() / (4 * np.pi * RADIUS_MM)  # shallow caps of a sphere
    share = float(lost_mm3 / (lost_mm3 + len(tissue) * point_mm3))
    if share > MOST_BRAIN_OUTSIDE:
        raise ScanError(
            f"The brain is cut off: {share:.0%} or more lies outside this scan. {REMEDY}"
        )
    return share


@cache
def _regions() -> tuple[Mask, Mask, Mask, Mask]:
    maps = template()
    return maps.mask, maps.white > 0.95, maps.grey > 0.85, maps.ventricles & (maps.csf > 0.9)
