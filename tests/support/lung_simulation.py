"""Rescan a chest in software: another kernel, dose, slice thickness or breath.

The kernels are written down here, not measured, and owe nothing to the product's normalisation.
"""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from engine.scans.volume import PADDING_BELOW_HU, Grid

# Each kernel's gain over a standard one, at f cycles/mm. "lung" is as far from standard as the
# sharp Philips kernel of the test data; "bone" lifts only the finest detail.
KERNELS = {
    "soft": lambda f: np.exp(-((f / 0.45) ** 2)),
    "standard": np.ones_like,
    "bone": lambda f: 1 + 3.0 * f**3 / (f**3 + 0.45**3),
    "lung": lambda f: 1 + 4.5 * f**2 / (f**2 + 0.42**2),
}


def rescan(volume, *, kernel="standard", noise_hu=0.0, thickness_mm=None, seed=0):
    """A standard-kernel scan in another protocol.

    `noise_hu` is added as it would measure in the standard kernel; a sharper one amplifies it.
    """
    if thickness_mm is not None:
        volume = thicken(volume, thickness_mm)
    _, dy, dx = volume.grid.spacing_mm
    shape = volume.voxels.shape[1:]
    f = np.hypot(fft.fftfreq(shape[0], dy)[:, None], fft.rfftfreq(shape[1], dx))
    gain = KERNELS[kernel](f).astype(np.float32)
    # Filtered back-projection gives noise a ramp spectrum, rolled off by the kernel.
    colour = np.sqrt(f) * np.exp(-((f / 0.38) ** 2))
    colour = (noise_hu * colour / np.sqrt(np.mean(colour**2))).astype(np.float32)
    rng = np.random.default_rng(seed)
    voxels = np.empty(volume.voxels.shape, np.int16)
    for z, image in enumerate(volume.voxels):
        padding = image < PADDING_BELOW_HU
        spectrum = fft.rfft2(np.where(padding, -1000, image).astype(np.float32))
        if noise_hu:
            spectrum += colour * fft.rfft2(rng.standard_normal(shape, np.float32))
        made = np.rint(fft.irfft2(spectrum * gain, shape)).clip(-1024, 3071)
        voxels[z] = np.where(padding, image, made)
    return replace(volume, voxels=voxels, acquisition=replace(volume.acquisition, kernel=kernel))


def thicken(volume, thickness_mm):
    """Average neighbouring slices. The grid stays, so masks still fit; separate slices stay too."""
    slices = thickness_mm / volume.grid.spacing_mm[0]
    if volume.sampling != "contiguous" or slices <= 1:
        return volume
    reach = int(np.ceil(slices / 2 - 0.5))
    weights = np.clip(slices / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1) / slices
    voxels = ndimage.convolve1d(volume.voxels, weights, axis=0, output=np.float32, mode="nearest")
    acquisition = replace(volume.acquisition, thickness_mm=thickness_mm)
    return replace(volume, voxels=np.rint(voxels).astype(np.int16), acquisition=acquisition)


def breathe(volume, lungs, volume_ratio):
    """The lungs as a sponge: the voxels grow by `volume_ratio`, and the same mass thins out.

    Vessels keep their density and noise its size. Masks still fit, since only the spacing changes.
    """
    voxels = volume.voxels.copy()
    sigma = 1.5 / volume.grid.spacing_mm[1:]
    for z in np.flatnonzero(lungs.any(axis=(1, 2))):
        image = voxels[z].astype(np.float32)
        density = ndimage.gaussian_filter(image.clip(-1024, -600), sigma, truncate=2.5) + 1000
        spongy = np.clip(-image / 600, 0, 1) * (lungs[z] > 0)
        voxels[z] = np.rint(image + spongy * density * (1 / volume_ratio - 1))
    # Most of a breath goes into the lungs' height.
    affine = volume.grid.affine * [volume_ratio**0.7, volume_ratio**0.15, volume_ratio**0.15, 1]
    return replace(volume, voxels=voxels, grid=Grid(volume.grid.shape, affine), file_grid=None)


def cut_out(volume, box=np.s_[:, :, :], sampling=None):
    """Part of a scan, in its true place. The box's slices may have steps."""
    starts, _, steps = zip(*map(slice.indices, box, volume.grid.shape), strict=True)
    affine = volume.grid.affine * [*steps, 1]
    affine[:3, 3] = volume.grid.index_to_patient_mm(starts)
    voxels = np.ascontiguousarray(volume.voxels[box])
    sampling = sampling or ("single" if len(voxels) == 1 else volume.sampling)
    grid = Grid(voxels.shape, affine)
    return replace(volume, voxels=voxels, grid=grid, sampling=sampling, file_grid=None)
