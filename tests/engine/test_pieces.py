import numpy as np
import pytest
from scipy import ndimage

from engine.compute.pieces import label_pieces


@pytest.mark.parametrize("shape", [(9,), (1, 7), (13, 17), (1, 1, 1), (6, 1, 5), (11, 14, 19)])
@pytest.mark.parametrize("filled", [0, 0.3, 0.6, 1])
def test_pieces_are_numbered_as_scipy_numbers_them(shape, filled):
    mask = np.random.default_rng(0).random(shape) < filled
    for each in (mask, mask.T, mask[::-1] * np.uint8(2)):
        pieces, count = label_pieces(each)
        expected, number = ndimage.label(each)
        assert count == number
        assert np.array_equal(pieces, expected)


def test_slices_can_be_kept_apart():
    mask = np.random.default_rng(0).random((5, 12, 9)) < 0.6
    in_plane = ndimage.generate_binary_structure(3, 1) & (np.arange(3) == 1)[:, None, None]
    assert np.array_equal(label_pieces(mask, by_slice=True)[0], ndimage.label(mask, in_plane)[0])
