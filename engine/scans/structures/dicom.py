"""The structures of an RTSTRUCT or a DICOM SEG."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread
from pydicom.pixels.utils import pixel_array

from engine.scans.dicom.tags import open_data_set
from engine.scans.limits import check_shape
from engine.scans.series import frame_of_reference
from engine.scans.structures.planes import flat_axis, inside, stack
from engine.scans.structures.structure import MaskStructure
from engine.scans.volume import Grid

CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


def dicom_structures(path: Path) -> list[MaskStructure] | None:
    """Return the structures that enclose something, or None for any other kind of file."""
    with path.open("rb") as file:
        if open_data_set(file) is None:
            return None
    tags = dcmread(path, force=True)
    read = {"RTSTRUCT": _contoured, "SEG": _segmented}.get(tags.get("Modality", ""))
    return read(tags) if read else None


def _contoured(tags: Dataset) -> list[MaskStructure]:
    closed = {
        roi.ReferencedROINumber: [
            each for each in roi.get("ContourSequence", ()) if each.ContourGeometricType in CLOSED
        ]
        for roi in tags.ROIContourSequence
    }
    return [
        MaskStructure(
            str(roi.get("ROIName") or f"Structure {roi.ROINumber}"),
            partial(_contours_on, closed[roi.ROINumber]),
            frame_of_reference(roi.get("ReferencedFrameOfReferenceUID")),
        )
        for roi in tags.StructureSetROISequence
        if closed.get(roi.ROINumber)
    ]


def _contours_on(contours: Sequence[Dataset], onto: Grid) -> NDArray[np.bool_]:
    # Splitting the raw text is many times quicker than pydicom's object for each number.
    texts: list[Any] = [contour.get_item("ContourData").value for contour in contours]
    points_mm = [np.array(text.strip(b"\0 ").split(b"\\"), float).reshape(-1, 3) for text in texts]
    polygons = [onto.patient_mm_to_index(points) for points in points_mm]
    axis = flat_axis(polygons)

    def draw(plane: Sequence[int], shape: tuple[int, ...]) -> NDArray[np.bool_]:
        return inside([np.delete(polygons[n], axis, axis=1) for n in plane], shape)

    return stack(np.array([polygon[:, axis].mean() for polygon in polygons]), draw, axis, onto)


def _segmented(tags: Dataset) -> list[MaskStructure]:
    every = range(len(tags.PerFrameFunctionalGroupsSequence))
    check_shape((tags.Columns, tags.Rows, 1), "The segmentation")
    frames: dict[int, list[int]] = {}
    if tags.SegmentationType == "LABELMAP":
        numbers = {each.SegmentNumber for each in tags.SegmentSequence}
        frames = {number: list(every) for number in numbers - {tags.get("PixelPaddingValue", 0)}}
    else:
        for frame in every:
            number = _macro(tags, frame, "SegmentIdentification").ReferencedSegmentNumber
            frames.setdefault(number, []).append(frame)
    return [
        MaskStructure(
            str(each.get("SegmentLabel") or f"Segment {each.SegmentNumber}"),
            partial(_segment_on, tags, each.SegmentNumber, frames[each.SegmentNumber]),
            frame_of_reference(tags.get("FrameOfReferenceUID")),
        )
        for each in tags.SegmentSequence
        if each.SegmentNumber in frames
    ]


def _macro(tags: Dataset, frame: int, name: str) -> Any:
    """Return a frame's own functional group of this name, or else the shared one."""
    own = tags.PerFrameFunctionalGroupsSequence[frame].get(f"{name}Sequence")
    return (own or tags.SharedFunctionalGroupsSequence[0].get(f"{name}Sequence"))[0]


def _segment_on(tags: Dataset, number: int, frames: Sequence[int], onto: Grid) -> NDArray[np.bool_]:
    from scipy.ndimage import affine_transform

    measures = _macro(tags, frames[0], "PixelMeasures")
    cosines = np.array(_macro(tags, frames[0], "PlaneOrientation").ImageOrientationPatient, float)
    steps_mm = cosines.reshape(2, 3)[::-1] * np.array(measures.PixelSpacing, float)[:, np.newaxis]
    # Down a column and along a row of a frame, and each frame's first pixel, in the scan's indices.
    steps = steps_mm @ np.linalg.inv(onto.affine[:3, :3]).T
    firsts = onto.patient_mm_to_index(
        [list(_macro(tags, frame, "PlanePosition").ImagePositionPatient) for frame in frames]
    )
    axis = flat_axis([np.vstack([np.zeros(3), steps * [[tags.Rows], [tags.Columns]]])])
    to_frame = np.linalg.inv(np.delete(steps, axis, axis=1).T)

    def draw(plane: Sequence[int], shape: tuple[int, ...]) -> NDArray[np.bool_]:
        drawn = np.zeros(shape, np.uint8)
        for n in plane:
            pixels = _pixels(tags, number, frames[n]).view(np.uint8)
            offset = -to_frame @ np.delete(firsts[n], axis)
            is_same = np.abs([*offset, *((to_frame - np.eye(2)) * shape).flat]).max() < 0.1
            if not (is_same and pixels.shape == shape):
                pixels = affine_transform(
                    pixels, to_frame, offset, shape, order=0, mode="grid-constant"
                )
            drawn |= pixels
        return drawn.view(bool)

    step_mm = abs(float(measures.get("SpacingBetweenSlices") or 0))
    return stack(firsts[:, axis], draw, axis, onto, step_mm)


def _pixels(tags: Dataset, number: int, frame: int) -> NDArray[np.bool_]:
    """Return where one frame shows the segment. A fraction counts from a half."""
    if tags.BitsAllocated == 1 and not tags.file_meta.TransferSyntaxUID.is_compressed:
        # Frames follow each other bit by bit, so most need not start on a byte.
        size = tags.Rows * tags.Columns
        byte, bit = divmod(frame * size, 8)
        packed = np.frombuffer(tags.PixelData, np.uint8)[byte : byte + size // 8 + 2]
        bits = np.unpackbits(packed, bitorder="little")[bit : bit + size]
        return bits.reshape(tags.Rows, tags.Columns).view(bool)
    values = pixel_array(tags, index=frame)
    if tags.SegmentationType == "LABELMAP":
        return np.asarray(values == number)
    return np.asarray(values >= tags.get("MaximumFractionalValue", 1) / 2)
