import shutil
from dataclasses import replace

import numpy as np
import pytest

from engine.api.cohorts.sharing import share as share_cohort
from engine.api.reporting import gather_findings
from engine.learn.explanation import Explanation
from engine.report.pdf import write_report
from engine.report.sections.lung import lung_sections
from engine.scans.volume import Grid
from tests.support.chest_phantom import painted
from tests.support.reports import Pdf, ball, chest, one_slice, relabelled, saved

EDGE_LETTERS = {"R", "L", "A", "P", "S", "I"}


def pink(picture):
    return np.argwhere(np.minimum(picture[..., 0], picture[..., 2]) - picture[..., 1] > 20)


def middle(pixels, picture):
    """Down and across, as shares of the picture."""
    return pixels.mean(axis=0) / picture.shape[:2]


def test_a_hole_is_drawn_round_and_where_it_lies_with_the_figures_of_measure(
    report, kinscan, tmp_path
):
    # In the left lung, towards the front and the head, and wide enough to meet both cuts.
    scan = saved(tmp_path / "a.nii", painted(chest()[0], ball(45, -10, 70, 30), -990))
    pdf, _ = report(scan)
    upper, _, lower, coronal = pdf.pictures
    assert middle(pink(upper), upper)[0] < 0.48
    assert middle(pink(upper), upper)[1] > 0.6
    assert middle(pink(coronal), coronal)[0] < 0.42
    assert middle(pink(coronal), coronal)[1] > 0.6
    assert not len(pink(lower))
    # The voxels are 5 mm tall and 2 mm wide.
    height, width = pink(coronal).std(axis=0)
    assert height == pytest.approx(width, rel=0.1)
    assert "R A L P" in pdf.text
    assert "R S L I" in pdf.text

    measured = kinscan("measure", scan, "--json").json
    for expected in (
        f"{measured['volume_ml']:,.0f} mL",
        f"RA950 {measured['ra950_normalised']:.1f}%",
        f"{measured['regions']['left']['ra950']:.1f}",
        measured["verdict"]["sentence"],
        *measured["citations"].values(),
        "Doubt about the mask",
        "For research use",
    ):
        assert expected in pdf.text
    assert pdf.text.index(" ".join(measured["answer"])) < pdf.text.index("Key slices")
    assert len(pdf.pages) == 1
    assert "SYNTHETIC" not in pdf.text
    # The phantom has no fissures.
    assert all("fissure" in each and each in pdf.text for each in measured["warnings"])


def test_a_lone_chest_has_its_lobes_and_no_texture(tmp_path, real):
    written = write_report(real("lung/lobes/lidc-0009.nii.gz"), tmp_path / "a.pdf")
    pdf, measures = Pdf.at(written.out), written.measures
    middle = measures.regions["right_middle"]
    assert f"Right middle lobe {middle['volume_ml']:,.0f} {middle['mass_g']:.0f}" in pdf.text
    assert written.pages == 1
    assert not written.scan.signature.features.size
    assert "seed" not in pdf.text


def test_a_withheld_figure_is_not_drawn_or_tabled(report, tmp_path):
    volume = one_slice(1)
    clipped = replace(volume, voxels=np.maximum(volume.voxels, -950))
    pdf, _ = report(saved(tmp_path / "a.nii", clipped))
    assert pdf.text.index("No figure can be quoted") < pdf.text.index("Withheld")
    assert "RA950, %" not in pdf.text
    assert not len(pink(pdf.pictures[0]))


def test_noise_is_not_drawn_as_emphysema_where_the_normalised_figure_is_quoted(report, real):
    pdf, _ = report(real("lung/gapped/rider-1225316081.nii.gz"))
    assert "Quote the normalised RA950" in pdf.text
    assert "Coronal" not in pdf.text
    assert "no volume or mass" in pdf.text
    # A quarter of this lung is below -950 HU as scanned, and the lung fills 30% of a picture.
    assert all(len(pink(each)) < 0.02 * each[..., 0].size for each in pdf.pictures)


def test_a_scan_in_memory_is_reported_with_the_headline_of_its_measures(tmp_path):
    written = write_report(one_slice(1), str(tmp_path / "a.pdf"))
    text = Pdf.at(written.out).text
    assert all(f"{each.text} {each.name}" in text for each in written.measures.headline)
    assert written.to_json()["pages"] == 1


def test_no_side_is_named_where_the_file_cannot_vouch_for_it(report, tmp_path):
    pdf, _ = report(saved(tmp_path / "a.nii", replace(one_slice(1), sides_known=False)))
    assert not EDGE_LETTERS & set(pdf.text.split())
    assert "Right lung" not in pdf.text
    assert "Left and right are uncertain" in pdf.text


def test_a_mask_replaces_the_automatic_one(report, tmp_path):
    volume = one_slice(1)
    right = replace(volume, voxels=(chest()[1][23:24] == 1).astype(np.uint8))
    scan, mask = saved(tmp_path / "a.nii", volume), saved(tmp_path / "mask.nii", right)
    pdf, _ = report(scan, "--mask", mask)
    assert "supplied by the user" in pdf.text
    assert not len(pink(pdf.pictures[0]))


def test_a_second_scan_is_matched_and_brings_its_warnings(report, kinscan, tmp_path):
    volume = chest()[0]
    gapped = volume.voxels[8:52:4]
    second = replace(
        volume,
        voxels=gapped,
        grid=Grid.upright(gapped.shape, (20, 2, 2)),
        sampling="gapped",
        synthetic=True,
        warnings=("A slice was odd.",),
    )
    a, b = saved(tmp_path / "a.nii", one_slice(1)), saved(tmp_path / "b.nii", second)
    pdf, _ = report(a, "--against", b, "--seed", 3)
    expected = kinscan("compare", a, b, "--seed", 3, "--json").json["dissimilarity"]
    assert f"Dissimilarity {expected:.2f}" in pdf.text
    assert "Second scan: A slice was odd." in pdf.text
    assert "seed 3" in pdf.text
    assert pdf.text.index("This scan has more holes in the left lung.") < pdf.text.index("Warnings")
    assert "This scan, slice 1: more holes" in pdf.text
    assert all("SYNTHETIC SECOND SCAN" in page for page in pdf.pages)


def test_the_only_target_is_scored_as_score_does(report, kinscan, slices, tmp_path):
    scan = saved(tmp_path / "new.nii", one_slice(13))
    pdf, result = report(scan, "--cohort", slices.folder)
    scored = kinscan("score", slices.folder, scan, "--target", "diagnosis", "--json").json
    low, high = scored["interval"]
    assert result["score"] == scored["score"] > 0.5
    assert f"{scored['score']:.2f} ({low:.2f} to {high:.2f})" in pdf.text
    assert f"AUC in the cohort’s 12 subjects: {scored['accuracy']['value']:.2f}" in pdf.text
    assert result["neighbours"] == [each["id"] for each in scored["neighbours"]]
    for rank, each in enumerate(scored["neighbours"], 1):
        assert f"{rank} {each['dissimilarity']:.2f} {each['labels']['diagnosis']}" in pdf.text
    assert len(pdf.pages) == 2


@pytest.mark.parametrize(
    ("share", "departure", "colour"), [(0.1, 1, 0.7), (0.1, 0.01, 0.05), (1e-5, 1, None)]
)
def test_heat_lies_on_its_regions_and_fades_for_a_typical_scan(
    slices, tmp_path, share, departure, colour
):
    case = gather_findings("case03", tmp_path / "out.pdf", cohort=slices.folder)
    across_mm = case.scan.signature.arrays["roi_centres_mm"][:, 0]
    on_left = across_mm > across_mm.mean()
    score = replace(case.score, explanation=Explanation(departure, 0, share * on_left, np.zeros(1)))
    blocks = lung_sections(replace(case, score=score), case.measures).heat_map
    if colour is None:
        assert not blocks
    else:
        (picture,) = blocks[0].pictures
        right, left = np.array_split(picture.rgb[..., 0] - picture.rgb[..., 2], 2, axis=1)
        assert right.max() < 0.01
        assert left.max() == pytest.approx(colour, abs=0.06)


def test_a_member_is_not_its_own_neighbour_and_gets_one_score_by_id_or_path(report, slices):
    (pdf, by_id), (_, by_path) = (
        report(scan, "--cohort", slices.folder) for scan in ("case04", slices["case04"].path)
    )
    assert "case04" not in by_id["neighbours"]
    assert by_id == by_path
    assert "left out of the training" in pdf.text


def test_with_two_targets_there_are_neighbours_and_a_hint(report, slices, tmp_path):
    cohort = relabelled(tmp_path / "c", slices, lambda i: {"site": "AB"[i % 2], "age": f"{50 + i}"})
    pdf, result = report("case00", "--cohort", cohort, "--subject", "case02")
    assert result["score"] is None
    assert "choose a target among the cohort’s labels." in pdf.text
    assert "(same subject)" in pdf.text


def test_a_withheld_score_gives_its_reasons_and_no_heat_map(report, slices, tmp_path):
    scan = saved(tmp_path / "a.nii", replace(one_slice(13), synthetic=True))
    pdf, result = report(scan, "--cohort", slices.folder)
    assert result["score"] is None
    assert "This scan is synthetic, and the cohort’s scans are real." in pdf.text
    assert "Why this score" not in pdf.text
    assert all("SYNTHETIC" in page for page in pdf.pages)


def test_long_and_awkward_labels_stay_text(report, slices, tmp_path):
    classes, column = (
        ("υγιής <b>x</b>", "=1+1 " + "very severe " * 9 + "W" * 60),
        r"Диагноз $\frac$",
    )
    cohort = relabelled(tmp_path / "c", slices, lambda index: {column: classes[index % 2]})
    pdf, _ = report("case03", "--cohort", cohort, "--target", column, "--positive", classes[1])
    for text in (*classes, column):
        assert "".join(text.split()) in "".join(pdf.text.split())
    assert len(pdf.pages) == 2


@pytest.mark.parametrize("how", ["moved", "changed", "shared"])
def test_a_cohort_without_its_scans_gives_the_same_score(report, kinscan, slices, tmp_path, how):
    expected = kinscan("score", slices.folder, "case03", "--target", "diagnosis", "--json").json
    cohort, member = tmp_path / "c", "scan-0001" if how == "shared" else "case03"
    if how == "shared":
        share_cohort(slices.folder, cohort, targets=["diagnosis"])
    else:
        relabelled(cohort, slices, path=str(tmp_path / "elsewhere.nii"))
    if how == "changed":
        shutil.copy(slices["case00"].path, tmp_path / "elsewhere.nii")
    pdf, result = report(slices["case03"].path, "--cohort", cohort)
    assert result["score"] == pytest.approx(expected["score"], abs=0.05)
    assert "This scan: axial" in pdf.text
    assert "Nearest scan: axial" not in pdf.text
    if how != "changed":
        pdf, _ = report(member, "--cohort", cohort)
        assert "The scan’s file is not at hand" in pdf.text
        assert "Both lungs" in pdf.text


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--target", "diagnosis"], "--cohort"),
        (["--cohort", None, "--positive", "COPD"], "--target"),
        (["--cohort", None, "--target", "grade"], "diagnosis"),
        (["--cohort", None, "--preset", "paper"], "See --preset"),
        (["--cohort", None, "--against", "nobody"], "nor an id"),
        (["--kind", "brain"], "chest CT"),
    ],
)
def test_a_refusal_names_the_remedy_and_keeps_the_old_file(
    kinscan, slices, tmp_path, options, remedy
):
    out = tmp_path / "old.pdf"
    out.write_text("old")
    options = [option or slices.folder for option in options]
    run = kinscan("report", slices["case00"].path, "--out", out, *options)
    assert (run.status, out.read_text()) == (2, "old")
    assert remedy in run.err
    assert list(tmp_path.iterdir()) == [out]


def test_the_scan_is_never_overwritten(kinscan, tmp_path):
    scan = saved(tmp_path / "a.nii", one_slice(0))
    before = scan.read_bytes()
    (tmp_path / "link.pdf").hardlink_to(scan)
    for out in (scan, tmp_path / "link.pdf"):
        assert kinscan("report", scan, "--out", out).status == 2
    assert scan.read_bytes() == before
