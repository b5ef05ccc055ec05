import pytest

from engine.cohort.atlases.label_tables import find_label_table, read_label_table
from engine.errors import CohortError

TABLES = {
    "itk-snap": '# IDX R G B A VIS MSH LABEL\n 0 0 0 0 0 0 0 "Clear Label"\n'
    ' 17 220 216 20 1 1 1 "Left Ammon\'s horn"\n 300 0 0 255 1 1 1 "Pons"\n',
    "freesurfer": "#No. Name R G B A\n0 Unknown 0 0 0 0\n\n17  Left-Ammon's 220 216 20 0\n"
    "300 Pons 0 0 255 0\n",
    "bids": "\ufeffindex\tname\tabbreviation\tcolor\r\n17\tleft Ammon's horn\tCA\t#DCD814\r\n"
    "300\tPons\tn/a\t#0000ff\r\n",
}


@pytest.mark.parametrize("kind", TABLES)
def test_each_format_gives_names_sides_and_colours(kind, tmp_path):
    (tmp_path / "t.txt").write_text(TABLES[kind], "utf-8")
    found = read_label_table(tmp_path / "t.txt")
    assert [(n, one.side, one.name.split()[0], one.colour) for n, one in found.items()] == [
        (17, "left", "Ammon's", "#dcd814"),
        (300, None, "Pons", "#0000ff"),
    ]


@pytest.mark.parametrize("text", ["", "name only\n", "1 a 0 0 999 0\n", "1 a 0 0 0 0\n1 b 0 0 0 0"])
def test_a_table_that_cannot_be_trusted_is_refused(text, tmp_path):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(CohortError, match=r"t\.txt"):
        read_label_table(tmp_path / "t.txt")


def test_the_nearest_table_serves(tmp_path):
    labelmap = tmp_path / "sub-1" / "sub-1_dseg.nii.gz"
    labelmap.parent.mkdir()
    (tmp_path / "participants.tsv").touch()
    assert find_label_table(labelmap, tmp_path) is None
    for name in ("desc-aseg_dseg.tsv", "sub-1/colours.label", "sub-1/sub-1_dseg.tsv"):
        (tmp_path / name).touch()
        assert find_label_table(labelmap, tmp_path) == tmp_path / name
