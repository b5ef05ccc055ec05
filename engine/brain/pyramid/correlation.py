"""The baseline that the pyramid has to beat: 1 − the correlation of aligned voxels."""

from collections.abc import Iterable

import numpy as np

from engine.brain.align.template import template
from engine.method import Matrix
from engine.registration.imaging import Image

VOXEL_CORRELATION = "voxel correlation"
COLUMNS_AT_ONCE = 8192


def correlation_dissimilarities(images: Iterable[Image], count: int) -> Matrix:
    """All pairs of `count` aligned brains, over the template's brain."""
    inside = template().mask
    # Half precision keeps a thousand brains within a gigabyte, and is finer than their 8 bits.
    voxels = np.empty((count, np.count_nonzero(inside)), np.float16)
    for row, image in zip(voxels, images, strict=True):
        values = image[inside]
        row[:] = values - values.mean()
    products = np.zeros((count, count))
    for start in range(0, voxels.shape[1], COLUMNS_AT_ONCE):
        block = voxels[:, start : start + COLUMNS_AT_ONCE].astype(np.float32)
        products += block @ block.T
    return np.asarray(1 - products / np.sqrt(np.outer(products.diagonal(), products.diagonal())))
