"""The Method for chest CT: a bag of ROI texture histograms (Sørensen 2010)."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.progress import Progress, silent
from engine.lung.anatomy.mask import lung_mask
from engine.lung.anatomy.thumbnail import mask_thumbnail
from engine.lung.density import suitability
from engine.lung.matching import bags
from engine.lung.matching.bag_method import BagMeasures
from engine.lung.matching.comparison import BagComparison, Scale, Side
from engine.lung.measurement import LungMeasurement, measure_lungs
from engine.lung.places import PLACE_NAMES, REGION_PLACES, places_at
from engine.lung.texture.figures import texture_figures
from engine.lung.texture.filters import FILTER_AXES
from engine.lung.texture.heat_map import paint_shares
from engine.lung.texture.histograms import bin_edges, features_of, histograms_of, shares_below
from engine.lung.texture.presets import RECIPES, LungPreset
from engine.lung.texture.responses import (
    Texture,
    is_in_plane,
    lung_of,
    texture_in_3d,
    texture_in_plane,
)
from engine.lung.texture.rois import representatives
from engine.method import (
    Analysis,
    Arrays,
    Facts,
    Matrix,
    Parts,
    Places,
    Settings,
    Signature,
)
from engine.scans.volume import Volume

VOCABULARY_FILE = "lung_vocabulary.json"
# Typical dissimilarities in the shipped vocabulary: of volumes, and of single slices.
SCALES = ("scale", "scale_of_slices")
SAMPLED_VOXELS = 10_000
# Whether emphysema raises or lowers each figure.
DISEASE_SIGNS = {
    **dict.fromkeys(("ra950", "ra950_normalised", "hole_depth", "hole_percent"), 1),
    **dict.fromkeys(("contrast_spread", "dark_contrast_spread", "subpleural_hole_depth"), 1),
    **dict.fromkeys(("pd15", "pd15_normalised", "pd1_smoothed"), -1),
}


@dataclass(frozen=True, eq=False)
class Bag:
    """A chest's ROIs, with centres and size in its voxels, and its whole lungs' texture figures."""

    features: NDArray[np.float32]
    centres: Matrix
    size: Matrix
    figures: Mapping[str, float | None]


class LungMethod(BagMeasures):
    """Makes and compares chests' signatures. `engine.method.Method` documents its members."""

    part_name = "ROI"

    def __init__(
        self,
        settings: Settings,
        vocabulary: Arrays | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self.settings, today = settings, RECIPES[settings.preset]
        self.parameters = parameters or asdict(today)
        self.recipe = LungPreset.of(self.parameters)
        self.is_outdated = self.recipe != today or self.parameters.keys() != vars(today).keys()
        self.terms = self.recipe.terms
        self.baseline_figures: Mapping[str, int] = {
            name: DISEASE_SIGNS[name] for name in ("ra950", "pd15", *self.terms)
        }
        self.vocabulary = _shipped_vocabulary(settings.preset) if vocabulary is None else vocabulary
        self._on_measured: Callable[[LungMeasurement], object] = lambda lungs: None

    def announce_lungs(self, tell: Callable[[LungMeasurement], object]) -> None:
        self._on_measured = tell

    def analyse(
        self, volume: Volume, *, mask: NDArray[Any] | None = None, progress: Progress = silent
    ) -> Analysis:
        found: list[Bag] = []

        def describe_texture(lungs: LungMeasurement) -> None:
            self._on_measured(lungs)
            progress("Describing texture and finding the lobes", 0.8)
            found.append(self.bag(volume, lungs))

        lungs = measure_lungs(volume, mask, progress, lobes=True, meanwhile=describe_texture)
        return _analysis(self._signature(found[0], volume, lungs), volume, lungs)

    def restore(
        self, signature: Signature, volume: Volume, mask: NDArray[Any] | None = None
    ) -> Analysis:
        lungs = measure_lungs(volume, mask, lobes=True, meanwhile=self._on_measured)
        return _analysis(signature, volume, lungs)

    def describe(self, volume: Volume, lungs: LungMeasurement) -> Signature:
        """The signature of a scan that has been measured."""
        return self._signature(self.bag(volume, lungs), volume, lungs)

    def bag(self, volume: Volume, lungs: LungMeasurement) -> Bag:
        """The part of the signature that needs no lobes."""
        in_plane = is_in_plane(volume, self.recipe)
        texture = self._texture(volume, lungs, in_plane)
        edges = self.vocabulary["edges_2d" if in_plane else "edges_3d"]
        features = features_of(shares_below(texture.responses, edges), self.recipe)
        centres = texture.centres
        if self.recipe.candidates > 1:
            chosen = representatives(features, self.recipe.rois)
            features, centres = features[chosen], centres[chosen]
        figures = texture_figures(texture.field, lungs, self.recipe)
        return Bag(features, centres, texture.size, figures)

    def sample(self, volume: Volume, *, mask: NDArray[Any] | None = None) -> NDArray[Any]:
        return self.sample_of(volume, measure_lungs(volume, mask))

    def sample_of(self, volume: Volume, lungs: LungMeasurement) -> NDArray[Any]:
        """[analysis, filter, voxel]: in-plane responses, then 3-D ones if the scan has them."""
        rng = np.random.default_rng(self.settings.seed)
        samples = []
        for in_plane in dict.fromkeys([True, is_in_plane(volume, self.recipe)]):
            rois = self._texture(volume, lungs, in_plane).responses
            voxels = np.hstack([roi[:, np.isfinite(roi[0])] for roi in rois])
            samples.append(rng.choice(voxels, SAMPLED_VOXELS, axis=1))
        return np.stack(samples)

    def learn_vocabulary(self, samples: Sequence[NDArray[Any]]) -> Arrays:
        # A cohort of single slices keeps the present 3-D edges. The scale no longer holds.
        learnt = {name: edges for name, edges in self.vocabulary.items() if name not in SCALES}
        for index, name in enumerate(("edges_2d", "edges_3d")):
            if responses := [sample[index] for sample in samples if len(sample) > index]:
                learnt[name] = bin_edges(np.hstack(responses), self.recipe)
        return learnt

    def compare(self, a: Signature, b: Signature) -> BagComparison:
        # The paper preset's scale is that of volumes: its in-plane ROIs are far noisier.
        coverages = {scan.facts.traits.get("coverage") for scan in (a, b)}
        scale_holds = self.recipe.grid_mm is not None or not coverages & {"single", "gapped"}
        name = "scale_of_slices" if "single" in coverages else "scale"
        scale = self.vocabulary.get(name) if scale_holds else None
        in_plane = self.recipe.grid_mm is not None or coverages <= {"single", "gapped"}
        return BagComparison(
            self._side(a),
            self._side(b),
            *bags.matchings(a.features, b.features),
            filter_names=tuple(each.name for each in self.recipe.filters),
            scale=None if scale is None else Scale(*scale.tolist()),
            edges=self.vocabulary["edges_2d" if in_plane else "edges_3d"],
            filter_axes=tuple(FILTER_AXES[each.kind] for each in self.recipe.filters),
        )

    def places(self, arrays: Arrays) -> Places | None:
        if "roi_centres_mm" not in arrays:
            return None
        centres = arrays["roi_centres_mm"]
        names = [f"ROI {roi + 1}" for roi in range(len(centres))]
        for roi, place in enumerate(_place_names(arrays)):
            names[roi] = f"{place.capitalize()}, {names[roi]}"
        sizes_mm = np.broadcast_to(arrays["roi_size_mm"], centres.shape)
        return Places(centres, sizes_mm, names, _place_names(arrays) or ["lungs"] * len(names))

    def regions(self, signature: Signature) -> Mapping[str, Parts]:
        places = signature.arrays.get("roi_places", np.empty(0))
        found = {name: np.flatnonzero(np.isin(places, own)) for name, own in REGION_PLACES.items()}
        return {name: rois for name, rois in found.items() if len(rois)}

    def heat_map(
        self, shares: Matrix, arrays: Arrays, volume: Volume, mask: NDArray[Any] | None = None
    ) -> NDArray[np.float32]:
        lungs = replace(volume, voxels=lung_of(lung_mask(volume, mask), self.recipe))
        return paint_shares(shares, arrays, lungs).voxels

    def mismatches(self, scan: Facts, cohort: Sequence[Facts]) -> list[str]:
        return suitability.mismatches(scan, cohort)

    def _signature(self, bag: Bag, volume: Volume, lungs: LungMeasurement) -> Signature:
        arrays: Arrays = {
            "thumbnail": mask_thumbnail(volume, lungs.mask),
            "roi_centres_mm": volume.grid.index_to_patient_mm(bag.centres),
            "roi_size_mm": bag.size * volume.grid.spacing_mm,
            "roi_places": places_at(lungs, tuple(bag.centres.round().astype(int).T)),
        }
        facts = replace(lungs.facts, figures={**lungs.facts.figures, **bag.figures})
        return Signature(bag.features, facts, arrays)

    def _side(self, scan: Signature) -> Side:
        return Side(
            histograms_of(scan.features, self.recipe),
            scan.arrays.get("roi_centres_mm"),
            scan.arrays.get("roi_size_mm"),
            _place_names(scan.arrays),
        )

    def _texture(self, volume: Volume, lungs: LungMeasurement, in_plane: bool) -> Texture:
        rng = np.random.default_rng(self.settings.seed)
        if in_plane:
            return texture_in_plane(volume, lungs, self.recipe, rng)
        return texture_in_3d(volume, lungs.mask, self.recipe, rng)


class WithoutTexture(LungMethod):
    """For a chest that is compared with no other: its signature has figures, but no features."""

    def analyse(
        self, volume: Volume, *, mask: NDArray[Any] | None = None, progress: Progress = silent
    ) -> Analysis:
        lungs = measure_lungs(volume, mask, progress, lobes=True, meanwhile=self._on_measured)
        return _analysis(Signature(np.empty((0, 0), np.float32), lungs.facts), volume, lungs)


def _place_names(arrays: Arrays) -> tuple[str, ...]:
    """Each ROI's lobe or lung; none for a signature that was stored without them."""
    return tuple(PLACE_NAMES[place] for place in arrays.get("roi_places", np.empty(0)).tolist())


def _shipped_vocabulary(preset: str) -> Arrays:
    shipped = json.loads((files("resources") / VOCABULARY_FILE).read_text(encoding="utf-8"))
    return {name: np.array(values) for name, values in shipped[preset].items()}


def _analysis(signature: Signature, volume: Volume, lungs: LungMeasurement) -> Analysis:
    return Analysis(signature, {"mask": replace(volume, voxels=lungs.mask.labels)}, lungs)
