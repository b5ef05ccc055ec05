"""Seeded warps that move a chest's fissures, and the lobes that are known for lidc-0009."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from engine.registration.warping import enlarge, warp
from tests.support.chest_phantom import dice


def reference_lobes(labels):
    """The collection's labels as 1 to 5, without its airways."""
    return np.where((labels >= 4) & (labels <= 8), labels - 3, 0).astype(np.uint8)


def sides_of(lobes):
    return (lobes > 0).astype(np.uint8) + (lobes > 3)


def lobe_dice(found, truth):
    return np.array([dice(found == lobe, truth == lobe) for lobe in range(1, 6)])


def warped(volume, lobes, seed, most_mm=30):
    """The chest and its lobes, moved by up to `most_mm` inside the lungs and less at the ribs."""
    spacing_mm, shape = volume.grid.spacing_mm, lobes.shape
    strides = np.maximum(np.rint(6 / spacing_mm), 1).astype(int)
    lung = lobes[:: strides[0], :: strides[1], :: strides[2]] > 0
    cell_mm = strides * spacing_mm
    noise = np.random.default_rng(seed).normal(size=(3, *lung.shape))
    field_mm = ndimage.gaussian_filter(noise, (0, *(55 / cell_mm)), mode="wrap")
    field_mm *= ndimage.gaussian_filter(lung.astype(float), 14 / cell_mm)
    field_mm[1:] *= 0.5
    field_mm *= most_mm / np.linalg.norm(field_mm, axis=0).max()
    field = enlarge(field_mm / spacing_mm.reshape(3, 1, 1, 1), strides, shape)
    hu = warp(volume.voxels.clip(-1024).astype(np.float32), field, np.eye(4))
    moved = warp(lobes.astype(np.float32), field, np.eye(4), nearest=True)
    return replace(volume, voxels=np.rint(hu).astype(np.int16)), moved.astype(np.uint8)
