"""Files that let other programs use a scan's alignment to the template."""

from collections.abc import Iterable
from pathlib import Path

from engine.brain.align.normalisation import Normalised
from engine.brain.align.template import FILE_GRID
from engine.errors import InputError
from engine.files import check_output, whole_file
from engine.registration.imaging import moved, resample
from engine.scans.volume import Volume
from engine.scans.write import write_volume

# ITK's text format under its two names, and the binary one that ANTs writes.
TRANSFORM_SUFFIXES = (".tfm", ".txt", ".mat")


def check_transform_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name that `write_transform` would refuse. Call before long work."""
    check_output(path, inputs)
    if path.suffix not in TRANSFORM_SUFFIXES:
        raise InputError(f"{path.name} names no ITK transform. End it in .tfm, .txt or .mat.")


def write_transform(path: Path, brain: Normalised, inputs: Iterable[Path] = ()) -> None:
    """Write the affine that takes the template's points to the patient's, as ITK resamples by."""
    import SimpleITK as sitk

    inputs = tuple(inputs)
    check_transform_output(path, inputs)
    matrix, shift = brain.affine[:3, :3].ravel().tolist(), brain.affine[:3, 3].tolist()
    with whole_file(path, inputs) as draft:
        try:
            sitk.WriteTransform(sitk.AffineTransform(matrix, shift), str(draft))
        except RuntimeError as error:
            raise OSError("the transform writer failed") from error


def write_aligned(
    path: Path,
    volume: Volume,
    brain: Normalised,
    inputs: Iterable[Path] = (),
    *,
    edited: bool = False,
) -> None:
    """Write the stripped and corrected scan on the template's 1 mm grid, in MNI space."""
    voxels = resample(brain.native(volume), volume.grid, moved(FILE_GRID, brain.affine))
    aligned = Volume(voxels, FILE_GRID, volume.acquisition, synthetic=volume.synthetic)
    write_volume(path, voxels, aligned, inputs, edited=edited)
