"""The pattern of emphysema: how large its holes are, and how near the pleura they lie.

A voxel's hole is as large as the widest disc that covers it and fits in the emphysema of its axial
slice. Connected clusters would not do: in advanced disease they all run together.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.jit import kernel
from engine.compute.pieces import label_pieces
from engine.compute.threads import thread_map
from engine.lung.anatomy.coarse_grid import Labels
from engine.lung.anatomy.mask import LungMask
from engine.lung.density.normalisation import EMPHYSEMA_BELOW_HU, SliceSample

# The diameters that part the sizes. Noise alone makes specks, but hardly anything larger.
SIZE_LIMITS_MM = (4.0, 10.0, 20.0)
SPECK, BULLA = 1, 4
SIZE_NAMES = {SPECK: "under 4 mm", 2: "4 to 10 mm", 3: "10 to 20 mm", BULLA: "over 20 mm"}
# About the depth of the lobules that touch the pleura.
SUBPLEURAL_MM = 8.0
PLEURA_CELL_MM = 1.5


@dataclass(frozen=True)
class HolePattern:
    """Holes are the counted emphysema without its specks. Percentages are of the aerated lung."""

    # By SIZE_NAMES. Together they are the normalised RA950.
    percent_by_size: tuple[float, ...]
    largest_hole_mm: float
    # The percentage of the holes, if there are any, and of the lung, near the pleura.
    subpleural_percent: float | None
    subpleural_lung_percent: float


def hole_sizes(emphysema: NDArray[np.bool_], pixel_mm: tuple[float, float]) -> tuple[Labels, float]:
    """Return a slice's emphysema labelled by SIZE_NAMES, and its largest hole's diameter in mm."""
    # Noise and the finest vessels leave single pixels standing, which part no hole.
    padded = np.pad(emphysema, 1).view(np.uint8)
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    filled = emphysema | (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] >= 6)
    radii_mm = distances_mm(filled, pixel_mm) - np.float32(min(pixel_mm) / 2)
    sizes = emphysema.astype(np.uint8)
    _draw_discs(radii_mm, *pixel_mm, np.array(SIZE_LIMITS_MM) / 2, sizes)
    return sizes, max(0.0, 2 * float(radii_mm.max()))


def pattern_of(sample: SliceSample, mask: LungMask, pixel_mm: tuple[float, float]) -> HolePattern:
    """Size and place the holes in the normalised slices."""
    step = max(1, round(PLEURA_CELL_MM / max(pixel_mm)))
    cell_mm = step * pixel_mm[0], step * pixel_mm[1]

    def count(index: int) -> list[float]:
        lung = sample.of(mask.labels, index) > 0
        sizes, largest_mm = hole_sizes(lung & (sample.hu[index] < EMPHYSEMA_BELOW_HU), pixel_mm)
        near = near_pleura(sample.of(mask.outline, index)[::step, ::step], cell_mm)
        holes, cells = sizes[::step, ::step] > SPECK, lung[::step, ::step]
        masks = lung, holes, holes & near, cells, cells & near, *(sizes == n for n in SIZE_NAMES)
        return [largest_mm, *(int(np.count_nonzero(each)) for each in masks)]

    counts = np.array(thread_map(count, range(len(sample.z))))
    lung, holes, near_holes, cells, near_cells, *by_size = counts[:, 1:].sum(axis=0).tolist()
    return HolePattern(
        percent_by_size=tuple(100 * each / lung for each in by_size),
        largest_hole_mm=float(counts[:, 0].max()),
        subpleural_percent=100 * near_holes / holes if holes else None,
        subpleural_lung_percent=100 * near_cells / max(cells, 1),
    )


def near_pleura(lung: NDArray[Any], pixel_mm: tuple[float, float]) -> NDArray[np.bool_]:
    """Mark what lies within SUBPLEURAL_MM of the outside of the lungs in a slice."""
    # Bronchi and large vessels leave islands in the lung, which are no pleura.
    pieces = label_pieces(np.pad(lung == 0, 1, constant_values=True))[0]
    return distances_mm(pieces[1:-1, 1:-1] != pieces[0, 0], pixel_mm) <= SUBPLEURAL_MM


def distances_mm(inside: NDArray[np.bool_], pixel_mm: tuple[float, float]) -> NDArray[np.float32]:
    """Return each pixel's distance to the nearest one outside: 0 there, and up to 8% too long."""
    distances = np.pad(inside * np.float32(1e6), 1)
    _sweep(distances, *pixel_mm)
    return distances[1:-1, 1:-1]


@kernel()
def _sweep(distances: Any, dy_mm: float, dx_mm: float) -> None:
    """The chamfer transform: once down the image and once up."""
    height, width = distances.shape
    slant_mm = np.hypot(dy_mm, dx_mm)
    for way in (1, -1):
        for row in range(1, height - 1):
            y = row if way == 1 else height - 1 - row
            for column in range(1, width - 1):
                x = column if way == 1 else width - 1 - column
                if distances[y, x] > 0:
                    distances[y, x] = min(
                        distances[y, x],
                        distances[y, x - way] + dx_mm,
                        distances[y - way, x] + dy_mm,
                        min(distances[y - way, x - 1], distances[y - way, x + 1]) + slant_mm,
                    )


@kernel()
def _draw_discs(radii_mm: Any, dy_mm: float, dx_mm: float, limits_mm: Any, sizes: Any) -> None:
    """Raise `sizes` under each disc that no neighbour's disc holds."""
    height, width = sizes.shape
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            radius_mm = radii_mm[y, x]
            if radius_mm < limits_mm[0]:
                continue
            if max(radii_mm[y - 1, x], radii_mm[y + 1, x]) > radius_mm + 0.99 * dy_mm:
                continue
            if max(radii_mm[y, x - 1], radii_mm[y, x + 1]) > radius_mm + 0.99 * dx_mm:
                continue
            size = SPECK
            for limit_mm in limits_mm:
                size += radius_mm >= limit_mm
            # A real hole's outline is ragged, and would else be a ring of specks.
            reach_mm = 1.2 * radius_mm + dx_mm
            rows = int(reach_mm / dy_mm)
            for j in range(max(0, y - rows), min(height, y + rows + 1)):
                half = int(np.sqrt(max(reach_mm**2 - ((j - y) * dy_mm) ** 2, 0)) / dx_mm)
                for i in range(max(0, x - half), min(width, x + half + 1)):
                    if sizes[j, i]:
                        sizes[j, i] = max(sizes[j, i], size)
