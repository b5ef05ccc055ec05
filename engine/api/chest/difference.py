"""Where two chests differ: the maps of unmatched tissue, and the words for them and for ROIs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.api.examining import ExaminedScan
from engine.lung.difference.findings import SHOWN_FROM, TissueFinding, findings_of, sentence_of
from engine.lung.difference.rois import RoiTissue, roi_tissues, what_differs
from engine.lung.difference.tissue import TissueGrid, tissue_grid
from engine.lung.difference.unmatched import Unmatched, unmatched_pair
from engine.lung.places import PLACE_NAMES
from engine.method import Signature
from engine.methods import MethodSpec
from engine.planes import AXIAL
from engine.scans.volume import Volume

__all__ = [
    "PLACE_NAMES",
    "SHOWN_FROM",
    "ChestDifference",
    "ExplainedPair",
    "TissueFinding",
    "TissueGrid",
    "Unmatched",
    "difference_of",
    "tissue_of",
]

# An ROI holds unmatched tissue if that fills this much of its box, as a 2 cm lesion nearly does.
MARKED_SHARE = 0.08
# For each kind of finding. Widespread disease would otherwise mark them all.
MOST_MARKED = 4
# Breaths this far apart give unlike RA950, which would seem to contradict a sentence without holes.
TELLING_BREATH_HU = 20


@dataclass(frozen=True)
class ExplainedPair:
    """How an ROI of A differs from one of B, and the axial slice of each that shows it best."""

    words: str
    slices: tuple[int, int]


@dataclass(frozen=True, eq=False)
class ChestDifference:
    """What two chests' voxels tell besides their signatures. Each pair is A's, then B's."""

    maps: tuple[Unmatched, Unmatched]
    # The scan with more comes first, and its larger finding first.
    findings: tuple[TissueFinding, ...]
    rois: tuple[Sequence[RoiTissue], Sequence[RoiTissue]]
    # The ROIs that hold the most unmatched tissue.
    marked: tuple[frozenset[int], frozenset[int]]
    # The part of the dissimilarity that goes at one breath. None if the preset cannot tell.
    breath: float | None

    def sentence(self, names: Sequence[str] = "AB") -> str:
        """Say what each scan has that the other lacks, calling them by these `names`."""
        scans = zip("AB", self.maps, strict=True)
        untrusted = "".join(scan for scan, found in scans if not found.tissue.is_trusted)
        said = sentence_of(self.findings, untrusted, names)
        darker_hu = 1000 * (self.maps[0].tissue.breath - self.maps[1].tissue.breath)
        has_holes = any(finding.kind == "holes" for finding in self.findings)
        if untrusted or has_holes or abs(darker_hu) < TELLING_BREATH_HU:
            return said
        return (
            f"{said} In {names[darker_hu > 0]} the lung is darker all over, which can raise RA950 "
            "and is put down to its breath."
        )

    def explain(self, roi_a: int, roi_b: int) -> ExplainedPair:
        a, b = self.rois[0][roi_a], self.rois[1][roi_b]
        return ExplainedPair(what_differs(a, b), (a.slice_unlike(b), b.slice_unlike(a)))

    def on_grid(self, side: int, scan: ExaminedScan) -> Volume:
        """Return a scan's map on its own grid: from 0 for matched tissue up to 1."""
        assert scan.analysis
        assert scan.analysis.lungs
        volume, mask = scan.located.volume(), scan.analysis.lungs.mask
        values = np.zeros(volume.grid.shape, np.float32)
        for z in range(mask.box[0].start, mask.box[0].stop):
            if (found := self.maps[side].on_slice(AXIAL, z)).any():
                values[z] = np.abs(found) * (mask.outline[z] > 0)
        return replace(volume, voxels=values)


def tissue_of(scan: ExaminedScan) -> TissueGrid | None:
    """Return a chest's tissue, or None for a brain or where only a signature is at hand."""
    if scan.analysis and scan.analysis.lungs:
        return tissue_grid(scan.located.volume(), scan.analysis.lungs)
    return None


def difference_of(
    spec: MethodSpec, signatures: Sequence[Signature], tissues: Sequence[TissueGrid]
) -> ChestDifference:
    from engine.lung.difference.breath import breath_part
    from engine.lung.texture.presets import LungPreset

    maps = unmatched_pair(*tissues)
    a, b = (
        roi_tissues(tissue, scan.arrays["roi_centres_mm"], scan.arrays["roi_size_mm"])
        for scan, tissue in zip(signatures, tissues, strict=True)
    )
    breath = breath_part(LungPreset.of(spec.parameters), signatures, tissues)
    marked = _marked(signatures[0], maps[0]), _marked(signatures[1], maps[1])
    return ChestDifference(maps, findings_of(maps), (a, b), marked, breath)


def _marked(scan: Signature, found: Unmatched) -> frozenset[int]:
    size_mm, centres_mm = scan.arrays["roi_size_mm"], scan.arrays["roi_centres_mm"]
    boxes, marked = [found.tissue.box(centre_mm, size_mm) for centre_mm in centres_mm], set()
    for values in (found.holes, found.dense):
        shares = [np.mean(values[box] >= SHOWN_FROM) for box in boxes]
        fullest = np.argsort(shares)[-MOST_MARKED:].tolist()
        marked |= {roi for roi in fullest if shares[roi] >= MARKED_SHARE}
    return frozenset(marked)
