"""Which scans are of one person. Getting this wrong lets a model see its own test scans."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from engine.cohort.intake.personal import words_of
from engine.cohort.records import Entry

# What anonymisers write for everyone.
PLACEHOLDER_IDS = {"", "0", "anon", "anonymous", "anonymized", "anonymised", "unknown", "none"}
# More scans than this under one PatientID, and most of the cohort, is a placeholder too.
MOST_SCANS_OF_A_PERSON = 10
# What else people call the `subject` column.
PERSON_HEADING = re.compile(r"(subject|subj|patient|pat|participant|person) ?(id|no|nr|number)?")
# Under such a heading, no more values than this are classes: "patient" may be yes or no.
MOST_CLASSES = 4


def hash_patient(patient_id: str, salt: str) -> str:
    """Return a PatientID's salted hash, or "" for a placeholder."""
    if patient_id.strip().lower() in PLACEHOLDER_IDS:
        return ""
    return hashlib.sha256(f"{salt}{patient_id.strip()}".encode()).hexdigest()[:16]


def shared_placeholders(entries: Sequence[Entry]) -> set[str]:
    """Hashed PatientIDs that so many scans share that they cannot name one person."""
    return {
        patient
        for patient, count in Counter(entry.patient for entry in entries).items()
        if count == len(entries) > 2 or count > max(MOST_SCANS_OF_A_PERSON, len(entries) / 2)
    }


def person_column(entries: Sequence[Entry]) -> str:
    """The label column, such as "Patient ID", that says whose each scan is; or ""."""
    headings = dict.fromkeys(heading for entry in entries for heading in entry.labels)
    columns = (
        heading
        for heading in headings
        if PERSON_HEADING.fullmatch(words_of(heading))
        and len({entry.labels.get(heading) for entry in entries} - {None, ""}) > MOST_CLASSES
    )
    return next(columns, "")


def named_subjects(entries: Sequence[Entry]) -> dict[str, str]:
    """Each id's subject as the user names it; or ""."""
    column = person_column(entries)
    return {entry.id: entry.subject or entry.labels.get(column, "") for entry in entries}


def group_subjects(entries: Sequence[Entry]) -> dict[str, str]:
    """Each id's subject, named by the first id among that subject's scans.

    Scans belong together if they have the same content, features or named subject. PatientID joins
    them too, except where the user's table puts its scans under different subjects.
    """
    subject = named_subjects(entries)
    named: dict[str, set[str]] = {}
    for entry in entries:
        if subject[entry.id]:
            named.setdefault(entry.patient, set()).add(subject[entry.id])
    unusable = shared_placeholders(entries) | {key for key in named if len(named[key]) > 1}
    leader = {entry.id: entry.id for entry in entries}

    def root(scan: str) -> str:
        while leader[scan] != scan:
            scan = leader[scan]
        return scan

    first_with: dict[tuple[int, str], str] = {}
    for entry in entries:
        patient = "" if entry.patient in unusable else entry.patient
        features = entry.slot.checksum if entry.slot else ""
        for mark in enumerate((subject[entry.id], patient, entry.fingerprint, features)):
            if mark[1]:
                low, high = sorted((root(entry.id), root(first_with.setdefault(mark, entry.id))))
                leader[high] = low
    return {entry.id: root(entry.id) for entry in entries}
