"""Chests for tests: a geometric one whose every voxel is known, and the demo's, made once."""

from dataclasses import replace
from functools import cache

import numpy as np

from engine.demo.chest import synthetic_chest
from engine.scans.volume import Grid, Volume

SHAPE, SPACING_MM = (56, 150, 180), (5.0, 2.0, 2.0)
Z, Y, X = (
    (index - size / 2) * step
    for index, size, step in zip(np.indices(SHAPE, sparse=True), SHAPE, SPACING_MM, strict=True)
)
TRACHEA = (np.hypot(Y, X) < 9) & (Z > 20) | (np.hypot(Y, Z - 20) < 7) & (np.abs(X) < 30)
BOWEL = np.sqrt((Z + 125) ** 2 + (Y + 20) ** 2 + (X - 60) ** 2) < 24


def plain_chest(lung_hu=-850, joined=False):
    """A volume with trachea, bowel gas, couch and padding, and its lungs: 1 right, 2 left."""
    right = ((Z - 10) / 110) ** 2 + (Y / 72) ** 2 + ((X + 72) / 50) ** 2 < 1
    left = ((Z - 10) / 105) ** 2 + (Y / 68) ** 2 + ((X - 70) / 44) ** 2 < 1
    lungs = (right + 2 * left).astype(np.uint8)
    if joined:
        bridge = (np.abs(Y + 40) < 8) & (np.abs(Z) < 30) & (np.abs(X) < 60) & (lungs == 0)
        lungs += (bridge * (1 + (X > 0))).astype(np.uint8)
    hu = np.where((Y / 100) ** 2 + (X / 150) ** 2 < 1, 40.0, -1000.0) + 0 * Z
    couch = (np.abs(X) < 110) & (Y >= 100) & (Y <= 130) & (np.inf > Z)
    hu[couch] = 200
    hu[couch & (np.abs(X) < 106) & (Y > 103) & (Y < 127)] = -900
    hu[lungs > 0] = lung_hu
    hu[TRACHEA | BOWEL] = -1000
    hu += np.random.default_rng(0).normal(0, 10, SHAPE)
    hu[:, np.hypot(Y, X)[0] > 178] = -3024
    return Volume(np.rint(hu).astype(np.int16), Grid.upright(SHAPE, SPACING_MM)), lungs * ~TRACHEA


@cache
def demo_chest(emphysema=None, breath=None):
    volume, truth = synthetic_chest(1, emphysema, breath)
    volume.voxels.flags.writeable = False
    return volume, truth


def painted(volume, where, hu):
    return replace(volume, voxels=np.where(where, hu, volume.voxels).astype(volume.voxels.dtype))


def quoted(lungs):
    """The RA950 that a measurement's verdict says to quote."""
    return lungs.facts.figures[lungs.verdict.quote]


def dice(found, truth):
    """Agreement that counts a voxel only if it has the right label."""
    agree = np.count_nonzero((found == truth) & (truth > 0))
    return 2 * agree / (np.count_nonzero(found) + np.count_nonzero(truth))
