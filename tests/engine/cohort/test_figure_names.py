import pytest

from engine.cohort.figure_names import heading_of


@pytest.mark.parametrize(
    ("name", "title", "decimals"),
    [
        ("left_upper_pd15_normalised", "Normalised PD15, left upper (HU)", 0),
        ("right_middle_volume_ml", "Volume, right middle (mL)", 0),
        ("mean_hu_normalised", "Normalised mean (HU)", 0),
        ("white_matter_ml", "White matter (mL)", 1),
        ("sharpness", "Sharpness", None),
    ],
)
def test_a_stored_name_reads_as_words_with_its_unit(name, title, decimals):
    assert (heading_of(name).title, heading_of(name).decimals) == (title, decimals)
