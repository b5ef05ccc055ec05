"""What the standard allows and scanners seldom write, and damage inside compressed pixels."""

import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames

from engine.scans.read import read_scan
from tests.support.dicom_phantom import (
    ENCODERS,
    HU,
    assert_is_phantom,
    encoded,
    enhanced,
    save,
    set_pixels,
    slices,
    stored_as,
)


def test_stored_bits_end_at_the_high_bit(tmp_path):
    images = slices(BitsStored=12, HighBit=15)
    for image, plane in zip(images, HU, strict=True):
        image.RescaleIntercept, image.PixelData = 0, (plane << 4 | 5).tobytes()
    assert_is_phantom(read_scan(save(images, tmp_path)))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_modality_lookup_table_is_applied(tmp_path, syntax):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [1000, 24, 16])
    table.add_new("LUTData", "OW", (3 * np.arange(1000, dtype="<u2")).tobytes())
    images = slices(ModalityLUTSequence=[table])
    for image in images:
        del image.RescaleSlope, image.RescaleIntercept
    assert_is_phantom(read_scan(save(encoded(images, syntax), tmp_path)), 3 * (HU + 1000))


def test_one_frame_may_have_all_its_groups_shared(tmp_path):
    (image,) = enhanced(slices(HU[:1]))
    image.SharedFunctionalGroupsSequence[0].update(image.PerFrameFunctionalGroupsSequence[0])
    del image.PerFrameFunctionalGroupsSequence
    assert_is_phantom(read_scan(save([image], tmp_path)), HU[:1])


@pytest.mark.parametrize(
    ("bits_stored", "precision", "dtype"), [(12, 16, "i2"), (16, 13, "u2"), (13, 16, "u2")]
)
def test_a_jpeg_2000_stream_may_disagree_with_its_header(tmp_path, bits_stored, precision, dtype):
    hu = 3 * HU[:1]
    (image,) = slices(hu, BitsStored=bits_stored, HighBit=bits_stored - 1)
    values = hu[0] if dtype == "i2" else hu[0].view(dtype) & (2**13 - 1)
    stream = imagecodecs.jpeg2k_encode(
        values, codecformat="j2k", reversible=True, bitspersample=precision
    )
    image.RescaleIntercept, image.PixelData = 0, encapsulate([bytes(stream)])
    image["PixelData"].VR, image.file_meta.TransferSyntaxUID = "OB", uid.JPEG2000Lossless
    assert_is_phantom(read_scan(save([image], tmp_path)), hu)


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["open", "closed"])
@pytest.mark.parametrize("syntax", [*ENCODERS, uid.RLELossless])
def test_compressed_pixels_that_end_early_are_refused(tmp_path, kinscan, syntax, ending):
    noise = np.random.default_rng(0).integers(-1000, 1000, HU.shape)
    images = encoded(slices(noise), syntax)
    (stream,) = generate_frames(images[3].PixelData, number_of_frames=1)
    images[3].PixelData = encapsulate([stream[:-80] + ending])
    run = kinscan("measure", save(images, tmp_path))
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert "003.dcm" in run.err


def test_a_whole_jpeg_may_end_in_mid_grey(tmp_path):
    hu = HU[:1].copy()
    hu[0, -2:] = 0
    (image,) = slices(hu)
    set_pixels(image, hu[0], intercept=-(2**15), dtype="<u2")
    assert_is_phantom(read_scan(save(encoded([image], uid.JPEGLosslessSV1), tmp_path)), hu)


def test_a_missing_sagittal_ct_slice_brings_in_no_smoothed_values(tmp_path):
    noise = np.random.default_rng(0).integers(-1000, -800, HU.shape)
    images = slices(*stored_as((2, 0, 1), (1,), noise))
    voxels = read_scan(save(images[:5] + images[6:], tmp_path)).voxels
    np.testing.assert_array_equal(np.delete(voxels, 5, 2), np.delete(noise, 5, 2))
    assert any(np.array_equal(voxels[..., 5], noise[..., x]) for x in (4, 6))


def test_a_damaged_dicomdir_does_not_stop_the_slices(tmp_path):
    (save(slices(), tmp_path) / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    assert_is_phantom(read_scan(tmp_path))
