"""Two registered chests, and the regions of lung that both show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.compute.gaussian import smooth
from engine.compute.progress import Progress, silent
from engine.lung.anatomy.coarse_grid import Labels
from engine.lung.density.densitometry import LOBE_TITLES, SIDE_NAMES
from engine.lung.density.suitability import number
from engine.lung.follow_up.alignment import align
from engine.lung.follow_up.chests import VOXEL_MM, Chest, on_slices
from engine.lung.measurement import LungMeasurement, with_lobes
from engine.registration.displacement import Displacement
from engine.registration.imaging import Image, Mask
from engine.registration.pairs import Carrier, enlarged, inverse, mean_within, volume_ratio
from engine.scans.geometry import resample
from engine.scans.volume import Volume

# A region's label reaches about twice this beyond it, to cover the other scan's outline too.
LABEL_SPREAD_MM = 3.0
# The breath differs between the top and the base of a lung, but hardly within this distance.
BREATH_SIGMA_MM = 12.0
# With less of a region found as lung in the other scan, it is missing there or was not masked.
LEAST_FOUND_SHARE = 0.4
# Less lung than this gives no percentile worth following.
SMALLEST_REGION_ML = 30.0


@dataclass(frozen=True, eq=False)
class Visit:
    """One of the two scans, measured."""

    volume: Volume
    lungs: LungMeasurement
    chest: Chest

    @classmethod
    def of(cls, volume: Volume, lungs: LungMeasurement) -> "Visit":
        calibration = lungs.normalisation.calibration
        return cls(volume, lungs, Chest.of(volume, lungs.mask.outline, calibration))

    @property
    def thickness_mm(self) -> float:
        return number(self.lungs.facts, "thickness_mm") or 0.0

    @property
    def warnings(self) -> tuple[str, ...]:
        """Of the scan and its mask. That it shows only a part is no limit here."""
        return *self.volume.warnings, *self.lungs.mask.warnings

    @property
    def is_whole(self) -> bool:
        return self.lungs.facts.traits["coverage"] == "whole"

    @cached_property
    def trusted(self) -> Mask:
        """On the chest's grid: where the scan has values that no streak crosses."""
        streaked = np.flatnonzero(self.lungs.untrusted & bool(self.lungs.verdict.quote))
        return self.chest.scanned & ~on_slices(streaked, self.volume.grid, self.chest.grid)


class Visits:
    """An earlier and a later visit, registered. Each pair of things is in that order."""

    def __init__(self, earlier: Visit, later: Visit, progress: Progress = silent) -> None:
        self.both = earlier, later
        self.chests = first, second = earlier.chest, later.chest
        found = align(first, second, earlier.is_whole and later.is_whole, progress)
        self.agreement = found.agreement
        # From each visit's points to the other's.
        self.displacements: tuple[Displacement, Displacement] = (
            found.displacement,
            inverse(found.displacement, second.grid),
        )
        self._carriers = [
            Carrier(move, chest.grid)
            for move, chest in zip(self.displacements, self.chests, strict=True)
        ]

    def values_onto(self, side: int, image: Image) -> Image:
        """Carry an image from the other visit's chest to this `side`'s."""
        return self._carriers[side].values(image, self.chests[1 - side].grid)

    def labels_onto(self, side: int, labels: Labels | Mask) -> Labels:
        """As `values_onto`, for labels or a mask."""
        return self._carriers[side].labels(labels, self.chests[1 - side].grid)

    @cached_property
    def breath(self) -> Image:
        """On the earlier chest: the later volume of the lung nearby over its earlier volume."""
        forth, chest = self.displacements[0], self.chests[0]
        lung = resample(chest.lung, chest.grid, forth.grid)
        sigma = BREATH_SIGMA_MM / forth.grid.spacing_mm[0]
        return enlarged(mean_within(volume_ratio(forth), lung, sigma), forth.grid, chest.grid)

    def regions(self) -> "Regions":
        """Divide the lung that both show: by either scan's lobes, or else by side."""
        (earlier, later), (first, second) = self.both, self.chests
        names, labels, warnings = self._division()
        spread = smooth(
            np.stack([labels == n for n in range(1, len(names) + 1)]), LABEL_SPREAD_MM / VOXEL_MM
        )
        nearest = np.where(spread.max(axis=0) > 0.005, spread.argmax(axis=0) + 1, 0)
        labels = np.where(labels, labels, nearest).astype(np.uint8)
        labels *= earlier.trusted & self.labels_onto(0, later.trusted)
        found, kept, lost = self.labels_onto(0, second.lung), {}, []
        for label, name in enumerate(names, 1):
            own = found[(labels == label) & first.lung]
            is_large = own.size * first.grid.voxel_ml >= SMALLEST_REGION_ML
            if is_large and own.mean() >= LEAST_FOUND_SHARE:
                kept[name] = label
                continue
            labels[labels == label] = 0
            if is_large:
                title = {**LOBE_TITLES, **SIDE_NAMES}.get(name, "lung").lower()
                lost.append(f"The {title} was not found in the later scan, and is left out.")
        return Regions(kept, (labels, self.labels_onto(1, labels)), warnings, tuple(lost))

    def _division(self) -> tuple[list[str], Labels, tuple[str, ...]]:
        """The regions' names in the order of their labels on the earlier chest, and warnings."""
        for side, visit in enumerate(self.both):
            if lobes := with_lobes(visit.volume, visit.lungs).lobes:
                labels = resample(lobes.labels, visit.volume.grid, visit.chest.grid)
                labels = self.labels_onto(0, labels) if side else labels
                return list(LOBE_TITLES), labels, lobes.warnings
        if "right" in self.both[0].lungs.regions or "left" in self.both[0].lungs.regions:
            return list(SIDE_NAMES), self.chests[0].sides, ()
        return ["unnamed"], self.chests[0].lung.astype(np.uint8), ()


@dataclass(frozen=True, eq=False)
class Regions:
    """The same tissue in both scans. A label reaches a little beyond the lung."""

    label_of: dict[str, int]
    # On the earlier and the later chest; 0 where only one scan has values to trust.
    labels: tuple[Labels, Labels]
    # Of the lobes, and of the regions that the later scan lacks.
    warnings: tuple[str, ...]
    warnings_of_loss: tuple[str, ...]

    @property
    def rows(self) -> dict[str, list[int]]:
        """The labels of each row of a table: "both" for all that is shared, then its parts."""
        parts = {name: [label] for name, label in self.label_of.items() if name != "unnamed"}
        if len(parts) == 1:
            return parts
        return {"both": list(self.label_of.values()), **parts}

    def name_of(self, label: int) -> str:
        return next((name for name in reversed(self.rows) if label in self.rows[name]), "both")
