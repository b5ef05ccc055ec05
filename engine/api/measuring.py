"""Measure one scan: the lungs' volume and density and which figure to quote, or a brain."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.api import filing
from engine.api.brain.measures import BrainMeasures, checked_age, checked_sex
from engine.api.brain.measuring import measure_and_save
from engine.api.chest.images import LungImages, images_of
from engine.api.chest.measures import THRESHOLDS_HU, LungMeasures, Suitability, checked_threshold
from engine.api.examining import ExaminedScan, ScanLike, locate, mask_origin, volumes_of
from engine.compute.progress import Progress, part_of, silent
from engine.editing.labels import Labels
from engine.errors import InputError, ScanError
from engine.files import check_output, output_paths
from engine.method import Facts, Kind, Method
from engine.methods import KIND_NAMES, kind_of
from engine.scans.volume import Volume

if TYPE_CHECKING:
    from engine.lung.measurement import LungMeasurement


def measure(
    scan: ScanLike,
    *,
    series: str | None = None,
    mask: ScanLike | None = None,
    kind: Kind | None = None,
    out: str | Path | None = None,
    mask_out: str | Path | None = None,
    lobes: bool = True,
    lobes_out: str | Path | None = None,
    threshold: int | None = None,
    age: float | None = None,
    sex: str | None = None,
    labels_out: str | Path | None = None,
    aligned_out: str | Path | None = None,
    transform_out: str | Path | None = None,
    dicom_out: str | Path | None = None,
    progress: Progress = silent,
) -> LungMeasures | BrainMeasures:
    """Measure the lungs' volume and density in a chest CT, or the structures of a brain's T1.

    A `mask` replaces the automatic one, and so does an edit that is kept for the scan, unless the
    `mask` is "automatic". `out` gets the figures as CSV, and `mask_out` the mask.
    Without `lobes` a chest is measured sooner; `lobes_out` gets them as labels 1 to 5. A
    `threshold` in HU adds each region's percentage below it.

    A brain's centiles need an `age` in years, and heed a `sex`, "F" or "M". `labels_out` gets its
    structures, `aligned_out` its image in MNI space and `transform_out` the affine to there.

    The folder `dicom_out` gets labels and figures as DICOM objects, which name the patient.
    """
    from engine.scans.write import check_volume_output, write_volume

    age, sex = checked_age(age), checked_sex(sex)
    if threshold is not None:
        checked_threshold(threshold)
    found = locate(scan, series=series, mask=mask, progress=part_of(progress, 0, 0.2))
    out, mask_out, lobes_out, labels_out, aligned_out, transform_out, dicom_out = output_paths(
        out, mask_out, lobes_out, labels_out, aligned_out, transform_out, dicom_out
    )
    for path in filter(None, (mask_out, lobes_out)):
        check_volume_output(path, found.files)
    if out:
        check_output(out, found.files)
    if dicom_out:
        filing.check_dicom_output(dicom_out, found)
    (volume,) = volumes_of([found], part_of(progress, 0.2, 0.6))
    of_chest = {"lobes_out": lobes_out, "threshold": threshold}
    of_brain = {
        "labels_out": labels_out,
        "aligned_out": aligned_out,
        "transform_out": transform_out,
    }
    is_guessed, kind = not (kind or volume.acquisition.modality), kind or kind_of(volume)
    for name, given in (of_chest if kind == "brain" else of_brain).items():
        if given is not None:
            raise InputError(
                f"This is a {KIND_NAMES[kind]}, which has no such result.", argument=name
            )
    if kind == "brain":
        outputs = {"out": out, "mask_out": mask_out, "dicom_out": dicom_out, **of_brain}
        try:
            return measure_and_save(found, age, sex, outputs, part_of(progress, 0.6, 1))
        except ScanError as error:
            if not is_guessed:
                raise
            raise ScanError(
                f"{error} If it is a CT, its values are not Hounsfield units."
            ) from error
    from engine.lung.measurement import measure_lungs

    lobes = lobes or bool(lobes_out)
    lungs = measure_lungs(volume, found.mask_labels(), part_of(progress, 0.6, 1), lobes=lobes)
    measures = replace(
        _lung_measures(lungs.facts, lungs, images_of(volume, lungs, painted=False)),
        settings={
            "mask": mask_origin(lungs.facts, is_given=bool(found.mask)),
            "series": found.series_id,
        },
    )
    if threshold is not None:
        measures = measures.at_threshold(threshold)
    edited = bool(measures.edits)
    if lobes_out:
        if lungs.lobes is None:
            raise InputError(
                f"There are no lobes to save. {lungs.why_no_lobes}", argument="lobes_out"
            )
        write_volume(lobes_out, lungs.lobes.labels, volume, found.files, edited=edited)
    if mask_out:
        write_volume(mask_out, lungs.mask.outline, volume, found.files, edited=edited)
    if out:
        measures.rows().write(out, found.files)
    if dicom_out:
        filed = filing.chest_filing(
            measures, lungs.mask.outline, lungs.lobes.labels if lungs.lobes else None
        )
        filing.file_results(dicom_out, found, filed)
        return replace(measures, warnings=(*measures.warnings, filing.IDENTIFIED))
    return measures


def measures_of(scan: ExaminedScan, *, painted: bool = False) -> LungMeasures | None:
    """Return what `measure` gives for a scan that has been examined, or None if it is no chest.

    Without an analysis there are only the stored figures, of both lungs and the lobes. If
    `painted`, the images hold what every voxel is.
    """
    if scan.spec.settings.kind != "lung":
        return None
    if scan.analysis and (lungs := scan.analysis.lungs):
        images = images_of(scan.located.volume(), lungs, painted=painted)
        return replace(_lung_measures(lungs.facts, lungs, images), warnings=scan.warnings)
    return replace(_lung_measures(scan.signature.facts), warnings=scan.warnings)


def measures_within(volume: Volume, mask: Labels, progress: Progress = silent) -> LungMeasures:
    """Return a chest's figures within a mask on its grid."""
    from engine.lung.measurement import measure_lungs

    lungs = measure_lungs(volume, mask, progress, lobes=True)
    return _lung_measures(lungs.facts, lungs, images_of(volume, lungs, painted=False))


def announce_whole_lungs(method: Method, tell: Callable[[LungMeasures], object]) -> None:
    """Have a method `tell` a chest's figures as soon as it has them, before lobes and texture."""
    method.announce_lungs(lambda lungs: tell(_lung_measures(lungs.facts, lungs)))


def _lung_measures(
    facts: Facts, lungs: "LungMeasurement | None" = None, images: LungImages | None = None
) -> LungMeasures:
    from engine.lung.density.answer import CITATIONS, answer_of
    from engine.lung.density.densitometry import COVERAGE_NAMES, REGION_NAMES
    from engine.lung.density.suitability import verdict_on
    from engine.lung.measurement import stored_regions

    counted = lungs.regions if lungs else {}
    found = stored_regions(facts) | {name: asdict(each.figures) for name, each in counted.items()}
    verdict, has_one_lung = verdict_on(facts), ("right" in found) != ("left" in found)
    answer = answer_of(facts, verdict, found)
    title = "SYNTHETIC scan: densitometry" if facts.traits["synthetic"] else "Densitometry"
    return LungMeasures(
        facts=facts,
        regions={name: found.get(name) for name in REGION_NAMES},
        region_names=REGION_NAMES | ({"both": "All lung"} if has_one_lung else {}),
        verdict=Suitability(suitable=verdict.suitable, **asdict(verdict)),
        title=f"{title} of {COVERAGE_NAMES[str(facts.traits['coverage'])]}",
        answer=answer,
        citations={name: full for name, full in CITATIONS.items() if name in answer[0]},
        why_no_lobes=lungs.why_no_lobes if lungs else None,
        percent_below={
            name: np.array(
                [h.percents_below(THRESHOLDS_HU) for h in (each.scanned, each.normalised)]
            )
            for name, each in counted.items()
            if each.scanned and each.normalised
        },
        images=images,
        warnings=facts.warnings,
    )
