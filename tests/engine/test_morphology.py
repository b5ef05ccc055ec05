import numpy as np
import pytest
from scipy import ndimage

from engine.compute.morphology import dilated, eroded


@pytest.mark.parametrize("reach", [(0, 2, 2), (1, 3, 4), (2, 1, 0)])
@pytest.mark.parametrize("shape", [(6, 11, 13), (1, 5, 3)])
def test_erosion_and_dilation_are_scipys(reach, shape):
    image, reach = np.random.default_rng(0).random(shape, np.float32), np.array(reach)
    offsets = np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach
    ball = np.linalg.norm(offsets / (reach + 0.3), axis=-1) <= 1
    assert np.array_equal(eroded(image, ball), ndimage.grey_erosion(image, footprint=ball))
    assert np.array_equal(dilated(image, ball), ndimage.grey_dilation(image, footprint=ball))
