"""Saving how an analysed T1 was stripped and aligned. `measure` does the same for a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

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
) -> None:
    """Write the brain mask, the aligned brain or the transform, from a signature's `arrays`."""
    from engine.brain.align import export
    from engine.brain.align.normalisation import Normalised
    from engine.scans.write import write_volume

    brain = Normalised.from_arrays(arrays)
    if part == "mask":
        write_volume(path, brain.native_mask(volume), volume, inputs)
    elif part == "aligned":
        export.write_aligned(path, volume, brain, inputs)
    else:
        export.write_transform(path, brain, inputs)
