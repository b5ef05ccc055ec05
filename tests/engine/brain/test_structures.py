"""Named structures against manual labels and planted changes, and centiles against SciPy."""

import csv
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, stats

from engine.api.brain.measuring import FROM_MASK
from engine.api.editing import edit
from engine.api.measuring import measure
from engine.brain.align.template import GRID
from engine.brain.pyramid.anatomy import cell_names, named_regions
from engine.brain.pyramid.cells import pyramid
from engine.brain.pyramid.presets import PRESETS
from engine.brain.segment.atlas import GRID as ATLAS_GRID
from engine.brain.segment.atlas import OWN, shipped_atlas
from engine.brain.segment.names import codes_of, structures
from engine.brain.segment.norms import Person, shipped_norms
from engine.brain.segment.structures import label_structures
from engine.errors import InputError
from engine.registration.atlases import Posed
from engine.scans.read import read_labels, read_scan
from engine.scans.volume import Grid
from tests.studies.structures import deep_dice, deep_ml, halved, held_out_centiles

HEAD, AGE = "brain/ixi/t1/IXI014-HH-1236.nii.gz", 34.24


@pytest.fixture(scope="module")
def head(real):
    return measure(real(HEAD), age=AGE, sex="f")


def test_deep_structures_match_manual_labels_at_either_resolution(real):
    volume = read_scan(real("brain/oasis/1002_t1.nii.gz"))
    found, truth = (
        measure(volume),
        read_labels(real("brain/oasis/1002_structures.nii.gz"), volume.grid),
    )
    overlaps = deep_dice(found, truth)
    assert overlaps.mean() > 0.86
    assert overlaps.min() > 0.8
    assert not found.labels.voxels[volume.voxels == 0].any()
    assert any("no skull" in warning for warning in found.warnings)
    for one in found.structures:
        assert one.ml == pytest.approx((found.labels.voxels == one.label).sum() / 1000, abs=0.002)
    np.testing.assert_allclose(deep_ml(measure(halved(volume))), deep_ml(found), rtol=0.04)


def test_no_mask_is_larger_than_its_skull_and_no_edit_shrinks_that(real, head):
    editor = edit(real("brain/bids/sub-04/anat/sub-04_T1w.nii.gz"))
    found = measure(editor.scan)
    mask_ml = np.count_nonzero(editor.labels) * editor.scan.grid.voxel_ml
    assert found.icv_ml == pytest.approx(mask_ml)
    assert found.icv_ml > found.facts.figures["icv_ml"]
    assert FROM_MASK in found.warnings
    editor.erase([np.argwhere(editor.labels).mean(axis=0)], 30)
    assert measure(editor.scan, mask=editor.mask).icv_ml == found.icv_ml
    assert head.icv_ml == head.facts.figures["icv_ml"]
    assert FROM_MASK not in head.warnings


def test_the_atlas_follows_ventricles_of_five_times_its_own():
    atlas = shipped_atlas()
    cavity = atlas.codes[::2, ::2, ::2, OWN] % 128 == codes_of("lateral ventricle")[0]
    grown = ndimage.distance_transform_edt(~cavity) <= 3.2
    image = np.where(grown, 0.2, atlas.image[::2, ::2, ::2] * (atlas.image[::2, ::2, ::2] > 0.3))
    grid = Grid(image.shape, ATLAS_GRID.affine * [2, 2, 2, 1])
    labels, _ = label_structures(Posed(image.astype(np.float32), grid, np.eye(4)))
    assert grown.sum() > 5 * cavity.sum()
    assert np.isin(labels, (4, 43)).sum() == pytest.approx(8 * grown.sum(), rel=0.15)


def test_a_brain_that_the_scan_cuts_off_does_not_go_on_beyond_it():
    grid = Grid.upright((10, 10, 10), (1, 1, 1), (0, 0, 0))
    assert Posed(np.ones(grid.shape, np.float32), grid, np.eye(4)).boxed().image.sum() == 1000


def test_the_norms_are_what_this_version_measures(head):
    columns = shipped_norms().columns
    (row,) = np.flatnonzero(columns["age"] == AGE)
    assert head.icv_ml == pytest.approx(columns["icv_ml"][row], rel=0.005)
    for one in head.structures:
        assert one.ml == pytest.approx(columns[str(one.label)][row], rel=0.02, abs=0.03)


def test_a_centile_is_that_of_students_prediction_interval():
    norms, person = shipped_norms(), Person(70, "M", 1500)
    age, male, size = (norms.columns[name] for name in ("age", "male", "icv_ml"))
    known = np.column_stack([age**0, age, age**2, male, np.log(size)])
    asked = np.array([1, 70, 70**2, 1, np.log(1500)])
    weights, (squares,), *_ = np.linalg.lstsq(known, np.log(norms.columns["17"] + 0.05))
    freedom = len(age) - 5
    spread = np.sqrt(squares / freedom * (1 + asked @ np.linalg.solve(known.T @ known, asked)))
    volumes = np.exp(stats.t.ppf([0.05, 0.5, 0.99], freedom, asked @ weights, spread)) - 0.05
    assert [norms.centile([17], ml, person) for ml in volumes] == pytest.approx(
        [5, 50, 99], abs=0.02
    )
    np.testing.assert_allclose(
        norms.curves_ml([17], person, [70], [5, 50, 99])[:, 0], volumes, 1e-3
    )


def test_nine_in_ten_volumes_of_a_head_left_out_lie_between_centiles_5_and_95():
    assert 0.87 < np.mean(abs(held_out_centiles(shipped_norms()) - 50) <= 45) < 0.93


def test_the_same_ventricles_rank_lower_in_an_older_person(head):
    young, old = (head.for_person(age, "F").total("ventricles").centile for age in (25, 75))
    assert young > old + 20


@pytest.mark.parametrize(
    ("age", "traits", "figures", "reason"),
    [
        (None, {}, {}, "need the person’s age"),
        (12, {}, {}, "only ages"),
        (90, {}, {}, "only ages"),
        (50, {"contrast": True}, {}, "has contrast"),
        (50, {"cut_off": True}, {}, "outside the scan"),
        (50, {"thickness_mm": 3.0}, {}, "3.0 mm"),
        (50, {}, {"grey_white_ratio": 0.3}, "unlike the reference"),
        (50, {}, {"icv_ml": 700}, "size"),
    ],
)
def test_centiles_are_withheld_with_the_reason(head, age, traits, figures, reason):
    facts = head.facts
    facts = replace(facts, traits=facts.traits | traits, figures=facts.figures | figures)
    found = replace(head, facts=facts).for_person(age, "M")
    assert reason in found.withheld
    assert {one.centile for one in (*found.structures, *found.groups)} == {None}
    assert found.curves(found.groups[0]) is None


@pytest.mark.parametrize("person", [{"age": -1}, {"age": float("nan")}, {"sex": "x"}])
def test_an_impossible_person_is_refused_before_any_work(person):
    with pytest.raises(InputError, match=r"no age|F or M"):
        measure("never-read.nii", **person)


def test_the_command_gives_the_same_figures_and_writes_its_files(kinscan, head, real, tmp_path):
    names = {"out": "v.csv", "labels-out": "l.nii", "mask-out": "m.nii", "transform-out": "t.tfm"}
    options = [part for name in names for part in (f"--{name}", tmp_path / names[name])]
    run = kinscan("measure", real(HEAD), "--age", AGE, "--sex", "F", *options, "--json")
    assert run.json == head.to_json()
    left, right = (one for one in run.json["structures"] if one["name"] == "hippocampus")
    assert (left["side"], right["side"]) == ("left", "right")
    difference = 200 * (left["ml"] - right["ml"]) / (left["ml"] + right["ml"])
    assert left["asymmetry_percent"] == pytest.approx(difference, abs=0.05)
    labels, mask = read_scan(tmp_path / "l.nii"), read_scan(tmp_path / "m.nii")
    assert set(np.unique(labels.voxels[mask.voxels == 0])) == {0}
    # The left hippocampus lies near (−26, −20, −14) in MNI space, whose x and y are not LPS's.
    middle = labels.grid.index_to_patient_mm(np.argwhere(labels.voxels == left["label"]).mean(0))
    expected = sitk.ReadTransform(tmp_path / "t.tfm").TransformPoint((26, 20, -14))
    assert np.linalg.norm(middle - expected) < 6
    with (tmp_path / "v.csv").open(encoding="utf-8") as file:
        assert [float(row["ml"]) for row in csv.DictReader(file)] == [s.ml for s in head.structures]


def test_every_structure_has_its_own_colour():
    colours = {one.name: one.colour for one in structures().values()}
    assert len(set(colours.values())) == len(colours) > 50


@pytest.mark.parametrize(
    ("mni_mm", "name", "region"),
    [
        ((-26, -20, -14), "left hippocampus", "left hippocampus"),
        ((12, -18, 8), "right thalamus", "thalamus"),
        ((-30, -65, -45), "left cerebellar cortex", "cerebellum"),
    ],
)
def test_cells_are_named_by_anatomy(mni_mm, name, region):
    cells = pyramid(PRESETS["default"])
    index = np.rint(GRID.patient_mm_to_index(np.multiply(mni_mm, (-1, -1, 1)))).astype(int)
    cell = cells.cell_map(cells.depth)[*index]
    assert cell_names(cells)[cell] == name
    assert cell in named_regions(cells)[region]
    assert cell not in named_regions(cells)["right frontal lobe"]
