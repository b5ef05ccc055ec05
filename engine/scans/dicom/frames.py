"""One DICOM file to the slices that it holds, from its header alone."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from pydicom.datadict import keyword_dict
from pydicom.dataset import Dataset
from pydicom.tag import Tag
from pydicom.uid import UID

from engine.errors import ScanError
from engine.scans.dicom import tags as dicom
from engine.scans.dicom.meaning import MEANING_KEYWORDS, acquisition_of, body_part_of, is_reformat
from engine.scans.dicom.tags import Tags, floating, number, numbers, short, text
from engine.scans.limits import check_shape
from engine.scans.sources import Opener, SourceFile, cut_short, reading
from engine.scans.volume import Acquisition

# What tells apart images of one place under one series UID, the most telling first.
PHASE_KEYWORDS = (
    "NominalPercentageOfRespiratoryPhase EchoTime EffectiveEchoTime TemporalPositionIdentifier "
    "TemporalPositionIndex ImageType FrameType NominalPercentageOfCardiacPhase StackID "
    "AcquisitionNumber TriggerTime NominalRespiratoryTriggerDelayTime RespiratoryCyclePosition "
    "NominalCardiacTriggerDelayTime FrameAcquisitionNumber"
)
# After those, a frame's index along each of this many of an enhanced image's dimensions.
DIMENSIONS, INDEX_BYTES = 4, 4
# The same for most slices of a series, and so decoded once.
SHARED_KEYWORDS = (
    f"{MEANING_KEYWORDS} PatientID EchoNumbers SpacingBetweenSlices StudyInstanceUID "
    "SeriesInstanceUID SeriesNumber ImageOrientationPatient SamplesPerPixel "
    "PhotometricInterpretation Rows Columns PixelSpacing BitsAllocated BitsStored HighBit "
    "PixelRepresentation PixelPaddingValue PixelPaddingRangeLimit FrameOfReferenceUID"
)
OWN_KEYWORDS = (
    "SOPClassUID SOPInstanceUID InstanceNumber ImagePositionPatient SliceLocation NumberOfFrames "
    "RescaleIntercept RescaleSlope SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence "
    "ModalityLUTSequence MultienergyCTCharacteristicsSequence ConcatenationUID "
    "InConcatenationNumber InConcatenationTotalNumber"
)
DIMENSION_INDICES = keyword_dict["DimensionIndexValues"]
SHARED_GROUPS = Tag("SharedFunctionalGroupsSequence")
OWN_GROUPS = Tag("PerFrameFunctionalGroupsSequence")
LOOKUP_TABLE = Tag("ModalityLUTSequence")
PHASE_TAGS = [keyword_dict[keyword] for keyword in PHASE_KEYWORDS.split()]
SHARED_TAGS = [keyword_dict[keyword] for keyword in SHARED_KEYWORDS.split()]
WANTED_TAGS = list({*PHASE_TAGS, *SHARED_TAGS, *(keyword_dict[k] for k in OWN_KEYWORDS.split())})

CONTOURS = "contours"
# These have pixels, but are not slices of a patient. Each comes with what a refusal calls it.
OTHER_MODALITIES = {
    **dict.fromkeys(("CR", "DX", "RTIMAGE"), "radiographs"),
    **dict.fromkeys(("SR", "PR", "KO", "DOC"), "reports"),
    **dict.fromkeys(("SEG", "RTSTRUCT"), CONTOURS),
    "RTDOSE": "dose plans",
}
MOSAICS = "mosaics, in which a scanner tiles the slices of a diffusion or functional run"
OTHER_IMAGE_TYPES = {
    "LOCALIZER|SCOUT|TOPOGRAM": "localisers",
    "SCREEN SAVE|DOSE.?(INFO|REPORT)": "reports",
    "MOSAIC|VFRAME": MOSAICS,  # Siemens, United Imaging
}
SLICE_SOP_CLASSES = re.compile(r"(CT|MR|Tomography|PET) Image Storage")


@dataclass(frozen=True, eq=False)
class DicomHeader:
    """What the slices of a series share."""

    study_uid: str
    series_uid: str
    frame_uid: str
    patient_id: str
    series_number: int | None
    echo: str
    acquisition: Acquisition
    body_part: str
    is_reformat: bool
    # In percent of the breathing cycle.
    breathing_phase: float | None
    rows: int
    columns: int
    # Between rows, then between columns.
    pixel_mm: tuple[float, ...]
    # The direction of a row, then of a column; empty if the file does not say.
    cosines: tuple[float, ...]
    step_mm: float
    syntax: str
    bits_allocated: int
    bits_stored: int
    # Unused bits below the stored ones, which early editions of the standard allowed.
    low_bits: int
    signed: bool
    # The lowest and highest stored value that mean "outside the field of view".
    padding: tuple[int, int] | None


class Instalment(NamedTuple):
    """A file's place in a concatenation, which is one image spread over several files."""

    uid: str
    number: int
    # 0 where the files do not say.
    total: int


class Frame(NamedTuple):
    source: SourceFile
    header: DicomHeader
    instance_uid: str
    instance_number: float
    position_mm: tuple[float, ...]
    location_mm: float | None
    slope: float
    intercept: float
    # The file's elements, if they hold a table that takes the place of slope and intercept.
    lookup: Dataset | None
    phase: tuple[bytes | None, ...]
    # Its place among the file's frames, and where their pixel data starts.
    number: int
    of: int
    offset: int
    is_truncated: bool
    instalment: Instalment | None


class Damage(NamedTuple):
    """A file that should be a slice and cannot be read."""

    source: SourceFile
    message: str
    series_uid: str = ""


class FrameFinder:
    """Reads headers, sharing one `DicomHeader` among the slices that agree."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._headers: dict[tuple[object, ...], DicomHeader | None] = {}
        # What the DICOM images that are no slices were instead.
        self.left_out: set[str] = set()

    def frames(self, source: SourceFile) -> list[Frame] | Damage | None:
        """Return a file's slices: None if it is not DICOM, and [] if it holds none."""
        sop_class: str | None = ""
        try:
            with reading(source.name), self._opener.open(source) as file:
                if (opened := dicom.open_data_set(file)) is None:
                    return None
                sop_class = opened.sop_class
                size = self._opener.size(source) if opened.stream is file else None
                return self._parse(source, opened, size)
        except ScanError as error:
            if sop_class is None:
                return None
            return Damage(source, str(error)) if _may_be_slice(sop_class) else []

    def _parse(
        self, source: SourceFile, opened: dicom.Opened, size: int | None
    ) -> list[Frame] | Damage:
        data_set, offset, length = dicom.read_up_to_pixels(opened, WANTED_TAGS)
        tags = dicom.raw_values(data_set) | dicom.nested_values(data_set)
        if not offset:
            sop_class = text(tags, "SOPClassUID") or opened.sop_class
            if sop_class is None or not _may_be_slice(sop_class) or _other_kind(tags):
                self.left_out.add(_other_kind(tags))
                return []
            uid = text(tags, "SeriesInstanceUID")
            return Damage(source, str(cut_short(source.name)), uid)
        count = int(number(tags, "NumberOfFrames") or 1)
        check_shape((1, 1, count), source.name)
        own_tags: list[Tags] = [{}] * count
        present = data_set.keys()  # Far quicker to ask than the data set.
        if SHARED_GROUPS in present:
            tags |= next(dicom.functional_groups(data_set, SHARED_GROUPS), {})
        if OWN_GROUPS in present:
            own_tags = list(dicom.functional_groups(data_set, OWN_GROUPS))
            if len(own_tags) != count:
                raise ValueError("frames and their descriptions differ in number")
        frames, instalment = [], None
        if whole := text(tags, "ConcatenationUID"):
            place = (short(tags, f"InConcatenation{n}Number", opened.syntax) for n in ("", "Total"))
            instalment = Instalment(whole, *(each or 0 for each in place))
        for index, own in enumerate(own_tags):
            merged = tags | own if own else tags
            if (header := self._header(merged, opened.syntax, source.name)) is None:
                continue
            needed = count * header.rows * header.columns * header.bits_allocated // 8
            is_short = length < needed or (size is not None and size < offset + needed)
            position_mm = numbers(merged, "ImagePositionPatient")
            # Frames that share one position are stacked in their order, on no known side.
            is_placed = len(position_mm) == 3 and bool(header.cosines) and (count == 1 or bool(own))
            frame = Frame(
                source,
                header,
                text(merged, "SOPInstanceUID"),
                (number(merged, "InstanceNumber") or 0) + index,
                position_mm if is_placed else (),
                None if is_placed or count > 1 else number(merged, "SliceLocation"),
                _rescale(merged, "RescaleSlope") or 1.0,
                _rescale(merged, "RescaleIntercept") or 0.0,
                data_set if LOOKUP_TABLE in present and data_set[LOOKUP_TABLE].value else None,
                (*map(merged.get, PHASE_TAGS), *_dimension_indices(own)),
                index,
                count,
                offset,
                is_truncated=length != dicom.UNDEFINED_LENGTH and is_short,
                instalment=instalment,
            )
            frames.append(frame)
        return frames

    def _header(self, tags: Tags, syntax: str, name: str) -> DicomHeader | None:
        key = (syntax, *map(tags.get, SHARED_TAGS))
        if key not in self._headers:
            other = _other_kind(tags) or _other_pixels(tags, syntax)
            self.left_out.add(other)
            self._headers[key] = None if other else _decode_header(tags, syntax, name)
        return self._headers[key]


def _may_be_slice(sop_class: str) -> bool:
    """Whether a SOP class can hold slices. One that is missing or cut off can."""
    uid = UID(sop_class)
    is_known = uid.type == "SOP Class" or (uid.is_private and len(uid) > len("1.2.840.10008"))
    return not is_known or SLICE_SOP_CLASSES.search(uid.name) is not None


def _other_kind(tags: Tags) -> str:
    """Return what an image is if its modality or type rules out a slice, or else ""."""
    image_type = text(tags, "ImageType") + text(tags, "FrameType")
    kinds = (name for words, name in OTHER_IMAGE_TYPES.items() if re.search(words, image_type))
    return OTHER_MODALITIES.get(text(tags, "Modality")) or next(kinds, "")


def _other_pixels(tags: Tags, syntax: str) -> str:
    is_colour = (short(tags, "SamplesPerPixel", syntax) or 1) != 1
    if is_colour or "PALETTE" in text(tags, "PhotometricInterpretation"):
        return "colour images"
    is_placed = numbers(tags, "PixelSpacing") or numbers(tags, "ImageOrientationPatient")
    return "" if is_placed else "pictures without a pixel size or orientation"


def _dimension_indices(own: Tags) -> tuple[bytes | None, ...]:
    if not (indices := own.get(DIMENSION_INDICES)):
        return (None,) * DIMENSIONS
    return tuple(indices[n * INDEX_BYTES : (n + 1) * INDEX_BYTES] for n in range(DIMENSIONS))


def _rescale(tags: Tags, keyword: str) -> float | None:
    value = number(tags, keyword)
    if value is None and text(tags, keyword):
        raise ValueError(f"{keyword} is not a number")
    return value


def _decode_header(tags: Tags, syntax: str, name: str) -> DicomHeader:
    pixel_mm = numbers(tags, "PixelSpacing")
    cosines = numbers(tags, "ImageOrientationPatient")
    if len(pixel_mm) != 2 or min(pixel_mm) <= 0:
        raise ScanError(f"{name} does not state the size of its pixels. Export the series again.")
    rows, columns = (short(tags, keyword, syntax) or 0 for keyword in ("Rows", "Columns"))
    check_shape((columns, rows, 1), name)
    bits = short(tags, "BitsAllocated", syntax) or 0
    if bits not in (8, 16, 32):
        raise ValueError("no such pixel size")
    bits_stored = min(short(tags, "BitsStored", syntax) or bits, bits)
    high_bit = min(short(tags, "HighBit", syntax) or 0, bits - 1)
    signed = short(tags, "PixelRepresentation", syntax) == 1
    ends = [short(tags, f"PixelPadding{part}", syntax) for part in ("Value", "RangeLimit")]
    padding = [end - 2**16 * (signed and end >= 2**15) for end in ends if end is not None]
    series_number = number(tags, "SeriesNumber")
    acquisition = acquisition_of(tags, syntax)
    return DicomHeader(
        study_uid=text(tags, "StudyInstanceUID"),
        series_uid=text(tags, "SeriesInstanceUID"),
        frame_uid=text(tags, "FrameOfReferenceUID"),
        patient_id=text(tags, "PatientID"),
        series_number=None if series_number is None else int(series_number),
        echo=text(tags, "EchoNumbers"),
        acquisition=acquisition,
        body_part=body_part_of(tags),
        is_reformat=is_reformat(tags),
        breathing_phase=floating(tags, "NominalPercentageOfRespiratoryPhase", syntax),
        rows=rows,
        columns=columns,
        pixel_mm=pixel_mm,
        cosines=cosines if len(cosines) == 6 and any(cosines) else (),
        step_mm=abs(number(tags, "SpacingBetweenSlices") or acquisition.thickness_mm or 1.0),
        syntax=syntax,
        bits_allocated=bits,
        bits_stored=bits_stored,
        low_bits=max(0, high_bit + 1 - bits_stored),
        signed=signed,
        padding=(min(padding), max(padding)) if padding else None,
    )
