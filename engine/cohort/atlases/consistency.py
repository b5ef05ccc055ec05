"""Refusing atlases whose labels contradict each other, their names or their own image.

Each atlas is sampled in template space, where its stored image already lies, so no registration is
needed: a label should have about one brightness and one place in all of them.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from engine.brain.align.template import GRID
from engine.brain.segment.names import Structure
from engine.cohort.atlases.atlas_choice import normalised_from
from engine.cohort.storage.store import Cohort
from engine.compute.threads import thread_map
from engine.errors import CohortError, InputError, ScanError
from engine.method import Matrix
from engine.registration.warping import unmoved, warp_labels
from engine.scans.read import read_scan

# The nearest atlases may all share a mistake, so this many others are heard too.
WITNESSES = 3
# Atlases of one labelling protocol share far more of their label numbers than this.
LEAST_SHARED_LABELS = 0.5
# Grey matter is 0.35 from both white matter and fluid, and most left labels 40 mm from the right.
OTHER_LEVEL, OTHER_PLACE_MM = 0.2, 25.0
# The share of the labelled brain that may differ so much.
MOST_DIFFERING = 0.25
# Tissue labels explain over half of their own image's variance, and a fifth of a stranger's.
LEAST_EXPLAINED = 0.35
# Labels with these names cannot be brighter, or darker, than grey matter.
FLUID_NAME = re.compile(r"csf|cerebrospinal|ventricle", re.IGNORECASE)
WHITE_NAME = re.compile(r"white|\bwm\b", re.IGNORECASE)
BRIGHTEST_FLUID, DARKEST_WHITE = 0.58, 0.78
# Smaller labels are mostly partial volume at this spacing.
FEWEST_SAMPLES = 200


@dataclass(frozen=True, eq=False)
class _Profile:
    """How one atlas's labels lie on its image."""

    id: str
    # By label: the number of samples, their mean level, and their mean z, y and x in mm.
    labels: Mapping[int, Matrix]
    # The shares of the brain that is labelled, and of its variance that the labels explain.
    covered: float
    explained: float


def check_atlases(cohort: Cohort, chosen: Sequence[str], names: Mapping[int, Structure]) -> None:
    """Raise CohortError, naming the atlas, if the `chosen` cannot be fused with trust."""
    others = [
        one.id for one in cohort.scans if Path(one.labelmap).is_file() and one.id not in chosen
    ]
    witnesses = others[:: max(1, len(others) // WITNESSES)][:WITNESSES]

    def heard(scan_id: str) -> _Profile | None:
        try:
            return _profile(cohort, scan_id)
        except InputError:
            if scan_id in chosen:
                raise
            return None

    profiles = list(filter(None, thread_map(heard, [*chosen, *witnesses])))
    best = max(profile.explained for profile in profiles)
    for profile in profiles[: len(chosen)]:
        # Lobes or a single structure explain little of any image, but tissues must.
        is_tissues = len(profile.labels) == 3 and profile.covered > 0.8
        if profile.explained < LEAST_EXPLAINED and (is_tissues or best > LEAST_EXPLAINED + 0.15):
            raise CohortError(
                f"The label map of {profile.id} does not fit its image. It may be another "
                "person's, mirrored or shifted. Correct it, or take it out of the cohort's table."
            )
        _check_names(profile, names)
    for a, b in combinations(profiles, 2):
        if a.id in chosen and (reason := _contradiction(a, b)):
            raise CohortError(
                f"The label maps of {a.id} and {b.id} {reason}, so they cannot be fused. "
                "Give every atlas a label map of the same protocol."
            )


def _profile(cohort: Cohort, scan_id: str) -> _Profile:
    entry = cohort[scan_id]
    brain = normalised_from(cohort.arrays(entry))
    try:
        stored = read_scan(Path(entry.labelmap))
    except ScanError as error:
        raise ScanError(f"The label map of {entry.id} cannot be used. {error}") from error
    image = brain.image[::2, ::2, ::2]
    to_labels = np.linalg.solve(stored.grid.affine, brain.affine @ GRID.affine) * [2, 2, 2, 1]
    whole = np.rint(stored.voxels) if stored.voxels.dtype.kind == "f" else stored.voxels
    labels = warp_labels(whole, unmoved(image.shape), to_labels)
    inside = (image > 0) & (labels != 0)
    numbers, which, counts = np.unique(labels[inside], return_inverse=True, return_counts=True)
    if not len(numbers):
        raise CohortError(f"The label map of {scan_id} has no label in its brain. Correct it.")
    values, places_mm = image[inside], 2 * GRID.spacing_mm * np.argwhere(inside)
    means = [np.bincount(which, each) / counts for each in (values, *places_mm.T)]
    return _Profile(
        scan_id,
        dict(zip(numbers.tolist(), np.column_stack([counts, *means]), strict=True)),
        len(values) / np.count_nonzero(image),
        float(means[0][which].var() / max(values.var(), 1e-9)),
    )


def _check_names(profile: _Profile, names: Mapping[int, Structure]) -> None:
    for label, (count, level, *_) in profile.labels.items():
        if label not in names or count < FEWEST_SAMPLES:
            continue
        name = names[label].title
        too_bright = FLUID_NAME.search(name) and level > BRIGHTEST_FLUID
        if too_bright or (WHITE_NAME.search(name) and level < DARKEST_WHITE):
            raise CohortError(
                f"Label {label} is named “{name}”, but in {profile.id} it lies on tissue that is "
                f"too {'bright' if too_bright else 'dark'} for that. Correct the table of labels."
            )


def _contradiction(a: _Profile, b: _Profile) -> str:
    shared = sorted(a.labels.keys() & b.labels.keys())
    if len(shared) < LEAST_SHARED_LABELS * max(len(a.labels), len(b.labels)):
        return "use different label numbers"
    ours, theirs = (np.array([one.labels[label] for label in shared]) for one in (a, b))
    sizes, gaps = ours[:, 0] + theirs[:, 0], abs(ours - theirs)
    for differs, what in (
        (gaps[:, 1] > OTHER_LEVEL, "tissues"),
        (np.linalg.norm(gaps[:, 2:], axis=1) > OTHER_PLACE_MM, "places"),
    ):
        if sizes[differs].sum() > MOST_DIFFERING * sizes.sum():
            return f"give label {shared[(sizes * differs).argmax()]} to different {what}"
    return ""
