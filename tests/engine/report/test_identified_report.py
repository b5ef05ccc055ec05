from pathlib import Path

from tests.support.dicom_phantom import PATIENT_ID, write_dicom
from tests.support.reports import Pdf, one_slice


def test_an_identified_report_names_the_patient_and_its_file(kinscan, tmp_path):
    volume, name = one_slice(3), "Иванов^Пётр=山田^太郎"
    tags = {"PatientName": name, "SpecificCharacterSet": "ISO_IR 192"}
    scan = write_dicom(tmp_path / "ct", volume.voxels, volume.grid, **tags)
    asked = "report", scan, "--out", tmp_path, "--remarks", "One & two\nThree", "--json"
    assert kinscan(*asked).status == 2
    out = Path(kinscan(*asked, "--identified").json["out"])
    assert out.name == f"Иванов-Пётр-山田-太郎_{PATIENT_ID}_2020-01-31_kinscan.pdf"
    pdf = Pdf.at(out)
    assert all(f"ID {PATIENT_ID} · study of 2020-01-31" in page for page in pdf.pages)
    assert all(part in pdf.text for part in ("Иванов, Пётр", "山田", "One & two Three"))
    assert "names no person" not in pdf.text
