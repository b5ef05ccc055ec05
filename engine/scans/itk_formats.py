"""NRRD and MetaImage, through SimpleITK."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from engine.progress import Progress
from engine.scans.formats import spatial_shape, volume_suffix
from engine.scans.geometry import XYZ_TO_ZYX, check_grid
from engine.scans.notes import NOTE_KEY, outline_from
from engine.scans.series import Outline
from engine.scans.sources import Opener, Source, reading
from engine.scans.values import rescale_into
from engine.scans.volume import Grid


@dataclass(frozen=True)
class ItkReader:
    sources: tuple[Source, ...]

    def read_into(self, out: NDArray[Any], start: int, progress: Progress) -> None:
        progress("Reading the scan", 0.0)
        source = self.sources[0]
        with reading(source.name), Opener() as opener, _file_reader(opener, source) as reader:
            image = reader.Execute()
        stored = sitk.GetArrayViewFromImage(image).reshape(-1, *out.shape[1:])
        for index, plane in enumerate(out):
            rescale_into(plane, stored[start + index])


@contextmanager
def _file_reader(opener: Opener, source: Source) -> Iterator[Any]:
    reader = sitk.ImageFileReader()
    suffix = volume_suffix(source.name)
    reader.SetImageIO("NrrdImageIO" if suffix in (".nrrd", ".nhdr") else "MetaImageIO")
    reader.SetFileName(str(source.path))
    yield reader


def describe(opener: Opener, source: Source) -> tuple[Outline, ItkReader]:
    with reading(source.name), _file_reader(opener, source) as reader:
        reader.ReadImageInformation()
        size = reader.GetSize()
        shape = spatial_shape(size, source.name)
        axes = min(3, len(size))
        direction = np.reshape(reader.GetDirection(), (len(size), len(size)))
        affine = np.eye(4)
        affine[:axes, :axes] = (direction * reader.GetSpacing())[:axes, :axes]
        affine[:axes, 3] = reader.GetOrigin()[:axes]
        grid = Grid(shape, affine @ XYZ_TO_ZYX)
        check_grid(grid, source.name)
        note = reader.GetMetaData(NOTE_KEY) if reader.HasMetaDataKey(NOTE_KEY) else ""
        return outline_from(grid, note), ItkReader((source,))
