"""The parameters of a brain signature. The poster gives none, so all values are ours."""

from dataclasses import dataclass, replace

from engine.method import Preset

# Raise this whenever the same scan and parameters would give other features.
SIGNATURE_VERSION = 2


@dataclass(frozen=True)
class Parameters:
    codes: int = 18
    # The poster's w_l, the worth of a match first made at each level, from 0 to the finest, L.
    level_weights: tuple[float, ...] = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)
    edge_sigma_mm: float = 1.0
    # Curvatures enter the codebook as tanh(curvature × this).
    curvature_radius_mm: float = 5.0
    # Width of the Gaussian that shares an edge among codes; 0 gives hard labels.
    label_softness: float = 0.0
    # Width of the Gaussian that shares an edge among cells; 0 gives hard borders.
    border_sigma_mm: float = 0.0
    # An edge counts as its height to this power; at 0 every edge counts as one.
    height_power: float = 0.0
    # How much more the voxels around the ventricles count.
    ventricle_weight: float = 1.0
    # What a voxel of white matter counts in a cell's eight tissue bins; at 0 there are none.
    # An edge that has moved out of a cell no longer tells how far it went; the tissue does.
    tissue_weight: float = 0.0
    # The image is cut off here, with white matter at 1. What varies above most white matter is the
    # scanner's: stripes, leftover bias and enhanced vessels.
    brightest: float = 1.5
    # A search discounts each member's usual dissimilarity to this power, or else the plainest
    # brains would be everyone's neighbours. At 0 it ranks by the dissimilarity alone.
    hub_power: float = 0.0
    # The SVM's C = 1 suits dissimilarities that differ by about 1, so it sees them times this.
    svm_scale: float = 1.0


PAPER = Parameters(svm_scale=100.0)
PRESETS: dict[Preset, Parameters] = {
    "paper": PAPER,
    "default": Parameters(
        codes=10,
        level_weights=(0.01, 0.02, 0.05, 0.15, 1.0),
        edge_sigma_mm=3.0,
        label_softness=0.4,
        border_sigma_mm=2.0,
        height_power=1.5,
        ventricle_weight=1.5,
        tissue_weight=1.5,
        brightest=0.9,
        hub_power=0.75,
        svm_scale=100.0,
    ),
}
# The poster's SPM₁, SPM₆ and SPM₁₈, read as sizes of the codebook.
SPM = {f"SPM{codes}": replace(PAPER, codes=codes) for codes in (1, 6, 18)}
