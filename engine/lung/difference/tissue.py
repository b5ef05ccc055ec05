"""A chest's lung tissue on a small grid, which is all that is needed to tell two chests apart."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.lung.places import places_at
from engine.method import Matrix
from engine.scans.volume import Grid, Volume

if TYPE_CHECKING:
    from engine.lung.measurement import LungMeasurement

CELL_MM, BLUR_MM = 2.0, 1.2
# Slices further apart than this say nothing about what lies between them.
JOINED_WITHIN_MM = 7.5
# As shares of tissue, where air is 0 and water 1: the standard breath, -870 HU, and the range that
# a breath can explain. Beyond that, being thin or dense all over is disease.
STANDARD_TISSUE, BREATHS_TISSUE = 0.13, (0.09, 0.4)
AERATED_BELOW = 0.5

Cells = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class TissueGrid:
    """Normalised density in the lungs' outline, on a slice about every 5 mm."""

    hu: NDArray[np.int16]
    # A key of PLACE_NAMES, or 0 outside the lungs.
    places: NDArray[np.uint8]
    # Along z, y and x, the index of each cell in the scan, which has this `scan_grid`.
    indices: tuple[Matrix, Matrix, Matrix]
    scan_grid: Grid
    # False where the scan's figures are withheld.
    is_trusted: bool

    @property
    def cell_mm(self) -> Matrix:
        """The usual step along z, y and x."""
        steps = [np.median(np.diff(along)) if len(along) > 1 else 1 for along in self.indices]
        return np.asarray(steps * self.scan_grid.spacing_mm)

    @property
    def is_joined(self) -> bool:
        """Whether a lesion can be followed from slice to slice."""
        return len(self.hu) > 2 and bool(self.cell_mm[0] <= JOINED_WITHIN_MM)

    @cached_property
    def shares(self) -> Cells:
        """Each cell's share of tissue."""
        return np.asarray((1 + self.hu / np.float32(1000)).clip(0, 1), np.float32)

    @cached_property
    def breath(self) -> float:
        """The median share of tissue in the aerated lung, as far as a breath can explain it."""
        shares = self.shares[self.places > 0]
        typical = np.median(shares[shares <= max(AERATED_BELOW, shares.min())])
        return float(np.clip(typical, *BREATHS_TISSUE))

    def shares_at(self, breath: float = STANDARD_TISSUE) -> Cells:
        """Return the `shares` as they would be at another `breath`.

        A breath multiplies the air in every cell, so it leaves pure air and solid tissue alone.
        """
        more_air = np.float32(self.breath / (1 - self.breath) * (1 - breath) / breath)
        return np.asarray(self.shares / (self.shares + more_air * (1 - self.shares)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "shares"}

    def box(self, centre_mm: Matrix, size_mm: Matrix) -> tuple[slice, ...]:
        """Return the cells of an ROI. There is always at least one."""
        centre = self.scan_grid.patient_mm_to_index(centre_mm)
        spans = []
        for along, middle, size in zip(
            self.indices, centre, size_mm / self.scan_grid.spacing_mm, strict=True
        ):
            away = np.abs(along - middle)
            within = np.flatnonzero(away <= max(size / 2, away.min()))
            spans.append(slice(int(within[0]), int(within[-1]) + 1))
        return tuple(spans)

    def scan_index(self, cell: Any) -> tuple[int, ...]:
        return tuple(round(along[at]) for along, at in zip(self.indices, cell, strict=True))


def tissue_grid(volume: Volume, lungs: "LungMeasurement") -> TissueGrid:
    """Sample the normalised slices of a chest, its dense lung too."""
    from engine.compute.threads import thread_map
    from engine.lung.texture.filters import Axis, Filter, responses

    mask, sample, axes = lungs.mask, lungs.sample, []
    outer_spans, pixel_mm = (sample.rows, sample.columns), lungs.normalisation.pixel_mm
    for span, outer, voxel_mm in zip(mask.box[1:], outer_spans, pixel_mm, strict=True):
        step = max(1.0, CELL_MM / voxel_mm)
        count = int((span.stop - span.start - 1) / step) + 1
        axes.append(Axis(span.start - outer.start, count, step, voxel_mm))
    z, firsts = np.unique(sample.z, return_index=True)

    def blurred(index: int) -> NDArray[np.int16]:
        density = [Filter("density", BLUR_MM)]
        hu = responses(sample.hu[index], sample.of(mask.outline, index), axes, density)[0]
        return np.asarray(np.nan_to_num(hu, posinf=0).round().astype(np.int16))

    indices = (
        z.astype(np.float64),
        sample.rows.start + axes[0].places,
        sample.columns.start + axes[1].places,
    )
    cells = np.ix_(*(along.round().astype(int) for along in indices))
    places = places_at(lungs, cells) * (mask.outline[cells] > 0)
    hu = np.stack(thread_map(blurred, firsts.tolist()))
    return TissueGrid(hu, places, indices, volume.grid, lungs.verdict.quote is not None)
