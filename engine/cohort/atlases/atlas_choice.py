"""Which members of a cohort may label a scan, and reading them at full detail."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.normalisation import Normalised
from engine.brain.align.template import GRID
from engine.brain.pyramid.cells import around_ventricles
from engine.brain.pyramid.correlation import correlation_dissimilarities
from engine.cohort.originals import read_member
from engine.cohort.storage.records import Entry
from engine.cohort.storage.store import Cohort, slot_of
from engine.errors import CohortError, ScanError
from engine.method import Arrays, Matrix
from engine.methods import KIND_NAMES
from engine.registration.atlases import Atlas
from engine.scans.read import read_labels
from engine.scans.series import short_hash
from engine.scans.volume import Volume

# Cached volumes and overlaps are kept under this number. Raise it when segmentations change.
VERSION = 5
# Aligned rescans of one person correlate at about 0.99, and two people at less than 0.7.
SAME_PERSON_CORRELATION = 0.95
# In a corrected image, what is darker than this is fluid.
DARKEST_GREY = 0.45


def require_brains(cohort: Cohort, job: str) -> None:
    if cohort.settings.kind != "brain":
        kind = KIND_NAMES[cohort.settings.kind]
        raise CohortError(f"{job} needs a cohort of brain MRIs, and this is a {kind} cohort.")


def normalised_from(arrays: Arrays) -> Normalised:
    try:
        return Normalised.from_arrays(arrays)
    except KeyError as error:
        raise CohortError(
            "This is a shared copy of a cohort, which holds no images. Use the original cohort."
        ) from error


def are_atlases(cohort: Cohort) -> NDArray[np.bool_]:
    return np.array([bool(scan.labelmap) for scan in cohort.scans], bool)


def allowed_atlases(
    cohort: Cohort, scan: Normalised, distances: Matrix, same_subject: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The members with a label map that are neither this scan, a copy of it, nor its subject."""
    allowed, subjects = ~same_subject, np.array(cohort.subjects)
    # Nothing marks a copy in another format, or a rescan of no named subject, but its likeness.
    for at in np.argsort(distances, kind="stable"):
        if allowed[at]:
            other = normalised_from(cohort.arrays(cohort.scans[at]))
            unlike = correlation_dissimilarities([scan.image, other.image], 2)[0, 1]
            if 1 - unlike < SAME_PERSON_CORRELATION:
                break
            allowed &= subjects != subjects[at]
    return np.asarray(allowed & are_atlases(cohort))


def read_labelmap(entry: Entry, volume: Volume) -> NDArray[np.int32]:
    try:
        return read_labels(Path(entry.labelmap), volume.grid).astype(np.int32)
    except ScanError as error:
        raise ScanError(f"The label map of {entry.id} cannot be used. {error}") from error


def member_atlas(cohort: Cohort, scan_id: str) -> Atlas:
    entry = cohort[scan_id]
    volume = read_member(entry)
    brain = normalised_from(cohort.arrays(entry))
    fluid = (brain.image < DARKEST_GREY) & around_ventricles()
    ventricles = Volume(fluid.astype(np.float32), GRID)
    return Atlas(brain.posed(volume), read_labelmap(entry, volume), ventricles)


def content_key(cohort: Cohort, groups: Iterable[Sequence[str]]) -> str:
    """Return a hash of the segmentation method and these members' signatures, masks and maps."""

    def saved(name: str) -> tuple[object, ...]:
        state = Path(name).stat() if Path(name).is_file() else None
        return name, state and (state.st_size, state.st_mtime_ns, state.st_ctime_ns)

    def marks(entry: Entry) -> tuple[object, ...]:
        return slot_of(entry).number, saved(entry.labelmap), saved(entry.mask)

    return short_hash(VERSION, [[marks(cohort[one]) for one in ids] for ids in groups], digits=32)
