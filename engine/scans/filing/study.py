"""The scan's own tags, and what every object that joins its study shares."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydicom import Dataset, dcmread
from pydicom.uid import generate_uid

from engine import __version__
from engine.errors import ScanError
from engine.scans.sources import Opener, SourceFile, reading

MAKER = "Kinscan"
# Required but allowed to be empty. Anonymisers often delete them all the same.
MAY_BE_EMPTY = (
    "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID "
    "AccessionNumber ReferringPhysicianName"
)


def source_tags(sources: tuple[SourceFile, ...]) -> list[Dataset]:
    """Read the headers of a scan's files."""
    images: list[Dataset] = []
    with Opener() as opener:
        for source in sources:
            with reading(source.name), opener.open(source) as file:
                image = dcmread(file, stop_before_pixels=True, force=True)
            for keyword in MAY_BE_EMPTY.split():
                setattr(image, keyword, image.get(keyword) or "")
            images.append(image)
    return images


def new_series(number: int, description: str) -> dict[str, Any]:
    """Return highdicom's arguments for an object of Kinscan's in a series of its own."""
    return {
        "series_instance_uid": generate_uid(prefix=None),
        "sop_instance_uid": generate_uid(prefix=None),
        "series_number": number,
        "instance_number": 1,
        "series_description": f"{MAKER} {description} (research use only)",
        "manufacturer": MAKER,
        "manufacturer_model_name": MAKER,
        "software_versions": __version__,
        "device_serial_number": "0",
        "specific_character_set": "ISO_IR 192",
    }


@contextmanager
def building(what: str) -> Iterator[None]:
    """Keep highdicom's remarks and errors from the user, since they quote the patient's details."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ScanError(
                f"No {what} can be made for this scan: its tags on the patient, study or slice "
                "positions are missing or break the standard. Export the series again."
            ) from error
