"""The same head scanned differently, made with SciPy alone; and the overlap of a fit."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from engine.brain.align.template import fine_template
from engine.scans.volume import Grid


def sampled(voxels, grid, onto, motion, order=1):
    matrix = np.linalg.inv(grid.affine) @ motion @ onto.affine
    return ndimage.affine_transform(voxels, matrix, output_shape=onto.shape, order=order)


def with_voxels(volume, voxels, grid=None):
    voxels = np.ascontiguousarray(voxels, np.float32)
    return replace(volume, voxels=voxels, grid=grid or volume.grid, file_grid=None)


def reposed(volume, degrees_xyz=(0, 0, 0), shift_mm=(0, 0, 0), spacing_mm=2.0):
    """The head turned and shifted inside an upright field of view."""
    centre = volume.grid.index_to_patient_mm(np.array(volume.grid.shape) / 2)
    onto = Grid.upright((round(260 / spacing_mm),) * 3, [spacing_mm] * 3, centre - 130)
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(degrees_xyz, degrees=True).as_matrix()
    motion[:3, 3] = centre - motion[:3, :3] @ centre + shift_mm
    return with_voxels(volume, sampled(np.float32(volume.voxels), volume.grid, onto, motion), onto)


def biased(volume):
    """Under a field that about doubles across the brain, and in other units."""
    z, y, x = np.ix_(*(np.linspace(-1, 1, length) for length in volume.grid.shape))
    return with_voxels(volume, 3.3 * volume.voxels * np.exp(0.3 * (x + y - z) + 0.2 * x * x))


def rescanned(volume, seed=0):
    """In another pose, under a bias field, and with noise of 3% of the bright tissue."""
    random = np.random.default_rng(seed)
    moved = biased(reposed(volume, random.uniform(-8, 8, 3), random.uniform(-4, 4, 3)))
    noise = random.normal(0, 0.03 * np.percentile(moved.voxels, 95), moved.voxels.shape)
    return with_voxels(moved, moved.voxels + noise)


CHANGES = {
    "nodded 20°": lambda volume: reposed(volume, (20, 0, 0)),
    "turned 20° obliquely and shifted": lambda volume: reposed(volume, (-12, 12, 11), (9, -12, 7)),
    "biased and rescaled": biased,
    "resampled to 3 mm": lambda volume: reposed(volume, spacing_mm=3.0),
}


def template_overlap(labels, grid, affine):
    """Dice of a label map, moved by a fitted affine, with the template's brain."""
    fine = fine_template()
    every_other = Grid(fine.mask[::2, ::2, ::2].shape, fine.grid.affine @ np.diag([2, 2, 2, 1]))
    ours = sampled(np.uint8(labels > 0), grid, every_other, affine, order=0) > 0
    theirs = fine.mask[::2, ::2, ::2]
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())
