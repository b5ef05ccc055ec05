"""Bring two visits to one calibration and one slice thickness."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.lung.density.calibration import TRACHEA_HU, Calibration
from engine.lung.density.image_quality import image_quality
from engine.lung.density.normalisation import normalisation_for, normalised_sample
from engine.lung.follow_up.chests import VOXEL_MM
from engine.lung.follow_up.visits import Visit
from engine.registration.imaging import erode
from engine.scans.geometry import resample
from engine.scans.volume import Volume

# Slices that differ by less than this factor average alike.
SAME_THICKNESS = 1.3
# The air in the airways cannot settle a smaller difference between two calibrations.
SAME_OFFSET_HU = 8
# Where a scan does not show them, their usual value stands in, and people differ by this much.
USUAL_TRACHEA_WITHIN_HU = 20
AIRWAY_WALL_MM, FEWEST_AIRWAY_VOXELS = 3.0, 20


def calibrated_alike(earlier: Visit, later: Visit) -> tuple[Visit, Visit]:
    """Return the visits, with one calibration for both if their airways show no drift.

    Each scan is calibrated alone, mostly by the air around it. If the same trachea then reads
    further apart than it did as scanned, one of the two has been misled.
    """
    first, second = (visit.lungs.normalisation.calibration for visit in (earlier, later))
    moved_hu = first.offset_hu - second.offset_hu
    airways_hu = [_airway_hu(visit) for visit in (earlier, later)]
    if abs(moved_hu) <= (USUAL_TRACHEA_WITHIN_HU if None in airways_hu else SAME_OFFSET_HU):
        return earlier, later
    before, after = (TRACHEA_HU if hu is None else hu for hu in airways_hu)
    if abs(after - before) <= abs(after - before - moved_hu):
        return earlier, later
    if abs(before - TRACHEA_HU) <= abs(after - TRACHEA_HU):
        return earlier, _measured_again(later, later.volume, first)
    return _measured_again(earlier, earlier.volume, second), later


def unsure_calibration_hu(visits: Sequence[Visit]) -> int:
    """Return by how much the calibrations may disagree.

    A small difference may be drift or chance. And if only one scan shows the air outside, it has
    had its offset corrected, while the other may keep it unseen.
    """
    first, second = (visit.lungs.normalisation.calibration for visit in visits)
    apart_hu = abs(first.offset_hu - second.offset_hu)
    return apart_hu if apart_hu <= SAME_OFFSET_HU or first.reference != second.reference else 0


def common_thickness_mm(visits: Sequence[Visit]) -> float | None:
    """Return the thicker scan's slice thickness, or None if the two are alike."""
    thin, thick = sorted(visit.thickness_mm for visit in visits)
    return thick if thick > SAME_THICKNESS * thin else None


def thickened(visit: Visit, thickness_mm: float | None) -> Visit:
    """Return the visit with its slices averaged to this thickness, if they are thinner."""
    if thickness_mm is None or visit.thickness_mm == thickness_mm:
        return visit
    voxels = _averaged(visit.volume.voxels, thickness_mm / visit.volume.grid.spacing_mm[0])
    calibration = visit.lungs.normalisation.calibration
    return _measured_again(visit, replace(visit.volume, voxels=voxels), calibration)


def _airway_hu(visit: Visit) -> float | None:
    """The calibrated air well inside the trachea and the main bronchi."""
    lumen = resample(np.asarray(visit.lungs.mask.airways), visit.volume.grid, visit.chest.grid)
    inside = visit.chest.hu[erode(lumen, AIRWAY_WALL_MM / VOXEL_MM)]
    return float(np.median(inside)) if inside.size >= FEWEST_AIRWAY_VOXELS else None


def _measured_again(visit: Visit, volume: Volume, calibration: Calibration) -> Visit:
    lungs = visit.lungs
    quality = image_quality(volume, lungs.mask, calibration)
    normalisation = normalisation_for(volume, calibration, quality)
    sample = normalised_sample(volume, lungs.mask, normalisation)
    if lungs.verdict.quote:
        sample = sample.without(lungs.untrusted)
    return Visit.of(volume, replace(lungs, normalisation=normalisation, sample=sample))


def _averaged(voxels: NDArray[Any], slices: float) -> NDArray[Any]:
    """Each slice as the mean of so many around it."""
    result, every = np.empty_like(voxels), np.arange(len(voxels))
    for z in every:
        weights = np.clip((slices + 1) / 2 - np.abs(every - z), 0, 1).astype(np.float32)
        near = np.flatnonzero(weights)
        result[z] = np.rint(np.tensordot(weights[near] / weights.sum(), voxels[near], 1))
    return result
