"""The two presets as settings of one pipeline."""

from dataclasses import dataclass

from engine.lung.filters import Filter
from engine.method import Preset


@dataclass(frozen=True)
class Recipe:
    # Raise it whenever the code or the shipped vocabulary gives other features.
    version: int
    filters: tuple[Filter, ...]
    rois: int
    bins: int
    # An ROI's extent along z, y and x. None means the paper's 41 voxels, whatever their size.
    roi_mm: tuple[float, float, float] | None = None
    # Spread the ROIs evenly instead of drawing them at random.
    spread: bool = False
    # Even out kernel and noise first.
    normalise: bool = False
    # Filter slice by slice on a grid this fine, whatever the scan. None means on its own voxels,
    # and in three dimensions where it has them.
    grid_mm: float | None = None
    # Compare cumulative histograms with stretched tails instead of plain ones.
    cumulative: bool = False
    # Whole-lung figures for the default classifier.
    terms: tuple[str, ...] = ()


PAPER = Recipe(
    version=1,
    filters=(Filter("laplacian", 0.6), Filter("gradient", 4.8), Filter("curvature", 4.8)),
    rois=50,
    bins=41,
)
DEFAULT = Recipe(
    version=1,
    filters=(
        *PAPER.filters,
        Filter("density", 1.2),
        Filter("laplacian", 2.4),
        Filter("contrast", 1.2),
    ),
    rois=64,
    bins=21,
    roi_mm=(41.0, 31.0, 31.0),
    spread=True,
    normalise=True,
    grid_mm=1.0,
    cumulative=True,
    terms=("pd15", "ra950", "pd15_normalised", "ra950_normalised"),
)
RECIPES: dict[Preset, Recipe] = {"paper": PAPER, "default": DEFAULT}
