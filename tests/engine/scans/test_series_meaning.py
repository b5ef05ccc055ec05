"""What a series is: named, recommended and measured alike, from classic and enhanced files."""

import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from engine.api.measuring import measure
from engine.api.reading import SeriesList, convert, info, open_scan, read
from engine.errors import ScanError
from engine.scans.read import list_series, read_series
from engine.scans.volume import Grid
from tests.support.dicom_phantom import GRID, HU, enhanced, save, slices, write_dicom

T1 = {"Modality": "MR", "EchoTime": 3.1, "RepetitionTime": 7}


def item(**values):
    made = Dataset()
    made.update(values)
    return [made]


def derived(*values):
    return {"ImageType": ["DERIVED", "SECONDARY", *values]}


def only(folder, images):
    (series,) = info(save(images, folder)).series
    return series


CLASSIC = [
    (derived("MIN IP"), "minimum-intensity projection"),
    (derived("AXIAL", "CT_SOM5 MIP"), "maximum-intensity projection"),
    (derived("AXIAL", "MINIMUM"), "minimum-intensity projection"),
    (derived("AXIAL") | {"SeriesDescription": "Thorax MinIP 8mm"}, "minimum-intensity projection"),
    (derived("AXIAL", "EFF_ATOMIC_NUM"), "atomic-number map"),
    (derived("AXIAL", "MAT_REMOVED"), "material-removed image"),
    ({"RescaleType": "MGML"}, "material map"),
    (derived("AXIAL", "VMI") | {"SeriesDescription": "45keV"}, "monoenergetic image at 45 keV"),
    (T1 | {"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND"]}, "phase image"),
    (T1 | derived("T1 MAP"), "calculated map"),
    (T1 | {"SeriesDescription": "gre_field_mapping"}, "field map"),
    (T1 | {"ScanningSequence": ["EP", "GR"]}, "echo-planar image"),
    (T1 | derived("DIFFUSION", "ADC"), "diffusion image"),
]
FRAMES = [
    (
        {"FrameType": ["DERIVED", "PRIMARY", "VOLUME", "MAXIMUM"]},
        {},
        "maximum-intensity projection",
    ),
    ({"VolumeBasedCalculationTechnique": "MIN_IP"}, {}, "minimum-intensity projection"),
    ({"ComplexImageComponent": "IMAGINARY"}, T1, "imaginary image"),
    ({"FrameType": ["DERIVED", "PRIMARY", "T1", "FIELD_MAP"]}, T1, "field map"),
    ({}, T1 | {"EchoPlanarPulseSequence": "YES"}, "echo-planar image"),
]


@pytest.mark.parametrize(("frame", "tags", "content"), [(None, *c) for c in CLASSIC] + FRAMES)
def test_it_is_named_viewable_and_neither_recommended_nor_measured(tmp_path, frame, tags, content):
    images = slices(**tags)
    if frame is not None:
        images = enhanced(images)
        images[0].SharedFunctionalGroupsSequence[0].CTImageFrameTypeSequence = item(**frame)
    series = only(tmp_path / "dicom", images)
    assert (series.content, series.weighting, series.recommended) == (content, None, False)
    assert content in series.description
    convert(tmp_path / "dicom", tmp_path / "copy.nrrd")
    np.testing.assert_array_equal(read(tmp_path / "copy.nrrd").voxels, HU)
    for scan in ("dicom", "copy.nrrd"):
        with pytest.raises(ScanError, match=content):
            measure(tmp_path / scan)


@pytest.mark.parametrize(
    "tags",
    [
        derived("REFORMATTED", "AVERAGE"),
        {"SeriesDescription": "Thorax 1.0 for MIP", "RescaleType": "US"},
        {"MultienergyCTAcquisition": "YES", "RescaleType": "HU"},
        T1 | {"ImageType": ["ORIGINAL", "PRIMARY", "M_FFE", "M", "FFE"]},
        T1 | derived("DIXON", "IN_PHASE"),
    ],
)
def test_ordinary_series_are_left_alone(tmp_path, tags):
    series = only(tmp_path, slices(**tags))
    assert (series.content, series.not_measurable, series.recommended) == (None, None, True)


def test_a_monoenergetic_image_at_a_usual_energy_can_be_measured(tmp_path):
    energy = {"MultienergyCTCharacteristicsSequence": item(MonoenergeticEnergyEquivalent=67.0)}
    series = only(tmp_path, slices(**derived("AXIAL", "VMI"), **energy))
    assert (series.content, series.not_measurable) == ("monoenergetic image at 67 keV", None)


@pytest.mark.parametrize("number", range(1, 5))
def test_the_ordinary_volume_is_recommended_and_taken_and_the_viewer_asks(tmp_path, number):
    phase = slices(HU + 1, series=number, **T1, ImageType=["ORIGINAL", "PRIMARY", "P"])
    save(phase, tmp_path, "p{}.dcm")
    save(slices(series=number, **T1, SOPInstanceUID="2.25.9"), tmp_path)
    found = {series.content: series for series in info(tmp_path).series}
    assert (found[None].recommended, found["phase image"].recommended) == (True, False)
    assert "magnitude" in found[None].description
    np.testing.assert_array_equal(read(tmp_path).voxels, HU)
    assert isinstance(open_scan(tmp_path, None, None, may_ask=True, on_preview=id), SeriesList)


@pytest.mark.parametrize(
    ("called", "weighting"),
    [("REST1", None), ("post1", None), ("T10 spine", None), ("sT1W_3D", "T1"), ("3DT1", "T1")],
)
def test_t1_must_be_a_word_of_the_name(tmp_path, called, weighting):
    assert only(tmp_path, slices(Modality="MR", SeriesDescription=called)).weighting == weighting


def test_coded_contrast_and_anatomy_count(tmp_path):
    for number, part in enumerate(("Abdomen and Pelvis", "Chest", "Chest"), 1):
        (image,) = enhanced(slices(series=number))
        anatomy = item(AnatomicRegionSequence=item(CodeMeaning=part))
        image.SharedFunctionalGroupsSequence[0].FrameAnatomySequence = anatomy
        image.ContrastBolusAgentSequence = item(CodeMeaning="Iohexol") if number == 2 else []
        save([image], tmp_path, f"{number}.dcm")
    assert [(s.body_part, s.contrast, s.recommended) for s in info(tmp_path).series] == [
        ("abdomen", None, False),
        ("chest", True, False),
        ("chest", None, True),
    ]


def test_loss_and_burned_in_text_on_one_slice_mark_the_series(tmp_path):
    images = slices()
    images[5].BurnedInAnnotation = "YES"
    stream = imagecodecs.jpeg2k_encode(images[3].pixel_array, level=40, codecformat="j2k")
    images[3].PixelData = encapsulate([bytes(stream)])
    images[3]["PixelData"].VR, images[3].file_meta.TransferSyntaxUID = "OB", uid.JPEG2000
    series = only(tmp_path, images)
    assert (series.lossy, series.burned_in_text) == (True, True)
    assert "with loss" in info(tmp_path).warnings[0]


@pytest.mark.parametrize("is_named", [True, False])
def test_two_breathing_phases_in_any_frame_order_are_two_volumes(tmp_path, is_named):
    frames = [(phase, image) for phase in (0, 1) for image in slices(HU + 7 * phase)]
    frames = [frames[at] for at in np.random.default_rng(3).permutation(len(frames))]
    (whole,) = enhanced([image for _, image in frames])
    for groups, (phase, image) in zip(whole.PerFrameFunctionalGroupsSequence, frames, strict=True):
        if is_named:
            breath = item(NominalPercentageOfRespiratoryPhase=50.0 * phase)
            groups.RespiratorySynchronizationSequence = breath
        else:
            indices = [int(image.InstanceNumber), phase + 1]
            groups.FrameContentSequence = item(DimensionIndexValues=indices)
    found = list_series(save([whole], tmp_path))
    assert sorted(np.unique(read_series(s).voxels - HU).tolist() for s in found) == [[0], [7]]
    names = ["breathing phase 0%", "breathing phase 50%"] if is_named else ["volume 1", "volume 2"]
    assert [series.variant for series in found] == names


@pytest.mark.parametrize("lost", [None, 1, 4])
def test_a_concatenation_is_whole_or_named(tmp_path, lost):
    for number in {1, 2, 3, 4} - {lost}:
        (part,) = enhanced(slices()[2 * number - 2 : 2 * number])
        part.ConcatenationUID, part.InstanceNumber = "2.25.77", 1
        part.InConcatenationNumber, part.InConcatenationTotalNumber = number, 4
        save([part], tmp_path, f"{number}.dcm")
    if lost:
        with pytest.raises(ScanError, match=f"incomplete concatenation.*number {lost}"):
            read(tmp_path)
    else:
        np.testing.assert_array_equal(read(tmp_path).voxels, HU)


@pytest.mark.parametrize(("thin", "thick", "join"), [(3, 5, 0.9), (1.25, 2, 1.6), (2, 5, 0.1)])
def test_a_series_of_two_thicknesses_keeps_every_slice(tmp_path, thin, thick, join):
    heights = np.cumsum([0, *[thin] * 11, join, *[thick] * 11])
    voxels = np.random.default_rng(0).integers(-1000, 1000, (24, 10, 12)).astype(np.int16)
    images = slices(voxels, Grid(voxels.shape, GRID.affine))
    for number, (image, height) in enumerate(zip(images, heights, strict=True)):
        image.ImagePositionPatient = [0, 0, f"{height:.3f}"]
        image.SliceThickness = thin if number < 12 else thick
    volume = read(save(images, tmp_path))
    kept = np.setdiff1d(range(len(volume.voxels)), volume.missing_slices)
    np.testing.assert_array_equal(volume.voxels[kept], voxels)
    assert np.abs(kept * volume.grid.spacing_mm[0] - heights).max() <= 0.2 * thin
    assert (volume.sampling, volume.has_large_gap) == ("contiguous", False)


@pytest.mark.parametrize("characters", ["ISO_IR 192", "GB18030", ["", "ISO 2022 IR 87"]])
def test_text_is_read_in_its_character_set(tmp_path, characters):
    write_dicom(tmp_path, SpecificCharacterSet=characters, Manufacturer="日立", PatientID="山田7")
    (series,) = list_series(tmp_path)
    assert (series.acquisition.scanner, series.patient_id) == ("日立", "山田7")


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        (T1 | {"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "only mosaics"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "only colour images"),
        ({"Modality": "DX"}, "only radiographs.* T1 series\\.$"),
        ({"Modality": "SEG"}, "only contours.* as its mask"),
    ],
)
def test_a_refusal_names_what_is_there(tmp_path, tags, cause):
    with pytest.raises(ScanError, match=cause):
        read(write_dicom(tmp_path, **tags))
