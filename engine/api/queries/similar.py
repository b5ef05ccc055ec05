"""The regions of other subjects' scans that are most like one region of a scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.api.examining import ScanLike
from engine.api.queries.searching import (
    CohortLike,
    QueryLike,
    meet,
    numbered_parts,
    opened,
    require_some,
)
from engine.api.result import Result, Table, settings_of
from engine.cohort.figure_names import title_of
from engine.cohort.originals import read_member
from engine.cohort.query import Neighbour
from engine.compute.progress import Progress, silent
from engine.errors import InputError
from engine.scans.volume import Volume

SIMILAR_REGIONS = 3


@dataclass(frozen=True)
class SimilarRegion(Neighbour):
    """An ROI or a cell of a cohort's scan. A shared cohort or a feature table gives no place."""

    # It counts from 1.
    part: int
    # In that patient's LPS.
    centre_mm: tuple[float, ...] | None = None
    width_mm: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class SimilarRegions(Result):
    """The most similar regions, most alike first, and at most one from each scan."""

    name: str
    part_name: str
    part: int
    regions: tuple[SimilarRegion, ...]
    cohort: Path

    def scan_of(self, region: SimilarRegion) -> Volume:
        """Read the scan that a region lies in."""
        return read_member(opened(self.cohort)[region.id])

    def json_fields(self) -> Mapping[str, object]:
        return {"part": self.part, "regions": self.regions}

    def rows(self) -> Table:
        columns = list(dict.fromkeys(name for each in self.regions for name in each.labels))
        rows = [
            [
                *(each.id, each.part, each.dissimilarity),
                *(each.centre_mm or [None] * 3),
                *map(each.labels.get, columns),
            ]
            for each in self.regions
        ]
        header = ["id", "part", "dissimilarity", "x_mm", "y_mm", "z_mm", *columns]
        title = f"{title_of(self.part_name)} {self.part} of {self.name}: the most similar regions"
        return Table(header, rows, title)


def similar_regions(
    cohort: CohortLike,
    scan: QueryLike,
    *,
    part: int | None = None,
    at_mm: Sequence[float] | None = None,
    target: str | None = None,
    k: int = SIMILAR_REGIONS,
    series: str | None = None,
    mask: ScanLike | None = None,
    subject: str | None = None,
    progress: Progress = silent,
) -> SimilarRegions:
    """Find the `k` regions of other subjects that are most like one region of a scan.

    The region is an ROI or a cell: `part` is its number, from 1, or `at_mm` a point of it in the
    patient's LPS. With a `target`, only scans that have that label are searched.
    """
    require_some(k)
    if (part is None) == (at_mm is None):
        raise InputError("Choose one region: either by its number, or by a point in it.")
    cohort = opened(cohort)
    labelled = np.array([bool(cell) for cell in cohort.labels(target)]) if target else True
    found, query = meet(cohort, scan, series, mask, subject, progress)
    method, signature = cohort.method, found.signature
    if part is None:
        places = method.places(signature.arrays)
        if places is None or (nearest := places.part_at(np.array(at_mm))) is None:
            raise InputError(
                f"No {method.part_name} of this scan is known to lie at that point. Give the point "
                "in the patient’s LPS millimetres, or choose a region by its number."
            )
        part = nearest + 1
    (row,) = numbered_parts(method, signature, [part])
    among, regions = np.flatnonzero(labelled & ~query.same_subject), []
    parts, costs = method.counterparts(signature.features, row, cohort.stack.take(among))
    for at in costs.argsort(kind="stable")[:k]:
        entry, theirs = cohort.scans[among[at]], int(parts[at])
        region = SimilarRegion(entry.id, float(costs[at]), entry.labels, False, theirs + 1)
        if places := method.places(cohort.arrays(entry)):
            centre, width = places.centres_mm[theirs].tolist(), float(places.sizes_mm[theirs, -1])
            region = replace(region, centre_mm=tuple(centre), width_mm=width)
        regions.append(region)
    return SimilarRegions(
        name=found.located.name,
        part_name=method.part_name,
        part=part,
        regions=tuple(regions),
        cohort=cohort.folder,
        warnings=(*found.warnings, *query.warnings),
        settings=settings_of(cohort.recipe, k=k, target=target, subject=subject),
    )
