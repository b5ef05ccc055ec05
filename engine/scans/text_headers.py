"""NRRD and MetaImage: a few lines of text, and then raw voxels.

ITK's readers take a cut-off compressed MetaImage for whole, and cannot read inside an archive.
"""

import math
import re
from collections.abc import Mapping
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.errors import ScanError
from engine.scans.formats import spatial_shape, volume_suffix
from engine.scans.geometry import XYZ_TO_ZYX, check_grid
from engine.scans.notes import NO_ORIENTATION, NOTE_KEY, outline_from, with_unknown_sides
from engine.scans.raw import Packing, RawReader
from engine.scans.series import Outline
from engine.scans.sources import Opener, Source, reading
from engine.scans.volume import Grid

MAX_HEADER_BYTES = 2**24
C_TYPES = {"char": "1", "short": "2", "int": "4", "long": "4", "longlong": "8"}
# The signs that take each of NRRD's anatomical spaces to LPS.
NRRD_SPACES = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1), "LAS": (1, -1, 1)}
NRRD_PACKINGS: dict[str, Packing] = {"raw": "plain", "gzip": "gzip", "gz": "gzip"}
MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001}

Fields = Mapping[str, str]


class Described(NamedTuple):
    size_xyz: list[int]
    # One row for each axis: the step in LPS from a voxel to the next.
    steps_mm: NDArray[np.float64]
    origin_mm: list[float]
    is_oriented: bool
    dtype: str
    packing: Packing | None
    data_file: str
    # Bytes before the voxels; -1 if they are the last in the file.
    skip: int


def describe(opener: Opener, source: Source) -> tuple[Outline, RawReader]:
    is_nrrd = volume_suffix(source.name) in (".nrrd", ".nhdr")
    with reading(source.name), opener.open(source) as file:
        fields = _fields(file, is_nrrd)
        found = (_nrrd if is_nrrd else _meta_image)(fields)
        shape = spatial_shape(found.size_xyz, source.name)
        if found.packing is None or re.search(r"^LIST\b|%\d*d", found.data_file):
            raise ScanError(
                f"{source.name} keeps its voxels as text, in bzip2 or in several files. "
                "Save it as one raw or gzip file, or as NIfTI."
            )
        affine = np.eye(4)
        steps_mm = found.steps_mm[:3, :3]
        affine[: steps_mm.shape[1], : len(steps_mm)] = steps_mm.T
        if len(steps_mm) == 2:
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / np.linalg.norm(normal)
        affine[:3, 3] = [*found.origin_mm, 0, 0, 0][:3]
        grid = Grid(shape, affine @ XYZ_TO_ZYX)
        check_grid(grid, source.name)
        outline = outline_from(grid, fields.get(NOTE_KEY, "").replace("\\\\", "\\"))
        sources = (source, source.beside(found.data_file)) if found.data_file else (source,)
        start, skip = 0 if found.data_file else file.tell(), found.skip
        size_bytes = math.prod(shape) * np.dtype(found.dtype).itemsize
    if skip == -1 and found.packing == "plain":
        with reading(sources[-1].name):
            skip = opener.size(sources[-1]) - start - size_bytes
    reader = RawReader(sources, skip, found.dtype, shape[0], start=start, packing=found.packing)
    return outline if found.is_oriented else with_unknown_sides(outline, NO_ORIENTATION), reader


def _fields(file: BinaryIO, is_nrrd: bool) -> Fields:
    """The header's values, by keys in lower case without spaces. Leaves `file` at its end."""
    fields: dict[str, str] = {}
    while "elementdatafile" not in fields and file.tell() < MAX_HEADER_BYTES:
        raw = file.readline(MAX_HEADER_BYTES)
        line = raw.decode(errors="surrogateescape").strip()
        if not raw or (is_nrrd and not line):
            break
        key, *value = re.split(":=?" if is_nrrd else "=", line, maxsplit=1)
        if value:
            fields[key.lower().replace(" ", "")] = value[0].strip()
    return fields


def _floats(text: str) -> list[float]:
    return [float(part) for part in re.findall(r"[^\s(),]+", text)]


def _dtype(name: str, is_big_endian: bool) -> str:
    """From any of the spellings: MET_USHORT, unsigned short int, uint16_t."""
    name = re.sub(r"^met_|_t$|(?<=short) int|(?<=long) int|\bsigned|[ _]", "", name.lower())
    code = {"float": "f4", "double": "f8"}.get(name)
    if code is None:
        base = name.removeprefix("unsigned").removeprefix("u")
        size = C_TYPES.get(base) or int(base.removeprefix("int")) // 8
        code = f"{'i' if base == name else 'u'}{size}"
    return np.dtype((">" if is_big_endian else "<") + code).str


def _nrrd(fields: Fields) -> Described:
    sizes = [int(size) for size in fields["sizes"].split()]
    space = fields.get("space", "").removesuffix("-time").upper()
    signs = NRRD_SPACES.get(
        "".join(word[:1] for word in space.split("-")) if "-" in space else space
    )
    if directions := re.findall(r"\(.*?\)|none", fields.get("spacedirections", "")):
        axes = sorted(zip(directions, sizes, strict=True), key=lambda axis: axis[0] == "none")
        sizes = [size for _, size in axes]
        steps = np.array([_floats(step) for step, _ in axes if step != "none"])
        sizes[len(steps) : len(steps)] = [1] * (3 - len(steps))
    else:
        steps = np.diag(np.nan_to_num(_floats(fields.get("spacings", "1 1 1")), nan=1))
    unit = fields.get("spaceunits", "").replace('"', " ").split()
    to_mm = np.multiply(signs or (1, 1, 1), MM_PER_UNIT.get(unit[0], 1.0) if unit else 1.0)
    origin = _floats(fields.get("spaceorigin", ""))[:3]
    return Described(
        sizes,
        steps[:, :3] * to_mm[: steps.shape[1]],
        np.multiply(origin, to_mm[: len(origin)]).tolist(),
        is_oriented=bool(signs and directions),
        dtype=_dtype(fields["type"], fields.get("endian") == "big"),
        packing=None
        if int(fields.get("lineskip", 0))
        else NRRD_PACKINGS.get(fields["encoding"].lower()),
        data_file=fields.get("datafile", ""),
        skip=int(fields.get("byteskip", 0)),
    )


def _meta_image(fields: Fields) -> Described:
    def first(*keys: str) -> str:
        return next((fields[key] for key in keys if key in fields), "")

    def is_true(*keys: str) -> bool:
        return first(*keys).lower().startswith(("t", "1"))

    sizes = [int(size) for size in fields["dimsize"].split()]
    count = len(sizes[:4])
    matrix = _floats(first("transformmatrix", "orientation", "rotation"))
    directions = np.reshape(matrix, (len(sizes), len(sizes))) if matrix else np.eye(count)
    spacing = _floats(first("elementspacing", "elementsize")) or [1.0] * count
    packing: Packing = "zlib" if is_true("compresseddata") else "plain"
    data_file = fields["elementdatafile"]
    is_big_endian = is_true("binarydatabyteordermsb", "elementbyteordermsb")
    return Described(
        [*sizes, 1, 1, int(fields.get("elementnumberofchannels", 1))],
        directions * np.array(spacing)[:, np.newaxis],
        _floats(first("offset", "position", "origin")),
        is_oriented=bool(matrix),
        dtype=_dtype(fields["elementtype"], is_big_endian),
        packing=packing if is_true("binarydata") or "binarydata" not in fields else None,
        data_file="" if data_file.upper() == "LOCAL" else data_file,
        skip=int(fields.get("headersize", 0)),
    )
