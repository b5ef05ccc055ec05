"""Follow one person over time: register two scans, and say what has changed between them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.api.comparing import locate_pair, on_both, warnings_of_pair
from engine.api.examining import (
    ExaminedScan,
    LocatedScan,
    ScanLike,
    examine,
    method_for,
    volumes_of,
)
from engine.api.following_result import FollowUp
from engine.change import Progression
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.files import make_folder, output_paths, outputs_in
from engine.method import Kind
from engine.methods import KIND_NAMES, kind_of
from engine.scans.geometry import resample
from engine.scans.read import read_identity
from engine.scans.series import Identity
from engine.scans.volume import Grid, measurable
from engine.scans.write import write_volume

if TYPE_CHECKING:
    from engine.brain.follow_up.progression import Visit as BrainVisit
    from engine.lung.follow_up.visits import Visit as LungVisit

MAP_FILES = ("change.nii.gz", "displacement.nii.gz", "response.nii.gz")
TWO_PATIENTS = "The files name two different patients."
# Maps are rounded to this share of their unit, which makes their files several times smaller.
MAP_STEP = 1 / 128


def follow_up(
    a: ScanLike,
    b: ScanLike,
    *,
    series: str | Sequence[str] = (),
    masks: Sequence[ScanLike | None] = (None, None),
    kind: Kind | None = None,
    breath_pair: bool = False,
    maps: str | Path | None = None,
    progress: Progress = silent,
) -> FollowUp:
    """Measure the change between two chest CTs or two T1s of one person.

    Parameters
    ----------
    a, b
        The scans. Their study dates tell which is the earlier; without both, A is.
    series, masks
        Choose among several series in a path, and replace the automatic lung masks of A and B.
    breath_pair
        The chests breathe in and out, and get the response map however alike their volumes are.
    maps
        A folder for `change.nii.gz`, `displacement.nii.gz` and `response.nii.gz`, on A's grid.

    Returns
    -------
    FollowUp
        With a `summary`, and `changes` by lobe or structure or else the `reasons` for none.

    Examples
    --------
    >>> found = kinscan.follow_up("baseline/", "later/")
    >>> [each.region for each in found.changes if each.beyond_limit]
    """
    progress("Reading the scans", 0)
    scans = locate_pair(a, b, series, masks)
    (folder,) = output_paths(maps)
    inputs = [path for scan in scans for path in scan.files]
    if folder:
        outputs_in(folder, MAP_FILES, inputs, argument="maps")
        make_folder(folder)
    volumes = volumes_of(scans)
    kinds = [kind or kind_of(volume) for volume in volumes]
    if kinds[0] != kinds[1]:
        first, second = (KIND_NAMES[each] for each in kinds)
        raise InputError(f"One is a {first} and the other a {second}. Choose two of one kind.")
    if kinds[0] == "brain" and (breath_pair or any(masks)):
        raise InputError("These are brain MRIs, which take neither a lung mask nor a breath.")
    shown = part_of(progress, 0.1, 0.9 if folder else 1)
    found = follow_scans(scans, kinds[0], identities_of(scans), breath_pair, progress=shown)
    if folder:
        progress("Writing the maps", 0.9)
        return replace(found, files=_write_maps(found, scans[0], folder, inputs))
    return found


def identities_of(scans: Sequence[LocatedScan]) -> list[Identity]:
    """Return whom and when the scans' files name, which no result keeps."""
    return [read_identity(scan.series) if scan.series else Identity() for scan in scans]


def follow_scans(
    scans: Sequence[LocatedScan | ExaminedScan],
    kind: Kind,
    identities: Sequence[Identity],
    breath_pair: bool = False,
    progress: Progress = silent,
) -> FollowUp:
    """Follow up A and B. What has been examined of them is not worked out again."""
    examined = {scan.located: scan for scan in scans if isinstance(scan, ExaminedScan)}
    located = [scan.located if isinstance(scan, ExaminedScan) else scan for scan in scans]
    dates = [who.study_date for who in identities]
    step = -1 if all(dates) and dates[0] > dates[1] else 1
    early, late = part_of(progress, 0, 0.4), part_of(progress, 0.4, 1)
    if len({who.patient_id for who in identities} - {""}) > 1:
        progression, warnings = (
            Progression((TWO_PATIENTS,)),
            [scan.volume().warnings for scan in located],
        )
    elif kind == "brain":
        from engine.brain.follow_up.progression import follow_brain

        brains = on_both(lambda one, shown: _brain(one, examined.get(one), shown), located, early)
        late("Registering the brains", 0)
        progression, warnings = (
            follow_brain(*brains[::step]),
            [each.facts.warnings for each in brains],
        )
    else:
        from engine.lung.follow_up.progression import follow_lungs

        chests = on_both(lambda one, shown: _chest(one, examined.get(one), shown), located, early)
        same_day = bool(dates[0]) and dates[0] == dates[1]
        progression = follow_lungs(
            *chests[::step], same_day=same_day, breath_pair=breath_pair, progress=late
        )
        warnings = [each.warnings for each in chests]
    return FollowUp(
        kind=kind,
        progression=progression,
        order="AB"[::step],
        is_dated=all(dates) and dates[0] != dates[1],
        synthetic=any(scan.volume().synthetic for scan in located),
        warnings=(*progression.warnings, *warnings_of_pair(*warnings)),
        settings={"kind": kind, "breath_pair": breath_pair},
    )


def _chest(scan: LocatedScan, examined: ExaminedScan | None, progress: Progress) -> "LungVisit":
    from engine.lung.follow_up.visits import Visit
    from engine.lung.measurement import measure_lungs

    known = examined.analysis.lungs if examined and examined.analysis else None
    lungs = known or measure_lungs(measurable(scan.volume()), scan.mask_labels(), progress)
    return Visit.of(scan.volume(), lungs)


def _brain(scan: LocatedScan, examined: ExaminedScan | None, progress: Progress) -> "BrainVisit":
    from engine.api.brain.measuring import measure_brain
    from engine.brain.align.normalisation import Normalised
    from engine.brain.follow_up.progression import Visit

    volume = scan.volume()
    examined = examined or examine(scan, method_for(volume, "brain"), progress=progress)
    found, brain = measure_brain(examined), Normalised.from_arrays(examined.signature.arrays)
    return Visit(brain.posed(volume), found.facts, found.labels, found.volumes_ml)


def _write_maps(
    found: FollowUp, scan: LocatedScan, folder: Path, inputs: Sequence[Path]
) -> tuple[Path, ...]:
    """Write the maps that there are of A. Those of another pair do not stay beside them."""
    from engine.registration.pairs import enlarged

    volume, paths = scan.volume(), [folder / name for name in MAP_FILES]
    for path in paths:
        path.unlink(missing_ok=True)

    def write(path: Path, image: NDArray[Any], grid: Grid) -> None:
        if image.dtype.kind == "f":
            voxels = enlarged(image / MAP_STEP, grid, volume.grid)
            np.rint(voxels, out=voxels)
            voxels *= MAP_STEP
        else:
            voxels = resample(image, grid, volume.grid)
        write_volume(path, voxels, volume, inputs, edited=bool(found.edits))

    for maps in found.maps[:1]:
        write(paths[1], maps.displacement.mm, maps.displacement.grid)
        for path, image in ((paths[0], maps.change), (paths[2], maps.response)):
            if image:
                write(path, image.voxels, image.grid)
    return tuple(path for path in paths if path.exists())
