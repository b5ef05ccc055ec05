"""The volumes of every label in every scan of a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from engine.cohort.atlases.atlas_choice import (
    content_key,
    require_brains,
)
from engine.cohort.atlases.cached_jobs import fill_cache
from engine.cohort.atlases.segmentation import ATLAS_COUNT, Table, segment_scan
from engine.cohort.store import Cohort, open_cohort, slot_of
from engine.compute.executor import LOCAL, Compute
from engine.compute.progress import Progress, silent
from engine.scans.series import short_hash

CACHE_NAME = "volumes"


@dataclass(frozen=True)
class Measured:
    """What is kept of one member's segmentation."""

    id: str
    atlases: tuple[str, ...]
    volumes_ml: Mapping[int, float]
    dice: Mapping[int, float]


@dataclass(frozen=True)
class CohortVolumes:
    scans: tuple[Measured, ...]
    # Reasons, by id.
    failed: Mapping[str, str]

    @property
    def mean_dice(self) -> float | None:
        """Over each scan's labels, and then over scans."""
        means = [fmean(scan.dice.values()) for scan in self.scans if scan.dice]
        return fmean(means) if means else None

    @property
    def dice(self) -> dict[int, float]:
        """Each label's mean over the scans whose reference has it."""
        numbers = sorted({number for scan in self.scans for number in scan.dice})
        return {n: fmean(scan.dice[n] for scan in self.scans if n in scan.dice) for n in numbers}

    def table(self) -> Table:
        """One row a scan."""
        found = sorted({number for scan in self.scans for number in scan.volumes_ml})
        checked = list(self.dice)
        header = ["id", *(f"ml_{n}" for n in found), *(f"dice_{n}" for n in checked), "atlases"]
        return header, [
            [
                scan.id,
                *(round(scan.volumes_ml.get(n, 0.0), 3) for n in found),
                *(round(scan.dice[n], 4) if n in scan.dice else None for n in checked),
                "; ".join(scan.atlases) or "template",
            ]
            for scan in self.scans
        ]


def cohort_volumes(
    cohort: Cohort, k: int = ATLAS_COUNT, compute: Compute = LOCAL, progress: Progress = silent
) -> CohortVolumes:
    """Segment every member from the other subjects. Results are kept, so a stopped run resumes."""
    require_brains(cohort, "Segmentation")
    # A key covers all atlases, since any of them may be among a scan's nearest.
    labelled = [scan.id for scan in cohort.scans if scan.labelmap]
    people = [f"{k}", *(f"{one}:{cohort.subject_of[one]}" for one in labelled)]
    shared = short_hash(content_key(cohort, [labelled]), people, digits=32)
    keys = {
        scan.id: short_hash(shared, content_key(cohort, [[scan.id]]), subject, digits=32)
        for scan, subject in zip(cohort.scans, cohort.subjects, strict=True)
    }
    kept = cohort.cached(CACHE_NAME)
    jobs = [(cohort.folder, one, k, key) for one, key in keys.items() if key not in kept]
    failed = fill_cache(cohort, CACHE_NAME, _measure, jobs, compute, "Segmenting", progress)
    kept = cohort.cached(CACHE_NAME)
    ids = {slot_of(scan).number: scan.id for scan in cohort.scans}
    scans = [
        Measured(one, tuple(ids[slot] for slot in slots), dict(volumes), dict(overlaps))
        for one, key in keys.items()
        if key in kept
        for slots, volumes, overlaps in [kept[key]]
    ]
    return CohortVolumes(tuple(scans), {job[1]: reason for job, reason in failed})


def _measure(job: tuple[Path, str, int, str]) -> dict[str, object]:
    folder, scan_id, k, key = job
    cohort = open_cohort(folder)
    result = segment_scan(cohort, scan_id, k)
    slots = [slot_of(cohort[atlas.id]).number for atlas in result.atlases]
    return {key: [slots, list(result.volumes_ml.items()), list(result.dice.items())]}
