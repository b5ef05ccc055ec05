"""A synthetic textured ball and a known smooth warp of it, made with SciPy alone."""

import numpy as np
from scipy import ndimage


def textured_ball(shape, seed=0, grain=1.5):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), grain)
    radius = np.linalg.norm(
        [2 * axis / (n - 1) - 1 for axis, n in zip(np.indices(shape), shape, strict=True)], axis=0
    )
    return (np.clip((0.85 - radius) * 10, 0, 1) * (0.7 + 0.2 * noise / noise.std())).astype("f4")


def wave(points, shape, height):
    """[axis, ...]: the known displacement at any points."""
    z, y, x = (np.pi * axis / n for axis, n in zip(points, shape, strict=True))
    return height * np.stack([np.sin(y) * np.cos(x), np.sin(z) * np.cos(y), -np.sin(x) * np.sin(z)])


def sampled(image, points):
    return ndimage.map_coordinates(image, points, order=1, mode="nearest")


def waved(image, height, order=3):
    """The image at x + wave(x)."""
    points = np.indices(image.shape)
    return ndimage.map_coordinates(image, points + wave(points, image.shape, height), order=order)


def jacobians(field):
    slopes = np.stack([np.stack(np.gradient(axis), axis=-1) for axis in field], axis=-2)
    return np.linalg.det(slopes + np.eye(3))
