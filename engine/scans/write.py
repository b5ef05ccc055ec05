"""Volumes, masks and heat maps to NIfTI or NRRD, so that they lie right on the original."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError
from engine.files import check_output, whole_file
from engine.scans.geometry import RAS_TO_LPS, XYZ_TO_ZYX, file_order_view
from engine.scans.volume import Grid, Volume
from engine.scans.volume_files.formats import volume_suffix
from engine.scans.volume_files.notes import NOTE_KEY, SYNTHETIC_MARK, note_of

WRITTEN_SUFFIXES = (".nii.gz", ".nii", ".nrrd")
# A qform cannot hold a shear, and ITK's programs open no sheared file without one. It is left out
# where it would mislead them by more than this.
MAX_QFORM_DRIFT_VOXELS = 1.0


def check_volume_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name that `write_volume` would refuse. Call before long work."""
    check_output(path, inputs)
    if volume_suffix(path.name) not in WRITTEN_SUFFIXES:
        raise InputError(f"{path.name} names no format. End it in .nii.gz, .nii or .nrrd.")


def write_volume(
    path: Path, voxels: NDArray[Any], like: Volume, inputs: Iterable[Path] = ()
) -> None:
    """Write `voxels`, which lie on `like.grid`, in the axis order of the file `like` came from."""
    if voxels.shape != tuple(like.grid.shape):
        raise ValueError(f"Voxels of shape {voxels.shape} do not lie on a {like.grid.shape} grid.")
    inputs = tuple(inputs)
    check_volume_output(path, inputs)
    if voxels.dtype == np.bool_:
        voxels = voxels.view(np.uint8)
    elif voxels.dtype.itemsize == 8 or voxels.dtype == np.float16:  # Few programs read these.
        voxels = voxels.astype(np.float32 if voxels.dtype.kind == "f" else np.int32)
    if like.file_grid is not None:
        voxels = file_order_view(voxels, like.file_grid)
    write = _write_nrrd if volume_suffix(path.name) == ".nrrd" else _write_nifti
    with whole_file(path, inputs) as draft:
        write(draft, voxels, like.file_grid or like.grid, like)


def _write_nifti(path: Path, voxels: NDArray[Any], grid: Grid, like: Volume) -> None:
    from isal import igzip
    from nibabel.nifti1 import Nifti1Extension, Nifti1Header

    affine = RAS_TO_LPS @ grid.affine @ XYZ_TO_ZYX
    header: Any = Nifti1Header()
    header.set_data_shape(voxels.shape[::-1])
    header.set_data_dtype(voxels.dtype)
    header.set_slope_inter(1, 0)
    header.set_xyzt_units("mm")
    # A scan that came without an orientation must not leave with one that other programs trust.
    is_placed = like.sides_known or not np.allclose(
        grid.affine, Grid.upright(grid.shape, grid.spacing_mm).affine
    )
    header.set_qform(affine, code="scanner" if is_placed else "unknown")
    header.set_sform(affine, code="scanner" if is_placed else "unknown")
    drift = np.abs(np.linalg.inv(affine) @ header.get_qform() - np.eye(4))[:3, :3]
    if (drift @ voxels.shape[::-1]).max() > MAX_QFORM_DRIFT_VOXELS:
        header["qform_code"] = 0
    header["descrip"] = SYNTHETIC_MARK if like.synthetic else "Kinscan"
    header.extensions.append(Nifti1Extension("comment", note_of(like).encode()))
    with path.open("wb") as file:
        # Without a name or a time in it, the same voxels always give the same bytes.
        is_gzip = path.suffix.lower() == ".gz"
        with igzip.IGzipFile("", "wb", fileobj=file, mtime=0) if is_gzip else file as stream:
            header.write_to(stream)
            for plane in voxels:
                stream.write(plane.astype(header.get_data_dtype(), copy=False).tobytes())


def _write_nrrd(path: Path, voxels: NDArray[Any], grid: Grid, like: Volume) -> None:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(np.ascontiguousarray(voxels))
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    image.SetDirection((grid.affine[:3, :3] / grid.spacing_mm)[:, ::-1].ravel().tolist())
    image.SetMetaData(NOTE_KEY, note_of(like))
    try:
        sitk.WriteImage(image, str(path), True, 1, imageIO="NrrdImageIO")
    except RuntimeError as error:
        raise OSError("the NRRD writer failed") from error
