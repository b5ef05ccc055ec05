"""The segments of a .seg.nrrd from 3D Slicer, which keeps those that overlap in layers."""

from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from engine.scans.geometry import XYZ_TO_ZYX, check_grid, resample
from engine.scans.limits import check_shape
from engine.scans.structures.structure import MaskStructure
from engine.scans.volume import Grid


def slicer_structures(path: Path) -> list[MaskStructure] | None:
    """Return the segments that the header names, or None for an NRRD that names none."""
    file: Any = sitk.ImageFileReader()
    file.SetImageIO("NrrdImageIO")
    file.SetFileName(str(path))
    file.ReadImageInformation()
    fields = {key: file.GetMetaData(key) for key in file.GetMetaDataKeys()}
    segments = list(takewhile(lambda n: f"Segment{n}_Name" in fields, count()))
    if not segments:
        return None
    (columns, rows, depth), layers = file.GetSize(), file.GetNumberOfComponents()
    check_shape((columns, rows, depth, layers), path.name)
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(file.GetDirection(), (3, 3)) * file.GetSpacing()
    affine[:3, 3] = file.GetOrigin()
    grid = Grid((depth, rows, columns), affine @ XYZ_TO_ZYX)
    check_grid(grid, path.name)

    @cache
    def voxels() -> NDArray[Any]:
        return np.reshape(sitk.GetArrayFromImage(file.Execute()), (*grid.shape, layers))

    def segment_on(n: int, onto: Grid) -> NDArray[np.bool_]:
        # Before Slicer 4.11, each segment was the ones of a layer of its own.
        layer = voxels()[..., int(fields.get(f"Segment{n}_Layer", n))]
        marked = layer == int(fields.get(f"Segment{n}_LabelValue", 1))
        return resample(marked.view(np.uint8), grid, onto).view(bool)

    return [MaskStructure(fields[f"Segment{n}_Name"], partial(segment_on, n)) for n in segments]
