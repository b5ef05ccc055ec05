"""What NIfTI and NRRD have no field for travels in a note in the header of files that we write."""

import json
from dataclasses import asdict, replace
from typing import Any, TypeVar, get_args

from engine.scans.geometry import upright_grid
from engine.scans.series import Outline
from engine.scans.volume import Acquisition, Grid, Sampling, Volume, sampling_of

NOTE_KEY = "kinscan"
NO_ORIENTATION = "The file does not say how the patient lay"
NO_SPACING = (
    "The file does not state the size of its voxels, so it can be viewed but gets no volume or "
    "other figure. Export it again with its spacing."
)
SYNTHETIC_MARK = "SYNTHETIC: made by Kinscan, shows no person"
EDITED_MARK = "made with a mask edited by hand"

Value = TypeVar("Value")


def description_of(volume: Volume, *, edited: bool) -> str:
    """The line that other programs show of a file. NIfTI has room for 79 characters."""
    origin = SYNTHETIC_MARK if volume.synthetic else "Kinscan"
    return f"{origin}; {EDITED_MARK}" if edited else origin


def note_of(volume: Volume) -> str:
    facts = {
        **asdict(volume.acquisition),
        "shape": [int(length) for length in volume.grid.shape],
        "sampling": volume.sampling,
        "missing_slices": [int(index) for index in volume.missing_slices],
        "has_large_gap": bool(volume.has_large_gap),
        "sides_known": bool(volume.sides_known),
        "synthetic": bool(volume.synthetic),
        "warnings": volume.warnings,
    }
    return json.dumps({NOTE_KEY: facts}, default=float)


def outline_from(file_grid: Grid, note: str) -> Outline:
    """The outline of a volume file. Its `note` may be empty, and raises if it is damaged."""
    facts: Any = json.JSONDecoder().raw_decode(note)[0][NOTE_KEY] if note else {}

    def fact(key: str, kind: type[Value]) -> Value | None:
        value = facts.get(key)
        value = float(value) if kind is float and isinstance(value, int) else value
        return value if isinstance(value, kind) else None

    obstacle = fact("obstacle", str) or ""
    if obstacle == NO_SPACING and (file_grid.spacing_mm != 1).any():
        obstacle = ""  # Another program has put a spacing in, and kept the note.
    acquisition = Acquisition(
        modality=fact("modality", str) or "",
        scanner=fact("scanner", str) or "",
        kernel=fact("kernel", str) or "",
        thickness_mm=fact("thickness_mm", float),
        kvp=fact("kvp", float),
        contrast=fact("contrast", bool),
        weighting=fact("weighting", str) or "",
        burned_in_text=bool(fact("burned_in_text", bool)),
        is_lossy=bool(fact("is_lossy", bool)),
        content=fact("content", str) or "",
        obstacle=obstacle,
    )
    outline = Outline(
        file_grid,
        acquisition,
        sampling_of(file_grid, acquisition.thickness_mm),
        has_large_gap=bool(fact("has_large_gap", bool)),
        sides_known=fact("sides_known", bool) is not False,
        synthetic=bool(fact("synthetic", bool)),
        warnings=tuple(map(str, fact("warnings", list) or ())),
    )
    # Other programs keep the note when they crop or resample, and then it describes other slices.
    shape = upright_grid(file_grid).shape
    if fact("shape", list) != list(shape) or facts.get("sampling") not in get_args(Sampling):
        return outline
    missing = set(fact("missing_slices", list) or ())
    return replace(
        outline,
        sampling="single" if outline.sampling == "single" else facts["sampling"],
        missing_slices=tuple(index for index in range(shape[0]) if index in missing),
    )


def with_unknown_spacing(outline: Outline) -> Outline:
    return replace(outline, acquisition=replace(outline.acquisition, obstacle=NO_SPACING))


def with_unknown_sides(outline: Outline, reason: str) -> Outline:
    warning = f"{reason}, so left and right cannot be vouched for and are not shown."
    warnings = tuple(dict.fromkeys((*outline.warnings, warning)))
    return replace(outline, sides_known=False, warnings=warnings)
