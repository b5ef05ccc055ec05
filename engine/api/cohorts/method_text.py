"""How a cohort's signatures were made, in sentences for a paper, from its stored parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

from engine.methods import MethodSpec, make_method
from engine.words import listed

SORENSEN, ZHU, FONOV = "Sørensen et al. 2010", "Zhu et al. 2011", "Fonov et al. 2011"
NADEAU, DELONG = "Nadeau and Bengio 2003", "DeLong et al. 1988"
REFERENCES = {
    DELONG: "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more "
    "correlated receiver operating characteristic curves: a nonparametric approach. Biometrics "
    "44:837–845, 1988.",
    FONOV: "Fonov V et al. NeuroImage 54(1):313–327, 2011.",
    NADEAU: "Nadeau C, Bengio Y. Inference for the generalization error. Machine Learning 52, "
    "2003. doi:10.1023/A:1024068626366.",
    SORENSEN: "Sørensen L, Loog M, Lo P, Ashraf H, Dirksen A, Duin RPW, de Bruijne M. Image "
    "dissimilarity-based quantification of lung disease from CT, 2010.",
    ZHU: "Zhu P, Awate SP, Gerber S, Whitaker R. Fast shape-based nearest-neighbor search for "
    "brain MRIs using hierarchical feature matching, 2011.",
}
ASSIGNMENT = (
    "The dissimilarity of two {} was 50 times the mean L1 distance between their {} under the "
    f"cheapest one-to-one matching ({SORENSEN})."
)


def signature_sentences(spec: MethodSpec) -> Iterator[str]:
    """Yield the preprocessing, the features and the dissimilarity, a sentence each."""
    describe = {"lung": _chests, "brain": _brains, "bags": _bags}[spec.settings.kind]
    return describe(spec, spec.parameters)


def _chests(spec: MethodSpec, used: Mapping[str, Any]) -> Iterator[str]:
    from engine.lung.texture.filters import FILTER_NAMES

    dense = ", with consolidation and tumours," if used.get("dense_lung") else ""
    yield f"The lungs were segmented{dense} and the main airways left out."
    if used["normalise"]:
        calibrated = "calibrated on air and soft tissue, and " if used["version"] > 1 else ""
        yield f"Each scan was {calibrated}filtered to a common sharpness and noise level."
    size, placed = (
        "41 voxels a side",
        "spread evenly over" if used["spread"] else "drawn at random in",
    )
    if used["roi_mm"]:
        size = f"{' × '.join(f'{mm:g}' for mm in used['roi_mm'][::-1])} mm"
    kept = f", each the most representative of {used['candidates']} candidates"
    yield (
        f"{used['rois']} regions of interest of {size} were {placed} the lungs"
        f"{kept if used['candidates'] > 1 else ''}."
    )
    filters = (
        f"{FILTER_NAMES[each['kind']][0].lower()}{FILTER_NAMES[each['kind']][1:]} "
        f"({each['scale_mm']:g} mm, weight {each['weight']:g})"
        for each in used["filters"]
    )
    names = listed(filters).replace("gaussian", "Gaussian").replace("laplacian", "Laplacian")
    form = "arcsine-transformed cumulative histograms" if used["cumulative"] else "histograms"
    where = "in three dimensions (in-plane for single and gapped slices)"
    if used["grid_mm"]:
        where = f"in-plane on a {used['grid_mm']:g} mm grid"
    yield f"Each was described by {form} ({used['bins']} bins) of {names}, computed {where}."
    yield _vocabulary(spec, "The bin edges were")
    yield ASSIGNMENT.format("scans", "regions")


def _brains(spec: MethodSpec, used: Mapping[str, Any]) -> Iterator[str]:
    template = "2009a" if used["version"] == 1 else "2009c"
    yield (
        f"Each brain was extracted, aligned to the ICBM152 {template} template ({FONOV}) with 12 "
        "parameters, corrected for a polynomial bias field, scaled to common grey and white "
        "matter intensities, and resampled to 1.75 mm."
    )
    cut = f"cut off at {used['brightest']:g} times white matter and " if "brightest" in used else ""
    yield (
        f"The image was {cut}smoothed by anisotropic diffusion, its edges were found by Canny’s "
        f"method (σ = {used['edge_sigma_mm']:g} mm), and their direction and curvature were given "
        f"{'soft' if used['label_softness'] else 'hard'} labels from {used['codes']} k-means codes."
    )
    yield _vocabulary(spec, "The codebook was")
    weights = ", ".join(f"{weight:g}" for weight in used["level_weights"])
    tissue = f", beside summed intensities (weight {used['tissue_weight']:g})"
    yield (
        f"The labels were counted in a spatial pyramid of {len(used['level_weights'])} levels "
        f"(weights {weights}, coarse to fine){tissue if used['tissue_weight'] else ''}."
    )
    if used["height_power"]:
        yield (
            f"An edge counted as its height to the power {used['height_power']:g}, and "
            f"{used['ventricle_weight']:g} times around the ventricles."
        )
    yield f"The dissimilarity was 1 minus the normalised pyramid match kernel ({ZHU})."


def _bags(spec: MethodSpec, used: Mapping[str, Any]) -> Iterator[str]:
    if used["scaled"]:
        yield (
            "Each feature was standardised once, without labels, over all instances of the "
            "cohort’s first table, which include those of subjects who were later held out."
        )
    else:
        yield "The features were used as they were given."
    yield ASSIGNMENT.format("bags", "instances")


def _vocabulary(spec: MethodSpec, opening: str) -> str:
    """Say where the bin edges or the codebook came from, as far as that can still be told."""
    if spec.method().is_outdated:
        return f"{opening} fixed without labels when the cohort was made."
    if spec.same_as(MethodSpec.of(make_method(spec.settings))):
        return f"{opening} Kinscan’s own, fixed beforehand on other scans."
    return f"{opening} learnt once, without labels, from scans that may include held-out ones."
