"""Figures as a structured report after template TID 1500."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from engine import __version__
from engine.scans.filing.regions import FiledRegion, Quantity
from engine.scans.filing.segmentation import ANATOMY, SIDES
from engine.scans.filing.study import MAKER, building, new_series

SERIES_NUMBER = 9002
# DICOM leaves the schemes that start with 99 to whoever needs codes of their own.
OWN_SCHEME = "99KINSCAN"
STANDARD_NAMES = {"volume": codes.SCT.Volume, "mean_hu": codes.DCM.AttenuationCoefficient}
UNITS = {
    "mL": Code("mL", "UCUM", "milliliter"),
    "g": Code("g", "UCUM", "gram"),
    "%": Code("%", "UCUM", "percent"),
    "HU": Code("[hnsf'U]", "UCUM", "Hounsfield unit"),
    "centile": Code("{centile}", "UCUM", "centile"),
}
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")


def measurement_report(
    images: Sequence[Dataset], seg: Dataset, regions: Sequence[FiledRegion], remarks: Sequence[str]
) -> Dataset:
    """Return a report with a group of figures for each region, and the `remarks` as comments."""
    segments = {segment.SegmentLabel: segment for segment in seg.SegmentSequence}
    with building("structured report"):
        groups = [_group(each, seg, segments.get(each.name), images[0]) for each in regions]
        device = sr.DeviceObserverIdentifyingAttributes(generate_uid(None, [MAKER]), MAKER)
        observer = sr.ObserverContext(codes.DCM.Device, device)
        root = sr.MeasurementReport(
            sr.ObservationContext(observer_device_context=observer),
            codes.SCT.ImagingProcedure,
            groups,
            title=codes.DCM.ImagingMeasurementReport,
        )[0]
        comments = sr.ContainerContentItem(EVALUATIONS, relationship_type="CONTAINS")
        comments.ContentSequence = sr.ContentSequence(
            [sr.TextContentItem(codes.DCM.Comment, remark, "CONTAINS") for remark in remarks]
        )
        root.ContentSequence.append(comments)
        return sr.ComprehensiveSR(
            [*images, seg],
            root,
            is_complete=True,
            transfer_syntax_uid=ExplicitVRLittleEndian,
            **new_series(SERIES_NUMBER, "measurements"),
        )


def _group(region: FiledRegion, seg: Dataset, segment: Dataset | None, image: Dataset) -> Any:
    site = sr.FindingSite(ANATOMY[region.anatomy], SIDES.get(region.side or ""))
    shared: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(
            segment.TrackingUID if segment else hd.UID(), region.name
        ),
        "finding_sites": [site],
        "algorithm_id": sr.AlgorithmIdentification(MAKER, __version__),
        "measurements": [_measurement(quantity) for quantity in region.quantities],
    }
    if segment is None:
        return sr.MeasurementsAndQualitativeEvaluations(**shared)
    reference = sr.ReferencedSegment(
        seg.SOPClassUID,
        seg.SOPInstanceUID,
        segment.SegmentNumber,
        source_series=sr.SourceSeriesForSegmentation(image.SeriesInstanceUID),
    )
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        referenced_segment=reference, **shared
    )


def _measurement(quantity: Quantity) -> Any:
    name = STANDARD_NAMES.get(quantity.key) or Code(quantity.key, OWN_SCHEME, quantity.name)
    derivation = codes.SCT.Mean if quantity.key == "mean_hu" else None
    return sr.Measurement(name, float(quantity.value), UNITS[quantity.unit], derivation=derivation)
