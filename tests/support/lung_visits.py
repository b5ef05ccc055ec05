"""A second visit made in software, whose motion is known: another breath, pose and noise."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from engine.compute.gaussian import smooth
from engine.registration.warping import enlarge, warp
from engine.scans.volume import PADDING_BELOW_HU, PADDING_HU, Grid
from tests.support.real_data import real_path

NODE_MM = 6


def second_visit(volume, lungs, volume_ratio, seed, noise_hu=10, wobble_mm=6):
    """Return the chest with lungs of about `volume_ratio` times the volume, and its true motion.

    The bases move most and the ribs stay, so the lungs slide. Their mass stays too. The motion is
    a function from points of the new scan, in LPS mm, to points of the old.
    """
    rng, grid = np.random.default_rng(seed), volume.grid
    strides = np.maximum(np.rint(NODE_MM / grid.spacing_mm), 1).astype(int)
    lung = lungs[:: strides[0], :: strides[1], :: strides[2]] > 0
    cell_mm = strides * grid.spacing_mm
    places_mm = np.indices(lung.shape) * cell_mm.reshape(3, 1, 1, 1)
    bottom, top = np.percentile(places_mm[0][lung], (1, 100))
    # The lungs sink within the scan's own height, so a deeper breath stretches the whole grid.
    growth = max(volume_ratio, 1) * 1.03
    height = growth / volume_ratio
    depth = ((top - places_mm[0]) / (top - bottom) * height).clip(0, 1)
    cavity = np.maximum.accumulate(lung[::-1])[::-1]
    inside = ndimage.gaussian_filter(ndimage.binary_dilation(cavity, iterations=2) * 1.0, 0.7)
    field_mm = ndimage.gaussian_filter(rng.normal(size=places_mm.shape), (0, *(25 / cell_mm)))
    field_mm *= wobble_mm / np.linalg.norm(field_mm, axis=0)[lung].max()
    field_mm[0] -= (top - bottom) * (1 - 1 / height) * depth**1.3 * inside
    slopes = np.array([np.gradient(each, *cell_mm) for each in field_mm])
    squeeze = np.linalg.det(np.moveaxis(slopes, (0, 1), (-2, -1)) + np.eye(3)) / growth
    nodes = field_mm / grid.spacing_mm.reshape(3, 1, 1, 1)

    field = enlarge(nodes, strides, grid.shape)
    hu = warp(volume.voxels.clip(-1024).astype(np.float32), field, np.eye(4))
    spongy = warp(np.float32(lungs > 0), field, np.eye(4)) * np.clip(-hu / 400, 0, 1)
    hu += spongy * (hu + 1000) * (enlarge(squeeze.clip(0.4, 2.5), strides, grid.shape) - 1)
    noise = smooth(rng.standard_normal(grid.shape, np.float32), (0, 0.6, 0.6))
    hu += noise * (noise_hu / noise[0].std())
    padding = warp(np.float32(volume.voxels < PADDING_BELOW_HU), field, np.eye(4)) > 0
    voxels = np.where(padding, PADDING_HU, np.rint(hu)).astype(np.int16)
    affine = grid.affine * [growth**0.5, growth**0.25, growth**0.25, 1]
    affine[:3, 3] += rng.normal(0, 30, 3)
    later = Grid(grid.shape, affine)

    def motion(points_mm):
        index = later.patient_mm_to_index(points_mm)
        moves = [ndimage.map_coordinates(each, (index / strides).T, order=1) for each in nodes]
        return grid.index_to_patient_mm(index + np.transpose(moves))

    return replace(volume, voxels=voxels, grid=later, file_grid=None), motion


def errors_mm(displacement, motion, later, later_lungs):
    """How far the points of the later lungs are from where the displacement takes their origins."""
    index = np.argwhere(later_lungs[::3, ::3, ::3])[::11] * 3
    points_mm = later.grid.index_to_patient_mm(index)
    return np.linalg.norm(displacement.moved(motion(points_mm)) - points_mm, axis=1)


def landmarks_mm():
    """The landmarks of the real pair of visits: [scan, landmark, LPS axis]."""
    table = np.loadtxt(real_path("lung/follow-up/landmarks.csv"), delimiter=",", skiprows=1)
    return table.reshape(-1, 2, 3).swapaxes(0, 1)


def landmark_errors_mm(displacement):
    baseline, later = landmarks_mm()
    return np.linalg.norm(displacement.moved(baseline) - later, axis=1)
