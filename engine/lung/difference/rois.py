"""What kind of tissue each ROI holds, and how two ROIs differ, in a reader's words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.compute.morphology import dilated, eroded
from engine.lung.difference.tissue import TissueGrid
from engine.method import Matrix

# At the standard breath, a cell below the first share of tissue is hole (-955 HU), and one above
# the second is vessel or wall, or else dense lung if all of its neighbours are too.
HOLE_BELOW, SOLID_ABOVE = 0.045, 0.33
# The columns of `RoiTissue.percents`.
HOLES, DENSE, VESSELS = range(3)
# An ROI is of the first kind of which it holds this many percent.
KINDS = (
    ("dense", DENSE, 10.0),
    ("emphysema", HOLES, 25.0),
    ("some holes", HOLES, 4.0),
    ("vessels", VESSELS, 10.0),
    ("plain lung", VESSELS, 0.0),
)
# A column's words, and the least difference in points that is worth them.
DIFFERENCES = {HOLES: ("holes", 3.0), DENSE: ("dense lung", 3.0), VESSELS: ("vessels", 4.0)}
NOTABLE_HU = 20.0
# A slice with less of an ROI's lung than this share of its fullest slice does not stand for it.
FULL_SLICE_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class RoiTissue:
    """What one ROI holds."""

    percents: Matrix
    median_hu: float
    # Its fuller slices: their indices in the scan, and [slice, column] their own percentages.
    slices: Sequence[int]
    percents_by_slice: Matrix

    @property
    def kind(self) -> str:
        return next(kind for kind, column, least in KINDS if self.percents[column] >= least)

    def slice_unlike(self, other: "RoiTissue") -> int:
        """Return the slice that shows best what sets this ROI apart from the other."""
        apart = self.percents - other.percents
        return self.slices[int((self.percents_by_slice @ apart).argmax())]


def roi_tissues(tissue: TissueGrid, centres_mm: Matrix, size_mm: Matrix) -> tuple[RoiTissue, ...]:
    lung, shares = tissue.places > 0, tissue.shares_at()
    solid = lung & (shares > SOLID_ABOVE)
    square = np.ones((1, 5, 5), bool)
    dense = dilated(eroded(solid, square), square)
    holes = lung & (shares < HOLE_BELOW) & tissue.is_trusted
    masks, found = np.stack([lung, holes, dense, solid & ~dense], axis=1), []
    for centre_mm in centres_mm:
        box = tissue.box(centre_mm, size_mm)
        counts = masks[box[0], :, *box[1:]].sum(axis=(2, 3))
        cells, parts = counts[:, :1], counts[:, 1:]
        full = cells[:, 0] >= FULL_SLICE_SHARE * cells.max()
        hu = tissue.hu[box][lung[box]] if cells.any() else tissue.hu[lung]
        found.append(
            RoiTissue(
                percents=100 * parts.sum(axis=0) / max(cells.sum(), 1),
                median_hu=float(np.median(hu)),
                slices=tissue.indices[0][box[0]][full].astype(int).tolist(),
                percents_by_slice=100 * parts[full] / cells[full].clip(1),
            )
        )
    return tuple(found)


def what_differs(a: RoiTissue, b: RoiTissue) -> str:
    """Say how an ROI of A and one of B differ, the largest difference first."""
    sentences = []
    for column in np.argsort(-np.abs(a.percents - b.percents)).tolist():
        (words, least), pair = DIFFERENCES[column], (a.percents[column], b.percents[column])
        if max(pair) - min(pair) >= least:
            scan = "A" if pair[0] > pair[1] else "B"
            sentences.append(f"{scan} has more {words}: {max(pair):.0f}% against {min(pair):.0f}%.")
    low, high = sorted((a.median_hu, b.median_hu))
    # Beside holes or dense lung, the median tells only of the rest, and would seem to deny them.
    if high - low >= NOTABLE_HU and not sentences:
        scan = "A" if a.median_hu > b.median_hu else "B"
        words = f"{scan} is denser: {high:.0f} against {low:.0f} HU."
        sentences.append(words.replace("-", "−"))
    return " ".join(sentences) or "They are alike in holes, vessels and density."
