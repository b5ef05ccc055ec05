"""NIfTI, Analyze and MGH: nibabel reads the header, and the voxels are streamed into place."""

import io
import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from nibabel.freesurfer.mghformat import MGHHeader
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from engine.errors import ScanError
from engine.scans.geometry import RAS_TO_LPS, XYZ_TO_ZYX, check_grid, is_plausible, same_grid
from engine.scans.series import Outline, Reader
from engine.scans.sources import Opener, SourceFile, cut_short, reading
from engine.scans.volume import Grid, TwoForms, not_measurable
from engine.scans.volume_files.formats import spatial_shape
from engine.scans.volume_files.notes import (
    NO_ORIENTATION,
    NOTE_KEY,
    outline_from,
    with_unknown_sides,
    with_unknown_spacing,
)
from engine.scans.volume_files.raw import RawReader, inflated

MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIFTI_UNITS_METER and NIFTI_UNITS_MICRON
SCANNER_SPACE = 1  # NIFTI_XFORM_SCANNER_ANAT
MAX_EXTENSION_BYTES = 2**24
BIDS_WEIGHTING = re.compile(r"[_-](?:(T1|T2)w|(FLAIR))\.", re.IGNORECASE)
BIDS_PART = re.compile(r"_part-(phase|real|imag)_")


def describe(opener: Opener, source: SourceFile) -> tuple[Outline, Reader]:
    is_mgh = source.name.lower().endswith((".mgz", ".mgh"))
    with reading(source.name), inflated(opener, source) as stream:
        outline, reader = (_mgh if is_mgh else _nifti)(stream, source)
    reader.check_size(opener, outline.file_grid)
    if named := BIDS_WEIGHTING.search(source.name):
        weighting = (named[1] or named[2]).upper()
        acquisition = replace(outline.acquisition, modality="MR", weighting=weighting)
        outline = replace(outline, acquisition=acquisition)
    if part := BIDS_PART.search(source.name):
        name = f"{part[1].replace('imag', 'imaginary')} image"
        acquisition = replace(outline.acquisition, content=name, obstacle=not_measurable(name))
        outline = replace(outline, acquisition=replace(acquisition, weighting=""))
    return outline, reader


def _mgh(stream: io.BufferedIOBase, source: SourceFile) -> tuple[Outline, RawReader]:
    block = stream.read(MGHHeader.template_dtype.itemsize)
    header: Any = MGHHeader(block, check=False)
    shape = spatial_shape(header["dims"].tolist(), source.name)
    grid = Grid(shape, RAS_TO_LPS @ header.get_affine() @ XYZ_TO_ZYX)
    check_grid(grid, source.name)
    outline = outline_from(grid, "")
    # nibabel puts in a default orientation and sets this flag, so it is read from the bytes.
    if not np.frombuffer(block, MGHHeader.template_dtype)["goodRASFlag"][0]:
        outline = with_unknown_sides(outline, NO_ORIENTATION)
    dtype = header.get_data_dtype().str
    return outline, RawReader((source,), header.get_data_offset(), dtype, shape[0])


def _nifti(stream: io.BufferedIOBase, source: SourceFile) -> tuple[Outline, RawReader]:
    header = _header(stream, source.name)
    shape = spatial_shape(header.get_data_shape(), source.name)
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf":
        raise ScanError(
            f"{source.name} holds colours or complex numbers. Export it in grey values."
        )
    is_sized = all(header["pixdim"][3 - axis] for axis in range(3) if shape[axis] > 1)
    grid, doubt = _placement(header, shape)
    check_grid(grid, source.name)

    sources: tuple[SourceFile, ...] = (source,)
    offset, note = int(header["vox_offset"]), ""
    if source.name.lower().endswith(".hdr"):
        sources += (source.beside(source.name[:-3] + ("IMG" if source.name[-1] == "R" else "img")),)
    else:
        offset = max(offset, header.single_vox_offset)
        note = _note(stream, header, offset)
    outline = outline_from(grid, note)
    if doubt == NO_ORIENTATION and not is_sized:
        outline = with_unknown_spacing(outline)
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if slope == 0 or not math.isfinite(slope):
        slope, intercept = 1.0, 0.0
    intercept = intercept if math.isfinite(intercept) else 0.0
    reader = RawReader(sources, offset, dtype.str, shape[0], slope, intercept)
    return with_unknown_sides(outline, doubt) if doubt else outline, reader


def _header(stream: io.BufferedIOBase, name: str) -> Any:
    start = stream.read(4)
    kinds: tuple[Any, ...] = (Nifti1Header, Nifti2Header)
    for kind in kinds:
        for order, code in (("little", "<"), ("big", ">")):
            if start == kind.sizeof_hdr.to_bytes(4, order):
                block = start + stream.read(kind.sizeof_hdr - 4)
                if len(block) < kind.sizeof_hdr:
                    raise cut_short(name)
                return kind(block, code, check=False)
    raise ScanError(f"{name} is not a NIfTI file, or is damaged. Copy or export it again.")


def _note(stream: io.BufferedIOBase, header: Any, data_offset: int) -> str:
    """The extensions from our note on. Other programs' need not be well formed."""
    size = data_offset - header.single_vox_offset
    if not 0 < size <= MAX_EXTENSION_BYTES or stream.read(4)[0] == 0:
        return ""
    block = stream.read(size)
    start = f'{{"{NOTE_KEY}"'.encode()
    if start not in block:
        return ""
    return block[block.index(start) :].decode("latin-1")


def _placement(header: Any, shape: tuple[int, int, int]) -> tuple[Grid, str]:
    """Return where the voxels lie, and why the sides are in doubt if they are.

    Of two forms that differ, the one in scanner space counts: the other comes from a registration,
    which may have scaled the patient.
    """
    # The standard reads any handedness but -1 as 1. Unused axes often have a size of 0.
    sizes = np.abs(np.nan_to_num(header["pixdim"][1:4]))
    sizes[sizes == 0] = 1
    header["pixdim"][:4] = (-1 if header["pixdim"][0] < 0 else 1, *sizes)
    forms = []
    if header["magic"].item().startswith(b"n"):  # Analyze has other fields in these places.
        if header["sform_code"] > 0:
            forms.append(header.get_sform())
        length = sum(float(header[f"quatern_{part}"]) ** 2 for part in "bcd")
        if header["qform_code"] > 0 and length < 1.001:
            for part in "bcd":  # Rounding can leave the quaternion longer than nibabel accepts.
                header[f"quatern_{part}"] /= max(1.0, math.sqrt(length))
            forms.append(header.get_qform())
    to_mm = np.diag([MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)] * 3 + [1.0])
    grids = [Grid(shape, to_mm @ RAS_TO_LPS @ form @ XYZ_TO_ZYX) for form in forms]
    grids = [grid for grid in grids if is_plausible(grid.affine)]
    if not grids:
        # The order of DICOM slices, which is also what ITK's viewers assume.
        return Grid(shape, to_mm @ np.diag([*sizes, 1.0]) @ XYZ_TO_ZYX), NO_ORIENTATION
    sform, qform = grids[0].affine, grids[-1].affine
    between = sform[:3, :3] @ np.linalg.inv(qform[:3, :3])
    doubt = ""
    if np.linalg.det(between) < 0 or between[0, 0] <= 0:
        doubt = "The file states two orientations that disagree (qform and sform)"
    elif same_grid(grids[0], grids[-1]):
        return grids[0], ""
    codes = int(header["qform_code"]), int(header["sform_code"])
    used = qform if codes[0] == SCANNER_SPACE != codes[1] else sform
    back = np.linalg.inv(used)
    return Grid(shape, used, TwoForms(*codes, qform @ back, sform @ back)), doubt
