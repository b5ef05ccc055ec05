"""Labels as a DICOM SEG whose frames are the scan's own slices."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes

from engine import __version__
from engine.errors import ScanError
from engine.scans.dicom.pixels import DicomReader
from engine.scans.filing.regions import FiledRegion
from engine.scans.filing.study import MAKER, building, new_series
from engine.scans.geometry import file_order_view

SERIES_NUMBER = 9001
ANATOMY = {
    "lung": codes.SCT.Lung,
    "upper lobe": codes.SCT.UpperLobeOfLung,
    "middle lobe": codes.SCT.MiddleLobeOfRightLung,
    "lower lobe": codes.SCT.LowerLobeOfLung,
    "brain": codes.SCT.Brain,
}
SIDES = {"right": codes.SCT.Right, "left": codes.SCT.Left}


def segmentation_of(
    reader: DicomReader,
    images: Sequence[Dataset],
    labels: NDArray[Any],
    regions: Sequence[FiledRegion],
    *,
    is_automatic: bool,
) -> Dataset:
    """Return a binary SEG with one segment for each region, from `labels` on the scan's grid.

    `images` are the headers of `reader.sources`.
    """
    if len(images) > 1 and reader.frames[0].of > 1:
        raise ScanError(
            "This series is spread over several multi-frame files, for which no DICOM SEG can be "
            "made. Export it as single slices."
        )
    numbers = np.zeros(int(labels.max()) + 1, np.min_scalar_type(len(regions)))
    numbers[[region.label or 0 for region in regions]] = range(1, len(regions) + 1)
    with building("DICOM SEG"):
        return hd.seg.Segmentation(
            images,
            _as_scanned(reader, numbers[labels]),
            hd.seg.SegmentationTypeValues.BINARY,
            [_description(n, region, is_automatic) for n, region in enumerate(regions, 1)],
            content_label="KINSCAN",
            **new_series(SERIES_NUMBER, "segmentation"),
        )


def _as_scanned(reader: DicomReader, labels: NDArray[Any]) -> NDArray[Any]:
    """Undo the reader's work: give each frame its labels, without filled gaps or tilt margins."""
    layout, first = reader.layout, reader.frames[0]
    rows, columns = first.header.rows, first.header.columns
    planes = file_order_view(labels, layout.outline.file_grid)
    frames = np.zeros((max(first.of, len(reader.frames)), rows, columns), labels.dtype)
    for plane, voxels in zip(layout.planes, planes, strict=True):
        if not (plane.weight or plane.is_blank):
            row, column = layout.corners[plane.below]
            place = reader.frames[plane.below].number if first.of > 1 else plane.below
            frames[place] = voxels[row : row + rows, column : column + columns]
    return frames


def _description(number: int, region: FiledRegion, is_automatic: bool) -> Any:
    description = hd.seg.SegmentDescription(
        number,
        region.name,
        codes.SCT.AnatomicalStructure,
        ANATOMY[region.anatomy],
        "AUTOMATIC" if is_automatic else "SEMIAUTOMATIC",
        hd.AlgorithmIdentificationSequence(MAKER, codes.DCM.DeformableModels, __version__),
        tracking_uid=hd.UID(),
        tracking_id=region.name,
    )
    if region.side:
        side = hd.sr.CodedConcept.from_code(SIDES[region.side])
        kind = description.SegmentedPropertyTypeCodeSequence[0]
        kind.SegmentedPropertyTypeModifierCodeSequence = [side]
    return description
