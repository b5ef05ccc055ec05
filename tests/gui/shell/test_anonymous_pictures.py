"""A saved picture is the same whatever the scans are called."""

import shutil
from dataclasses import replace

from engine.scans.volume import Acquisition
from engine.scans.write import write_volume
from tests.gui.cohort_driver import click_tab, views_of
from tests.gui.small_scans import phantom
from tests.support.planted_cohorts import planted_scans, stored


def picture(driver, path):
    driver.menu("View as picture")
    driver.choose_file(path)
    return path.exists() and path.read_bytes()


def test_a_pair_is_called_a_and_b_unless_identified(launch, small, tmp_path):
    pictures = []
    for name in ("Quixby_Zelpha", "smith"):
        paths = [tmp_path / f"{name}{visit}.nii" for visit in ("", "2")]
        for source, path in zip((small.healthy, small.diseased), paths, strict=True):
            shutil.copy(source, path)
        driver = launch(*paths)
        pictures.append(picture(driver, tmp_path / f"{name}.png"))
        assert driver.session.pair[0].name == name
    assert pictures[0] == pictures[1]
    driver.menu("Identified exports")
    assert picture(driver, tmp_path / "identified.png") not in (False, pictures[1])


def test_burned_in_text_is_not_pictured_unless_identified(launch, tmp_path):
    volume = replace(phantom(), acquisition=Acquisition("CT", burned_in_text=True))
    write_volume(tmp_path / "marked.nii", volume.voxels, volume)
    driver = launch(tmp_path / "marked.nii")
    assert not picture(driver, tmp_path / "view.png")
    assert "burned-in text" in driver.complaint()
    driver.menu("Identified exports")
    assert picture(driver, tmp_path / "view.png")


def test_a_cohorts_ids_and_marked_thumbnails_are_in_no_picture(launch, tmp_path):
    pictures = []
    for name, grey in (("Quixby", 80), ("Smithe", 200)):
        scans = planted_scans(3, prefix=name, traits=lambda index: {"burned_in_text": True})
        arrays = {"thumbnail": (phantom().voxels[:, :, :3] * 0 + grey).astype("uint8")}
        scans = [(replace(e, path=str(tmp_path)), replace(s, arrays=arrays)) for e, s in scans]
        driver = launch(stored(tmp_path / name, scans).folder)
        click_tab(driver, views_of(driver).page.tabs, "Masks")
        pictures.append(picture(driver.settle(), tmp_path / f"{name}.png"))
    assert pictures[0]
    assert pictures[0] == pictures[1]
    click_tab(driver, views_of(driver).page.tabs, "Scans")
    assert not picture(driver, tmp_path / "table.png")
    assert "names scans and subjects" in driver.complaint()
