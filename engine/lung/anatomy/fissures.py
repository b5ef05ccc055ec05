"""One fissure, traced as a smooth sheet through faint plates and the gaps between vessels.

The lung is resampled in layers parallel to a first guess, so that the fissure is a height over
a plane. A plate is too faint to see in one voxel, but over a patch of the right tilt nearly every
voxel is a little denser than those above and below it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from engine.compute.gaussian import smooth
from engine.lung.anatomy.coarse_grid import Cells
from engine.lung.anatomy.sheet_kernels import best_patches, cheapest_paths, cheapest_plane
from engine.registration.imaging import Image
from engine.registration.warping import enlarge, layers, values_at

Points = NDArray[np.floating[Any]]

# Samples lie this far apart within a layer, and layers a millimetre. A node has 3 × 3 samples.
SAMPLE_MM, NODE_SAMPLES = 1.5, 3
NODE_MM = SAMPLE_MM * NODE_SAMPLES
# A ridge counts in full from this contrast on, so that one vessel cannot outvote a plate.
FULL_RIDGE_HU = 12.0
# The share of a patch's voxels that are on a ridge, less those in a trough: by chance, and surely.
PLATE_SCORES = (0.3, 0.65)
# The gap runs from -1 at vessels to 1 where there are none. Any sheet can find the usual gap.
GAP_WEIGHT, USUAL_GAP = 0.65, 0.4
# The whole sheet may be tilted so, and lie this near to the evidence that it gathers.
WHOLE_TILTS, WHOLE_SLACK_MM = np.linspace(-0.7, 0.7, 11), 4
# What a node pays for lying this far from the whole sheet's best place.
ASTRAY_COST, ASTRAY_MM = 0.25, 20
# What it pays for lying as far from the first guess as the search goes, and for bending by 1 mm.
PRIOR_COST, BEND_COST = 0.1, 0.08
# A fissure shows where its plate, from 0 to 1, is at least this clear.
SEEN_FROM = 0.3
# The weight of the wide mean that carries a sheet on where nothing shows.
WIDE_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Search:
    """How widely to look around a sheet, and how closely to follow what is found."""

    reach_mm: int
    tilts: Points  # of the patches, against the sheet
    smoothing_nodes: float
    moves_whole: bool  # first finds the best shift and tilt of the whole sheet


# People's fissures lie within 5 cm of the first guess.
ROUGH = Search(50, np.linspace(-1.0, 1.0, 9), 2.0, moves_whole=True)
CLOSE = Search(14, np.linspace(-0.4, 0.4, 5), 0.9, moves_whole=False)


@dataclass(frozen=True, eq=False)
class Lung:
    """One lung's pictures, each with its voxel size. Places are in mm from the scan's corner."""

    hu: Image
    corner_mm: Points  # of the first voxel of `hu`
    voxel_mm: Points
    vessels: Image  # on cells: how much of each is vessel
    first_cell_mm: Points
    cell_mm: Points
    slice_mm: float


@dataclass(frozen=True, eq=False)
class Sheet:
    """A surface given as heights over the nodes of a plane."""

    origin_mm: Points
    axes: Points  # rows: along the nodes' rows, along their columns, and up
    heights_mm: Image
    seen: Image  # by node, from 0 to 1: how clearly a plate shows there
    merit: float = 0.0  # the evidence for a fissure, summed over the nodes

    @classmethod
    def through(cls, points_mm: Points, up: Points, lung_mm: Points) -> "Sheet":
        """A gently curved sheet through the points, wide enough to part the whole lung."""
        middle_mm = points_mm.mean(axis=0)
        axes = np.linalg.eigh(np.cov(points_mm.T))[1].T[::-1].copy()
        axes[2] *= np.sign(axes[2] @ up)
        spread_mm = np.einsum("na,ba->nb", lung_mm - middle_mm, axes[:2])
        low_mm, high_mm = spread_mm.min(axis=0) - NODE_MM, spread_mm.max(axis=0) + 2 * NODE_MM
        origin_mm = middle_mm + low_mm @ axes[:2]
        u, v, h = np.einsum("na,ba->bn", points_mm - origin_mm, axes)

        def terms(a: Points, b: Points) -> Points:
            # Beyond the points the sheet runs on level, where a parabola would curl away.
            a, b = a.clip(u.min(), u.max()) / 100, b.clip(v.min(), v.max()) / 100
            return np.stack([np.ones_like(a), a, b, a * a, a * b, b * b], axis=-1)

        rows, columns = np.indices(((high_mm - low_mm) / NODE_MM).astype(int)) * NODE_MM
        heights_mm = (terms(rows, columns) @ np.linalg.lstsq(terms(u, v), h)[0]).astype(np.float32)
        return cls(origin_mm, axes, heights_mm, np.zeros_like(heights_mm))

    def nodes_mm(self) -> Points:
        """[row, column, axis]: where the sheet is at each node."""
        local_mm = np.dstack([*(np.indices(self.heights_mm.shape) * NODE_MM), self.heights_mm])
        return np.asarray(self.origin_mm + np.einsum("rcb,ba->rca", local_mm, self.axes))

    def raised(self, rise_mm: Any) -> "Sheet":
        return replace(self, heights_mm=(self.heights_mm + rise_mm).astype(np.float32))

    def above_mm(self, points_mm: Points) -> Points:
        """How far above the sheet each point is."""
        over_plane_mm, heights_mm = self._under(points_mm, self.heights_mm)
        return over_plane_mm - heights_mm

    def seen_at(self, points_mm: Points) -> Points:
        """How clearly the sheet shows under each point."""
        return self._under(points_mm, self.seen)[1]

    def _under(self, points_mm: Points, by_node: Image) -> tuple[Points, Points]:
        """Each point's height over the plane, and the nodes' value at its foot."""
        local_mm = np.einsum("...a,ba->b...", points_mm - self.origin_mm, self.axes)
        nodes = np.zeros_like(local_mm)
        for axis, count in enumerate(by_node.shape):
            np.clip(local_mm[axis] / NODE_MM, 0, count - 1, out=nodes[axis + 1])
        return local_mm[2], values_at(np.stack([by_node] * 2), nodes)


def trace(lung: Lung, sheet: Sheet, cells: Cells, search: Search) -> Sheet:
    """Find the cheapest smooth sheet near this one, heeding only the given cells."""
    reach_mm, tilts = search.reach_mm, search.tilts
    offsets_mm = np.arange(-reach_mm, reach_mm + 1, dtype=np.float32)

    def flattened(image: Image, corner_mm: Points, voxel_mm: Points, each: int) -> Image:
        """[row, column, layer], with `each` samples to a node."""
        shape = (1, *((np.array(sheet.heights_mm.shape) - 1) * each + 1))
        heights_mm = enlarge(sheet.heights_mm[None], np.array([1, each, each]), shape)[0]
        steps = sheet.axes * [[NODE_MM / each], [NODE_MM / each], [1]] / voxel_mm
        to_image = np.c_[steps.T, (sheet.origin_mm - corner_mm) / voxel_mm]
        nodes = np.ix_(*((np.arange(count) + each // 2) // each for count in heights_mm.shape))
        wanted = inside_nodes.max(axis=2)[nodes] if each > 1 else True
        return layers(image, to_image, heights_mm - reach_mm, len(offsets_mm), wanted)

    inside = flattened(cells.astype(np.float32), lung.first_cell_mm, lung.cell_mm, 1)
    inside_nodes = inside > 0.5
    hu = flattened(lung.hu, lung.corner_mm, lung.voxel_mm, NODE_SAMPLES)
    # Thick slices spread a plate that lies along them.
    width = round(np.hypot(2.0, 0.8 * lung.slice_mm * sheet.axes[2, 0]))
    score, tilt = best_patches(hu, inside_nodes, width, FULL_RIDGE_HU, tilts * SAMPLE_MM)
    plate = np.interp(score, PLATE_SCORES, (0, 1)).astype(np.float32) * inside

    vessels = flattened(lung.vessels, lung.first_cell_mm, lung.cell_mm, 1) * inside
    near, usual = (
        smooth(vessels, sigma) / (smooth(inside, sigma) + 0.01)
        for sigma in ((1.3, 1.3, 1.5), (2, 2, 12))
    )
    gap = ((usual - near) / (usual + 0.01)).clip(-1, 1) * inside
    evidence = -plate - np.float32(GAP_WEIGHT) * (gap - USUAL_GAP * inside)
    prior = PRIOR_COST * (offsets_mm / reach_mm) ** 2
    cost = evidence + prior
    if search.moves_whole:
        # Where little shows, paths wander. The best shift and tilt of the whole sheet holds them.
        tolerant = ndimage.minimum_filter1d(evidence, 2 * WHOLE_SLACK_MM + 1, axis=2)
        tolerant = (tolerant - np.average(tolerant, weights=inside + 1e-9)) * inside
        whole_mm = cheapest_plane(tolerant + prior * inside, WHOLE_TILTS * NODE_MM) - reach_mm
        astray = np.abs(offsets_mm - whole_mm[..., None].astype(np.float32)) - WHOLE_SLACK_MM
        cost += ASTRAY_COST * (astray / ASTRAY_MM).clip(0, 1)
    rises = np.rint(tilt * (NODE_SAMPLES * np.minimum(2 * plate, 1))).astype(np.int8)
    chosen = cheapest_paths(cost, rises, BEND_COST).argmin(axis=2)[..., None]

    seen, within = (np.take_along_axis(a, chosen, 2)[..., 0] for a in (plate, inside))
    moves_mm = offsets_mm[chosen[..., 0]]
    weights = (seen + 0.1) * within + 1e-4
    heights_mm = sheet.heights_mm + _robustly_smoothed(moves_mm, weights, search.smoothing_nodes)
    # Counted on the smoothed sheet, so that a patchwork of good places earns nothing.
    layer = np.rint(heights_mm - sheet.heights_mm + reach_mm).clip(0, 2 * reach_mm).astype(int)
    merit = -float(np.take_along_axis(evidence, layer[..., None], 2).sum())
    return replace(sheet, heights_mm=heights_mm, seen=_spread(seen, within + 1e-4, 1), merit=merit)


def _spread(values: Image, weights: Image, sigma_nodes: float) -> Image:
    """The weighted local mean. A wider one takes over where there is no weight nearby."""
    stack = np.stack([values * weights, weights]).astype(np.float32)[:, None]
    near, wide = (smooth(stack, np.array([0, n, n]) * sigma_nodes)[:, 0] for n in (1, 3))
    total, weight = near + WIDE_SHARE * wide
    return np.asarray(total / weight)


def _robustly_smoothed(values_mm: Image, weights: Image, sigma_nodes: float) -> Image:
    """Smooth, heeding less and less the nodes that stand apart from their neighbours."""
    fitted_mm = _spread(values_mm, weights, 2 * sigma_nodes)
    for scale_mm in (6, 3, 3):
        trust = 1 / (1 + ((values_mm - fitted_mm) / scale_mm) ** 2) ** 2
        fitted_mm = _spread(values_mm, weights * trust, sigma_nodes)
    return fitted_mm
