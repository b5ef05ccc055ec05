import bz2
import gzip
import shutil
import zlib
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk

from engine.errors import InputError, ScanError
from engine.scans.geometry import resample
from engine.scans.read import list_series, preview, read_labels, read_scan
from engine.scans.volume import PADDING_BELOW_HU, Acquisition, Grid
from engine.scans.write import write_volume
from tests.studies.reader_fuzz import fuzz
from tests.support.dicom_phantom import GRID, HU, assert_is_phantom, stored_as
from tests.support.volume_phantom import nifti_image, write_itk, write_nifti

SAGITTAL = stored_as((2, 0, 1), (0, 1))


def saved(image, path):
    image.to_filename(path)
    return read_scan(path)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    "name", ["a.nii", "a.nii.gz", "a.nrrd", "a.nhdr", "a.mha", "a.mhd", "a.hdr"]
)
def test_each_format_opens_also_zipped_and_is_refused_when_truncated(tmp_path, name, compress):
    (folder := tmp_path / "scan").mkdir()
    volume = read_scan(write_itk(folder / name, *SAGITTAL, compress))
    assert_is_phantom(volume)
    assert volume.warnings == ()
    assert_is_phantom(read_scan(shutil.make_archive(tmp_path / "a", "zip", folder)))
    (series,) = list_series(write_itk(folder / name, compress=compress))
    np.testing.assert_array_equal(preview(series).voxels, HU[4:5])
    series.files[-1].write_bytes(series.files[-1].read_bytes()[:-200])
    with pytest.raises(ScanError, match="truncated"):
        read_scan(folder / name)


NRRD = (
    "NRRD0005\ntype: short\ndimension: 3\nspace: RAS\nsizes: 12 10 8\nendian: big\n"
    'space directions: (-.05,0,0) (0,-.075,0) (0,0,.2)\nspace units: "cm" "cm" "cm"\n'
    "space origin: (3.1,-1.25,-14)\n"
)
META = (
    "NDims = 3\nDimSize = 12 10 8\nElementType = MET_SHORT\nElementSpacing = 0.5 0.75 2\n"
    "Offset = -31 12.5 -140\nTransformMatrix = 1 0 0 0 1 0 0 0 1\nElementByteOrderMSB = True\n"
)
RAW = HU.astype(">i2").tobytes()
TEXT = "".join(f"{value} " for value in HU.flat).encode()
ZLIB_META = f"{META}CompressedData = True\nElementDataFile = LOCAL\n"
LISTED = "".join(f"s{z + 1:02d}.raw\n" for z in range(len(HU)))
ENCODINGS = {
    "text.nrrd": (f"{NRRD}encoding: ascii\n\n", TEXT),
    "hex.nrrd": (f"{NRRD}encoding: hex\n\n", RAW.hex().encode()),
    "BZIP2.NRRD": (f"{NRRD}encoding: bzip2\n\n", bz2.compress(RAW)),
    "skips.nrrd": (f"{NRRD}encoding: raw\nline skip: 1\nbyte skip: 2\n\n", b"line\nxx" + RAW),
    "list.nhdr": (f"{NRRD}encoding: raw\ndata file: LIST\n{LISTED}", b""),
    "numbered.nhdr": (f"{NRRD}encoding: raw\ndata file: s%02d.raw 1 8 1\n", b""),
    "TEXT ü.MHA": (
        f"{META}BinaryData = False\nElementDataFile = LOCAL\n".replace("True", "False"),
        TEXT,
    ),
    "unsized.mha": (ZLIB_META, zlib.compress(RAW)),
    "list.mhd": (f"{META}ElementDataFile = LIST\n{LISTED}", b""),
    "numbered.mhd": (f"{META}ElementDataFile = s%02d.raw 1 8 1\n", b""),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_of_nrrd_and_metaimage_opens(tmp_path, name):
    header, data = ENCODINGS[name]
    (folder := tmp_path / "scan").mkdir()
    (folder / name).write_bytes(header.encode() + data)
    for file, plane in zip(LISTED.split(), HU, strict=True):
        (folder / file).write_bytes(plane.astype(">i2").tobytes())
    for path in (folder / name, shutil.make_archive(tmp_path / "a", "zip", folder)):
        assert_is_phantom(volume := read_scan(path))
        assert volume.warnings == ()
    last = list_series(folder / name)[0].files[-1]
    last.write_bytes(last.read_bytes()[:-100])
    with pytest.raises(ScanError, match="truncated"):
        read_scan(folder / name)


def test_a_compressed_metaimage_with_a_changed_byte_is_refused(tmp_path):
    packed = bytearray(zlib.compress(RAW, 0))
    packed[99] ^= 1
    (tmp_path / "a.mha").write_bytes(ZLIB_META.encode() + packed)
    with pytest.raises(ScanError, match="damaged"):
        read_scan(tmp_path / "a.mha")


def test_a_cut_gzip_file_is_not_even_listed_but_one_of_several_parts_is(tmp_path):
    whole, path = nifti_image().to_bytes(), tmp_path / "a.nii.gz"
    path.write_bytes(gzip.compress(whole[:999]) + gzip.compress(whole[999:]))
    assert_is_phantom(read_scan(path))
    path.write_bytes(gzip.compress(whole[:-2]))
    with pytest.raises(ScanError, match="truncated"):
        list_series(path)


@pytest.mark.parametrize(("shear_mm", "code"), [(0.02, 1), (0.6, 0)])
def test_a_qform_is_written_unless_it_would_mislead(tmp_path, shear_mm, code):
    affine = GRID.affine.copy()
    affine[0, 0] = shear_mm
    volume = read_scan(write_nifti(tmp_path / "a.nii", HU, Grid(HU.shape, affine)))
    write_volume(tmp_path / "b.nii", HU, volume)
    assert nib.load(tmp_path / "b.nii").header["qform_code"] == code


def test_a_scan_without_an_orientation_is_not_given_one(tmp_path):
    bare = nib.Nifti1Image(HU.T, None)
    bare.header.set_zooms((1, 2, 3))
    volume = saved(bare, tmp_path / "a.nii")
    write_volume(tmp_path / "b.nii", volume.voxels, volume)
    written = nib.load(tmp_path / "b.nii")
    assert written.header["qform_code"] == written.header["sform_code"] == 0
    np.testing.assert_array_equal(written.affine, nib.load(tmp_path / "a.nii").affine)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "i8", "f4", "f8"])
@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_each_number_type_keeps_its_values(tmp_path, name, dtype):
    voxels = (HU.astype(int) * 60 % 60_000).astype(dtype)
    assert_is_phantom(read_scan(write_itk(tmp_path / name, voxels)), voxels)


@pytest.mark.parametrize(("kind", "name"), [(nib.MGHImage, "a.mgz"), (nib.Nifti2Image, "a.nii")])
def test_mgz_and_nifti2(tmp_path, kind, name):
    assert_is_phantom(saved(nifti_image(*SAGITTAL, kind), tmp_path / name))


def test_the_named_file_is_read(tmp_path):
    write_nifti(tmp_path / "a.nii", HU + 1)
    assert_is_phantom(read_scan(write_nifti(tmp_path / "a.nii.gz")))
    assert_is_phantom(read_scan(tmp_path / "a.nii"), HU + 1)


def test_scaled_big_endian_values(tmp_path):
    header = nib.Nifti1Header(endianness=">")
    image = nib.Nifti1Image((HU.T + 1024) * 2, nifti_image().affine, header, dtype=">i2")
    image.header.set_slope_inter(0.5, -1024)
    assert_is_phantom(saved(image, tmp_path / "a.nii"))


@pytest.mark.parametrize("shear", [1e-3, 0.3])
def test_a_sheared_sform_keeps_its_positions(tmp_path, shear):
    affine = GRID.affine.copy()
    affine[1, 0] = shear
    grid = Grid(HU.shape, affine)
    assert_is_phantom(read_scan(write_nifti(tmp_path / "a.nii", HU, grid)), HU, grid)


def test_sides_are_unknown_without_codes_or_when_the_forms_disagree(tmp_path):
    mirrored = nifti_image()
    mirrored.set_qform(np.diag([-1, 1, 1, 1]) @ mirrored.affine, 1, update_affine=False)
    bare = nib.Nifti1Image(HU.T, None)
    for image in (bare, mirrored):
        volume = saved(image, tmp_path / "a.nii")
        np.testing.assert_array_equal(volume.voxels, HU if image is bare else HU[..., ::-1])
        assert not volume.sides_known
        assert "left and right" in volume.warnings[0]


def test_a_fourth_axis_of_one_and_metres_read_as_clean(tmp_path):
    image = nifti_image(HU[None], Grid(HU.shape, np.diag([1e-3] * 3 + [1]) @ GRID.affine))
    image.header.set_xyzt_units("meter", "sec")
    assert_is_phantom(saved(image, tmp_path / "a.nii"))
    with pytest.raises(ScanError, match="4-D"):
        saved(nifti_image(np.stack([HU, HU])), tmp_path / "a.nii")


def test_nan_is_padding_in_a_ct_and_background_in_an_mri(tmp_path):
    voxels = HU.astype(np.float32)
    voxels[1, 2, 3] = np.nan
    assert read_scan(write_nifti(tmp_path / "a.nii", voxels)).voxels[1, 2, 3] < PADDING_BELOW_HU
    assert_is_phantom(read_scan(write_nifti(tmp_path / "a.nii", -voxels)), np.nan_to_num(-voxels))


@pytest.mark.parametrize(("length", "cause"), [(30_000, "limit"), (1_500, "truncated")])
def test_a_header_that_claims_a_huge_volume(tmp_path, length, cause):
    header = nifti_image().header
    header.set_data_shape((length,) * 3)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(999)))
    with pytest.raises(ScanError, match=cause):
        list_series(tmp_path / "a.nii.gz")


def test_labels_on_another_grid_land_in_place(tmp_path):
    labels = ((HU + 1000) % 7 * 300).astype(np.int16)
    finer = Grid.upright((8, 30, 12), (2.0, 0.25, 0.5), (-31.0, 12.25, -140.0))
    path = write_nifti(tmp_path / "a.nii", *stored_as((2, 0, 1), (0,), labels.repeat(3, 1), finer))
    np.testing.assert_array_equal(read_labels(path, GRID), labels)
    with pytest.raises(ScanError, match="outside"):
        read_labels(path, Grid.upright(HU.shape, (1, 1, 1), (500, 0, 0)))
    with pytest.raises(ScanError, match="not a mask"):
        read_labels(write_nifti(tmp_path / "b.nii"), GRID)


def test_resampling_onto_an_oblique_grid_follows_a_ramp():
    affine = GRID.affine @ [[0.5, 0.1, 0, 2], [0.1, 0.5, 0.1, 2], [0, -0.1, 0.5, 3], [0, 0, 0, 1]]
    onto = Grid((4, 4, 4), affine)
    index = GRID.patient_mm_to_index(onto.index_to_patient_mm(np.argwhere(np.ones(onto.shape))))
    values = resample(HU, GRID, onto, linear=True)
    np.testing.assert_allclose(values.ravel(), index @ (120, 12, 1) - 1000, atol=1e-2)


@pytest.mark.parametrize("name", ["b.nii.gz", "b.nrrd"])
def test_what_is_written_lies_on_the_original_and_keeps_its_facts(tmp_path, name):
    source = write_itk(tmp_path / "a.nii.gz", *SAGITTAL)
    facts = {"acquisition": Acquisition("CT", thickness_mm=1.0), "sampling": "gapped"}
    facts |= {"synthetic": True, "missing_slices": (2,), "warnings": ("Tilted by 20°.",)}
    volume = replace(read_scan(source), **facts)
    write_volume(tmp_path / name, volume.voxels, volume, [source])
    # SimpleITK refuses to subtract images that lie on different grids.
    difference = sitk.ReadImage(tmp_path / name) - sitk.ReadImage(source)
    assert not sitk.GetArrayFromImage(difference).any()
    again = read_scan(tmp_path / name)
    assert {key: getattr(again, key) for key in facts} == facts
    with pytest.raises(InputError, match="one of the inputs"):
        write_volume(source, volume.voxels, volume, [source])


def test_real_hrct_without_a_thickness_is_gapped(real):
    assert list_series(real("lung/gapped/4dlung-113.nii.gz"))[0].outline.sampling == "gapped"
    assert list_series(real("lung/coarse/4dlung-113.nii.gz"))[0].outline.sampling == "contiguous"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_mutated_files_are_read_or_refused(tmp_path):
    outcomes = fuzz(tmp_path, range(300))
    assert min(outcomes["read"], outcomes["refused"]) > 30
