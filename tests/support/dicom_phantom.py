"""A small asymmetric phantom, and any array, as the DICOM files that scanners write."""

import copy

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from engine.scans.volume import Grid

NAME, BIRTH_DATE, PATIENT_ID = "Zzyzx^Planted", "19310417", "PLANTED77"
GRID = Grid.upright((8, 10, 12), (2.0, 0.75, 0.5), (-31.0, 12.5, -140.0))
# Every voxel has a value of its own, so any flip, swap or shift shows.
HU = (np.arange(np.prod(GRID.shape)).reshape(GRID.shape) - 1000).astype(np.int16)


def assert_is_phantom(volume, voxels=HU, grid=GRID):
    np.testing.assert_array_equal(volume.voxels, voxels)
    np.testing.assert_allclose(volume.grid.affine, grid.affine, atol=1e-3)


def stored_as(order, flips=(), voxels=HU, grid=GRID):
    """The same voxels at the same places, in another axis order."""
    affine = grid.affine[:, [*order, 3]]
    voxels = np.flip(voxels.transpose(order), flips)
    for axis in flips:
        affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
        affine[:, axis] *= -1
    return voxels, Grid(voxels.shape, affine)


def _text(values):
    return [f"{value:.6f}" for value in values]


def set_pixels(image, hu, slope=1, intercept=-1024, dtype="<i2"):
    image.RescaleSlope, image.RescaleIntercept = slope, intercept
    image.PixelRepresentation = int(np.dtype(dtype).kind == "i")
    image.Rows, image.Columns = hu.shape[-2:]
    image.PixelData = np.rint((hu.astype(float) - intercept) / slope).astype(dtype).tobytes()


def slices(voxels=HU, grid=GRID, *, series=1, study=1, **tags):
    """One data set for each slice, with a planted name and birth date. `tags` override."""
    spacing = grid.spacing_mm
    axes = grid.affine[:3, :3] / spacing
    images = []
    for index, plane in enumerate(voxels):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        values = {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": f"2.25.{study}.{series}.{index + 1}",
            "StudyInstanceUID": f"2.25.{study}",
            "SeriesInstanceUID": f"2.25.{study}.{series}",
            "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
            "Modality": "CT",
            "PatientName": NAME,
            "PatientBirthDate": BIRTH_DATE,
            "PatientID": PATIENT_ID,
            "StudyDate": "20200131",
            "SeriesNumber": series,
            "InstanceNumber": index + 1,
            "ImagePositionPatient": _text(grid.index_to_patient_mm((index, 0, 0))),
            "ImageOrientationPatient": _text([*axes[:, 2], *axes[:, 1]]),
            "PixelSpacing": _text(spacing[1:]),
            "SliceThickness": f"{spacing[0]:.6f}",
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
        }
        image.update(values | tags)
        set_pixels(image, plane)
        images.append(image)
    return images


def save(images, folder, name="{:03d}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        image.save_as(folder / name.format(index), enforce_file_format=True)
    return folder


def write_dicom(folder, voxels=HU, grid=GRID, **tags):
    return save(slices(voxels, grid, **tags), folder)


ENCODERS = {
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(
        a.view("u2"), lossless=True, bitspersample=16
    ),
    uid.JPEGLSLossless: lambda a: imagecodecs.jpegls_encode(a.view("u2")),
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(
        a, codecformat="j2k", reversible=True
    ),
}


def encoded(images, syntax):
    for image in images:
        if syntax == uid.RLELossless:
            image.compress(syntax, generate_instance_uid=False)
        elif syntax in ENCODERS:
            frames = image.pixel_array.reshape(-1, image.Rows, image.Columns)
            image.PixelData = encapsulate([bytes(ENCODERS[syntax](frame)) for frame in frames])
            image["PixelData"].VR = "OB"
        elif syntax == uid.ExplicitVRBigEndian:
            image.PixelData = image.pixel_array.byteswap().tobytes()
        image.file_meta.TransferSyntaxUID = syntax
    return images


def enhanced(images):
    """The slices as the frames of one Enhanced CT image."""

    def macros(image, **groups):
        item = Dataset()
        for sequence, keywords in groups.items():
            inner = Dataset()
            inner.update({keyword: image.get(keyword) for keyword in keywords})
            setattr(item, sequence, [inner])
        return item

    shared = {
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
    }
    own = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    whole = copy.deepcopy(images[0])
    for keywords in (shared | own).values():
        for keyword in keywords:
            delattr(whole, keyword)
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedCTImageStorage, len(images)
    whole.SharedFunctionalGroupsSequence = [macros(images[0], **shared)]
    whole.PerFrameFunctionalGroupsSequence = [macros(image, **own) for image in images]
    whole.PixelData = b"".join(image.PixelData for image in images)
    return [whole]
