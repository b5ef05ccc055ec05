"""Where in the lungs something lies, as exactly as the scan can tell: by lobe, by side, or not."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from engine.lung.measurement import LungMeasurement

# The lobes are 1 to 5. Signatures store these numbers.
RIGHT_LUNG, LEFT_LUNG, EITHER_LUNG = 6, 7, 8
PLACE_NAMES = {
    1: "right upper lobe",
    2: "right middle lobe",
    3: "right lower lobe",
    4: "left upper lobe",
    5: "left lower lobe",
    RIGHT_LUNG: "right lung",
    LEFT_LUNG: "left lung",
    EITHER_LUNG: "lung",
}
# The regions that a search can keep to, and the places in each.
REGION_PLACES = {
    "right_upper": (1,),
    "right_middle": (2,),
    "right_lower": (3,),
    "left_upper": (4,),
    "left_lower": (5,),
    "right": (1, 2, 3, RIGHT_LUNG),
    "left": (4, 5, LEFT_LUNG),
}
REGION_WORDS = {name: PLACE_NAMES[places[-1]] for name, places in REGION_PLACES.items()}


def places_at(lungs: "LungMeasurement", voxels: Any) -> NDArray[np.uint8]:
    """Return a key of PLACE_NAMES for each of the `voxels`, an index into the scan."""
    sides = lungs.mask.outline[voxels]
    if not lungs.regions.keys() & {"right", "left"}:
        return np.full(sides.shape, EITHER_LUNG, np.uint8)
    places = np.array([EITHER_LUNG, RIGHT_LUNG, LEFT_LUNG], np.uint8).take(sides)
    lobes = lungs.lobes.labels[voxels] if lungs.lobes else np.zeros_like(places)
    return np.asarray(np.where(lobes > 0, lobes, places))
