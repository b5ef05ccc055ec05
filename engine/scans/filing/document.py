"""A PDF as a DICOM document."""

import highdicom as hd
from pydicom import Dataset
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian

from engine.scans.filing.study import building, new_series

SERIES_NUMBER = 9003


def document_of(image: Dataset, pdf: bytes, title: str) -> Dataset:
    """Return a PDF that names the patient, wrapped for the study of this `image`."""
    with building("DICOM document"):
        document = hd.SOPClass(
            study_instance_uid=image.StudyInstanceUID,
            sop_class_uid=EncapsulatedPDFStorage,
            modality="DOC",
            transfer_syntax_uid=ExplicitVRLittleEndian,
            **new_series(SERIES_NUMBER, "report"),
        )
        document.copy_patient_and_study_information(image)
    document.ConversionType = "WSD"  # Made on a workstation.
    document.BurnedInAnnotation = "YES"
    document.AcquisitionDateTime = ""
    document.DocumentTitle = title
    document.ConceptNameCodeSequence = []
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocumentLength = len(pdf)
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    return document
