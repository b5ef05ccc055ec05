import json
import shutil
import subprocess
from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread
from pypdf import PdfReader

from engine.api import filing
from engine.api.examining import locate
from engine.api.measuring import measure
from engine.report.pdf import write_report
from engine.scans.filing.regions import FiledRegion, Quantity
from engine.scans.masks import read_mask, with_structures
from engine.scans.read import read_scan
from tests.support.dicom_phantom import GRID, HU, PATIENT_ID, enhanced, save, slices, stored_as
from tests.support.dicom_structures import FRAME, write_chest
from tests.support.reports import Pdf

NAME = "Müller^Jürgen"
OBJECTS = ("seg.dcm", "sr.dcm", "report.dcm")


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or pytest.skip(f"{name} is not installed: `make test` does that on Debian")


@pytest.fixture(scope="module")
def filed(tmp_path_factory):
    root = tmp_path_factory.mktemp("filed")
    scan = write_chest(root / "ct", PatientName=NAME, SpecificCharacterSet="ISO_IR 100")
    out, labels = root / "out", root / "lobes.nii"
    measures = measure(scan, dicom_out=out, lobes_out=labels)
    write_report(scan, root / "plain.pdf", dicom_out=out, remarks="Seen <b>twice</b>")
    return SimpleNamespace(root=root, scan=scan, out=out, labels=labels, measures=measures)


def figures_in(path):
    report = hd.sr.srread(path).content
    groups = [
        *report.get_image_measurement_groups(),
        *report.get_volumetric_roi_measurement_groups(),
    ]
    return {
        group.tracking_identifier: {one.name.meaning: one.value for one in group.get_measurements()}
        for group in groups
    }


def test_the_lobes_come_back_voxel_for_voxel(filed):
    found = read_mask(filed.out / "seg.dcm", read_scan(filed.scan))
    np.testing.assert_array_equal(found, read_scan(filed.labels).voxels)
    assert "identified export" in filed.measures.warnings[-1]


@pytest.mark.parametrize("layout", ["sagittal", "tilted", "uneven", "enhanced"])
def test_a_seg_lies_on_the_slices_as_they_were_scanned(tmp_path, layout):
    voxels, grid = stored_as((2, 0, 1), (1,)) if layout == "sagittal" else (HU, GRID)
    if layout == "tilted":
        grid = replace(grid, affine=grid.affine + np.outer([0, 0.75, 0, 0], [1, 0, 0, 0]))
    images = slices(voxels, grid, FrameOfReferenceUID=FRAME)[::-1]
    if layout == "uneven":
        del images[3]
    scan = locate(save(enhanced(images) if layout == "enhanced" else images, tmp_path / "ct"))
    volume = scan.volume()
    labels = ((volume.voxels % 7 < 3) & (volume.voxels >= HU.min())).astype(np.uint8)
    labels[list(volume.missing_slices)] = 0
    lung = FiledRegion("Lung", "lung", None, 1, (Quantity("volume", "Volume", 1, "mL"),))
    filing.file_results(tmp_path, scan, filing.Filing(labels, [lung], []))
    found = read_mask(with_structures(tmp_path / "seg.dcm", ["Lung"]), volume)
    np.testing.assert_array_equal(found, labels)


def test_the_report_holds_the_figures_and_none_that_is_withheld(filed, tmp_path):
    measures, found = filed.measures, figures_in(filed.out / "sr.dcm")
    assert found["Both lungs"]["PD15, as scanned"] == pytest.approx(measures.pd15)
    assert found["Left lower lobe"]["Volume"] == measures.regions["left_lower"]["volume_ml"]
    doubted = replace(measures, verdict=replace(measures.verdict, quote=None))
    made = filing.chest_filing(doubted, measures.images.mask.voxels, None)
    filing.file_results(tmp_path, locate(filed.scan), made)
    assert {name for one in figures_in(tmp_path / "sr.dcm").values() for name in one} == {"Volume"}


def test_the_document_is_identified_and_the_pdf_beside_it_is_not(filed):
    assert {str(dcmread(filed.out / name).PatientName) for name in OBJECTS} == {NAME}
    text = Pdf(PdfReader(BytesIO(dcmread(filed.out / "report.dcm").EncapsulatedDocument))).text
    assert all(part in text for part in ("Müller, Jürgen", PATIENT_ID, "Seen <b>twice</b>"))
    plain = Pdf.at(filed.root / "plain.pdf").everything
    assert not any(part in plain for part in ("jürgen", PATIENT_ID.lower(), "twice</b>"))


def test_a_scan_without_a_study_is_refused(filed, kinscan, tmp_path):
    run = kinscan("measure", filed.labels, "--dicom-out", tmp_path / "out")
    assert (run.status, "DICOM" in run.err, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("name", "kind"),
    [("seg.dcm", "Segmentation"), ("sr.dcm", "ComprehensiveSR"), ("report.dcm", "EncapsulatedPDF")],
)
def test_dciodvfy_finds_no_error(filed, name, kind):
    run = subprocess.run([program("dciodvfy"), filed.out / name], capture_output=True)
    lines = run.stderr.decode(errors="replace").splitlines()
    assert kind in lines
    assert [line for line in lines if "Error" in line] == []


UPLOAD = """
function Initialize()
  for _, path in ipairs({%s}) do
    RestApiPost("/instances", io.open(path, "rb"):read("*a"))
  end
  local answer = io.open("filed.json", "w")
  answer:write("[", RestApiGet("/studies"), ",", RestApiGet("/series?expand"), "]")
  answer:close()
  os.exit(0)
end
"""


def test_orthanc_files_all_three_under_the_original_study(filed, tmp_path):
    # Debian 12's Orthanc cannot be bound to loopback alone. So it opens no port at all, and a
    # script within it calls its REST interface.
    files = [filed.scan / "000.dcm", *(filed.out / name for name in OBJECTS)]
    (tmp_path / "upload.lua").write_text(UPLOAD % ", ".join(f"[[{file}]]" for file in files))
    settings = {
        "HttpServerEnabled": False,
        "DicomServerEnabled": False,
        "LuaScripts": ["upload.lua"],
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    subprocess.run([program("Orthanc"), tmp_path / "orthanc.json"], cwd=tmp_path, timeout=60)
    (study,), series = json.loads((tmp_path / "filed.json").read_text())
    found = sorted((one["MainDicomTags"]["Modality"], one["ParentStudy"]) for one in series)
    assert found == [(modality, study) for modality in ("CT", "DOC", "SEG", "SR")]
