"""One chest in View: the answer, the figures by lobe, the overlays and their exports."""

import csv
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from pypdf import PdfReader
from PySide6.QtTest import QTest

from engine.api.chest.images import LOBE, TISSUE, Tissue
from engine.api.measuring import measure
from engine.scans.read import read_scan
from engine.scans.write import write_volume
from gui.lung.answer_bar import AnswerBar
from gui.lung.density_section import DensitySection


@pytest.fixture(scope="module")
def measured(small, tmp_path_factory):
    """What `measure` gives for the diseased chest, and its lobes' file."""
    path = tmp_path_factory.mktemp("measured") / "lobes.nii"
    return measure(small.diseased, threshold=-910, lobes_out=path), path


def pink_pixels(view):
    image = view.grab().toImage()
    blue, green, red, _ = np.frombuffer(image.constBits(), np.uint8).reshape(-1, 4).T.astype(int)
    return np.count_nonzero((red > green + 30) & (blue > green + 30))


def test_the_whole_lungs_come_first_and_then_the_lobes_that_measure_gives(launch, small, measured):
    user, expected, seen = launch(small.diseased, settle=False), measured[0], []
    section = user.window.findChild(DensitySection)
    user.session.changed.connect(
        lambda: seen.append({row[0]: row[2] for row in section.table.rows})
    )
    user.settle()
    first, last = next(filter(None, seen)), seen[-1]
    assert "Right upper" not in first
    for rows, name, region in ((first, "Both lungs", "both"), (last, "Left lower", "left_lower")):
        assert rows[name] == expected.regions[region][expected.verdict.quote]
    bar = user.find(AnswerBar)
    assert user.text(bar) == " ".join(expected.answer)
    user.click(bar.sources_button)
    assert expected.citations["Hoffman 2014"] in user.text(bar)


def test_the_threshold_moves_the_table_and_the_overlay_alike(launch, small, measured):
    user, expected = launch(small.diseased), measured[0]
    section, view = user.find(DensitySection), user.window.view_page.views[0]
    before = pink_pixels(view)
    for _ in range(4):
        user.press("PgUp", section.threshold)
    percent = expected.regions["both"][expected.quoted("below_threshold")]
    assert section.table.rows[0][-1] == percent
    (tint,) = (each for each in view.viewpoint.overlays if each.name == "Emphysema")
    images = section.measures.images
    drawn = np.count_nonzero(tint.rgba_of_code[images.painted.shades, 3])
    assert 100 * drawn / np.count_nonzero(images.mask.voxels) == pytest.approx(percent, abs=0.5)
    assert "−910 HU" in tint.keys[0].text
    user.click(section.usual)
    assert pink_pixels(view) == before


def test_the_pointer_names_the_lobe_and_the_lobes_are_exported(launch, small, measured, tmp_path):
    user = launch(small.diseased)
    view, lobes = user.window.view_page.views[0], read_scan(measured[1]).voxels
    codes = user.session.current.measures.images.painted.codes
    wanted = (lobes == 5) & (TISSUE[codes] == Tissue.AERATED)
    for where, name in ((wanted, "Left lower lobe"), (TISSUE[codes] == Tissue.AIRWAY, "Airway")):
        voxel = np.argwhere(where)[where.sum() // 2]
        view.viewpoint.move_to(voxel)
        QTest.mouseMove(view, view.to_screen(voxel).toPoint())
        assert user.window.statusBar().voxel.text().startswith(f"{name} ")
    user.menu("Lobes")
    user.choose_file(tmp_path / "lobes.nii.gz")
    assert np.array_equal(read_scan(tmp_path / "lobes.nii.gz").voxels, lobes)
    assert np.array_equal(LOBE[codes], lobes)


def test_a_withheld_scan_says_why_and_shows_no_emphysema(launch, small, tmp_path):
    volume = read_scan(small.diseased)
    write_volume(tmp_path / "clipped.nii", np.maximum(volume.voxels, -950), volume)
    user = launch(tmp_path / "clipped.nii")
    assert "cut off at -950 HU" in user.text(user.find(AnswerBar))
    section = user.find(DensitySection)
    assert [figure.text() for figure in section.figures[:2]] == ["–", "–"]
    assert "withheld" in user.text(section)
    assert not section.plot.isVisible()
    assert "Emphysema" not in [overlay.name for overlay in user.session.current.overlays]


def test_doubt_about_the_mask_is_a_warning(launch, small, tmp_path):
    volume = read_scan(small.healthy)
    on_left = np.arange(volume.grid.shape[2]) > 0.55 * volume.grid.shape[2]
    voxels = np.where(on_left & (volume.voxels < -300), 30, volume.voxels).astype(np.int16)
    write_volume(tmp_path / "one.nii", voxels, replace(volume, voxels=voxels))
    doubt = launch(tmp_path / "one.nii").find(DensitySection).doubt
    assert (doubt.property("role"), doubt.text()[:20]) == ("warning", "The mask is in doubt")


def test_overlays_can_be_switched_off(launch, small):
    user = launch(small.diseased)
    page = user.window.view_page
    assert pink_pixels(page.views[0]) > 500
    user.press("O")
    assert pink_pixels(page.views[0]) == 0
    user.press("O")
    user.press("Space", page.overlay_bar.switches["Emphysema"])
    assert pink_pixels(page.views[0]) == 0
    assert [key.text for key in page.overlay_bar.legend.keys][:2] == ["Right lung", "Left lung"]


def test_a_mask_exported_corrected_and_loaded_again_changes_the_figures(launch, small, tmp_path):
    user = launch(small.diseased)
    table, path = user.find(DensitySection).table, tmp_path / "mask.nii.gz"
    automatic_ml = table.rows[0][1]
    user.menu("Lung mask")
    user.choose_file(path)
    mask, scan = sitk.ReadImage(path), sitk.ReadImage(small.diseased)
    assert mask.GetOrigin() == pytest.approx(scan.GetOrigin())
    assert np.median(sitk.GetArrayFromImage(scan)[sitk.GetArrayFromImage(mask) > 0]) < -750

    labels = read_scan(path)
    corrected = labels.voxels * (np.arange(labels.voxels.shape[1]) % 50 > 5)[:, None]
    write_volume(path, corrected, labels)
    user.press("Ctrl+M")
    user.choose_file(path)
    assert table.rows[0][1] == pytest.approx(np.count_nonzero(corrected) * labels.grid.voxel_ml)
    user.click(user.window.scan_section.restore)
    user.settle()
    assert table.rows[0][1] == automatic_ml


def test_table_plot_and_report_are_exported(launch, small, tmp_path, kinscan):
    user = launch(small.diseased)
    section = user.find(DensitySection)
    user.click(section.export_button)
    user.choose_file(tmp_path / "figures")
    both, *_ = csv.DictReader((tmp_path / "figures.csv").read_text("utf-8-sig").splitlines())
    assert float(both[both["quote"]]) == section.table.rows[0][2]
    kinscan("measure", small.diseased, "--out", tmp_path / "command.csv")
    assert (tmp_path / "command.csv").read_bytes() == (tmp_path / "figures.csv").read_bytes()
    user.click(section.plot.export_button)
    user.choose_file(tmp_path / "plot.svg")
    words = {text.strip() for text in ET.parse(tmp_path / "plot.svg").getroot().itertext()}
    assert {"Right lung", "SYNTHETIC"} <= words
    user.press("Ctrl+R")
    user.choose_file(tmp_path / "report.pdf")
    assert (
        f"{float(both[both['quote']]):.1f}"
        in PdfReader(tmp_path / "report.pdf").pages[0].extract_text()
    )
