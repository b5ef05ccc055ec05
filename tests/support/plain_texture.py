"""The obvious SciPy version of the lung filters, as an oracle."""

import numpy as np
from scipy import ndimage


def plain_responses(hu, lung, spacing):
    """The paper's three filters on the whole image, in double precision."""

    def smooth(scale_mm):
        sums = [
            ndimage.gaussian_filter(
                np.pad(each, 2), scale_mm / np.array(spacing), mode="constant", truncate=6
            )
            for each in (hu * lung * 1.0, lung * 1.0)
        ]
        return sums[0] / (sums[1] + 1e-300)

    def bend(image, axis):
        return ndimage.correlate1d(image, [1, -2, 1], axis) / spacing[axis] ** 2

    fine, coarse, axes = smooth(0.6), smooth(4.8), range(hu.ndim)
    slopes = np.gradient(coarse, *spacing)
    hessian = [
        [bend(coarse, i) if i == j else np.gradient(slopes[i], spacing[j], axis=j) for j in axes]
        for i in axes
    ]
    values = [
        sum(bend(fine, axis) for axis in axes),
        np.linalg.norm(slopes, axis=0),
        np.linalg.det(np.moveaxis(hessian, (0, 1), (-2, -1))),
    ]
    return np.stack(values)[:, *[slice(2, -2)] * hu.ndim]
