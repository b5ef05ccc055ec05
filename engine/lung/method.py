"""The Method for chest CT: a bag of ROI texture histograms (Sørensen 2010)."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.l1 import Floats
from engine.lung import bags, suitability
from engine.lung.bag_method import BagMeasures
from engine.lung.comparison import BagComparison, Scale, Side
from engine.lung.histograms import bin_edges, features_of, histograms_of, shares_below
from engine.lung.mask_picture import mask_thumbnail
from engine.lung.measurement import LungMeasurement, measure_lungs
from engine.lung.recipes import RECIPES, Recipe
from engine.lung.rois import POINTS_PER_ROI, random_voxels, spread_evenly
from engine.lung.texture import PAPER_ROI_VOXELS, is_in_plane, roi_field, slice_field
from engine.method import Analysis, Arrays, Facts, Matrix, Settings, Signature
from engine.progress import Progress, part_of, silent
from engine.scans.volume import Volume
from engine.threads import thread_map

VOCABULARY_FILE = "lung_vocabulary.json"
SAMPLED_VOXELS = 20_000


class LungMethod(BagMeasures):
    """`recipe` replaces the preset's, to try other designs."""

    def __init__(
        self, settings: Settings, vocabulary: Arrays | None = None, recipe: Recipe | None = None
    ) -> None:
        self.settings = settings
        self.recipe = recipe or RECIPES[settings.preset]
        self.terms = self.recipe.terms
        self.baseline_figures: Mapping[str, int] = {"ra950": 1, "pd15": -1}
        self.vocabulary = _shipped_vocabulary(settings.preset) if vocabulary is None else vocabulary

    @cached_property
    def parameters(self) -> Mapping[str, object]:
        return dict(json.loads(json.dumps(asdict(self.recipe))))

    def analyse(
        self, volume: Volume, *, mask: NDArray[Any] | None = None, progress: Progress = silent
    ) -> Analysis:
        lungs = measure_lungs(volume, mask, part_of(progress, 0, 0.6))
        progress("Describing texture", 0.6)
        in_plane = is_in_plane(volume, self.recipe)
        edges = self.vocabulary["edges_2d" if in_plane else "edges_3d"]
        centres, size, below = self._visit_rois(
            volume, lungs, in_plane, lambda responses: shares_below(responses, edges)
        )
        arrays: Arrays = {
            "thumbnail": mask_thumbnail(volume, lungs.mask),
            "roi_centres_mm": volume.grid.index_to_patient_mm(centres),
            "roi_size_mm": size * volume.grid.spacing_mm,
        }
        signature = Signature(features_of(below, self.recipe), lungs.facts, arrays)
        return Analysis(signature, {"mask": replace(volume, voxels=lungs.mask.labels)})

    def sample(self, volume: Volume, *, mask: NDArray[Any] | None = None) -> NDArray[Any]:
        """[analysis, filter, voxel]: in-plane responses, then 3-D ones if the scan has them."""
        lungs = measure_lungs(volume, mask)
        rng = np.random.default_rng(self.settings.seed)
        samples = []
        for in_plane in sorted({True, is_in_plane(volume, self.recipe)}, reverse=True):
            rois = self._visit_rois(volume, lungs, in_plane, lambda responses: responses)[2]
            count = SAMPLED_VOXELS // len(rois)
            samples.append(np.hstack([rng.choice(roi, count, axis=1) for roi in rois]))
        return np.stack(samples)

    def learn_vocabulary(self, samples: Sequence[NDArray[Any]]) -> Arrays:
        # A cohort of single slices keeps the present 3-D edges. The scale no longer holds.
        learnt = {name: edges for name, edges in self.vocabulary.items() if name != "scale"}
        for index, name in enumerate(("edges_2d", "edges_3d")):
            if responses := [sample[index] for sample in samples if len(sample) > index]:
                learnt[name] = bin_edges(np.hstack(responses), self.recipe)
        return learnt

    def compare(self, a: Signature, b: Signature) -> BagComparison:
        sides = (
            Side(
                histograms_of(scan.features, self.recipe),
                scan.arrays.get("roi_centres_mm"),
                scan.arrays.get("roi_size_mm"),
            )
            for scan in (a, b)
        )
        return BagComparison(
            next(sides),
            next(sides),
            *bags.matchings(a.features, b.features),
            filter_names=tuple(each.name for each in self.recipe.filters),
            scale=Scale(*self.vocabulary["scale"].tolist()) if "scale" in self.vocabulary else None,
        )

    def mismatches(self, scan: Facts, cohort: Sequence[Facts]) -> list[str]:
        return suitability.mismatches(scan, cohort)

    def _visit_rois(
        self,
        volume: Volume,
        lungs: LungMeasurement,
        in_plane: bool,
        visit: Callable[[Floats], NDArray[Any]],
    ) -> tuple[Matrix, Matrix, list[NDArray[Any]]]:
        """The ROIs' centres and size in voxels, and `visit` of each one's [filter, voxel]."""
        recipe, rng = self.recipe, np.random.default_rng(self.settings.seed)
        if recipe.roi_mm is None:
            size = np.array([1 if in_plane else PAPER_ROI_VOXELS, *[PAPER_ROI_VOXELS] * 2], float)
        else:
            size = np.array(recipe.roi_mm) / volume.grid.spacing_mm
        if not in_plane:
            centres = random_voxels(lungs.mask, recipe.rois, rng).astype(float)
            fields = partial(roi_field, volume, lungs.mask, recipe)
            return centres, size, thread_map(lambda c: visit(fields(c).within(c, size)), centres)
        field = slice_field(volume, lungs.mask, recipe, lungs.normalisation)
        drawn = rng.choice(np.flatnonzero(field.lung), recipe.rois * POINTS_PER_ROI)
        index = np.unravel_index(drawn, field.lung.shape)
        points = np.column_stack([p[i] for p, i in zip(field.places, index, strict=True)])
        centres = points[: recipe.rois]
        if recipe.spread:
            centres = points[spread_evenly(points * volume.grid.spacing_mm, recipe.rois, rng)]
        return centres, size, thread_map(lambda c: visit(field.within(c, size)), centres)


def _shipped_vocabulary(preset: str) -> Arrays:
    shipped = json.loads((files("resources") / VOCABULARY_FILE).read_text(encoding="utf-8"))
    return {name: np.array(values) for name, values in shipped[preset].items()}
