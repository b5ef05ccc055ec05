"""Synthetic chest CTs: one healthy template under a seeded warp, with emphysema on demand."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import bell, separable
from engine.demo.emphysema import Emphysema, lesions
from engine.registration.imaging import Image, Mask
from engine.registration.warping import CoarseField, Field, at_rest, warp
from engine.scans.volume import Acquisition, Grid, Volume
from resources import FOLDER

TEMPLATE_FILE = FOLDER / "chest_template.npz"
TEMPLATE_MM = np.array([2.5, 1.0, 1.0])
AIR_HU, PARENCHYMA_HU, SOLID_HU = -1000.0, -875.0, -150.0

SHAPE, SPACING_MM = (120, 220, 272), np.array([2.5, 1.25, 1.25])
# Displacements are smooth, so they are worked out on nodes this many voxels apart.
NODE_VOXELS = np.array([4, 10, 10])
NODES = tuple((np.array(SHAPE) - 1) // NODE_VOXELS + 2)
# Along z, y and x, as a multiple of the template, whose lungs are tall and hold 3.7 L.
SMALLEST, LARGEST = (0.96, 1.06, 1.06), (1.05, 1.18, 1.17)
# Width and root mean square of the two random warps: the chest's build, and its organs.
WARPS_MM = ((60.0, 4.0), (22.0, 1.8))
# Breathing out lifts the diaphragm, which lies here from the lungs' middle, and flattens the chest.
DOMES_MM, DOMES_REACH_MM, DOMES_RISE_MM = (-55, -10, 0), (75, 75, 130), 48.0
FLATTER_BY, DENSER_BY = 0.16, 0.7
# Of the template's parenchyma, at the deepest breath.
TISSUE_RANGE = (0.85, 1.0)
# The template is denser behind. Breathing out adds this much at the back of the lungs.
GRAVITY_PER_MM = 0.2 / 100
# What is this much denser than the parenchyma outlasts emphysema.
STRANDS_OVER_HU = 60.0
# Each kernel sharpens by this weight of a pixel's neighbours.
KERNELS = {"standard": 0.1, "sharp": 0.42}
# Back-projected noise has a grain: this weight of a pixel's neighbours.
GRAIN = 0.17


@dataclass(frozen=True)
class Protocol:
    """How a chest is scanned. A lower dose or a sharper kernel gives more noise."""

    kernel: str = "standard"
    noise_hu: float = 13.0


FULL_DOSE = Protocol()


def synthetic_chest(
    seed: int,
    emphysema: Emphysema | None = None,
    breath: float | None = None,
    protocol: Protocol = FULL_DOSE,
) -> tuple[Volume, Mask]:
    """A chest and where its lesions are. One seed is one person, whatever the disease or breath.

    `breath` runs from 0 (breathed out) to 1 (full inspiration); by default it is fairly deep.
    """
    person, disease, scanner = np.random.default_rng(seed).spawn(3)
    usual_breath = person.uniform(0.7, 1.0)
    exhaled = 1 - (usual_breath if breath is None else breath)
    template_hu, template_lung = _template()
    field, to_template = _warp_of(person, exhaled, template_hu.shape)
    hu = warp(template_hu, CoarseField(field, NODE_VOXELS, SHAPE), to_template)

    behind_mm = (np.arange(SHAPE[1], dtype=np.float32)[:, None] - SHAPE[1] / 2) * SPACING_MM[1]
    tissue = person.uniform(*TISSUE_RANGE) * (1 + DENSER_BY * exhaled)
    _scale_parenchyma(hu, (tissue * (1 + GRAVITY_PER_MM * exhaled * behind_mm)).astype(np.float32))
    truth = np.zeros(SHAPE, bool)
    if emphysema is not None:
        lung = _lung(template_lung, field, to_template) & (hu < SOLID_HU)
        destroyed = lesions(lung, SPACING_MM, emphysema, disease)
        _destroy(hu, destroyed, emphysema.density_hu, AIR_HU + tissue * (PARENCHYMA_HU - AIR_HU))
        truth = destroyed >= 0.5

    acquisition = Acquisition(
        modality="CT",
        scanner="Synthetic",
        kernel=protocol.kernel,
        thickness_mm=float(SPACING_MM[0]),
    )
    corner_mm = -(np.array(SHAPE) - 1) / 2 * SPACING_MM
    grid = Grid.upright(SHAPE, SPACING_MM, corner_mm[::-1])
    return Volume(_scan(hu, protocol, scanner), grid, acquisition, synthetic=True), truth


@cache
def _template() -> tuple[Image, Image]:
    """The chest in HU, and its lungs at every second voxel."""
    with np.load(TEMPLATE_FILE) as stored:
        hu = stored["levels_hu"].astype(np.float32)[stored["codes"]]
        return hu, stored["lung"].astype(np.float32)


def _warp_of(
    person: np.random.Generator, exhaled: float, template_shape: tuple[int, ...]
) -> tuple[Field, NDArray[np.float64]]:
    """The displacement at NODES, in their steps, and the matrix from the scan to the template."""
    size = person.uniform(SMALLEST, LARGEST)
    size[1] *= 1 - FLATTER_BY * exhaled
    middle, scale = (np.array(SHAPE) - 1) / 2, SPACING_MM / size / TEMPLATE_MM
    to_template = np.diag([*scale, 1.0])
    to_template[:3, 3] = (np.array(template_shape) - 1) / 2 - scale * middle

    nodes_mm = [
        (np.arange(count) * step - centre) * mm
        for count, step, centre, mm in zip(NODES, NODE_VOXELS, middle, SPACING_MM, strict=True)
    ]
    field_mm = at_rest(NODES)
    for width_mm, rms_mm in WARPS_MM:
        bells = [bell(np.subtract.outer(axis, axis), width_mm) for axis in nodes_mm]
        bells = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in bells]
        field_mm += separable(person.normal(0, rms_mm, (3, *NODES)), bells)
    # The scan is planned around the lungs, wherever the warp has put them.
    field_mm -= field_mm.mean(axis=(1, 2, 3), keepdims=True)
    near_domes = map(bell, map(np.subtract, nodes_mm, DOMES_MM), DOMES_REACH_MM)
    field_mm[0] -= DOMES_RISE_MM * exhaled * np.einsum("z,y,x->zyx", *near_domes)
    steps_mm = (SPACING_MM * NODE_VOXELS).reshape(3, 1, 1, 1)
    return (field_mm / steps_mm).astype(np.float32), to_template


def _lung(template_lung: Image, field: Field, to_template: NDArray[np.float64]) -> Mask:
    """Where the warp takes the lungs, worked out at every second voxel."""
    halved = CoarseField(field, NODE_VOXELS // 2, tuple(np.array(SHAPE) // 2))
    to_halved = to_template * [1, 1, 1, 0.5]
    lung = warp(template_lung, halved, to_halved) > 0.5
    return lung.repeat(2, axis=2).repeat(2, axis=1).repeat(2, axis=0)


def _scale_parenchyma(hu: Image, factor: Image) -> None:
    """Multiply the lung's tissue in each voxel. Air and solid tissue stay as they are."""
    slope = (PARENCHYMA_HU - AIR_HU) / (SOLID_HU - PARENCHYMA_HU)
    for plane in hu:
        plane += (factor - 1) * np.minimum(plane - AIR_HU, slope * (SOLID_HU - plane)).clip(0)


def _destroy(hu: Image, destroyed: Image, lesion_hu: float, parenchyma_hu: float) -> None:
    """Empty the lesions of parenchyma. Vessels and septa stay, fainter, and fray their borders."""
    at = np.flatnonzero(destroyed > 0)
    before = hu.flat[at]
    strands_hu = parenchyma_hu + STRANDS_OVER_HU
    after = np.interp(
        before, (AIR_HU, parenchyma_hu + 10, strands_hu, 0), (AIR_HU, lesion_hu, parenchyma_hu, 0)
    )
    hu.flat[at] += destroyed.flat[at] * np.minimum(after - before, 0)


def _scan(hu: Image, protocol: Protocol, rng: np.random.Generator) -> NDArray[np.int16]:
    """Reconstruct each slice with the kernel, and add its noise."""
    weight = KERNELS[protocol.kernel]
    # Each slice takes its noise from one tall picture, at a place of its own.
    noise = rng.standard_normal((12 * SHAPE[1], SHAPE[2]), np.float32)
    _sharpen(noise, -GRAIN)
    _sharpen(noise, weight)
    noise = noise.ravel() * np.float32(protocol.noise_hu / noise.std())
    voxels = np.empty(SHAPE, np.int16)
    for z, start in enumerate(rng.integers(noise.size - hu[0].size, size=SHAPE[0])):
        _sharpen(hu[z], weight)
        image = hu[z] + noise[start : start + hu[z].size].reshape(SHAPE[1:])
        voxels[z] = np.rint(image).clip(-1024)
    return voxels


def _sharpen(image: Image, weight: float) -> None:
    """Filter in place along both axes. A negative weight blurs."""
    for lines in (image, image.T):
        lines[1:-1] = (1 + 2 * weight) * lines[1:-1] - weight * (lines[:-2] + lines[2:])
