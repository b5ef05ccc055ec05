"""Gaussian texture filters that see only lung, in two or three dimensions.

Smoothing is normalised convolution, G*(image·mask) / G*mask, done as one small matrix product for
each axis and only at the places asked for. Derivatives are finite differences in millimetres,
because sampled Gaussian derivatives are badly wrong at scales below a voxel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from engine.l1 import Floats

REACH_SIGMAS = 4.0
# Subtracted before smoothing, which keeps single precision exact enough for second differences.
TYPICAL_LUNG_HU = np.float32(-850)
# Differences reach just outside the lung. Even across thick slices, that needs some weight.
LEAST_WEIGHT = 1e-9
# Local contrast compares with the lung around, over a few lobules.
SURROUND_MM = 9.6
# Densities are counted from a little below air, so that noise cannot take them to zero.
NO_TISSUE_HU = -1050

FilterKind = Literal["laplacian", "gradient", "curvature", "density", "contrast"]
FILTER_NAMES: dict[FilterKind, str] = {
    "laplacian": "Laplacian of Gaussian",
    "gradient": "Gradient magnitude",
    "curvature": "Gaussian curvature",
    "density": "Density",
    "contrast": "Local contrast",
}


@dataclass(frozen=True)
class Filter:
    kind: FilterKind
    scale_mm: float
    # Its part in the cost of two ROIs.
    weight: float = 1.0

    @property
    def name(self) -> str:
        return f"{FILTER_NAMES[self.kind]}, {self.scale_mm:g} mm"


@dataclass(frozen=True)
class Axis:
    """`count` places, `step` voxels apart from index `first` on, in voxels `voxel_mm` long."""

    first: float
    count: int
    step: float
    voxel_mm: float

    @property
    def places(self) -> NDArray[np.float64]:
        return self.first + self.step * np.arange(self.count)


def responses(
    hu: NDArray[Any], lung: NDArray[Any], axes: Sequence[Axis], filters: Sequence[Filter]
) -> Floats:
    """[filter, *places] for a slice or a volume. Only values at lung voxels mean anything."""
    steps_mm = [axis.step * axis.voxel_mm for axis in axes]
    smooth = _smoother(hu, lung, axes, max(map(_widest_scale_mm, filters)))
    return np.stack([_response(each, smooth, steps_mm) for each in filters])


def _widest_scale_mm(texture: Filter) -> float:
    return SURROUND_MM if texture.kind == "contrast" else texture.scale_mm


def _smoother(
    hu: NDArray[Any], lung: NDArray[Any], axes: Sequence[Axis], widest_mm: float
) -> Callable[[float], Floats]:
    """Scale -> smoothed HU above TYPICAL_LUNG_HU, at the places and a rim of one more."""
    outer = tuple(_weights(axis, widest_mm, n)[0] for axis, n in zip(axes, hu.shape, strict=True))
    both = np.empty((2, *hu[outer].shape), np.float32)
    both[1] = lung[outer] > 0
    np.subtract(hu[outer], TYPICAL_LUNG_HU, out=both[0])
    both[0] *= both[1]

    @cache
    def smooth(scale_mm: float) -> Floats:
        spans, matrices = zip(
            *(_weights(axis, scale_mm, n) for axis, n in zip(axes, hu.shape, strict=True)),
            strict=True,
        )
        within = (
            slice(span.start - whole.start, span.stop - whole.start)
            for span, whole in zip(spans, outer, strict=True)
        )
        sums = both[:, *within]
        if len(axes) == 3:
            sums = (matrices[0] @ sums.swapaxes(1, 2)).swapaxes(1, 2)
        sums = matrices[-2] @ sums
        sums = (sums.reshape(-1, sums.shape[-1]) @ matrices[-1].T).reshape(*sums.shape[:-1], -1)
        return np.asarray(sums[0] / np.maximum(sums[1], np.float32(1e-35)))

    return smooth


def _weights(axis: Axis, scale_mm: float, length: int) -> tuple[slice, Floats]:
    """The voxels that matter along an axis, and their Gaussian weights [place or rim, voxel]."""
    reach = max(REACH_SIGMAS * scale_mm / axis.voxel_mm, axis.step + 0.5)
    places = axis.first + axis.step * np.arange(-1, axis.count + 1)
    start, stop = max(0, int(places[0] - reach)), min(length, int(places[-1] + reach) + 1)
    return slice(start, stop), _gaussian(
        Axis(axis.first - start, axis.count, axis.step, axis.voxel_mm), scale_mm, stop - start
    )


@lru_cache(maxsize=64)
def _gaussian(axis: Axis, scale_mm: float, length: int) -> Floats:
    reach = max(REACH_SIGMAS * scale_mm / axis.voxel_mm, axis.step + 0.5)
    places = axis.first + axis.step * np.arange(-1, axis.count + 1)
    offsets = np.abs(np.arange(length) - places[:, None])
    weights = np.exp(-0.5 * (offsets * axis.voxel_mm / scale_mm) ** 2).clip(LEAST_WEIGHT)
    return np.where(offsets <= reach, weights, 0).astype(np.float32)


def _response(texture: Filter, smooth: Callable[[float], Floats], steps_mm: list[float]) -> Floats:
    image, axes = smooth(texture.scale_mm), range(len(steps_mm))
    here, unit = np.zeros(len(axes), int), np.eye(len(axes), dtype=int)

    def first(i: int, at: NDArray[Any] = here) -> Floats:
        return (_at(image, at + unit[i]) - _at(image, at - unit[i])) / (2 * steps_mm[i])

    def second(i: int, j: int) -> Floats:
        if i != j:
            return (first(i, unit[j]) - first(i, -unit[j])) / (2 * steps_mm[j])
        return (_at(image, unit[i]) + _at(image, -unit[i]) - 2 * _at(image, here)) / steps_mm[
            i
        ] ** 2

    match texture.kind:
        case "density":
            return _at(image, here) + TYPICAL_LUNG_HU
        case "contrast":
            own, around = (
                np.maximum(_at(each, here) + (TYPICAL_LUNG_HU - NO_TISSUE_HU), 1)
                for each in (image, smooth(SURROUND_MM))
            )
            return np.asarray(own / around)
        case "laplacian":
            return np.asarray(sum(second(i, i) for i in axes))
        case "gradient":
            return np.asarray(np.sqrt(sum(first(i) ** 2 for i in axes)))
        case "curvature":
            a, b, ab = second(0, 0), second(1, 1), second(0, 1)
            if len(axes) == 2:
                return a * b - ab * ab
            c, ac, bc = second(2, 2), second(0, 2), second(1, 2)
            return a * (b * c - bc * bc) - ab * (ab * c - 2 * ac * bc) - b * ac * ac


def _at(image: Floats, shift: NDArray[Any]) -> Floats:
    """The image without its rim, moved by at most one place along each axis."""
    return image[tuple(slice(1 + s, n - 1 + s) for s, n in zip(shift, image.shape, strict=True))]
