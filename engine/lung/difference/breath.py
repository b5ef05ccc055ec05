"""How much of two chests' dissimilarity comes from the depth of their breath."""

from collections.abc import Sequence

import numpy as np

from engine.compute.l1 import Floats
from engine.lung.difference.tissue import Cells, TissueGrid
from engine.lung.matching import bags
from engine.lung.texture.histograms import features_of, shares_below
from engine.lung.texture.presets import LungPreset
from engine.method import Signature, Stack


def breath_part(
    recipe: LungPreset, signatures: Sequence[Signature], tissues: Sequence[TissueGrid]
) -> float | None:
    """Return by how much the dissimilarity falls when both lungs are brought to one breath.

    That moves the ROIs' histograms of density. It is None for a recipe that has none.
    """
    kinds = [each.kind for each in recipe.filters]
    if "density" not in kinds:
        return None
    at, midway = kinds.index("density"), float(np.sqrt(tissues[0].breath * tissues[1].breath))
    moved = []
    for scan, tissue in zip(signatures, tissues, strict=True):
        before, after = (
            _density_features(recipe, at, scan, tissue, shares)
            for shares in (tissue.shares, tissue.shares_at(midway))
        )
        moved.append(scan.features + after - before)
    as_scanned, at_one_breath = (
        bags.dissimilarities(Stack.of([a]), Stack.of([b]), ["assignment"]).item()
        for a, b in ([scan.features for scan in signatures], moved)
    )
    return max(0.0, float(as_scanned - at_one_breath))


def _density_features(
    recipe: LungPreset, at: int, scan: Signature, tissue: TissueGrid, shares: Cells
) -> Floats:
    """The scan's features if its lung held these `shares` of tissue, and zero for other filters."""
    hu = np.where(tissue.places > 0, 1000 * shares - 1000, np.float32(np.inf))
    centres_mm, size_mm = scan.arrays["roi_centres_mm"], scan.arrays["roi_size_mm"]
    rois = [hu[tissue.box(centre_mm, size_mm)][None] for centre_mm in centres_mm]
    edges = np.array([recipe.filters[at].edges], float)
    below = np.zeros((len(rois), len(recipe.filters), edges.size))
    with np.errstate(invalid="ignore"):  # An ROI in a sliver of lung may hold no cell.
        below[:, at] = np.nan_to_num(shares_below(rois, edges)[:, 0])
    return features_of(below, recipe)
