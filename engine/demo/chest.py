"""Seeded synthetic chest CTs, with or without emphysema. They show nobody."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from engine.demo.chest_body import AIR_HU, APEX_MM, BLOOD_HU, Build, draw_body
from engine.demo.chest_shapes import (
    ORIGIN_MM,
    SHAPE,
    SPACING_MM,
    X_MM,
    Y_MM,
    Z_MM,
    Canvas,
    Image,
    Points,
    blend,
    branches,
    curve,
    smooth_noise,
    tube_voxels,
)
from engine.demo.emphysema import LESION_HU, Emphysema, lesions
from engine.scans.volume import Acquisition, Grid, Volume

VESSEL_LEVELS = 11
AIRWAY_LEVELS = 5
# Radii shrink by this at each fork, much as Murray's law has it.
TAPER = 0.78
FIRST_VESSEL_MM = 4.6
# Tissue in g/L at the deepest breath, which is HU + 1000.
TISSUE_RANGE = (108.0, 132.0)
NOISE_RANGE_HU = (11.0, 15.0)


def synthetic_chest(
    seed: int, emphysema: Emphysema | None = None, breath: float | None = None
) -> tuple[Volume, NDArray[np.bool_]]:
    """A chest and where its lesions are. One seed is one person, whatever the disease or breath.

    `breath` runs from 0 (breathed out) to 1 (full inspiration); by default it is fairly deep.
    """
    person, trees, disease, scanner = np.random.default_rng(seed).spawn(4)
    usual_breath = person.uniform(0.7, 1.0)
    breath = usual_breath if breath is None else breath
    build = Build.random(person, breath)
    mottle = smooth_noise(person, cell_mm=6.0)
    canvas = draw_body(build, mottle)
    lung = canvas.lung > 0.5
    _draw_trees(canvas, build, lung, trees)

    destroyed = np.zeros(SHAPE, np.float32)
    if emphysema is not None:
        destroyed = lesions(lung, SPACING_MM, emphysema, disease)
    lesion_hu = LESION_HU[emphysema.kind] if emphysema else AIR_HU
    tissue = person.uniform(*TISSUE_RANGE) * (1 + 0.65 * (1 - breath))
    # Lying on the back squeezes the lung behind, and more so after breathing out.
    gravity = 1 + (0.3 - 0.18 * breath) * Y_MM[0] / build.half_depth_mm
    for z in range(SHAPE[0]):
        parenchyma_hu = AIR_HU + tissue * gravity * (1 + 0.07 * mottle[z] + _fissures(build, z))
        blend(parenchyma_hu, destroyed[z], lesion_hu)
        blend(canvas.hu[z], canvas.lung[z], parenchyma_hu)

    acquisition = Acquisition(
        modality="CT", scanner="Synthetic", kernel="Synthetic", thickness_mm=float(SPACING_MM[0])
    )
    grid = Grid.upright(SHAPE, SPACING_MM, ORIGIN_MM[::-1])
    volume = Volume(_scan(canvas.hu, scanner), grid, acquisition, synthetic=True)
    return volume, (destroyed >= 0.5) & (canvas.lung > 0.5)


def _fissures(build: Build, z: int) -> Image:
    """The faint oblique sheets between the lobes, as extra tissue."""
    away_mm = 0.75 * Y_MM[0] - 0.66 * (Z_MM[z] - build.carina_mm + 25) - 12
    away_mm = away_mm + 0.002 * (np.abs(X_MM[0]) - 70) ** 2
    return np.asarray(0.55 * np.maximum(1 - np.abs(away_mm) / 1.3, 0))


def _draw_trees(
    canvas: Canvas, build: Build, lung: NDArray[np.bool_], rng: np.random.Generator
) -> None:
    """Arteries with their bronchi, and veins between them, from each hilum to the pleura."""
    carina = np.array([build.carina_mm, 2.0, -2.0])
    neck = (APEX_MM + 20, build.spine_y_mm(APEX_MM + 20) - 38, 0)
    airways = [(curve(neck, carina), 8.5)]
    cells = rng.integers(SHAPE, size=(200_000, 3))
    points_mm: Points = cells[lung[tuple(cells.T)]] * SPACING_MM + ORIGIN_MM
    for side, is_artery in product((-1, 1), (True, False)):
        targets = rng.choice(points_mm[side * points_mm[:, 2] > 0], 2 ** (VESSEL_LEVELS + 1), False)
        hilum = carina + ((-24, -4, side * 46) if is_artery else (-44, -2, side * 42))
        source = carina + ((-12, -18, 14) if is_artery else (-48, -4, side * 15))
        canvas.tube(*curve(source, hilum), 8.5 if is_artery else 6.5, BLOOD_HU)
        tree = branches(hilum, targets, VESSEL_LEVELS)
        for level, segments in enumerate(tree):
            index, share = tube_voxels(*segments, FIRST_VESSEL_MM * TAPER**level)
            share *= canvas.lung.flat[index]
            # What is left for lung shrinks, and blood fills the room that it gives up.
            rest = 1 - canvas.lung.flat[index] + share
            canvas.hu.flat[index] += share / (rest + 1e-6) * (BLOOD_HU - canvas.hu.flat[index])
            canvas.lung.flat[index] -= share
        if is_artery:
            beside = np.array([0.0, 11.0, 0.0])
            airways.append((curve(carina, hilum + beside), 6.0))
            for level, (starts, ends) in enumerate(tree[:AIRWAY_LEVELS]):
                near, far = beside * 0.76**level, beside * 0.76 ** (level + 1)
                cells = np.rint((ends + far - ORIGIN_MM) / SPACING_MM).astype(int)
                kept = lung[tuple(cells.T)]  # none may end in the heart
                airways.append(((starts[kept] + near, ends[kept] + far), 3.6 * 0.76**level))
    for segments, radius_mm in airways:
        canvas.tube(*segments, 1.2 * radius_mm + 0.6, BLOOD_HU if radius_mm > 3 else -200)
    for segments, radius_mm in airways:
        canvas.tube(*segments, radius_mm, AIR_HU)


def _scan(hu: Image, rng: np.random.Generator) -> NDArray[np.int16]:
    """Add noise, then blur both a little, so that the noise has a scanner's grain."""
    size = SHAPE[1] * SHAPE[2]
    # The blur takes away a third of the noise. Slices draw from one pool, at different places.
    pool = rng.standard_normal(16 * size, np.float32) * float(1.5 * rng.uniform(*NOISE_RANGE_HU))
    voxels = np.empty(SHAPE, np.int16)
    for z, start in enumerate(rng.integers(15 * size, size=SHAPE[0])):
        image = hu[z] + pool[start : start + size].reshape(SHAPE[1:])
        for lines in (image, image.T):
            lines[1:-1] = 0.82 * lines[1:-1] + 0.09 * (lines[:-2] + lines[2:])
        voxels[z] = np.rint(image).clip(-1024)
    return voxels
