"""The lung mask, emphysema and ROIs on the slices."""

import numpy as np
from numpy.typing import NDArray

from engine.scans.volume import Volume
from gui.lung.tasks import lungs_of
from gui.slices.overlays import Boxes, Cut, Outline, Overlay, Tint, palette
from gui.state.display import REGIONS
from gui.state.loading import Analysed
from gui.state.scan import OpenScan
from gui.theme import GREEN, ORANGE, SKY
from gui.widgets.legend import Key

SIDE_KEYS = {
    "right": Key("Right lung", ORANGE),
    "left": Key("Left lung", SKY),
    "both": Key("Lungs", SKY),
}
EMPHYSEMA_COLOUR = "#ff3fb4"


def lung_overlays(scan: OpenScan, analysed: Analysed) -> list[Overlay]:
    assert scan.volume is not None
    grid, arrays = scan.volume.grid, analysed.signature.arrays
    centres = grid.patient_mm_to_index(arrays["roi_centres_mm"])
    key = Key("Texture region (ROI)", GREEN)
    size = arrays["roi_size_mm"] / grid.spacing_mm
    regions = Boxes(REGIONS, [key], centres, size, [GREEN] * len(centres))
    return [*density_overlays(scan.volume, analysed), regions]


def density_overlays(volume: Volume, analysed: Analysed) -> list[Overlay]:
    lungs, labels = lungs_of(analysed), analysed.images["mask"].voxels
    assert lungs is not None
    keys = {
        label: SIDE_KEYS[side if volume.sides_known else "both"]
        for label, side in lungs.sides.items()
    }
    colours = {label: str(key.colours) for label, key in keys.items()}
    limit_hu, normalised = lungs.emphysema_below_hu, lungs.normalised_emphysema

    def emphysema(cut: Cut) -> NDArray[np.bool_]:
        """What the figure to quote counts."""
        if normalised is not None:
            return cut.of(normalised)
        return (cut.of(volume.voxels) < limit_hu) & (cut.of(labels) > 0)

    meaning = f"Lung below −{-limit_hu} HU{'' if normalised is None else ', normalised'}"
    return [
        Outline("Lung mask", list(dict.fromkeys(keys.values())), labels, colours),
        Tint(
            "Emphysema", [Key(meaning, EMPHYSEMA_COLOUR)], emphysema, palette({1: EMPHYSEMA_COLOUR})
        ),
    ]
