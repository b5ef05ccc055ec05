"""Multi-atlas segmentation of one scan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.normalisation import Normalised, normalise
from engine.brain.segment.tissues import TISSUE_NAMES, classify_tissues
from engine.cohort.atlases.atlas_choice import (
    allowed_atlases,
    are_atlases,
    member_atlas,
    normalised_from,
    read_labelmap,
    require_brains,
)
from engine.cohort.query import Neighbour, Query, neighbours, query_scan, read_query
from engine.cohort.store import Cohort
from engine.compute.progress import Progress, part_of, silent
from engine.errors import CohortError
from engine.registration.atlases import dice, label_from, unboxed, voxel_counts
from engine.scans.read import read_labels, read_scan
from engine.scans.volume import Volume

ATLAS_COUNT = 5

Table = tuple[list[str], list[list[object]]]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The three volumes share the scan's own grid. Mappings go by label number, without 0."""

    name: str
    scan: Volume
    labels: Volume
    # From 0 to 1: the share of the vote that other labels got.
    disagreement: Volume
    # Nearest first. Empty where the template served, and only then do labels have names.
    atlases: tuple[Neighbour, ...]
    label_names: Mapping[int, str]
    volumes_ml: Mapping[int, float]
    # Empty where the scan has no reference.
    dice: Mapping[int, float]
    warnings: tuple[str, ...]

    @property
    def mean_dice(self) -> float | None:
        return fmean(self.dice.values()) if self.dice else None

    def table(self) -> Table:
        columns: dict[str, Mapping[int, object]] = {
            "name": self.label_names,
            "volume_ml": dict.fromkeys(self.dice, 0.0) | dict(self.volumes_ml),
            "dice": self.dice,
        }
        shown = {name: column for name, column in columns.items() if column}
        numbers = sorted(columns["volume_ml"])
        return ["label", *shown], [[n, *(one.get(n) for one in shown.values())] for n in numbers]


def segment_scan(
    cohort: Cohort | None,
    scan: str | Path,
    k: int = ATLAS_COUNT,
    *,
    series: str | None = None,
    subject: str | None = None,
    mask: Path | None = None,
    reference: Path | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Label a file, or a member given by its id as a `str`, from the k nearest atlases.

    Without a cohort, or without label maps in it, the template's tissue maps serve. Dice is
    measured against `reference`, or else against a member's own label map.
    """
    preparing, member = part_of(progress, 0, 0.2), None
    atlases: list[Neighbour] = []
    if cohort is None:
        volume = read_scan(Path(scan), series)
        inside = read_labels(mask, volume.grid) if mask else None
        normalised = normalise(volume, inside, preparing).brain
        name, warnings = Path(scan).name, list(volume.warnings)
    else:
        require_brains(cohort, "Segmentation")
        query = query_scan(
            cohort, scan, series=series, subject=subject, mask=mask, progress=preparing
        )
        normalised, member = normalised_from(query.signature.arrays), query.entry
        volume = read_query(query)
        atlases = _choose(cohort, query, normalised, k)
        name, warnings = query.name, [*query.signature.facts.warnings, *query.warnings]
    truth = read_labels(reference, volume.grid) if reference else None
    if truth is None and member and member.labelmap:
        truth = read_labelmap(member, volume)

    box = normalised.posed(volume).boxed()
    if cohort and atlases:
        loaders = [partial(member_atlas, cohort, atlas.id) for atlas in atlases]
        found = label_from(loaders, box, part_of(progress, 0.2, 1))
        if len(atlases) < k:
            warnings.append(f"Only {len(atlases)} of the {k} atlases asked for could be used.")
    else:
        progress("Registering the template", 0.2)
        found = classify_tissues(box)
        warnings.append("There are no labelled scans, so the template's tissue maps were used.")
    labels, disagreement = unboxed(*found, box.grid, volume.grid)
    return Segmentation(
        name,
        volume,
        replace(volume, voxels=_narrowed(labels)),
        replace(volume, voxels=disagreement),
        tuple(atlases),
        {} if atlases else TISSUE_NAMES,
        {number: n * volume.grid.voxel_ml for number, n in voxel_counts(labels).items()},
        {} if truth is None else dice(labels, truth),
        tuple(warnings),
    )


def _choose(cohort: Cohort, query: Query, scan: Normalised, k: int) -> list[Neighbour]:
    if not are_atlases(cohort).any():
        return []
    allowed = allowed_atlases(cohort, scan, query.distances, query.same_subject)
    if not allowed.any():
        raise CohortError(
            f"Every labelled scan in the cohort is {query.name} itself or of the same subject. "
            "Add other people's scans with a `labelmap`, or segment without a cohort."
        )
    return neighbours(cohort, query, k, allowed)


def _narrowed(labels: NDArray[np.int32]) -> NDArray[Any]:
    highest = labels.max()
    return labels.astype(
        next(t for t in (np.uint8, np.int16, np.int32) if highest <= np.iinfo(t).max)
    )
