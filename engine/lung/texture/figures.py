"""Whole-lung figures from the texture filters, for disease too sparse to move RA950 or PD15."""

import numpy as np
from numpy.typing import NDArray

from engine.compute.l1 import Floats
from engine.lung.anatomy.coarse_grid import IN_PLANE, shrink
from engine.lung.density.holes import near_pleura
from engine.lung.measurement import LungMeasurement
from engine.lung.texture.presets import LungPreset
from engine.lung.texture.responses import Field

# `hole_depth` is by how many percent this share of the lung is thinner than its surroundings. A
# smaller share would be filled by bronchi, and a larger would dilute minimal disease.
DARKEST_SHARE = 0.02
# `hole_percent` counts local contrast below this, which healthy parenchyma hardly reaches. It keeps
# rising with the extent of disease after the depth has levelled off.
HOLE_BELOW = 0.65
# Local contrast above this is a vessel, a wall or a fissure.
VESSEL_ABOVE = 1.2
SPREADS = ("contrast_spread", "dark_contrast_spread")
NAMES = ("pd1_smoothed", "hole_depth", "hole_percent", *SPREADS, "subpleural_hole_depth")


def texture_figures(
    field: Field | None, lungs: LungMeasurement, recipe: LungPreset
) -> dict[str, float | None]:
    """Return the figures of the aerated lung that the recipe's filters give, None if withheld."""
    if field is None or recipe.grid_mm is None:
        return {}
    lung = field.at_places(lungs.mask.labels) > 0
    if lungs.verdict.quote is None or not lung.any():
        return dict.fromkeys(NAMES)
    figures: dict[str, float | None] = {}
    for each, values in zip(recipe.filters, field.values, strict=True):
        if each.kind == "density":
            figures["pd1_smoothed"] = float(np.percentile(values[lung], 1))
        if each.kind == "contrast":
            dy_mm, dx_mm = (max(recipe.grid_mm, mm) for mm in lungs.normalisation.pixel_mm)
            rim = np.array([near_pleura(plane, (dy_mm, dx_mm)) for plane in field.lung])
            parenchyma = shrink(lung & (values <= VESSEL_ABOVE), IN_PLANE)
            figures |= {
                "hole_depth": _depth(values, lung),
                "hole_percent": 100 * float(np.mean(values[lung] < HOLE_BELOW)),
                **_spreads(values[parenchyma]),
                "subpleural_hole_depth": _depth(values, lung & rim),
            }
    return figures


def _depth(contrast: Floats, where: NDArray[np.bool_]) -> float | None:
    if not where.any():
        return None
    last = int(DARKEST_SHARE * np.count_nonzero(where))
    return 100 * (1 - float(np.partition(contrast[where], last)[: last + 1].mean()))


def _spreads(contrast: Floats) -> dict[str, float | None]:
    """In percent: the standard deviation, and that of the darker half about the median."""
    if not contrast.size:
        return dict.fromkeys(SPREADS)
    below = np.minimum(contrast - np.median(contrast), 0)
    spreads = 100 * float(contrast.std()), 100 * float(np.sqrt(2 * np.mean(below**2)))
    return dict(zip(SPREADS, spreads, strict=True))
