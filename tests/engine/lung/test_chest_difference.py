"""The map of unmatched tissue, its sentence and the share of breath, on planted answers."""

import numpy as np
import pytest
import SimpleITK as sitk

from engine.api.comparing import compare, compare_examined
from engine.errors import InputError
from engine.lung.difference.findings import NOTHING, findings_of, sentence_of
from engine.lung.difference.rois import RoiTissue, what_differs
from engine.lung.difference.tissue import TissueGrid
from engine.lung.difference.unmatched import unmatched_pair
from engine.scans.read import read_scan
from engine.scans.volume import Grid
from tests.support.lung_lesions import (
    AIR_HU,
    SOFT_TISSUE_HU,
    auc,
    ball_in,
    examined,
    map_of,
    with_lesions,
)
from tests.support.lung_simulation import breathe
from tests.support.real_data import real_path
from tests.support.reports import one_slice, saved

SHAPE, CELL_MM = (40, 50, 100), (5.0, 2.0, 2.0)
Z, Y, X = (np.indices(SHAPE).T * CELL_MM).T


def cells(*lesions, hu=-860, seed=0, is_trusted=True):
    """Two blocks of lung with an upper and a lower lobe. A lesion is (z, x, diameter, HU) in mm."""
    values = np.random.default_rng(seed).normal(hu, 15, SHAPE)
    for z, x, diameter, lesion_hu in lesions:
        values[(Z - z) ** 2 + (Y - 50) ** 2 + (X - x) ** 2 < (diameter / 2) ** 2] = lesion_hu
    places = np.where(X < 100, np.where(Z > 100, 1, 3), np.where(Z > 100, 4, 5)).astype(np.uint8)
    indices = tuple(np.arange(length, dtype=float) for length in SHAPE)
    grid = Grid.upright(SHAPE, CELL_MM)
    return TissueGrid(values.astype(np.int16), places, indices, grid, is_trusted)


def said(a, b):
    return sentence_of(findings_of(unmatched_pair(a, b)), "" if b.is_trusted else "B")


HOLE_RUL, HOLE_LUL, MASS_LLL = (150, 50, 30, -995), (150, 150, 30, -995), (50, 150, 20, 30)


@pytest.mark.parametrize(
    ("a", "b", "sentence"),
    [
        (
            [],
            [HOLE_RUL, HOLE_LUL, MASS_LLL],
            "B has more holes in both upper lobes, and a dense area in the left lower lobe.",
        ),
        (
            [HOLE_LUL],
            [MASS_LLL],
            "A has more holes in the left upper lobe; B has a dense area in the left lower lobe.",
        ),
        ([HOLE_RUL], [HOLE_LUL, MASS_LLL], "B has a dense area in the left lower lobe."),
        ([MASS_LLL], [(150, 50, 24, 60)], NOTHING),
    ],
)
def test_the_sentence_names_what_the_other_scan_has_nowhere(a, b, sentence):
    assert said(cells(*a), cells(*b, seed=1)) == sentence


def test_a_breath_is_no_finding_even_around_shared_lesions_but_a_thin_lung_is():
    assert said(cells(HOLE_RUL, MASS_LLL, hu=-700), cells(HOLE_RUL, MASS_LLL, hu=-900)) == NOTHING
    everywhere = "B has more holes in both upper lobes and both lower lobes."
    assert said(cells(), cells(hu=-965)) == said(cells(), cells(hu=-985)) == everywhere


def test_a_ball_of_ground_glass_is_not_matched_by_a_rim_of_haze():
    hazy = cells()
    hazy.hu[10:16, 40:46, 5:30] = -550
    assert said(hazy, cells((50, 150, 30, -500))) == "B has a dense area in the left lower lobe."


def test_holes_of_a_few_millimetres_count_if_there_are_enough_of_them():
    def pitted(count):
        tissue = cells(seed=1)
        upper_right = np.argwhere(tissue.places == 1)
        tissue.hu[*np.random.default_rng(0).choice(upper_right, count).T] = -980
        return tissue

    assert said(cells(), pitted(100)) == NOTHING
    assert said(cells(), pitted(1000)) == "B has more holes in the right upper lobe."


def test_withheld_values_give_no_holes_and_say_so():
    assert said(cells(HOLE_RUL), cells(MASS_LLL, is_trusted=False)) == (
        "B has a dense area in the left lower lobe; holes cannot be compared, as the figures of B "
        "are withheld."
    )


@pytest.fixture(scope="module")
def clean():
    return examined(read_scan(real_path("lung/lobes/lidc-0009.nii.gz")))


def test_lesions_of_2_cm_in_a_real_lung_are_mapped_named_and_drawn_loud(clean):
    hole, nodule = ball_in(clean, 4, 20), ball_in(clean, 3, 20)
    found, values = map_of(with_lesions(clean, (hole, AIR_HU), (nodule, SOFT_TISSUE_HU)), clean)
    healthy = (clean.analysis.lungs.mask.outline > 0) & ~hole & ~nodule
    assert min(auc(values, hole, healthy), auc(values, nodule, healthy)) > 0.95
    assert not found.maps()[0].voxels.any()
    by_kind = {each.kind: each for each in found.difference.findings}
    assert by_kind["holes"].places == ("left upper lobe",)
    assert by_kind["dense"].places == ("right lower lobe",)
    assert hole[by_kind["holes"].index]
    assert nodule[by_kind["dense"].index]
    assert "As alike" not in found.sentence
    assert found.breath < 0.1 * found.dissimilarity


def test_another_breath_is_told_from_texture(clean):
    shallow = examined(breathe(clean.located.volume(), clean.analysis.lungs.mask.labels, 0.7))
    found, again = (
        compare_examined(clean, b) for b in (shallow, examined(clean.located.volume(), 1))
    )
    assert again.summary == NOTHING
    assert found.summary.startswith(f"{NOTHING} In A the lung is darker all over")
    assert found.breath > 0.5 * (found.dissimilarity - again.dissimilarity) > 3
    assert found.breath + found.texture == pytest.approx(found.dissimilarity)


def test_the_command_saves_maps_on_the_scans_and_names_its_regions(kinscan, tmp_path):
    a, b = (saved(tmp_path / f"{index}.nii", one_slice(index)) for index in (0, 1))
    found = kinscan("compare", a, b, "--maps", tmp_path / "maps", "--json").json
    assert found["summary"] == "B has more holes in the left lung."
    scan, of_a, of_b = map(sitk.ReadImage, (b, *sorted((tmp_path / "maps").iterdir())))
    assert (of_b.GetOrigin(), of_b.GetSize()) == (pytest.approx(scan.GetOrigin()), scan.GetSize())
    assert not sitk.GetArrayFromImage(of_a).any()
    heart = scan.TransformPhysicalPointToIndex(found["findings"][0]["centre_mm"])
    assert (scan[heart], of_b[heart]) == (pytest.approx(-990, abs=10), pytest.approx(1, abs=0.1))
    costliest = max(found["matches"], key=lambda match: match["cost"])
    assert (costliest["b_place"], costliest["b_tissue"]) == ("left lung", "emphysema")
    assert sum(flow["pairs"] for flow in found["flows"]) == len(found["matches"])
    assert "Left lung, emphysema" in kinscan("compare", a, b).out


def test_maps_replace_no_input(tmp_path):
    a, b = saved(tmp_path / "a.nii.gz", one_slice(0)), saved(tmp_path / "other.nii", one_slice(1))
    with pytest.raises(InputError, match="one of the inputs"):
        compare(a, b, maps=tmp_path)
    with pytest.raises(InputError, match="Name a folder"):
        compare(a, b, maps=b)


@pytest.mark.parametrize(
    ("holes", "words"),
    [(0, "B is denser: −820 against −886 HU."), (31, "B has more holes: 31% against 0%.")],
)
def test_the_median_is_named_only_where_nothing_else_differs(holes, words):
    a, b = (
        RoiTissue(np.array([percent, 0.0, 0.0]), median_hu, [], np.empty((0, 3)))
        for percent, median_hu in ((0, -886), (holes, -820))
    )
    assert what_differs(a, b) == words
