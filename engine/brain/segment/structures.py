"""Named structures from the shipped atlas: it says where each lies, the scan where each ends."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.brain.segment.atlas import (
    FLUID_LEVEL,
    GRID,
    IF_FLUID,
    IF_GREY,
    IF_WHITE,
    LEFT,
    OWN,
    labels_of,
    shipped_atlas,
)
from engine.brain.segment.names import codes_of
from engine.compute.gaussian import smooth
from engine.compute.progress import Progress, silent
from engine.compute.threads import side_by_side
from engine.registration.atlases import Posed
from engine.registration.cavities import inflation
from engine.registration.deformable import register
from engine.registration.imaging import Affine, Image, moved, regrid
from engine.registration.warping import (
    CoarseField,
    Field,
    Labels,
    compose,
    unmoved,
    warp,
    warp_labels,
)
from engine.scans.geometry import Box
from engine.scans.volume import Grid, Volume

Codes = NDArray[np.uint8]

# Every scan is labelled in 1 mm voxels, but at the sharpness of 2 mm ones. So its volumes do not
# depend on its voxel size, and can be set beside the norms, whose heads have 2 mm voxels.
SHARPNESS_MM = 2.0
WHOLE_LEVELS = ((4.0, 30), (2.0, 12))
# Scan and atlas have the same levels, so their difference tells where a wall has gone.
SAMENESS = 5.0
DEEP_LEVELS = ((2.0, 15), (1.0, 14))
# The thalamus and pallidum have faint borders, which a supple field would draw out of shape.
DEEP_STIFFNESS = 1.4
# Around the place where the affine fit alone puts the deep structures.
DEEP_MARGIN_MM = 10
# In a corrected image, grey and white matter begin here. The thin cortex is blurred into both
# its neighbours, so each border lies a little beyond halfway.
GREY_FROM, WHITE_FROM = 0.43, 0.85
# How far a registered border may be off, and how far a voxel from its structure's level nearby.
BORDER_SIGMA_MM = 1.0
LEVEL_SIGMA = 0.14
NEARBY_SIGMA_MM = 2.0
# Fluid at the wall of a ventricle, which is what competes with the tissue beside it.
CAVITY_LEVEL = 0.36
NUCLEI = ("hippocampus", "amygdala", "thalamus", "caudate", "putamen", "pallidum", "accumbens")
CAVITIES = ("lateral ventricle", "temporal horn", "third ventricle")
CORTEX = (
    "frontal lobe",
    "parietal lobe",
    "temporal lobe",
    "occipital lobe",
    "cingulate and insula",
)


def label_structures(brain: Posed, progress: Progress = silent) -> tuple[Labels, Grid]:
    """Label a stripped and corrected T1, on a grid of 1 mm voxels around the brain."""
    return labels_and_codes(brain, progress)[:2]


def labels_and_codes(brain: Posed, progress: Progress = silent) -> tuple[Labels, Grid, Codes]:
    """Return what `label_structures` does, and the registered atlas's codes on that grid."""
    progress("Registering the atlas", 0)
    atlas, evened = side_by_side(shipped_atlas, lambda: _evened(brain.boxed()))
    image, inside, grid = evened
    to_atlas = np.linalg.solve(brain.affine @ GRID.affine, grid.affine).astype(float)
    placed = warp(atlas.image, unmoved(grid.shape), to_atlas)
    start = inflation(
        image, placed, _ventricles(), moved(grid, np.linalg.inv(brain.affine).astype(float))
    )
    field = register(image, placed, grid.spacing_mm, WHOLE_LEVELS, SAMENESS, start=start)

    progress("Drawing the structures", 0.5)
    box, to_box = _deep_box(to_atlas, grid.shape)
    codes, deep = side_by_side(
        lambda: _warp_codes(field, to_atlas),
        lambda: _deep_structures(image[box].copy(), field.within(box), to_atlas @ to_box),
    )
    found = by_tissue(image, codes)
    found[box] = np.where(deep, deep, found[box])
    _drop_stray_fluid(found, codes)
    return labels_of(found * inside, codes[..., OWN] >= LEFT), grid, codes


def by_tissue(image: Image, codes: Codes) -> Codes:
    """Choose among each voxel's codes by whether the image has fluid, grey or white matter."""
    found = np.where(image < WHITE_FROM, codes[..., IF_GREY], codes[..., IF_WHITE])
    return np.where(image < GREY_FROM, codes[..., IF_FLUID], found)


def on_scan(labels: Labels, grid: Grid, volume: Volume) -> NDArray[np.int16]:
    """Move labels from their own grid to the scan's."""
    to_labels = np.linalg.solve(grid.affine, volume.grid.affine)
    return warp_labels(labels, unmoved(volume.grid.shape), to_labels).astype(np.int16)


def _evened(box: Posed) -> tuple[Image, NDArray[np.bool_], Grid]:
    """The image at the common sharpness, and the brain's mask, on their 1 mm grid."""
    spacing_mm = box.grid.spacing_mm
    # A voxel is a mean over its width, whose variance is a twelfth of its square. Coarse
    # scans that were sampled are sharper than that, so a fine one gets a little less.
    lacking_mm = np.sqrt(np.maximum(SHARPNESS_MM**2 - spacing_mm**2, 0) / 16)
    blurred = smooth(box.image, lacking_mm / spacing_mm)
    image, grid = regrid(blurred, box.grid, 1, SHARPNESS_MM)
    # Unsharp masking gives back the contrast that thin sulci and gyri have lost.
    image += image - smooth(image, 1.0)
    return np.maximum(image, FLUID_LEVEL), regrid(box.image > 0, box.grid, 1, 1)[0] > 0.5, grid


def _ventricles() -> Volume:
    """The atlas's lateral ventricles, at every second voxel."""
    own = shipped_atlas().codes[::2, ::2, ::2, OWN] % LEFT
    inside = np.asarray(own == codes_of("lateral ventricle")[0], np.float32)
    return Volume(inside, Grid(inside.shape, GRID.affine * [2, 2, 2, 1]))


def _deep_box(to_atlas: Affine, shape: tuple[int, ...]) -> tuple[Box, Affine]:
    """The voxels that the deep structures may lie in, and the shift from there to the whole."""
    own = shipped_atlas().codes[::3, ::3, ::3, OWN] % LEFT
    points = 3 * np.argwhere(np.isin(own, codes_of(*NUCLEI, *CAVITIES)))
    to_scan = np.linalg.inv(to_atlas)
    points = points @ to_scan[:3, :3].T + to_scan[:3, 3]
    low = np.clip(points.min(axis=0) - DEEP_MARGIN_MM, 0, np.subtract(shape, 8)).astype(int)
    high = np.maximum(points.max(axis=0) + DEEP_MARGIN_MM, low + 8).astype(int)
    to_box = np.eye(4)
    to_box[:3, 3] = low
    return tuple(map(slice, low, high)), to_box


def _warp_codes(field: Field | CoarseField, to_atlas: Affine) -> Codes:
    """All four codes of each voxel travel together, as the bytes of one number."""
    packed = shipped_atlas().codes.view(np.int32)[..., 0]
    return warp_labels(packed, field, to_atlas, nearest=True)[..., None].view(np.uint8)


def _deep_structures(image: Image, field: Field, to_atlas: Affine) -> Codes:
    """The nuclei and cavities, after a finer fit; 0 elsewhere."""
    placed = warp(shipped_atlas().image, field, to_atlas)
    # Each nucleus has its own brightness in each sequence and at each age.
    own = _warp_codes(field, to_atlas)[..., OWN] % LEFT
    offsets = np.zeros(LEFT, np.float32)
    for group in (*([name] for name in NUCLEI), CORTEX, ["white matter"]):
        if (where := np.isin(own, codes_of(*group), kind="table")).any():
            offsets[codes_of(*group)] = np.median(image[where]) - np.median(placed[where])
    placed += smooth(offsets[own], 1.0)
    finer = register(image, placed, np.ones(3), DEEP_LEVELS, stiffness=DEEP_STIFFNESS)
    return _redraw(image, _warp_codes(compose(finer.full(), field), to_atlas)[..., OWN] % LEFT)


def _redraw(image: Image, own: Codes) -> Codes:
    """Give each voxel to the structure nearby whose level there it is most like."""
    deep, cavities = codes_of(*NUCLEI, *CAVITIES), codes_of(*CAVITIES)
    # All that lies around the deep structures competes as just fluid, grey or white matter.
    fluid, grey, white = LEFT, LEFT + 1, LEFT + 2
    rivals = np.full(LEFT, white, np.uint8)
    rivals[codes_of(*CORTEX, "basal forebrain", "cerebellum")] = grey
    rivals[[0, *codes_of("fourth ventricle")]], rivals[deep] = fluid, deep
    classes = rivals[own]
    best, won = np.zeros_like(image), np.zeros_like(own)
    for code, tight in enumerate(ndimage.find_objects(classes), 1):
        if tight is None:
            continue
        box = tuple(slice(max(span.start - 3, 0), span.stop + 3) for span in tight)
        where, values = classes[box] == code, image[box]
        level: Image | float = CAVITY_LEVEL
        if code not in (fluid, *cavities):
            total, weight = smooth(np.stack([values * where, where]), NEARBY_SIGMA_MM)
            level = (total + 0.01 * values[where].mean()) / (weight + 0.01)
        score = smooth(where, BORDER_SIGMA_MM) * np.exp(
            -0.5 * ((values - level) / LEVEL_SIGMA) ** 2
        )
        better = score > best[box]
        best[box][better], won[box][better] = score[better], code if code in deep else 0
    # No nucleus is as dark as fluid.
    won[(image < GREY_FROM) & ~np.isin(won, cavities)] = 0
    return won


def _drop_stray_fluid(found: Codes, codes: Codes) -> None:
    """Dark spots that do not touch the lateral ventricles' usual place are white matter."""
    (ventricle,) = codes_of("lateral ventricle")
    where = found == ventricle
    for box in ndimage.find_objects(where.view(np.uint8)):
        pieces, count = ndimage.label(where[box])
        touches = np.zeros(count + 1, bool)
        touches[pieces[codes[*box, OWN] % LEFT == ventricle]] = touches[0] = True
        stray = ~touches[pieces]
        found[box][stray] = codes[*box, IF_WHITE][stray]
