from pathlib import Path

from matplotlib import get_data_path
from reportlab.pdfgen.canvas import Canvas

from engine.report.layout import other_scripts
from engine.report.layout.text import paragraph
from tests.support.dicom_phantom import PATIENT_ID, write_dicom
from tests.support.reports import Pdf, one_slice


def test_an_identified_report_names_the_patient_and_its_file(kinscan, tmp_path):
    volume, name = one_slice(3), "Иванов^Пётр=山田^太郎"
    tags = {"PatientName": name, "SpecificCharacterSet": "ISO_IR 192"}
    scan = write_dicom(tmp_path / "ct", volume.voxels, volume.grid, **tags)
    asked = "report", scan, "--out", tmp_path / "new", "--remarks", "One & two\nThree", "--json"
    assert kinscan(*asked).status == 2
    out = Path(kinscan(*asked, "--identified").json["out"])
    assert out.parent == tmp_path / "new"
    assert out.name == f"Иванов-Пётр-山田-太郎_{PATIENT_ID}_2020-01-31_kinscan.pdf"
    pdf = Pdf.at(out)
    assert all(f"ID {PATIENT_ID} · study of 2020-01-31" in page for page in pdf.pages)
    assert all(part in pdf.text for part in ("Иванов, Пётр", "山田", "One & two Three"))
    assert "names no person" not in pdf.text


def test_letters_that_the_font_lacks_come_from_an_installed_one(monkeypatch, tmp_path):
    font = f"{get_data_path()}/fonts/ttf/STIXGeneral.ttf"
    monkeypatch.setattr(other_scripts, "installed_fonts", lambda: [font])
    fraktur, page = "\U0001d504\U0001d505", Canvas(str(tmp_path / "a.pdf"))
    line = paragraph(f"Dr {fraktur} Иванов")
    line.wrap(500, 500)
    line.drawOn(page, 50, 50)
    page.save()
    pdf = Pdf.at(tmp_path / "a.pdf")
    (picture,) = pdf.reader.pages[0].images
    assert pdf.text == "Dr Иванов"
    assert picture.image.size == other_scripts.picture_of(fraktur, "black").size
    assert picture.image.getchannel("A").getextrema() == (0, 255)
