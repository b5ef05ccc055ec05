"""A user's mask, from a label map or from a file of named structures.

A choice of structures travels with the file's path, as in `rs.dcm#Lung_R,Lung_L`, so it can stand
wherever a mask can: in a call, a table or a cohort.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from engine.errors import ScanError
from engine.scans.read import find_series, fingerprint, read_labels
from engine.scans.sources import files_under, reading
from engine.scans.structures.structure import (
    MaskStructure,
    named_structures,
    obvious_structures,
    unclear_choice,
)
from engine.scans.volume import Volume
from engine.scans.volume_files.formats import volume_suffix

ESCAPED = {ord(sign): f"%{ord(sign):02X}" for sign in "%#,/\\:"}


def with_structures(file: Path, names: Sequence[str]) -> Path:
    """Return the mask that is these structures of a file."""
    choice = ",".join(name.translate(ESCAPED) for name in names)
    return file.with_name(f"{file.name}#{choice}") if names else file


def mask_file(mask: Path) -> Path:
    """Return a mask's path without its choice of structures."""
    name = mask.name.rpartition("#")[0]
    return mask.with_name(name) if name and mask.with_name(name).exists() else mask


def structures_in(mask: Path) -> list[MaskStructure] | None:
    """Return all the structures of a mask's file, or None if it is a plain label map."""
    file = _single_file(mask)
    with reading(file.name):
        if volume_suffix(file.name) == ".nrrd":
            from engine.scans.structures.slicer import slicer_structures

            try:
                return slicer_structures(file)
            except RuntimeError:  # The reader of label maps knows more encodings, and says why not.
                return None
        if volume_suffix(file.name) or not file.is_file():
            return None
        from engine.scans.structures.dicom import dicom_structures

        return dicom_structures(file)


def read_mask(mask: Path | Volume, scan: Volume) -> NDArray[Any]:
    """Return a mask on the scan's grid. Structures are numbered from 1, in the order of choice."""
    if isinstance(mask, Volume):
        return read_labels(mask, scan.grid)
    name, wanted, structures = mask_file(mask).name, _choice(mask), structures_in(mask)
    if structures is None and wanted:
        raise ScanError(f"{name} names no structures, so none can be chosen. Give it as it is.")
    if structures is None:
        return read_labels(mask, scan.grid)
    if not structures:
        raise ScanError(f"{name} holds no closed contour or segment. Export it again.")
    names = [structure.name for structure in structures]
    places = named_structures(names, wanted, name) if wanted else obvious_structures(names)
    if not places and _is_label_map(mask):
        return read_labels(mask, scan.grid)
    if not places:
        raise unclear_choice(f"It is not clear which structures of {name} are the mask.", names)
    return _labels_of([structures[place] for place in places], scan, name)


def mask_fingerprint(mask: Path) -> str:
    """Return a hash of a mask's content and of its choice of structures."""
    file = _single_file(mask)
    if not _choice(mask) and (_is_label_map(mask) or structures_in(mask) is None):
        return fingerprint(find_series(mask))
    with reading(file.name):
        return xxh3_128(file.read_bytes() + ascii(_choice(mask)).encode()).hexdigest()


def _labels_of(structures: Sequence[MaskStructure], scan: Volume, name: str) -> NDArray[Any]:
    frames = {scan.frame_of_reference, *(each.frame_of_reference for each in structures)} - {""}
    if len(frames) > 1:
        raise ScanError(
            f"{name} was drawn on another scan: its frame of reference is not this one’s. "
            "Give this scan’s own structures, or open the scan that they belong to."
        )
    if not scan.sides_known:
        raise ScanError(
            f"The scan does not say how it lies in the patient, so the structures of {name} "
            "cannot be placed on it. Open the original scan."
        )
    labels = np.zeros(scan.grid.shape, np.uint8 if len(structures) < 256 else np.int16)
    for label, structure in enumerate(structures, 1):
        with reading(name):
            labels[structure.voxels_on(scan.grid)] = label
    if not labels.any():
        raise ScanError(
            f"The chosen structures of {name} are empty or lie outside the scan. "
            "Check that the file belongs to this scan."
        )
    return labels


def _choice(mask: Path) -> list[str]:
    names = mask.name[len(mask_file(mask).name) + 1 :].split(",")
    return [unquote(name.strip()) for name in names if name.strip()]


def _single_file(mask: Path) -> Path:
    """Return the mask's file. Archives export a structure set as a folder with one file in it."""
    file = mask_file(mask)
    return within[0] if file.is_dir() and len(within := files_under(file)) == 1 else file


def _is_label_map(mask: Path) -> bool:
    """Whether it is a volume file of one layer, whose labels serve whatever they are called."""
    if not volume_suffix(mask.name):
        return False
    try:
        return bool(find_series(mask))
    except ScanError:
        return False
