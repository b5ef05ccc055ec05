"""Filter a scan so that it looks as if made with one standard kernel and a usual dose.

The filter is linear and the same everywhere. It is set from the pleura and from soft tissue, not
from the lung's texture, which disease changes.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from engine.compute.threads import thread_map
from engine.lung.anatomy.coarse_grid import grow
from engine.lung.anatomy.mask import LungMask
from engine.lung.density.densitometry import EMPHYSEMA_BELOW_HU, Counts, Figures, count_hu, figures
from engine.lung.density.image_quality import FREQUENCIES, Floats, ImageQuality
from engine.scans.volume import PADDING_BELOW_HU, Volume, stand_ins

# The transfer function of a general-purpose body kernel, on which the -950 HU threshold rests.
STANDARD_TRANSFER = np.exp(-((FREQUENCIES / 0.36) ** 2.5))
# Detail that a soft kernel has all but removed cannot be brought back.
MOST_GAIN = 1.5
LEAST_TRANSFER = 0.1
# The noise of a standard-dose thin-slice scan in that kernel. More is smoothed away.
MOST_NOISE_HU = 15.0
SMOOTHING_STEPS_MM = np.linspace(0, 2.5, 126)
# The filter has died away at this distance.
REACH_MM = 8.0
# Normalised noise does not take healthy lung this low, and a hole loses no wider rim.
SURE_HOLE_BELOW_HU = -965
HOLE_RIM_MM = 1.6
# Closer slices tell much the same about the density histogram.
SAMPLE_EVERY_MM = 3.0


@dataclass(frozen=True)
class KernelNormalisation:
    """A radial filter within each slice."""

    kernel_gain: tuple[float, ...]  # at FREQUENCIES
    smoothing_mm: float  # standard deviation of the Gaussian that brings the noise down
    pixel_mm: tuple[float, float]
    # Voxels clipped at the scanner's floor are first put back where they belong on average.
    floor_hu: float
    below_floor_hu: float

    @property
    def reach(self) -> int:
        """How many voxels away the filter is still felt."""
        return round(REACH_MM / min(self.pixel_mm))

    def gain(self, frequencies: Floats) -> Floats:
        """At radial frequencies in cycles per millimetre."""
        smoothing = np.exp(-2 * (np.pi * self.smoothing_mm * frequencies) ** 2)
        return np.asarray(np.interp(frequencies, FREQUENCIES, self.kernel_gain) * smoothing)

    def apply(self, block: NDArray[Any]) -> NDArray[np.float32]:
        """Filter [..., y, x] in HU. Padding stays as it is, and does not leak into the rest."""
        result = np.empty(block.shape, np.float32)
        ny, nx = block.shape[-2:]
        top, left = (round(REACH_MM / size_mm) for size_mm in self.pixel_mm)
        shape = fft.next_fast_len(ny + 2 * top, True), fft.next_fast_len(nx + 2 * left, True)
        margins = (top, shape[0] - ny - top), (left, shape[1] - nx - left)
        gain = _gain_image(self, shape)
        for index in np.ndindex(block.shape[:-2]):
            image = np.pad(block[index], margins, mode="symmetric").astype(np.float32, copy=False)
            image[image == self.floor_hu] -= self.below_floor_hu
            padding = image < PADDING_BELOW_HU
            if padding.any():
                # Lung is what matters, and it is least disturbed by a neighbour like itself.
                filtered = _filter(np.where(padding, np.float32(-850), image), gain)
                filtered[padding] = image[padding]
            else:
                filtered = _filter(image, gain)
            result[index] = filtered[top : top + ny, left : left + nx]
        return result


def _filter(image: NDArray[np.float32], gain: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(fft.irfft2(fft.rfft2(image) * gain, image.shape, overwrite_x=True))


@lru_cache(maxsize=4)
def _gain_image(normalisation: KernelNormalisation, shape: tuple[int, int]) -> NDArray[np.float32]:
    return normalisation.gain(radial_frequencies(shape, normalisation.pixel_mm)).astype(np.float32)


def radial_frequencies(shape: tuple[int, ...], pixel_mm: tuple[float, float]) -> Floats:
    """Cycles per millimetre for each coefficient of a slice's `rfft2`."""
    rows, columns = fft.fftfreq(shape[0], pixel_mm[0]), fft.rfftfreq(shape[1], pixel_mm[1])
    return np.asarray(np.hypot(rows[:, None], columns))


def normalisation_for(volume: Volume, quality: ImageQuality) -> KernelNormalisation:
    """Undo the scan's kernel, apply the standard one, and smooth as little as the noise allows."""
    _, dy_mm, dx_mm = map(float, volume.grid.spacing_mm)
    gain = np.ones_like(FREQUENCIES)
    if quality.transfer is not None:
        # Beyond the sampling limit the measured transfer only mirrors what lies below it.
        sampled = np.minimum(FREQUENCIES, 0.5 / min(dy_mm, dx_mm))
        transfer = np.interp(sampled, FREQUENCIES, quality.transfer)
        gain = np.minimum(STANDARD_TRANSFER / np.maximum(transfer, LEAST_TRANSFER), MOST_GAIN)
    for smoothing_mm in SMOOTHING_STEPS_MM:
        trial = KernelNormalisation(
            tuple(gain),
            float(smoothing_mm),
            (dy_mm, dx_mm),
            quality.floor_hu,
            quality.below_floor_hu,
        )
        if quality.noise_power @ trial.gain(quality.noise_frequencies) ** 2 <= MOST_NOISE_HU**2:
            break
    return trial


def normalised_figures(
    volume: Volume, mask: LungMask, normalisation: KernelNormalisation
) -> Figures:
    """Density figures of both lungs after normalisation, from a slice every few millimetres."""
    _, rows, columns = mask.padded_box(normalisation.reach)
    counted = stand_ins(volume)
    with_lung = counted[mask.labels[:, rows, columns].max(axis=(1, 2))[counted] > 0]
    step = min(SAMPLE_EVERY_MM / volume.grid.spacing_mm[0], len(with_lung) / 32)

    def count(z: int) -> Counts:
        original, labels = volume.voxels[z, rows, columns], mask.labels[z, rows, columns]
        return count_hu(counted_hu(original, labels, normalisation), labels)

    return figures(np.sum(thread_map(count, with_lung[:: max(1, round(step))]), axis=(0, 1)))


def counted_hu(
    original: NDArray[Any], labels: NDArray[np.uint8], normalisation: KernelNormalisation
) -> NDArray[np.float32]:
    """An axial slice as the normalised figures count it."""
    rim = max(1, round(HOLE_RIM_MM / max(normalisation.pixel_mm)))
    # Whole numbers, as a scanner stores them, so that the threshold means the same.
    hu = np.rint(normalisation.apply(original))
    # Smoothing shrinks a hole. Beside one that survives it, the original voxels draw the rim.
    near_hole = grow((hu < SURE_HOLE_BELOW_HU) & (labels > 0), (0, 1), rim)
    lost = near_hole & (original < EMPHYSEMA_BELOW_HU) & (hu >= EMPHYSEMA_BELOW_HU)
    hu[lost] = EMPHYSEMA_BELOW_HU - 1
    return np.asarray(hu)
