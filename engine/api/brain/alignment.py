"""Saving how an analysed T1 was stripped and aligned, for `measure` and the window."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from engine.api.examining import LocatedScan
from engine.compute.progress import Progress, silent
from engine.method import Arrays
from engine.scans.volume import Volume

AlignmentPart = Literal["mask", "aligned", "transform"]


def save_alignment(
    part: AlignmentPart,
    path: Path,
    volume: Volume,
    arrays: Arrays,
    inputs: Sequence[Path] = (),
    progress: Progress = silent,
    *,
    edited: LocatedScan | None = None,
) -> None:
    """Write the brain mask, the aligned brain or the transform, from a signature's `arrays`.

    Where those rest on an edit, `edited` is the scan with that mask, which is written as drawn.
    """
    from engine.brain.align import export
    from engine.brain.align.normalisation import Normalised
    from engine.scans.write import write_volume

    brain = Normalised.from_arrays(arrays)
    if part == "mask":
        drawn = edited.mask_labels() if edited else None
        inside = brain.native_mask(volume) if drawn is None else drawn > 0
        write_volume(path, inside, volume, inputs, edited=bool(edited))
    elif part == "aligned":
        export.write_aligned(path, volume, brain, inputs, edited=bool(edited))
    else:
        export.write_transform(path, brain, inputs)
