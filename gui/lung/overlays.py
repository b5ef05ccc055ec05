"""The lung mask, emphysema and ROIs on the slices."""

from engine.scans.volume import Volume
from gui.lung.tasks import findings_of
from gui.slices.overlays import Boxes, Outline, Overlay, Tint, palette
from gui.state.loading import Analysed
from gui.state.scan import Scan
from gui.theme import GREEN, ORANGE, SKY
from gui.widgets.legend import Key

SIDE_KEYS = {
    "right": Key("Right lung", ORANGE),
    "left": Key("Left lung", SKY),
    "both": Key("Lungs", SKY),
}
EMPHYSEMA_COLOUR = "#ff3fb4"
REGIONS = "Regions"


def lung_overlays(scan: Scan, analysed: Analysed) -> list[Overlay]:
    assert scan.volume is not None
    grid, arrays = scan.volume.grid, analysed.signature.arrays
    centres = grid.patient_mm_to_index(arrays["roi_centres_mm"])
    key = Key("Texture region (ROI)", GREEN)
    size = arrays["roi_size_mm"] / grid.spacing_mm
    regions = Boxes(REGIONS, [key], centres, size, [GREEN] * len(centres))
    return [*density_overlays(scan.volume, analysed), regions]


def density_overlays(volume: Volume, analysed: Analysed) -> list[Overlay]:
    findings, labels = findings_of(analysed), analysed.images["mask"].voxels
    assert findings is not None
    keys = {
        label: SIDE_KEYS[side if volume.sides_known else "both"]
        for label, side in findings.sides.items()
    }
    colours = {label: str(key.colours) for label, key in keys.items()}
    limit_hu = findings.emphysema_below_hu
    return [
        Outline("Lung mask", list(dict.fromkeys(keys.values())), labels, colours),
        Tint(
            "Emphysema",
            [Key(f"Lung below −{-limit_hu} HU", EMPHYSEMA_COLOUR)],
            lambda cut: (cut.of(volume.voxels) < limit_hu) & (cut.of(labels) > 0),
            palette({1: EMPHYSEMA_COLOUR}),
        ),
    ]
