import pickle
import shutil
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy.spatial.transform import Rotation

from engine.errors import ScanError
from engine.scans import limits, read
from engine.scans.read import SeveralSeriesError, list_series, read_scan
from engine.scans.volume import PADDING_BELOW_HU, Grid
from tests.support import dicom_phantom as phantom
from tests.support.dicom_phantom import (
    GRID,
    HU,
    assert_is_phantom,
    save,
    slices,
    stored_as,
    write_dicom,
)


def assert_clean(path):
    volume = read_scan(path)
    assert_is_phantom(volume)
    assert volume.warnings == ()
    assert volume.sides_known
    assert volume.voxels.flags.c_contiguous


def test_several_series_are_listed_and_one_recommended(tmp_path):
    write_dicom(tmp_path / "a", HU + 1, series=1, ConvolutionKernel="B70f")
    write_dicom(tmp_path / "b", series=2, ConvolutionKernel="B30f")
    write_dicom(tmp_path / "c", series=3, ConvolutionKernel="B30f", ContrastBolusAgent="Iodine")
    write_dicom(tmp_path / "d", series=4, SliceThickness=5)
    write_dicom(tmp_path / "e", *stored_as((1, 0, 2)), series=5)
    with pytest.raises(SeveralSeriesError, match="Choose one") as refusal:
        read_scan(tmp_path)
    (best,) = [series for series in refusal.value.series if series.recommended]
    assert best.number == 2
    assert best.id in str(refusal.value)
    assert_is_phantom(read_scan(tmp_path, best.id))
    assert_is_phantom(read.read_series(pickle.loads(pickle.dumps(best))))
    with pytest.raises(ScanError, match="no series"):
        read_scan(tmp_path, "nothing")


@pytest.mark.parametrize("flag", ["LOCALIZER", "AXIAL"])
def test_localisers_and_other_files_are_left_out(tmp_path, flag):
    scout = slices(*stored_as((1, 0, 2)), ImageType=["ORIGINAL", "PRIMARY", flag])[:1]
    contours = slices(series=2, Modality="RTSTRUCT", SOPClassUID=uid.RTStructureSetStorage)[0]
    del contours.PixelData
    report = slices(series=3, SOPClassUID=uid.SecondaryCaptureImageStorage)[0]
    del report.PixelSpacing, report.ImageOrientationPatient
    save([*scout, contours, report, *slices(series=4, Modality="RTDOSE"), *slices()], tmp_path)
    for name in ("069.xml", "._001.dcm", "DICOMDIR", "LOCKFILE"):
        (tmp_path / name).write_text("<x/>")
    assert_clean(tmp_path)
    assert_clean(tmp_path / "DICOMDIR")


@pytest.mark.parametrize("name", ["IM{}", "{}.IMA", "Lunge ü 肺 {}.DCM"])
def test_any_name_in_a_folder_or_zip_or_by_one_slice(tmp_path, name):
    inner = save(slices(), tmp_path / "Müller" / "a" / "b", name)
    assert_clean(tmp_path)
    assert_clean(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "Müller"))
    save(slices(HU + 5, series=2), inner, "other{}")
    assert_clean(inner / name.format(3))


def test_slices_are_sorted_by_position_and_copies_dropped(tmp_path):
    images = slices(SpacingBetweenSlices=-2, InstanceNumber=1)
    renamed = slices(SOPInstanceUID="2.25.99")[2]
    save([images[n] for n in (3, 7, 0, 5, 1, 6, 2, 4, 4, 0)] + [renamed], tmp_path)
    assert_clean(tmp_path)


@pytest.mark.parametrize(
    "keyword", ["EchoNumbers", "EchoTime", "AcquisitionNumber", "TriggerTime", "InstanceNumber"]
)
def test_echoes_and_phases_under_one_uid_are_separate(tmp_path, keyword):
    first, second = slices(**{keyword: 1}), slices(HU + 7, **{keyword: 2})
    for image in second:
        image.SOPInstanceUID += ".2"
    save(second + first, tmp_path)
    volumes = [read_scan(tmp_path, series.id) for series in list_series(tmp_path)]
    low, high = sorted(volumes, key=lambda volume: volume.voxels.sum())
    assert_is_phantom(low)
    assert_is_phantom(high, HU + 7)


def test_blocks_of_a_step_and_shoot_scan_stay_together(tmp_path):
    images = slices()
    for index, image in enumerate(images):
        image.AcquisitionNumber = index // 2
    assert_clean(save(images, tmp_path))


@pytest.mark.parametrize("flips", [(), (1,)])
def test_a_missing_slice_is_named_and_the_rest_stay_in_place(tmp_path, flips):
    images = slices(*stored_as((0, 1, 2), flips))
    volume = read_scan(save(images[:2] + images[3:], tmp_path))
    assert_is_phantom(volume)  # The phantom is a ramp, so interpolation restores it.
    assert (volume.missing_slices, volume.has_large_gap) == ((2,), False)
    assert "4 mm gap" in volume.warnings[0]


def test_a_large_gap_is_left_blank(tmp_path):
    images = slices()
    volume = read_scan(save(images[:2] + images[6:], tmp_path))
    assert (volume.missing_slices, volume.has_large_gap) == ((2, 3, 4, 5), True)
    assert (volume.voxels[2:6] < PADDING_BELOW_HU).all()
    np.testing.assert_array_equal(volume.voxels[6:], HU[6:])
    np.testing.assert_allclose(volume.grid.affine, GRID.affine)


def test_uneven_slices_keep_their_true_positions(tmp_path):
    heights_mm = np.array([0, 2, 4, 6, 9, 12, 15, 18])
    images = slices(np.broadcast_to(10 * heights_mm[:, None, None], HU.shape))
    for image, height_mm in zip(images, heights_mm, strict=True):
        image.ImagePositionPatient[2] = int(height_mm)
    volume = read_scan(save(images, tmp_path))
    places = volume.grid.index_to_patient_mm([(z, 0, 0) for z in range(len(volume.voxels))])
    np.testing.assert_allclose(volume.voxels[:, 0, 0], 10 * places[:, 2])
    assert places[-1, 2] == 18
    assert "unevenly" in volume.warnings[0]


def test_single_and_gapped_slices_are_valid(tmp_path):
    single = read_scan(write_dicom(tmp_path / "one", HU[:1]))
    assert_is_phantom(single, HU[:1])
    grid = Grid.upright(HU.shape, (10, 0.75, 0.5))
    gapped = read_scan(write_dicom(tmp_path / "hrct", HU, grid, SliceThickness=1))
    assert_is_phantom(gapped, HU, grid)
    thick = read_scan(write_dicom(tmp_path / "thick", HU, grid))
    assert [v.sampling for v in (single, gapped, thick)] == ["single", "gapped", "contiguous"]
    assert single.warnings == gapped.warnings == ()


def test_a_tilted_gantry_puts_every_pixel_in_its_place(tmp_path):
    affine = GRID.affine.copy()
    affine[:3, 1:3] = Rotation.from_euler("x", 20, degrees=True).as_matrix() @ affine[:3, 1:3]
    tilted = Grid(HU.shape, affine)
    volume = read_scan(write_dicom(tmp_path, HU, tilted))
    index = volume.grid.patient_mm_to_index(tilted.index_to_patient_mm(np.argwhere(HU == HU)))
    np.testing.assert_array_equal(volume.voxels[*np.rint(index).astype(int).T], HU.ravel())
    assert (volume.voxels > PADDING_BELOW_HU).sum() == HU.size
    assert "20°" in volume.warnings[0]


@pytest.mark.parametrize("pack", [list, phantom.enhanced])
@pytest.mark.parametrize("slope", [1, 0.5])
def test_each_slice_has_its_own_rescale(tmp_path, pack, slope):
    images = slices()
    for index, image in enumerate(images):
        phantom.set_pixels(image, HU[index], slope if index % 2 else 1, -1024 - 50 * index, "<u2")
    assert_clean(save(pack(images[::-1]), tmp_path))


@pytest.mark.parametrize("pack", [list, phantom.enhanced])
@pytest.mark.parametrize(
    "syntax", [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *phantom.ENCODERS]
)
def test_every_transfer_syntax_gives_the_same(tmp_path, syntax, pack):
    images = slices()
    phantom.set_pixels(images[0], HU[0], intercept=0)  # Stored values below zero.
    assert_clean(save(phantom.encoded(pack(images), syntax), tmp_path))


@pytest.mark.parametrize("compressor", ["JPEG", "JPEG2000"])
def test_files_that_gdcm_compressed(tmp_path, compressor):
    hu = np.random.default_rng(0).integers(-1000, 2000, (1, 64, 64)).astype(np.int16)
    image = sitk.GetImageFromArray(hu)
    image.SetMetaData("0008|0060", "CT")
    sitk.WriteImage(image, str(tmp_path / "a.dcm"), True, compressor=compressor)
    assert list_series(tmp_path)[0].reader.frames[0].header.syntax in phantom.ENCODERS
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, hu)


@pytest.mark.parametrize("padding_hu", [-2000, -2048, -3024, -1224, -33792, 30000])
def test_padding_ends_below_every_tissue(tmp_path, padding_hu):
    hu = HU.astype(int)
    hu[:, 0, :3] = padding_hu
    images = slices(hu)
    for image in images:
        image.add_new("PixelPaddingValue", "SS", padding_hu + 1024)
    voxels = read_scan(save(images, tmp_path)).voxels
    np.testing.assert_array_equal(voxels < PADDING_BELOW_HU, hu == padding_hu)
    np.testing.assert_array_equal(voxels[:, 1:], HU[:, 1:])


def test_monochrome1_and_unused_bits_change_no_value(tmp_path):
    images = slices(PhotometricInterpretation="MONOCHROME1", BitsStored=12, HighBit=11)
    for image, plane in zip(images, HU, strict=True):
        image.RescaleIntercept, image.PixelData = 0, (plane & 0x0FFF | 0x2000).tobytes()
    assert_clean(save(images, tmp_path))


@pytest.mark.parametrize("degrees", [0, 25])
@pytest.mark.parametrize(
    ("order", "flips"),
    [((0, 1, 2), (1, 2)), ((0, 1, 2), (0, 2)), ((2, 0, 1), (1,)), ((1, 0, 2), (1,))],
    ids=["prone", "feet first", "sagittal", "coronal"],
)
def test_any_orientation_gives_the_same(tmp_path, order, flips, degrees):
    turn = np.eye(4)
    turn[:3, :3] = Rotation.from_euler("xz", (degrees, degrees / 2), degrees=True).as_matrix()
    grid = Grid(HU.shape, turn @ GRID.affine)
    (series,) = list_series(write_dicom(tmp_path, *stored_as(order, flips, HU, grid)))
    assert_is_phantom(read.read_series(series), HU, grid)
    middle = read.preview(series)
    np.testing.assert_array_equal(middle.voxels, HU[4:5])
    np.testing.assert_allclose(middle.grid.affine[:3, 3], grid.index_to_patient_mm((4, 0, 0)), 1e-4)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLosslessSV1])
@pytest.mark.parametrize("keep", [0, 100, 140, 180, 400, 600, -30])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_truncated_file_is_named(tmp_path, keep, syntax):
    file = save(phantom.encoded(slices(), syntax), tmp_path) / "007.dcm"
    file.write_bytes(file.read_bytes()[:keep])
    with pytest.raises(ScanError, match=r"007\.dcm"):
        read_scan(tmp_path)


def test_limits_are_refused_from_the_headers(tmp_path, monkeypatch):
    huge = slices()
    huge[0].Rows = huge[0].Columns = 60_000
    with pytest.raises(ScanError, match="limit"):
        read_scan(save(huge, tmp_path / "huge"))
    with zipfile.ZipFile(tmp_path / "out.zip", "w") as archive:
        archive.writestr("../a.dcm", b"")
    with pytest.raises(ScanError, match="outside"):
        read_scan(tmp_path / "out.zip")
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("a.dcm", b"0")
        archive.getinfo("a.dcm").file_size = 2**40
    with pytest.raises(ScanError, match="limit"):
        read_scan(tmp_path / "bomb.zip")
    monkeypatch.setattr(limits, "MAX_FILES", 7)
    with pytest.raises(ScanError, match="limit of 7 files"):
        read_scan(tmp_path / "huge")


def test_a_fingerprint_follows_content_and_not_names(tmp_path):
    (a,) = list_series(write_dicom(tmp_path / "a"))
    (b,) = list_series(save(slices()[::-1], tmp_path / "b", "IM{}"))
    assert (a.id, read.fingerprint(a)) == (b.id, read.fingerprint(b))
    before = read.stamp(a)
    assert read.stamp(a) == before
    write_dicom(tmp_path / "a", HU + 1)
    assert read.stamp(a) != before
    assert read.fingerprint(a) != read.fingerprint(b)


@pytest.mark.filterwarnings("ignore:Invalid value for VR DA")
@pytest.mark.parametrize(
    ("written", "day"), [("1931.04.17", "1931-04-17"), ("00000000", ""), ("ANON", "")]
)
def test_a_date_is_a_day_or_nothing(tmp_path, written, day):
    images = slices()
    for image in images:
        image.PatientBirthDate = image.StudyDate = written
    (series,) = list_series(save(images, tmp_path / "a"))
    identity = read.read_identity(series)
    assert (identity.birth_date, identity.study_date) == (day, day)


def test_only_the_identity_knows_the_patient(tmp_path, kinscan):
    (series,) = list_series(write_dicom(tmp_path / "a"))
    identity = read.read_identity(series)
    assert (identity.name, identity.birth_date) == ("Zzyzx, Planted", "1931-04-17")
    info = kinscan("info", tmp_path / "a", "--json")
    record = info.json["series"][0]
    assert (record["shape"], record["spacing_mm"]) == ([12, 10, 8], [0.5, 0.75, 2.0])
    assert (
        kinscan("convert", tmp_path / "a", tmp_path / "a.nii", "--series", record["id"]).status == 0
    )
    assert_clean(tmp_path / "a.nii")
    seen = f"{series} {identity} {info.out} {(tmp_path / 'a.nii').read_bytes()}"
    assert not any(secret in seen for secret in ("Zzyzx", phantom.BIRTH_DATE, phantom.PATIENT_ID))


def test_a_real_series_agrees_with_simpleitk(real):
    (series,) = list_series(real("lung/lidc-0002"))
    volume = read.read_series(series)
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series.path)))
    assert np.array_equal(volume.voxels, sitk.GetArrayViewFromImage(image))
    corner_mm = image.TransformIndexToPhysicalPoint((511, 300, 260))
    np.testing.assert_allclose(
        volume.grid.index_to_patient_mm((260, 300, 511)), corner_mm, atol=0.01
    )
    assert volume.warnings == ()


def test_a_series_is_found_again_from_its_own_path_and_id(tmp_path):
    write_dicom(tmp_path / "a", EchoTime=1)
    write_dicom(tmp_path / "b", HU + 1, EchoTime=2)
    write_dicom(tmp_path / "c", HU + 2, PatientID="another under the same UIDs")
    firsts = [read_scan(s.path, s.id).voxels[0, 0, 0] for s in list_series(tmp_path)]
    assert sorted(firsts) == [-1000, -999, -998]


def test_old_files_without_a_preamble_open_and_lookalikes_are_ignored(tmp_path):
    for index, image in enumerate(slices()):
        del image.file_meta
        image.save_as(tmp_path / f"I{index}", implicit_vr=True, little_endian=True)
    (tmp_path / "labels.raw").write_bytes(b"\x08\0" * 200)
    assert_clean(tmp_path)


def test_slices_without_positions_have_no_sides(tmp_path):
    images = slices(HU[::-1])
    for image in images:
        del image.ImagePositionPatient, image.ImageOrientationPatient
    volume = read_scan(save(images, tmp_path))
    np.testing.assert_array_equal(volume.voxels, HU)
    assert not volume.sides_known


def test_run_lengths_that_point_outside_the_frame_are_refused(tmp_path):
    images = phantom.encoded(slices(), uid.RLELossless)
    pixels = bytearray(images[0].PixelData)
    second_offset = pixels.index(b"\2\0\0\0\x40\0\0\0") + 8
    pixels[second_offset : second_offset + 4] = b"\xff\xff\xff\x7f"
    images[0].PixelData = bytes(pixels)
    with pytest.raises(ScanError, match=r"000\.dcm is damaged"):
        read_scan(save(images, tmp_path))


def test_hrct_slices_at_chosen_levels_are_all_kept(tmp_path):
    images = slices(HU[:3], SliceThickness=1)
    for image, height_mm in zip(images, (0, 55, 135), strict=True):
        image.ImagePositionPatient[2] = height_mm
    volume = read_scan(save(images, tmp_path))
    np.testing.assert_array_equal(np.delete(volume.voxels, volume.missing_slices, axis=0), HU[:3])
    assert volume.sampling == "gapped"
