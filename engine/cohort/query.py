"""One scan against a cohort: how far it is from each member, and which are the same person."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.cohort.originals import read_member, recognise
from engine.cohort.records import Entry
from engine.cohort.store import Cohort
from engine.cohort.subjects import group_subjects, hash_patient, named_subjects
from engine.compute.progress import Progress, part_of, silent
from engine.errors import ScanError
from engine.method import Matrix, Signature, Stack
from engine.methods import analyse_as
from engine.scans.read import find_series, read_labels, read_scan, read_series
from engine.scans.volume import Volume

# No scan has this id, since ids are never empty.
VISITOR = ""


@dataclass(frozen=True, eq=False)
class Query:
    """The arrays follow `Cohort.scans`."""

    name: str
    signature: Signature
    # The cohort's own record of this scan, if it has one.
    entry: Entry | None
    path: Path | None
    series: str | None
    distances: Matrix
    itself: NDArray[np.bool_]
    # True for the scan itself too.
    same_subject: NDArray[np.bool_]
    # About the placing; those about the scan are in its signature.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Neighbour:
    id: str
    dissimilarity: float
    labels: Mapping[str, str]
    same_subject: bool


def query_scan(
    cohort: Cohort,
    scan: str | Path,
    *,
    series: str | None = None,
    subject: str | None = None,
    mask: Path | None = None,
    signature: Signature | None = None,
    progress: Progress = silent,
) -> Query:
    """Place a file, or a member given by its id as a `str`, in the cohort.

    A member's file is recognised by its content and not analysed again. Neither is a file whose
    `signature` the caller has already made with `cohort.method`.
    """
    cohort.require_scans()
    if isinstance(scan, str) and scan in cohort and not series:
        entry = cohort[scan]
        if mask:
            signature = _analysed(cohort, read_member(entry), mask, progress)
        return _placed(cohort, scan, entry, entry, signature or cohort.signature(entry), subject)
    found, content, member = recognise(cohort, scan, series, part_of(progress, 0, 0.2))
    visitor = Entry(
        VISITOR,
        str(found.path),
        found.id,
        fingerprint=content,
        patient=hash_patient(found.patient_id, cohort.header.salt),
    )
    if signature is None and member and not mask:
        signature = cohort.signature(member)
    if signature is None:
        volume = read_series(found, part_of(progress, 0.2, 0.4))
        signature = _analysed(cohort, volume, mask, part_of(progress, 0.4, 1))
    return _placed(cohort, Path(scan).name, visitor, member, signature, subject)


def _analysed(cohort: Cohort, volume: Volume, mask: Path | None, progress: Progress) -> Signature:
    cohort.require_current()
    labels = read_labels(mask, volume.grid) if mask else None
    return analyse_as(cohort.method, volume, labels, progress).signature


def _placed(
    cohort: Cohort,
    name: str,
    scan: Entry,
    member: Entry | None,
    signature: Signature,
    subject: str | None,
) -> Query:
    method = cohort.method
    distances = method.dissimilarities(
        Stack.of([signature.features]), cohort.stack, measures=method.measures[:1]
    )[0, 0]
    # A shared cohort keeps no fingerprints, but a scan still has the same features there.
    itself = np.array(
        [
            bool(scan.fingerprint and other.fingerprint == scan.fingerprint) or other is member
            for other in cohort.scans
        ]
    )
    nearest = int(distances.argmin())
    itself[nearest] |= np.array_equal(cohort.stack[nearest], signature.features)

    people = {cohort.subject_of[cohort.scans[at].id] for at in np.flatnonzero(itself)}
    names = named_subjects(cohort.entries) if subject else {}
    named = {cohort.subject_of[one] for one in names if subject in (names[one], one)}
    people |= named
    people |= {cohort.subject_of[member.id]} if member else _people_of(cohort, scan)
    same_subject = np.array([person in people for person in cohort.subjects])
    path = Path(scan.path) if scan.path else None
    unknown = (
        f"The cohort has no subject “{subject}”. If it holds other scans of this person, check "
        "the spelling with `kinscan scans`."
    )
    warnings = (unknown,) if subject and not named else ()
    return Query(
        name,
        signature,
        member,
        path,
        scan.series or None,
        distances,
        itself,
        same_subject,
        warnings,
    )


def _people_of(cohort: Cohort, visitor: Entry) -> set[str]:
    """The cohort's subjects whom a scan from outside belongs to, by its PatientID or BIDS name."""
    joined = group_subjects([*cohort.entries, replace(visitor, id=VISITOR)])
    return {cohort.subject_of[e.id] for e in cohort.entries if joined[e.id] == joined[VISITOR]}


def read_query(query: Query) -> Volume:
    """The voxels of the scan that was asked about."""
    entry = query.entry
    if entry and (entry.path, entry.series) == (str(query.path or ""), query.series or ""):
        return read_member(entry)
    assert query.path  # Only a member can be without one.
    return read_scan(query.path, query.series)


def neighbours(
    cohort: Cohort, query: Query, k: int, among: NDArray[np.bool_] | None = None
) -> list[Neighbour]:
    """The k nearest of the scans marked in `among`, or of all."""
    order = np.argsort(query.distances, kind="stable")
    return [
        Neighbour(
            cohort.scans[at].id,
            float(query.distances[at]),
            cohort.scans[at].labels,
            bool(query.same_subject[at]),
        )
        for at in (order if among is None else order[among[order]])[:k]
    ]


def shared_subjects(cohort: Cohort, other: Cohort) -> list[str]:
    """Ids of the `other` cohort's scans whose person is in `cohort` too."""
    named, theirs = set(named_subjects(cohort.scans).values()) - {""}, named_subjects(other.scans)
    visitors = []
    for entry in other.scans:
        patient = ""
        # Each cohort salts its PatientIDs in its own way, so they are read again from the files.
        if entry.patient:
            with suppress(ScanError):
                patient_id = find_series(Path(entry.path), entry.series).patient_id
                patient = hash_patient(patient_id, cohort.header.salt)
        visitors.append(replace(entry, id=f"\0{entry.id}", subject="", patient=patient))
    joined = group_subjects([*cohort.scans, *visitors])
    known = {joined[entry.id] for entry in cohort.scans}
    return [
        entry.id
        for entry, visitor in zip(other.scans, visitors, strict=True)
        if joined[visitor.id] in known or theirs[entry.id] in named
    ]
