"""Semi-synthetic single HRCT slices of graded severity, as an older study would have stored them.

Real lungs get planted emphysema and another breath, and then a bone kernel, noise of 50 to 60 HU
and values that all read 75 HU too high.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.demo.emphysema import Emphysema, plant_emphysema
from engine.scans.volume import PADDING_BELOW_HU, Acquisition, Volume
from tests.support.lung_simulation import breathe, cut_out, rescan

# The share of the lung destroyed, from none and minimal to very severe, and how common each is.
EXTENTS = ((0, 0), (0.004, 0.025), (0.025, 0.08), (0.08, 0.2), (0.2, 0.35), (0.35, 0.5))
ODDS = (0.5, 0.24, 0.1, 0.1, 0.03, 0.03)
# Early lesions keep some tissue, and scatter lifts all gas within the body.
LESION_HU = ((0, 0), (-965, -925), (-970, -940), (-975, -950), (-980, -960), (-980, -960))
MEAN_LUNG_HU, LUNG_SPREAD = -865, 0.12
# Lungs that have emphysema are overinflated too: their volume grows by this for each grade.
OVERINFLATION = 0.09
FLOOR_HU, OFFSET_HU = -1024, 75


@dataclass(frozen=True)
class Slice:
    person: str
    severity: int
    kind: str
    volume: Volume


def hrct_slices(person, volume, lungs, count, *, is_sharp, seed):
    """`count` slices from the middle of a lung without emphysema, whose labels are `lungs`."""
    rng = np.random.default_rng(seed)
    with_lung = np.flatnonzero(lungs[:, ::4, ::4].any(axis=(1, 2)))
    for number in range(count):
        z = with_lung[int(rng.uniform(0.35, 0.85) * len(with_lung))]
        made, lung = cut_out(volume, np.s_[z : z + 1, :, :]), lungs[z : z + 1]
        severity = int(rng.choice(len(ODDS), p=ODDS))
        tissue = (MEAN_LUNG_HU + 1000) * np.exp(rng.normal(-OVERINFLATION * severity, LUNG_SPREAD))
        made = breathe(made, lung, (np.median(made.voxels[lung > 0]) + 1000) / tissue)
        made = replace(made, grid=cut_out(volume, np.s_[z : z + 1, :, :]).grid)
        kind = "paraseptal" if severity < 3 and rng.random() < 0.4 else "centrilobular"
        if severity:
            extent, lesion_hu = rng.uniform(*EXTENTS[severity]), rng.uniform(*LESION_HU[severity])
            diameters_mm = (2 + (kind == "paraseptal"), 4 + 4 * severity)
            disease = Emphysema(kind, extent, diameters_mm, lesion_hu)
            made = plant_emphysema(made, lung, disease, int(rng.integers(2**31)))[0]
        if not is_sharp:
            made = rescan(made, kernel="bone", noise_hu=rng.uniform(16, 22), seed=number)
        seen = made.voxels >= PADDING_BELOW_HU
        voxels = np.where(seen, made.voxels.clip(FLOOR_HU) + OFFSET_HU, made.voxels)
        made = replace(made, voxels=voxels, acquisition=Acquisition(), synthetic=True)
        yield Slice(person, severity, kind if severity else "none", made)
