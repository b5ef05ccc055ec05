"""Label one brain, from a cohort's atlases or from the template."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from engine.api.brain import ATLAS_COUNT
from engine.api.examining import ExaminedScan, ScanLike, examine, locate, method_for
from engine.api.queries.searching import query_of
from engine.api.result import Result, Table, settings_of
from engine.brain.segment.names import Structure
from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import side_by_side
from engine.editing.labels import EDITED
from engine.errors import CohortError
from engine.files import check_output, output_paths
from engine.scans.read import read_labels
from engine.scans.volume import Volume


@dataclass(frozen=True, eq=False)
class Segmentation(Result):
    """Labels on the scan's own grid. Mappings go by label number, without 0."""

    name: str
    labels: Volume = field(repr=False)
    # From 0 to 1: the share of the vote that other labels got.
    disagreement: Volume = field(repr=False)
    # Dissimilarities by id, nearest first. Empty where the template served.
    atlases: Mapping[str, float]
    # Those that a table beside the atlases gives, or the tissues'.
    label_names: Mapping[int, str]
    # A name and a colour for every label, made up where there is none.
    legend: Mapping[int, Structure] = field(repr=False)
    volumes_ml: Mapping[int, float]
    # Empty where the scan has no reference.
    dice: Mapping[int, float]
    out: Path | None = None

    @property
    def mean_dice(self) -> float | None:
        return fmean(self.dice.values()) if self.dice else None

    def json_fields(self) -> Mapping[str, object]:
        return {
            "atlases": list(self.atlases),
            "dissimilarities": list(self.atlases.values()),
            "names": self.label_names,
            "volumes_ml": self.volumes_ml,
            "dice": self.dice or None,
            "mean_dice": self.mean_dice,
            "out": self.out,
        }

    def rows(self) -> Table:
        columns: dict[str, Mapping[int, object]] = {
            "name": self.label_names,
            "volume_ml": dict.fromkeys(self.dice, 0.0) | dict(self.volumes_ml),
            "dice": self.dice,
        }
        shown = {name: column for name, column in columns.items() if column}
        rows = [[n, *(one.get(n) for one in shown.values())] for n in sorted(columns["volume_ml"])]
        notes = {"mask": "edited by hand"} if EDITED in self.warnings else {}
        rows = [[*row, *notes.values()] for row in rows]
        return Table(["label", *shown, *notes], rows, f"Labels of {self.name}")


def segment(
    scan: ScanLike,
    *,
    cohort: str | Path | None = None,
    k: int = ATLAS_COUNT,
    series: str | None = None,
    subject: str | None = None,
    mask: ScanLike | None = None,
    reference: ScanLike | None = None,
    out: str | Path | None = None,
    disagreement: str | Path | None = None,
    volumes: str | Path | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Label a brain MRI from the `k` nearest scans of a `cohort` that have a label map.

    Without those, the template gives CSF (1), grey matter (2) and white matter (3). Dice is
    measured against `reference`, or else against a member's own label map. The labels are written
    to `out`, the `disagreement` to that file, and the table to `volumes`.
    """
    from engine.cohort.atlases.atlas_choice import require_brains
    from engine.cohort.storage.store import open_cohort
    from engine.scans.write import check_volume_output, write_volume

    opened = open_cohort(Path(cohort).expanduser()) if cohort else None
    if opened:
        require_brains(opened, "Segmentation")
    located = locate(scan, series=series, mask=mask, subject=subject, cohort=opened)
    truth = Path(reference) if isinstance(reference, str) else reference
    inputs = [*located.files, *(opened.inputs if opened else ())]
    inputs += [truth] if isinstance(truth, Path) else []
    *images, volumes = output_paths(out, disagreement, volumes)
    for path in filter(None, images):
        check_volume_output(path, inputs)
    if volumes:
        check_output(volumes, inputs)

    method = None if opened else method_for(located.volume(), "brain")
    examined = examine(located, method, progress=part_of(progress, 0, 0.2))
    result = segment_examined(examined, k, truth, part_of(progress, 0.2, 1))
    for target, image in zip(images, (result.labels, result.disagreement), strict=True):
        if target:
            write_volume(target, image.voxels, image, inputs, edited=bool(result.edits))
    if volumes:
        result.rows().write(volumes, inputs)
    return replace(result, out=images[0])


def segment_examined(
    scan: ExaminedScan,
    k: int = ATLAS_COUNT,
    reference: Path | Volume | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """As `segment`, for a scan that has been examined already."""
    from engine.brain.segment.tissues import TISSUE_NAMES, classify_tissues
    from engine.cohort.atlases.atlas_choice import member_atlas, normalised_from, read_labelmap
    from engine.cohort.atlases.consistency import check_atlases
    from engine.cohort.atlases.label_tables import cohort_label_names, legend_of
    from engine.registration.atlases import Posed, dice, label_from, unboxed, voxel_counts

    located, normalised = scan.located, normalised_from(scan.signature.arrays)
    volume, member, cohort = located.volume(), located.member, located.cohort
    atlases, warnings = _nearest_atlases(scan, k)
    truth = read_labels(reference, volume.grid) if reference else None
    if truth is None and member and member.labelmap:
        truth = read_labelmap(member, volume)

    def boxed() -> Posed:
        return normalised.posed(volume).boxed()

    if cohort and atlases:
        names = cohort_label_names(cohort, atlases)
        box, _ = side_by_side(boxed, partial(check_atlases, cohort, list(atlases), names))
        found = label_from([partial(member_atlas, cohort, one) for one in atlases], box, progress)
    else:
        progress("Registering the template", 0)
        names = {label: Structure(label, name) for label, name in TISSUE_NAMES.items()}
        found = classify_tissues(box := boxed())
    labels, disagreement = unboxed(*found, box.grid, volume.grid)
    narrowest = next(t for t in (np.uint8, np.int16, np.int32) if labels.max() <= np.iinfo(t).max)
    volumes_ml = {number: n * volume.grid.voxel_ml for number, n in voxel_counts(labels).items()}
    overlaps = {} if truth is None else dice(labels, truth)
    legend = legend_of({*volumes_ml, *overlaps}, names)
    return Segmentation(
        located.name,
        replace(volume, voxels=labels.astype(narrowest)),
        replace(volume, voxels=disagreement),
        atlases,
        {label: names[label].title for label in legend if label in names},
        legend,
        volumes_ml,
        overlaps,
        warnings=(*scan.warnings, *warnings),
        settings=settings_of(scan.spec, k=k),
    )


def _nearest_atlases(scan: ExaminedScan, k: int) -> tuple[dict[str, float], list[str]]:
    """Return the dissimilarities of up to k atlases by id, and warnings about the choice."""
    from engine.cohort.atlases.atlas_choice import allowed_atlases, are_atlases, normalised_from
    from engine.cohort.query import neighbours

    located, cohort = scan.located, scan.located.cohort
    if cohort is None or not are_atlases(cohort).any():
        return {}, ["There are no labelled scans, so the template's tissue maps were used."]
    query = query_of(scan)
    normalised = normalised_from(scan.signature.arrays)
    allowed = allowed_atlases(cohort, normalised, query.distances, query.same_subject)
    if not allowed.any():
        raise CohortError(
            f"Every labelled scan in the cohort is {located.name} itself or of the same "
            "subject. Add other people's scans with a `labelmap`, or segment without a cohort."
        )
    atlases = {one.id: one.dissimilarity for one in neighbours(cohort, query, k, allowed)}
    warnings = list(query.warnings)
    if len(atlases) < k:
        warnings.append(f"Only {len(atlases)} of the {k} atlases asked for could be used.")
    return atlases, warnings
