"""The voxels of one aligned brain for which the other has nothing alike nearby."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.brain.align.normalisation import Normalised
from engine.brain.align.template import GRID, SPACING_MM, template
from engine.brain.difference.findings import SHOWN_FROM, BrainDifference, Kind, RegionDifference
from engine.brain.difference.regions import VENTRICLES, Regions, region_names, regions_around
from engine.brain.pyramid.cells import around_ventricles
from engine.compute.gaussian import blur
from engine.method import Signature
from engine.registration.imaging import Image, Mask, dilate
from engine.scans.volume import Volume

# White matter is at 1 and grey matter at 0.65. All below the first level is fluid or was stripped
# away. What varies from the second to the third is the scanner's: stripes and leftover bias.
DARKEST, WHITE_FROM, BRIGHT_FROM = 0.35, 0.9, 1.2
# On the compared levels, which leave out that middle stretch.
FLUID_BELOW, BRIGHT_ABOVE = 0.5, 0.92
NOISE_SIGMA_MM = 1.2
# A patch must be about this wide to show.
PATCH_SIGMA_MM = 2.0
# This far beyond the other scan's levels, a voxel is three quarters unmatched.
TELLING_EXCESS = 0.25
# Left out: the rim, which depends on how closely each scan was stripped, and this much around
# what only one of the scans can show.
MARGIN_MM = 3.0
# With more than this share unmatched within one voxel, the gyri lie differently. A match for the
# cortex may then lie two voxels away, or every sulcus would show.
OTHER_FOLDS_SHARE = 0.03
CORTEX_FROM = 0.2
# A region is listed from the first volume. One scan has something there if it leads the other by
# the second, which must also be this share of all that is unmatched there.
LISTED_ML, LEAD_ML, ONE_SIDED = 0.5, 1.5, 0.6
# Ventricles that only lie elsewhere are unmatched too. Larger ones hold this much more fluid.
LARGER_FACTOR = 1.1
# Their walls and thin horns are part fluid, and would pass for darker tissue this far out.
WALL_MM = 6.0
# Two people differ in their sulci. A patch where few reach counts by itself.
DEEP_WHITE_FROM = 0.96
# But it is the floor of a sulcus if grey matter leads from it, within so many voxels, to this share
# of its own size outside the deep white matter.
GREY_BELOW, SULCUS_VOXELS, SULCUS_SHARE = 0.72, 4, 0.85


def difference_of(a: Signature, b: Signature) -> BrainDifference:
    """Map and measure where two brains differ, from the aligned images in their signatures."""
    brains = [Normalised.from_arrays(scan.arrays) for scan in (a, b)]
    images = [_compared_levels(brain.image) for brain in brains]
    inside = template().grown(-MARGIN_MM)
    for part in _shown_by_one_alone((a, b), brains):
        inside &= ~dilate(part, MARGIN_MM / SPACING_MM)
    ranges = [_widened(image, image) for image in images]
    maps = _unmatched(images, ranges, inside)
    has_other_folds = bool((abs(maps[0][inside]) >= SHOWN_FROM).mean() > OTHER_FOLDS_SHARE)
    if has_other_folds:
        cortex = (template().grey > CORTEX_FROM) & ~around_ventricles()
        ranges = [np.where(cortex, _widened(*near), near) for near in ranges]
        maps = _unmatched(images, ranges, inside)
    regions = sorted(
        _regions(images, np.maximum(abs(maps[0]), abs(maps[1])), inside, has_other_folds),
        key=lambda each: (each.scan is None, -each.unmatched_percent),
    )
    return BrainDifference(
        (Volume(maps[0], GRID), Volume(maps[1], GRID)), tuple(regions), has_other_folds
    )


def _compared_levels(image: Image) -> Image:
    levels = image.clip(DARKEST, WHITE_FROM) + np.maximum(image - BRIGHT_FROM, 0)
    return blur(levels, NOISE_SIGMA_MM / SPACING_MM)


def _shown_by_one_alone(scans: Sequence[Signature], brains: Sequence[Normalised]) -> Iterator[Mask]:
    """Yield what lies outside a scan, and what is enhanced if only one had contrast."""
    traits = [scan.facts.traits for scan in scans]
    for own, other, brain in zip(traits, traits[::-1], brains, strict=True):
        if own.get("cut_off"):
            yield brain.stood_in()
        if own.get("contrast") and not other.get("contrast"):
            yield brain.image > BRIGHT_FROM


def _widened(low: Image, high: Image) -> Image:
    """[2, z, y, x]: the lowest of `low` and the highest of `high` within a voxel."""
    return np.stack([_lowest_nearby(low), -_lowest_nearby(-high)])


def _lowest_nearby(image: Image) -> Image:
    """The least of each voxel and its 18 nearest, which lie in three squares through it."""

    def along(values: Image, axis: int) -> Image:
        result = values.copy()
        old, new = np.moveaxis(values, axis, 0), np.moveaxis(result, axis, 0)
        np.minimum(new[1:], old[:-1], out=new[1:])
        np.minimum(new[:-1], old[1:], out=new[:-1])
        return result

    by_z, by_y = along(image, 0), along(image, 1)
    return np.asarray(np.minimum(along(np.minimum(by_z, by_y), 2), along(by_z, 1)))


def _unmatched(
    images: Sequence[Image], ranges: Sequence[Image], inside: Mask
) -> tuple[Image, Image]:
    """Return how far each image lies below the other's range, or if negative above it."""
    a, b = (
        blur((own.clip(*other) - own) * inside, PATCH_SIGMA_MM / SPACING_MM) / TELLING_EXCESS
        for own, other in zip(images, ranges[::-1], strict=True)
    )
    return np.tanh(a), np.tanh(b)


def _regions(
    images: Sequence[Image], strength: Image, inside: Mask, has_other_folds: bool
) -> Iterator[RegionDifference]:
    darker, brighter = np.minimum(*images), np.maximum(*images)
    regions, larger_side = _regions_and_larger_side(images)
    shown = np.flatnonzero((strength >= SHOWN_FROM) & inside)
    sizes = np.bincount(regions[inside])
    for number, name in enumerate(region_names()):
        own = shown[regions.flat[shown] == number]
        if len(own) * GRID.voxel_ml < LISTED_ML:
            continue
        percent = float(100 * len(own) / sizes[number])
        is_b = images[1].flat[own] < images[0].flat[own]
        side = int(is_b.mean() > 0.5)
        lead = abs(2 * np.count_nonzero(is_b) - len(own))
        is_one_sided = bool(lead * GRID.voxel_ml >= LEAD_ML and lead >= ONE_SIDED * len(own))
        deep = template().white.flat[own] > DEEP_WHITE_FROM
        patches = [_largest_patch(own[deep & (is_b == n)]) for n in range(2)]
        patch = max(patches, key=len)
        is_focal = name != VENTRICLES and len(patch) * GRID.voxel_ml >= LEAD_ML
        if is_focal and has_other_folds:
            is_focal = not _is_sulcus(patch, images[patch is patches[1]])
        side = int(patch is patches[1]) if is_focal else side
        own = patch if is_focal else own[is_b == side]
        peak = np.unravel_index(own[strength.flat[own].argmax()], GRID.shape)
        centre_mm = tuple(GRID.index_to_patient_mm(peak).round(1).tolist())
        # The weaker half is mostly the halo that smoothing gives.
        core = own[strength.flat[own] >= np.median(strength.flat[own])]
        kind = _kind(name, darker.flat[core], brighter.flat[core])
        if kind == "larger":
            is_one_sided &= side == larger_side
        elif kind == "darker tissue" and has_other_folds:
            is_one_sided = False
        if is_one_sided or is_focal:
            scan = "BA"[side] if kind == "brighter tissue" else "AB"[side]
            yield RegionDifference(name, percent, centre_mm, scan, kind)
        else:
            yield RegionDifference(name, percent, centre_mm)


def _regions_and_larger_side(images: Sequence[Image]) -> tuple[Regions, int | None]:
    """Return each voxel's region, and the scan that has the larger ventricles, if either has."""
    fluids = [image < FLUID_BELOW for image in images]
    regions, number = regions_around(fluids[0] | fluids[1]), region_names().index(VENTRICLES)
    ventricles = regions == number
    sizes = [np.count_nonzero(fluid & ventricles) for fluid in fluids]
    if max(sizes) <= LARGER_FACTOR * min(sizes):
        return regions, None
    side = int(sizes[1] > sizes[0])
    regions[dilate(ventricles, WALL_MM / SPACING_MM) & (images[side] < images[1 - side])] = number
    return regions, side


def _largest_patch(voxels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the largest connected piece among these flat indices into GRID."""
    if len(voxels) * GRID.voxel_ml < LEAD_ML:
        return voxels[:0]
    marked = np.zeros(GRID.shape, bool)
    marked.flat[voxels] = True
    pieces = ndimage.label(marked)[0].flat[voxels]
    return np.asarray(voxels[pieces == np.bincount(pieces).argmax()])


def _is_sulcus(patch: NDArray[np.intp], image: Image) -> bool:
    """Whether the dark voxels among these flat indices go on into the image's cortex."""
    dark, seeds = image < GREY_BELOW, np.zeros(GRID.shape, bool)
    seeds.flat[patch] = dark.flat[patch]
    joined = ndimage.binary_dilation(seeds, iterations=SULCUS_VOXELS, mask=dark)
    outside = joined & (template().white <= DEEP_WHITE_FROM) & ~around_ventricles()
    return bool(np.count_nonzero(outside) > SULCUS_SHARE * len(patch))


def _kind(region: str, darker: Image, brighter: Image) -> Kind:
    """Name a difference by the levels that the darker and the brighter scan have in it."""
    if np.median(brighter) > BRIGHT_ABOVE:
        return "brighter tissue"
    if region == VENTRICLES:
        return "larger"
    return "more fluid" if np.median(darker) < FLUID_BELOW else "darker tissue"
