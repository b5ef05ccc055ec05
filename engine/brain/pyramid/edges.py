"""Canny edges in 3-D, with the orientation and curvature of the surface through each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.compute.gaussian import blur
from engine.registration.imaging import Image
from engine.registration.warping import values_at

# Perona-Malik diffusion: steps of less than this between neighbours, where white matter is 1,
# are noise and are smoothed. The step from grey to white matter is 0.35.
DIFFUSION_CONTRAST = 0.08
DIFFUSION_STEPS = 3
DIFFUSION_RATE = 1 / 7  # the stable limit for six neighbours
# Canny's thresholds, as the height of the ideal step that has the same gradient.
WEAK_STEP = 0.12
STRONG_STEP = 0.22
# The blur that an aligned image already has.
IMAGE_SIGMA_MM = 1.2


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge voxels. The last axis of every array runs over them."""

    index_zyx: NDArray[np.intp]
    normals_zyx: Image  # unit gradients, from dark to bright
    # Principal curvatures of the isophote, larger first; positive where the bright side bulges.
    curvatures_per_mm: Image
    steps: Image  # the height of each edge, as for the thresholds

    def descriptors(self, radius_mm: float) -> Image:
        """[edge, 5]: orientation, and curvatures that saturate at bends below the radius."""
        return np.vstack([self.normals_zyx, np.tanh(self.curvatures_per_mm * radius_mm)]).T


def diffuse(image: Image) -> Image:
    """Smooth within tissues but not across their borders (Perona and Malik 1990)."""
    result = np.array(image, np.float32)
    for _ in range(DIFFUSION_STEPS):
        flows = [np.diff(result, axis=axis) for axis in range(3)]
        for axis, flow in enumerate(flows):
            flow *= DIFFUSION_RATE * DIFFUSION_CONTRAST**2 / (DIFFUSION_CONTRAST**2 + flow * flow)
            np.moveaxis(result, axis, 0)[:-1] += np.moveaxis(flow, axis, 0)
            np.moveaxis(result, axis, 0)[1:] -= np.moveaxis(flow, axis, 0)
    return result


def find_edges(image: Image, spacing_mm: float, sigma_mm: float) -> Edges:
    """Smooth, keep the crests of the gradient, and keep weak ones only if joined to strong ones."""
    smooth = blur(image, sigma_mm / spacing_mm)
    gradient = np.array(np.gradient(smooth, spacing_mm), np.float32)
    slope = np.sqrt(np.einsum("a...,a...->...", gradient, gradient))
    step = slope * np.float32(np.sqrt(2 * np.pi) * np.hypot(sigma_mm, IMAGE_SIGMA_MM))

    index = np.array(np.nonzero(step[1:-1, 1:-1, 1:-1] > WEAK_STEP)) + 1
    normals, height = gradient[:, *index] / slope[*index], step[*index]
    crest = height > values_at(step, index + normals)
    crest[crest] = height[crest] >= values_at(step, index[:, crest] - normals[:, crest])
    index, normals, height = index[:, crest], normals[:, crest], height[crest]

    marked = np.zeros(image.shape, bool)
    marked[*index] = True
    surfaces = ndimage.label(marked, np.ones((3, 3, 3)))[0][*index]
    kept = np.isin(surfaces, surfaces[height > STRONG_STEP], kind="table")
    index, normals = index[:, kept], normals[:, kept]
    shape_operator = -_hessians(smooth, index) / (slope[*index] * np.float32(spacing_mm**2))
    return Edges(index, normals, _principal_curvatures(shape_operator, normals), height[kept])


def _hessians(image: Image, index_zyx: NDArray[np.intp]) -> Image:
    """[3, 3, point], by central differences, per voxel squared."""
    flat, at = image.ravel(), np.ravel_multi_index(tuple(index_zyx), image.shape)
    strides = image.shape[1] * image.shape[2], image.shape[2], 1
    result = np.empty((3, 3, len(at)), np.float32)
    for i, a in enumerate(strides):
        result[i, i] = flat[at + a] - 2 * flat[at] + flat[at - a]
        for j, b in enumerate(strides[:i]):
            crossed = flat[at + a + b] - flat[at + a - b] - flat[at - a + b] + flat[at - a - b]
            result[i, j] = result[j, i] = crossed / 4
    return result


def _principal_curvatures(operator: Image, normals: Image) -> Image:
    """The operator's two eigenvalues in the tangent plane, from their sum and sum of squares."""
    turned = np.einsum("ijp,jp->ip", operator, normals)
    along = np.einsum("ip,ip->p", turned, normals)
    total = np.einsum("iip->p", operator) - along
    squares = np.einsum("ijp,ijp->p", operator, operator) - 2 * (turned**2).sum(axis=0) + along**2
    apart = np.sqrt(np.maximum(2 * squares - total**2, 0))
    return np.array([total + apart, total - apart], np.float32) / np.float32(2)
