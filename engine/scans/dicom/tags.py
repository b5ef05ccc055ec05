"""A DICOM file's elements as undecoded bytes, which is many times quicker than decoding them."""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.filereader import data_element_generator, read_dataset
from pydicom.tag import BaseTag
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ImplicitVRLittleEndian,
)

from engine.scans.limits import ANY_RATIO_BELOW_BYTES

# Its remarks on irregular values quote them, and a value can be the patient's name.
warnings.filterwarnings("ignore", module="pydicom")

PREAMBLE_BYTES = 128
PIXEL_DATA = keyword_dict["PixelData"]
META_TAGS = [keyword_dict[name] for name in ("TransferSyntaxUID", "MediaStorageSOPClassUID")]
UNDEFINED_LENGTH = 0xFFFFFFFF
# Files from before the preamble was introduced start with an element of one of these groups.
BARE_STARTS = (b"\x08\x00", b"\x02\x00")
ESCAPE = b"\x1b"
# Sequences of one code, which stand here for its meaning in words.
CODED = [keyword_dict[name] for name in ("AnatomicRegionSequence", "ContrastBolusAgentSequence")]
FRAME_ANATOMY = keyword_dict["FrameAnatomySequence"]
ENERGY = keyword_dict["MultienergyCTCharacteristicsSequence"]

# Raw values by tag.
Tags = dict[int, bytes]


class Opened(NamedTuple):
    """A data set, positioned at its first element."""

    stream: BinaryIO
    syntax: str
    # None without a preamble, when other kinds of file can start the same way by chance.
    sop_class: str | None


def open_data_set(file: BinaryIO) -> Opened | None:
    """Step over the preamble and the file's own header. None if this is not DICOM."""
    start = file.read(PREAMBLE_BYTES + 4)
    if is_bare := start[PREAMBLE_BYTES:] != b"DICM":
        if not start.startswith(BARE_STARTS) or start[3:4] != b"\0":
            return None
        file.seek(0)
    elements = data_element_generator(
        file, False, True, lambda tag, vr, size: tag >> 16 != 2, specific_tags=META_TAGS
    )
    meta = {int(element.tag): element.value or b"" for element in elements}
    syntax = text(meta, "TransferSyntaxUID") or ImplicitVRLittleEndian
    if syntax == DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        file = io.BytesIO(inflater.decompress(file.read(), ANY_RATIO_BELOW_BYTES))
    return Opened(file, str(syntax), None if is_bare else text(meta, "MediaStorageSOPClassUID"))


def read_up_to_pixels(opened: Opened, wanted: list[Any]) -> tuple[Dataset, int, int]:
    """The wanted elements, and the offset and length of the pixel data, or 0 and 0."""
    pixels = [0, 0]

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        if int(tag) != PIXEL_DATA:
            return False
        pixels[:] = opened.stream.tell(), length
        return True

    data_set = read_dataset(
        opened.stream,
        opened.syntax == ImplicitVRLittleEndian,
        opened.syntax != ExplicitVRBigEndian,
        stop_when=at_pixels,
        specific_tags=wanted,
    )
    return data_set, pixels[0], pixels[1]


def raw_values(data_set: Dataset) -> Tags:
    return {
        int(tag): element.value
        for tag, element in data_set.items()
        if isinstance(element, RawDataElement) and element.value
    }


def nested_values(data_set: Dataset) -> Tags:
    """The meanings of the CODED sequences, and what a classic image says of its energy."""
    tags: Tags = {}
    present = data_set.keys()
    for tag in [tag for tag in (*CODED, ENERGY) if tag in present]:
        values = raw_values(items[0]) if (items := data_set[tag].value) else {}
        if tag == ENERGY:
            tags |= values
        else:
            code = values.get(keyword_dict["CodeValue"], b"")
            tags[int(tag)] = values.get(keyword_dict["CodeMeaning"], code)
    return tags


def functional_groups(data_set: Dataset, sequence: BaseTag) -> Iterator[Tags]:
    """For each item of an enhanced image's functional groups, its standard macros' values."""
    for groups in data_set[sequence].value or ():
        tags: Tags = {}
        for tag in sorted(groups.keys()):
            if not tag.is_private and groups[tag].VR == "SQ" and groups[tag].value:
                macro = groups[tag].value[0]
                tags |= nested_values(macro) if tag == FRAME_ANATOMY else raw_values(macro)
        yield tags


def text(tags: Tags, keyword: str) -> str:
    raw = tags.get(keyword_dict[keyword], b"")
    if keyword == "SpecificCharacterSet" or (raw.isascii() and ESCAPE not in raw):
        return raw.decode("latin-1").strip("\0 ")
    encodings = convert_encodings(text(tags, "SpecificCharacterSet").split("\\"))
    return decode_bytes(raw, encodings, set(b"\\")).strip("\0 ")


def numbers(tags: Tags, keyword: str) -> tuple[float, ...]:
    """Decimal strings, or () if there are none or they make no sense."""
    if not (raw := tags.get(keyword_dict[keyword])):
        return ()
    try:
        # Exporters under some locales write decimal commas.
        values = tuple(map(float, raw.strip(b"\0 ").replace(b",", b".").split(b"\\")))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def number(tags: Tags, keyword: str) -> float | None:
    return next(iter(numbers(tags, keyword)), None)


def floating(tags: Tags, keyword: str, syntax: str) -> float | None:
    """One binary number, of single or double precision."""
    raw = tags.get(keyword_dict[keyword], b"")
    order, form = ">" if syntax == ExplicitVRBigEndian else "<", {4: "f", 8: "d"}.get(len(raw))
    return struct.unpack(order + form, raw)[0] if form else None


def short(tags: Tags, keyword: str, syntax: str) -> int | None:
    """A binary 16-bit value, read as unsigned."""
    raw = tags.get(keyword_dict[keyword])
    if raw is None:
        return None
    return int.from_bytes(raw[:2], "big" if syntax == ExplicitVRBigEndian else "little")
