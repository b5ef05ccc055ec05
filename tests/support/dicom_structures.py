"""The plain chest as a DICOM series, and structure sets as planning systems write them."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from tests.support.chest_phantom import SHAPE, SPACING_MM, plain_chest
from tests.support.dicom_phantom import write_dicom

FRAME = "2.25.900"


def write_chest(folder, **tags):
    volume, _ = plain_chest()
    return write_dicom(folder, volume.voxels, volume.grid, FrameOfReferenceUID=FRAME, **tags)


def item(**tags):
    made = Dataset()
    made.update(tags)
    return made


def write_rtstruct(path, contours_by_name, frame=FRAME):
    """Each contour is an array of points in LPS."""
    numbered = list(enumerate(contours_by_name.items(), 11))
    tags = item(SOPClassUID=uid.RTStructureSetStorage, SOPInstanceUID="2.25.7", Modality="RTSTRUCT")
    tags.StructureSetROISequence = [
        item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
        for n, (name, _) in numbered
    ]
    tags.ROIContourSequence = [
        item(ReferencedROINumber=n, ContourSequence=list(map(_contour, contours)))
        for n, (_, contours) in reversed(numbered)
    ]
    tags.file_meta = FileMetaDataset()
    tags.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    tags.save_as(path, enforce_file_format=True)
    return path


def _contour(points):
    data = [f"{value:.4f}" for value in np.ravel(points)]
    return item(ContourGeometricType="CLOSED_PLANAR", ContourData=data)


def ellipsoid(centre_zyx_mm, radii_zyx_mm):
    """Its contours on the slices of the plain chest, about whose middle `centre_zyx_mm` is."""
    z, y, x = np.multiply(SHAPE, SPACING_MM) / 2 + centre_zyx_mm
    turn, contours = np.linspace(0, 2 * np.pi, 90, endpoint=False), []
    for height in np.arange(SHAPE[0]) * SPACING_MM[0]:
        if (squared := 1 - ((height - z) / radii_zyx_mm[0]) ** 2) > 0:
            _, deep, wide = np.sqrt(squared) * np.array(radii_zyx_mm)
            contours.append(
                np.c_[x + wide * np.cos(turn), y + deep * np.sin(turn), 0 * turn + height]
            )
    return contours


def chest_structures():
    return {
        "Heart": ellipsoid((-40, -20, 0), (20, 15, 15)),
        "Lung_L": ellipsoid((10, 0, 70), (105, 68, 44)),
        "Lung_R": ellipsoid((10, 0, -72), (110, 72, 50)),
    }
