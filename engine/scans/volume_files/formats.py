"""The formats that keep a whole volume in one file, and what they have in common."""

import math
from collections.abc import Sequence

from engine.errors import ScanError
from engine.scans.limits import check_shape

NIBABEL_SUFFIXES = (".nii.gz", ".nii", ".hdr", ".mgz", ".mgh")
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")


def volume_suffix(name: str) -> str:
    """The ending that marks a volume file, in lower case, or "" for any other file."""
    lower = name.lower()
    return next((end for end in NIBABEL_SUFFIXES + ITK_SUFFIXES if lower.endswith(end)), "")


def scan_name(name: str) -> str:
    """A file or folder name without the ending of its format."""
    suffix = volume_suffix(name) or (".zip" if name.lower().endswith(".zip") else "")
    return name[: len(name) - len(suffix)] or name


def spatial_shape(size_xyz: Sequence[int], name: str) -> tuple[int, int, int]:
    """The shape (z, y, x) of an image, which must be one slice or one volume."""
    columns, rows, depth, *others = (*map(int, size_xyz), 1, 1, 1)
    check_shape((columns, rows, depth), name)
    if (count := math.prod(max(1, length) for length in others)) > 1:
        raise ScanError(
            f"{name} is 4-D: it holds {count} volumes (time points, echoes or channels). "
            "Save the one that you want as a 3-D file."
        )
    return depth, rows, columns
