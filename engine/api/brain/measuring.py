"""Measure a T1: label its structures from the shipped atlas, and write what was asked for."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from engine.api import filing
from engine.api.brain.alignment import AlignmentPart, save_alignment
from engine.api.brain.measures import BrainMeasures
from engine.api.examining import ExaminedScan, LocatedScan, examine, method_for
from engine.api.result import settings_of
from engine.compute.progress import Progress, part_of, silent
from engine.editing.labels import EDITED_TRAIT
from engine.errors import ScanError

STRIPPED = (
    "This scan has no skull, so its intracranial volume is estimated from the brain’s outline, "
    "and is too low where the brain has shrunk."
)
FROM_MASK = (
    "The brain’s mask is larger than the estimate of the intracranial volume, so the mask’s volume "
    "is given in its place. It is a lower bound, and percentages of it are upper bounds."
)


def measure_and_save(
    scan: LocatedScan,
    age: float | None,
    sex: str | None,
    paths: Mapping[str, Path | None],
    progress: Progress,
) -> BrainMeasures:
    """Do what `measure` does for a T1. `paths` holds its arguments that name files to write."""
    from engine.brain.align import export
    from engine.scans.write import check_volume_output, write_volume

    for image in filter(None, (paths["labels_out"], paths["aligned_out"])):
        check_volume_output(image, scan.files)
    if path := paths["transform_out"]:
        export.check_transform_output(path, scan.files)

    volume = scan.volume()
    examined = examine(scan, method_for(volume, "brain"), progress=part_of(progress, 0, 0.4))
    found = measure_brain(examined, part_of(progress, 0.4, 1)).for_person(age, sex)
    edited = scan if examined.mask_origin == "edited" else None
    if path := paths["out"]:
        found.rows().write(path, scan.files)
    if path := paths["labels_out"]:
        write_volume(path, found.labels.voxels, volume, scan.files, edited=bool(edited))
    for part in get_args(AlignmentPart):
        if path := paths[f"{part}_out"]:
            save_alignment(part, path, volume, examined.signature.arrays, scan.files, edited=edited)
    if path := paths["dicom_out"]:
        filing.file_results(path, scan, filing.brain_filing(found))
        return replace(found, warnings=(*found.warnings, filing.IDENTIFIED))
    return found


def measure_brain(scan: ExaminedScan, progress: Progress = silent) -> BrainMeasures:
    """Label a T1 that has been examined. `for_person` then adds the centiles."""
    from engine.brain.align.normalisation import Normalised
    from engine.brain.segment.edited import recut_structures
    from engine.brain.segment.structures import label_structures, on_scan
    from engine.registration.atlases import voxel_counts

    volume, facts = scan.located.volume(), scan.signature.facts
    edited = scan.located.mask_labels() if EDITED_TRAIT in facts.traits else None
    if edited is not None and (recut := recut_structures(volume, edited)):
        labels, grid, native = recut
    else:
        brain = Normalised.from_arrays(scan.signature.arrays).posed(volume)
        labels, grid = label_structures(brain, progress)
        native = on_scan(labels, grid, volume) * (brain.image > 0)
    estimate_ml, mask_ml = facts.figures["icv_ml"] or 0, _mask_ml(scan, edited)
    caveats = {STRIPPED: facts.traits["stripped"], FROM_MASK: mask_ml > estimate_ml}
    return BrainMeasures(
        facts=facts,
        labels=replace(volume, voxels=native),
        volumes_ml={label: count * grid.voxel_ml for label, count in voxel_counts(labels).items()},
        icv_ml=float(max(estimate_ml, mask_ml)),
        warnings=(*scan.warnings, *(text for text, holds in caveats.items() if holds)),
        settings=settings_of(scan.spec, series=scan.located.series_id),
    )


def _mask_ml(scan: ExaminedScan, edited: NDArray[Any] | None) -> float:
    """The mask that is shown, or the automatic one if that is larger: no edit shrinks a skull.

    A stripped scan keeps its own border there, so it outgrows the mask on the template's grid.
    """
    from engine.brain.align.normalisation import Normalised, unedited

    volume = scan.located.volume()
    if edited is None:
        masks = [Normalised.from_arrays(scan.signature.arrays).native_mask(volume)]
    else:
        masks = [edited]
        with suppress(ScanError):  # The edit may have begun from a mask of the user's.
            masks.append(unedited(volume).mask)
    return max(map(np.count_nonzero, masks)) * volume.grid.voxel_ml
