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
from engine.scans.volume_files.notes import NOTE_KEY, description_of, note_of

WRITTEN_SUFFIXES = (".nii.gz", ".nii", ".nrrd")
# A qform cannot hold a shear, and ITK's programs open no sheared file without one. It is left out
# where it would mislead them by more than this.
MAX_QFORM_DRIFT_VOXELS = 1.0
LAST_FORM_CODE = 5


def check_volume_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name that `write_volume` would refuse. Call before long work."""
    check_output(path, inputs)
    if volume_suffix(path.name) not in WRITTEN_SUFFIXES:
        raise InputError(f"{path.name} names no format. End it in .nii.gz, .nii or .nrrd.")


def write_volume(
    path: Path,
    voxels: NDArray[Any],
    like: Volume,
    inputs: Iterable[Path] = (),
    *,
    edited: bool = False,
) -> None:
    """Write `voxels`, which lie on `like.grid`, in the axis order of the file `like` came from.

    A NIfTI may hold vectors, as [LPS axis, z, y, x]. The header tells of an `edited` mask.
    """
    if voxels.shape[-3:] != tuple(like.grid.shape):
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
        write(draft, voxels, like.file_grid or like.grid, like, description_of(like, edited=edited))


def _write_nifti(
    path: Path, voxels: NDArray[Any], grid: Grid, like: Volume, description: str
) -> None:
    from isal import igzip
    from nibabel.nifti1 import Nifti1Extension, Nifti1Header

    affine = RAS_TO_LPS @ grid.affine @ XYZ_TO_ZYX
    header: Any = Nifti1Header()
    header.set_data_shape(grid.shape[::-1])
    if voxels.ndim == 4:
        # As ITK writes a displacement field. Under this intent it reads the vectors as LPS.
        header.set_data_shape((*grid.shape[::-1], 1, len(voxels)))
        header.set_intent("vector")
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
    if (drift @ grid.shape[::-1]).max() > MAX_QFORM_DRIFT_VOXELS:
        header["qform_code"] = 0
    if forms := grid.forms:
        # Some programs follow the one and some the other, so both are kept as the scan had them.
        for form, space, code in (
            (header.set_qform, forms.to_qform, forms.qform_code),
            (header.set_sform, forms.to_sform, forms.sform_code),
        ):
            form(RAS_TO_LPS @ space @ grid.affine @ XYZ_TO_ZYX, code=min(code, LAST_FORM_CODE))
    header["descrip"] = description
    header.extensions.append(Nifti1Extension("comment", note_of(like).encode()))
    with path.open("wb") as file:
        # Without a name or a time in it, the same voxels always give the same bytes.
        is_gzip = path.suffix.lower() == ".gz"
        with igzip.IGzipFile("", "wb", fileobj=file, mtime=0) if is_gzip else file as stream:
            header.write_to(stream)
            for index in np.ndindex(voxels.shape[:-2]):
                stream.write(voxels[index].astype(header.get_data_dtype(), copy=False).tobytes())


def _write_nrrd(
    path: Path, voxels: NDArray[Any], grid: Grid, like: Volume, description: str
) -> None:
    from isal import igzip

    note = note_of(like).replace("\\", "\\\\")
    fields = f"content: {description}", f"{NOTE_KEY}:={note}"
    with path.open("wb") as file:
        file.write(nrrd_header(voxels.dtype, grid, like.sides_known, *fields))
        with igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as stream:
            for plane in voxels:
                stream.write(plane.astype(voxels.dtype.newbyteorder("<"), copy=False).tobytes())


def nrrd_header(dtype: np.dtype[Any], grid: Grid, sides_known: bool, *fields: str) -> bytes:
    """Return what precedes gzipped voxels. SimpleITK would call every space LPS."""
    *axes, origin = (
        f"({','.join(map(repr, column))})" for column in (grid.affine @ XYZ_TO_ZYX)[:3].T.tolist()
    )
    header = [
        "NRRD0004",
        f"type: {'float' if dtype.kind == 'f' else dtype.name}",
        "dimension: 3",
        "space: left-posterior-superior" if sides_known else "space dimension: 3",
        f"sizes: {' '.join(map(str, grid.shape[::-1]))}",
        f"space directions: {' '.join(axes)}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: gzip",
        f"space origin: {origin}",
    ]
    return "\n".join([*header, *fields, "\n"]).encode()
