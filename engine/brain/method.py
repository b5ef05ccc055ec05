"""Brain MRI as a Method: spatial pyramids of coded edges, after Zhu et al. 2011."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain import measurements
from engine.brain.align.normalisation import Normalised, normalise
from engine.brain.align.template import GRID, template
from engine.brain.align.thumbnail import outline_thumbnail
from engine.brain.pyramid import matching
from engine.brain.pyramid.anatomy import cell_names, cell_regions, named_regions
from engine.brain.pyramid.cells import Pyramid, pyramid
from engine.brain.pyramid.codebook import learn_codebook, shipped_codebook
from engine.brain.pyramid.comparison import PyramidComparison, compare_pyramids
from engine.brain.pyramid.correlation import VOXEL_CORRELATION, correlation_dissimilarities
from engine.brain.pyramid.features import code_edges, sample_descriptors
from engine.brain.pyramid.heat_map import paint_cell_shares
from engine.brain.pyramid.presets import PRESETS, SIGNATURE_VERSION, Parameters
from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import side_by_side
from engine.editing.labels import is_edited, marked_as_edited
from engine.method import (
    Analysis,
    Arrays,
    Facts,
    Matrix,
    Parts,
    Places,
    Settings,
    Signature,
    Stack,
    with_tuples,
)
from engine.registration.imaging import moved, resample
from engine.scans.volume import Volume
from engine.words import capitalised

SAMPLE_SIZE = 4000


class BrainMethod:
    """Makes and compares brains' signatures. `engine.method.Method` documents its members."""

    measures = ("pyramid",)
    part_name = "cell"

    def __init__(
        self,
        settings: Settings,
        vocabulary: Arrays | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self.settings, preset = settings, PRESETS[settings.preset]
        self.vocabulary = vocabulary or {"codebook": shipped_codebook(preset)}
        self._codebook = np.asarray(self.vocabulary["codebook"], np.float32)
        today = asdict(preset) | {
            "codes": len(self._codebook),
            "version": SIGNATURE_VERSION,
            "terms": measurements.TERMS if settings.preset == "default" else (),
        }
        self.parameters = used = with_tuples(parameters or today)
        self.is_outdated = used != today
        known = {field.name for field in fields(Parameters)}
        self._parameters = Parameters(**{name: used[name] for name in used.keys() & known})
        self.terms: tuple[str, ...] = used["terms"]
        self.baseline_figures: Mapping[str, int] = {"ventricle_percent": 1}

    @property
    def pyramid(self) -> Pyramid:
        return pyramid(self._parameters)

    def announce_lungs(self, tell: object) -> None:
        """Do nothing, since a brain has no early figures."""

    def analyse(
        self, volume: Volume, *, mask: NDArray[Any] | None = None, progress: Progress = silent
    ) -> Analysis:
        result = normalise(volume, mask, part_of(progress, 0, 0.8))
        progress("Coding edges", 0.8)
        coded, facts = side_by_side(
            lambda: code_edges(result.brain.image, self._parameters, self._codebook),
            lambda: measurements.measure(volume, result),
        )
        thumbnail = outline_thumbnail(result.head, result.brain.mask)
        arrays = {"thumbnail": thumbnail, **result.brain.to_arrays()}
        if is_edited(mask):
            facts = marked_as_edited(facts)
        signature = Signature(coded.features(), facts, arrays)
        return Analysis(signature, {"original": volume, **coded.stages()})

    def restore(
        self, signature: Signature, volume: Volume, mask: NDArray[Any] | None = None
    ) -> Analysis:
        aligned = Normalised.from_arrays(signature.arrays).image
        stages = code_edges(aligned, self._parameters, self._codebook).stages()
        return Analysis(signature, {"original": volume, **stages})

    def sample(self, volume: Volume, *, mask: NDArray[Any] | None = None) -> NDArray[Any]:
        aligned = normalise(volume, mask).brain.image
        return sample_descriptors(aligned, self._parameters, SAMPLE_SIZE, self.settings.seed)

    def learn_vocabulary(self, samples: Sequence[NDArray[Any]]) -> Arrays:
        size, seed = len(self._codebook), self.settings.seed
        return {"codebook": learn_codebook(np.concatenate(samples), size, seed)}

    def dissimilarities(
        self, rows: Stack, columns: Stack | None = None, *, measures: Sequence[str] | None = None
    ) -> Matrix:
        return matching.dissimilarities(rows, columns)[None]

    def regions(self, signature: Signature) -> Mapping[str, Parts]:
        return named_regions(self.pyramid)

    def within(self, query: NDArray[Any], parts: Parts, others: Stack) -> Matrix:
        """Compare on these cells, of any level, and on the finer ones inside them."""
        cells = self.pyramid.region(parts)
        return np.asarray(matching.dissimilarities(Stack.of([query]), others, cells)[0])

    def counterparts(self, query: NDArray[Any], part: int, others: Stack) -> tuple[Parts, Matrix]:
        return np.full(len(others), part), self.within(query, np.array([part]), others)

    def compare(self, a: Signature, b: Signature) -> PyramidComparison:
        return compare_pyramids(a.features, b.features, self._parameters)

    def parts(self, query: NDArray[Any], others: Stack) -> Matrix:
        shares = [matching.cell_shares(query, others[scan]) for scan in range(len(others))]
        return np.reshape(shares, (len(others), len(query))).T

    def places(self, arrays: Arrays) -> Places | None:
        if "affine" not in arrays:
            return None
        cells, grid = self.pyramid, moved(GRID, arrays["affine"])
        sizes = np.array(GRID.shape) / 2.0 ** cells.levels[:, None]
        centres = (cells.positions_zyx + 0.5) * sizes - 0.5
        names = [
            f"{capitalised(name)}, level {level}"
            for name, level in zip(cell_names(cells), cells.levels.tolist(), strict=True)
        ]
        centres_mm = grid.index_to_patient_mm(centres)
        return Places(centres_mm, sizes * grid.spacing_mm, names, cell_regions(cells))

    def heat_map(
        self, shares: Matrix, arrays: Arrays, volume: Volume, mask: NDArray[Any] | None = None
    ) -> NDArray[np.float32]:
        heat = paint_cell_shares(shares, self.pyramid) * template().mask
        return resample(heat, moved(GRID, arrays["affine"]), volume.grid)

    def instances(self, scans: Stack) -> Stack | None:
        return None

    def baselines(self, scans: Stack, arrays: Callable[[int], Arrays]) -> Mapping[str, Matrix]:
        images = (Normalised.from_arrays(arrays(scan)).image for scan in range(len(scans)))
        try:
            return {VOXEL_CORRELATION: correlation_dissimilarities(images, len(scans))}
        except KeyError:  # a shared cohort has no images
            return {}

    def mismatches(self, scan: Facts, cohort: Sequence[Facts]) -> list[str]:
        return measurements.mismatches(scan, cohort)
