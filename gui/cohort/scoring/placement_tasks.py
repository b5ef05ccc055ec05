"""One scan against the cohort: neighbours, score and heat map. No Qt: the worker runs these.

Results are plain records, because the engine's own would make the window import the classifiers.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.cohort.prediction.evaluation_data import Goal
from engine.cohort.store import Cohort, open_cohort
from engine.compute.progress import Progress
from engine.errors import InputError
from engine.learn.explanation import Explanation
from engine.levels import PRESETS, automatic, in_hounsfield_units
from engine.method import Arrays, Matrix, Method, Signature, Stack
from engine.methods import MethodSpec
from engine.scans.volume import Volume
from gui.cohort.scoring.parts import Parts, Places
from gui.worker.process import publish

if TYPE_CHECKING:
    from engine.cohort.query import Query

NEIGHBOURS, SIMILAR_REGIONS = 24, 3
# Heat travels as bytes: this code is zero, and 1 and 255 are the ends of the scale.
ZERO_HEAT = 128
# A region is pictured this many times as wide as it is, and with enough around it to be recognised.
PATCH_WIDTHS, LEAST_PATCH_MM = 1.5, 45.0

# Dissimilarities [scan] of some features to a Stack, within a part of the signature only.
Within = Callable[[Method, NDArray[Any], Stack], Matrix]


@dataclass(frozen=True)
class Subject:
    """A member by its id, or else a file with the signature that the window has made of it."""

    scan: str | Path
    series: str | None = None
    # The member whose file this is, so that no model of its own subject scores it.
    member: str | None = None
    checksum: str = ""
    signature: Signature | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Near:
    id: str
    dissimilarity: float
    same_subject: bool = False
    # Of a similar region: where it lies in its own scan, if that is known.
    centre_mm: tuple[float, ...] = ()
    width_mm: float = 0.0


@dataclass(frozen=True, eq=False)
class Scored:
    """See `engine.cohort.prediction.scoring.Score`."""

    title: str
    # The score with its interval, as text. Empty where it is withheld.
    figure: str
    score: float | None
    interval: tuple[float, float] | None
    captions: tuple[str, ...]
    withheld: tuple[str, ...]
    warnings: tuple[str, ...]
    classes: tuple[str, ...]
    cohort_ids: tuple[str, ...]
    cohort_values: Matrix
    cohort_scores: Matrix
    explanation: Explanation | None
    terms: Mapping[str, float | None]
    heat_reach: float | None
    places: Places | None


@dataclass(frozen=True, eq=False)
class Heat:
    codes: NDArray[np.uint8]
    # The share at either end of the scale.
    reach: float
    peak_zyx: tuple[int, ...]


@lru_cache(maxsize=4)
def _query(cohort: Cohort, subject: Subject) -> "Query":
    from engine.cohort.query import query_scan

    return query_scan(
        cohort,
        subject.scan,
        series=subject.series,
        subject=subject.member,
        signature=subject.signature,
    )


def find_neighbours(
    folder: Path, subject: Subject, within: Within | None, progress: Progress
) -> tuple[Near, ...]:
    from engine.cohort.query import neighbours

    cohort = open_cohort(folder)
    query = _query(cohort, subject)
    if within:
        distances = within(cohort.method, query.signature.features, cohort.stack)
        query = replace(query, distances=distances)
    found = neighbours(cohort, query, NEIGHBOURS, ~query.itself)
    return tuple(Near(near.id, near.dissimilarity, near.same_subject) for near in found)


def find_score(
    folder: Path, subject: Subject, goal: Goal, parts: Parts, progress: Progress
) -> Scored:
    from engine.cohort.prediction.scoring import score_scan
    from engine.learn.statistics import with_interval

    cohort = open_cohort(folder)
    query = _query(cohort, subject)
    score, arrays = score_scan(cohort, query, goal, progress), query.signature.arrays
    accuracy, figure = score.accuracy, ""
    if score.score is not None and score.interval:
        figure = with_interval(score.score, score.interval, 2)
    each = ", ".join(f"{name} {value:.2f}" for name, value in score.by_class.items())
    captions = (
        score.meaning * bool(figure),
        f"By class: {each}." * (len(score.by_class) > 1),
        f"Cross-validated {'AUC' if score.classes else 'mean error'} in {accuracy.subjects} "
        f"subjects: {with_interval(accuracy.value, accuracy.ci95, 2)}.",
        "This subject was left out of the training." * bool(score.left_out),
    )
    return Scored(
        f"Resemblance to {score.class_name}" if score.classes else f"Predicted {score.column}",
        figure,
        score.score,
        score.interval,
        tuple(filter(None, captions)),
        score.withheld,
        tuple(note for note in score.warnings if note not in query.signature.facts.warnings),
        score.classes,
        score.cohort_ids,
        score.cohort_values,
        score.cohort_scores,
        score.explanation,
        score.terms,
        score.heat_reach,
        parts.places(cohort.method, arrays) if arrays else None,
    )


@dataclass(frozen=True, eq=False)
class Painting:
    """All that a heat map is made from."""

    recipe: MethodSpec
    arrays: Arrays
    scan: Volume
    mask: Volume | None
    shares: Matrix

    def paint(self) -> NDArray[Any]:
        mask = self.mask.voxels if self.mask else None
        return self.recipe.method().heat_map(self.shares, self.arrays, self.scan, mask)


def paint_heat(painting: Painting, peaks: float, progress: Progress) -> Heat:
    """The scale ends at `peaks` times the largest share."""
    heat = painting.paint()
    reach = peaks * max(float(heat.max()), -float(heat.min()))
    codes = np.empty(heat.shape, np.uint8)
    for plane, shares in zip(codes, heat, strict=True):
        plane[:] = shares * ((ZERO_HEAT - 1) / reach) + (ZERO_HEAT + 0.5)
    return Heat(codes, reach, tuple(map(int, np.unravel_index(heat.argmax(), heat.shape))))


def write_heat(painting: Painting, out: Path, inputs: Sequence[Path], progress: Progress) -> None:
    from engine.scans.write import write_volume

    write_volume(out, painting.paint(), painting.scan, inputs)


def find_similar(
    folder: Path, subject: Subject, goal: Goal, parts: Parts, part: int, progress: Progress
) -> tuple[Near, ...]:
    """Among the labelled scans of other subjects."""
    cohort = open_cohort(folder)
    query, method = _query(cohort, subject), cohort.method
    labelled = np.array([bool(label) for label in cohort.labels(goal.column)])
    among, found = np.flatnonzero(labelled & ~query.same_subject), []
    others = cohort.stack.take(among)
    for like in parts.similar(method, query.signature.features, part, others, SIMILAR_REGIONS):
        entry = cohort.scans[among[like.scan]]
        near = Near(entry.id, like.cost)
        if arrays := cohort.arrays(entry):
            places = parts.places(method, arrays)
            centre, width = places.centres_mm[like.part], places.sizes_mm[like.part, -1]
            near = replace(near, centre_mm=tuple(centre.tolist()), width_mm=float(width))
        found.append(near)
    return tuple(found)


def picture_regions(
    folder: Path, regions: Sequence[Near], progress: Progress
) -> dict[str, NDArray[np.uint8]]:
    """An axial patch of each region whose scan can still be read, published as it comes."""
    from engine.cohort.originals import read_member

    cohort, patches = open_cohort(folder), {}
    for region in (region for region in regions if region.centre_mm):
        with suppress(InputError):
            patches[region.id] = _patch(read_member(cohort[region.id]), region)
            publish(patches)
    return patches


def _patch(volume: Volume, region: Near) -> NDArray[np.uint8]:
    levels = PRESETS["Lung"] if in_hounsfield_units(volume) else automatic(volume)
    assert levels is not None
    grid, half_mm = volume.grid, max(PATCH_WIDTHS * region.width_mm, LEAST_PATCH_MM) / 2
    offsets_mm = np.linspace(-half_mm, half_mm, 2 * round(half_mm / grid.spacing_mm[-1]) + 1)
    z, y, x = (
        np.clip(np.rint(centre + offsets_mm / spacing), 0, length - 1).astype(int)
        for centre, spacing, length in zip(
            grid.patient_mm_to_index(region.centre_mm), grid.spacing_mm, grid.shape, strict=True
        )
    )
    return levels.grey(volume.voxels[z[len(z) // 2]][np.ix_(y, x)])
