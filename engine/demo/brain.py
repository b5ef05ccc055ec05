"""Synthetic brains: the template under a seeded smooth warp, with ventricles grown on demand."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.brain.align.template import GRID, SPACING_MM, fine_template, template
from engine.compute.gaussian import blur, separable
from engine.registration.imaging import Image
from engine.registration.warping import values_at
from engine.scans.volume import Acquisition, Grid, Volume

SCAN_GRID = Grid.upright((116, 136, 112), (1.6, 1.6, 1.6), (-88.8, -91.0, -87.0))
# Displacements are smooth, so they are worked out on every fourth voxel or so.
NODES = (30, 35, 29)
# Width and root mean square of the two random warps: the shape of lobes, and of gyri.
WARPS_MM = ((22.0, 1.8), (8.0, 0.9))
SIZE_RANGE = (0.86, 0.98)
MOST_TURN_DEGREES = 5.0
# The ventricles' walls move out by about this at a growth of 1.
FULL_GROWTH_MM = 9.0
GROWTH_REACH_MM = 6.0
GROWTH_STEPS = 6
NOISE_RANGE = (0.015, 0.03)
BIAS_RANGE = (0.03, 0.1)
WHITE_LEVEL = 800


@dataclass(frozen=True, eq=False)
class SyntheticBrain:
    """A stripped T1, its tissue labels (1 CSF, 2 grey, 3 white matter) and what was planted."""

    volume: Volume
    labels: NDArray[np.uint8]
    ventricles_ml: float
    size: float  # of each axis, relative to the template


def synthetic_brain(seed: int, growth: float = 0.0, session: int = 0) -> SyntheticBrain:
    """One person for each `seed`, with ventricles from the template's (0) to much enlarged (1).

    Another `session` is a rescan: the same anatomy with another pose, bias and noise.
    """
    person, scanner = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, session])
    size = person.uniform(*SIZE_RANGE)
    source = _source_index(person, scanner, size, growth)
    t1, marks = _maps()
    clean = values_at(t1, source)
    marked = ndimage.map_coordinates(marks, source, order=0)

    noise, bias = scanner.uniform(*NOISE_RANGE), scanner.uniform(*BIAS_RANGE)
    field = np.exp(bias * _enlarged(_smooth_noise(scanner, 1, 60.0))[0])
    noisy = clean * field + noise * scanner.standard_normal(clean.shape, np.float32)
    voxels = np.rint(WHITE_LEVEL * abs(noisy) * (clean > 0.02)).astype(np.int16)
    acquisition = Acquisition(modality="MR", scanner="Synthetic", weighting="T1")
    return SyntheticBrain(
        Volume(voxels, SCAN_GRID, acquisition, synthetic=True),
        labels=marked & 3,
        ventricles_ml=np.count_nonzero(marked > 3) * SCAN_GRID.voxel_ml,
        size=size,
    )


def _source_index(
    person: np.random.Generator, scanner: np.random.Generator, size: float, growth: float
) -> Image:
    """[3, z, y, x]: the voxel of the 1 mm template that each voxel of the scan shows."""
    nodes = np.indices(NODES).T * (np.subtract(SCAN_GRID.shape, 1) / np.subtract(NODES, 1))
    centre = GRID.index_to_patient_mm(np.subtract(GRID.shape, 1) / 2)
    turn = np.cross(np.eye(3), np.radians(scanner.uniform(-1, 1, 3) * MOST_TURN_DEGREES))
    rotation = np.linalg.solve(np.eye(3) - turn / 2, np.eye(3) + turn / 2)  # Cayley's formula
    points = (SCAN_GRID.index_to_patient_mm(nodes) - centre) @ rotation / size + centre
    # The warp belongs to the person, so it is read where the pose has put each point.
    at = (SCAN_GRID.patient_mm_to_index(points) * np.subtract(NODES, 1) / SCAN_GRID.shape).T
    warp = sum(rms_mm * _smooth_noise(person, 3, width_mm) for width_mm, rms_mm in WARPS_MM)
    points += np.transpose(
        [ndimage.map_coordinates(axis, at, order=1, mode="nearest") for axis in np.asarray(warp)]
    )
    # Growth has finer detail than the nodes, so it is added on the full grid, near the ventricles.
    index = _enlarged(GRID.patient_mm_to_index(points).T)
    inward, near = _inward()
    moving = ndimage.map_coordinates(near, index, order=0)
    moved = index[:, moving]
    for _ in range(GROWTH_STEPS):
        step = np.array([values_at(axis, moved) for axis in inward])
        moved += step * (growth * FULL_GROWTH_MM / SPACING_MM / GROWTH_STEPS)
    index[:, moving] = moved
    offset = fine_template().grid.patient_mm_to_index(GRID.affine[:3, 3]).astype(np.float32)
    return index * np.float32(SPACING_MM) + offset[:, None, None, None]


def _smooth_noise(random: np.random.Generator, count: int, width_mm: float) -> Image:
    """Fields on NODES, each with a root mean square of 1."""
    node_mm = SCAN_GRID.spacing_mm * SCAN_GRID.shape / NODES
    fields = blur(random.standard_normal((count, *NODES)), width_mm / node_mm)
    fields -= fields.mean(axis=(1, 2, 3), keepdims=True)
    return np.asarray(fields / fields.std(axis=(1, 2, 3), keepdims=True))


def _enlarged(fields: NDArray[np.floating]) -> Image:
    """From NODES to the scan's grid, linearly."""
    tents = [
        np.maximum(1 - abs(np.linspace(0, nodes - 1, voxels)[:, None] - np.arange(nodes)), 0)
        for voxels, nodes in zip(SCAN_GRID.shape, NODES, strict=True)
    ]
    return separable(fields, tents)


@cache
def _inward() -> tuple[Image, NDArray[np.bool_]]:
    """On GRID, a field that points into the ventricles, at most 1 long, and where it matters."""
    field = np.array(np.gradient(blur(template().ventricles, GROWTH_REACH_MM / SPACING_MM)))
    length = np.linalg.norm(field, axis=0)
    return field / length.max(), length > 0.01 * length.max()


@cache
def _maps() -> tuple[Image, NDArray[np.uint8]]:
    """The 1 mm T1, and its tissue labels plus 4 in the ventricles."""
    fine = fine_template()
    # An average of many brains is blurred; unsharp masking gives it one brain's contrast.
    t1 = np.maximum(fine.t1 + 0.8 * (fine.t1 - blur(fine.t1, 2.5)), 0.1) * fine.mask
    return t1, fine.labels + np.uint8(4) * fine.ventricles
