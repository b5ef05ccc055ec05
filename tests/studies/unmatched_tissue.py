"""What the map of unmatched tissue finds: python -m tests.studies.unmatched_tissue SCAN OTHER...

Synthetic lesions are planted in the first chest CT. Give whole lungs without emphysema or tumours.
"""

import sys
from pathlib import Path

import numpy as np

from engine.api.comparing import compare_examined
from engine.demo.emphysema import Emphysema, plant_emphysema
from engine.scans.read import read_scan
from tests.support import lung_lesions as lesions
from tests.support.lung_lesions import auc, ball_in, examined, map_of, with_lesions
from tests.support.lung_simulation import breathe, rescan
from tests.support.real_lungs import two_kernels

# Each is a hole in the right upper lobe and something dense in the left lower: mm, mm and HU.
PLANTED = {
    "5 cm bulla, 4 cm mass": (50, 40, lesions.SOFT_TISSUE_HU),
    "2 cm hole, 2 cm nodule": (20, 20, lesions.SOFT_TISSUE_HU),
    "3 cm hole, 3 cm ground glass": (30, 30, lesions.GROUND_GLASS_HU),
}


def print_lesions(clean, others):
    print("| Planted | Against | AUC, hole | AUC, dense | Summary |")
    for name, (hole_mm, dense_mm, hu) in PLANTED.items():
        hole, dense = ball_in(clean, 1, hole_mm), ball_in(clean, 5, dense_mm)
        scan = with_lesions(clean, (hole, lesions.AIR_HU), (dense, hu))
        healthy = (clean.analysis.lungs.mask.outline > 0) & ~hole & ~dense
        shared = with_lesions(clean, (hole, lesions.AIR_HU))
        for other_name, other in {"itself": clean, **others, "with the hole": shared}.items():
            found, values = map_of(scan, other)
            aucs = (f"{auc(values, lesion, healthy):.3f}" for lesion in (hole, dense))
            print("|", " | ".join([name, other_name, *aucs, found.summary]), "|", flush=True)


def print_changes(clean, others):
    volume, lungs = clean.located.volume(), clean.analysis.lungs.mask.labels
    changed = {
        "another seed": examined(volume, seed=1),
        "a bone kernel with noise": examined(rescan(volume, kernel="bone", noise_hu=20)),
        "5 mm slices": examined(rescan(volume, thickness_mm=5)),
        **{f"{n} times the breath": examined(breathe(volume, lungs, n)) for n in (0.7, 1.25)},
    }
    for extent in (0.03, 0.1):
        diseased = plant_emphysema(volume, lungs, Emphysema("centrilobular", extent), seed=0)[0]
        changed[f"{extent:.0%} emphysema"] = examined(diseased)
    pairs = {name: (clean, scan) for name, scan in {**changed, **others}.items()}
    pairs["petctdx-a0001 in two kernels"] = tuple(map(examined, two_kernels()))
    print("| B | Dissimilarity | Breath | Marked, % | Summary |")
    for name, pair in pairs.items():
        found = compare_examined(*pair)
        marked = np.sum([each.percent for each in found.difference.findings])
        cells = f"{found.dissimilarity:.1f}", f"{found.breath:.1f}", f"{marked:.1f}"
        print("|", " | ".join([name, *cells, found.summary]), "|", flush=True)


if __name__ == "__main__":
    first, *more = (Path(name) for name in sys.argv[1:])
    scans = examined(read_scan(first)), {path.name: examined(read_scan(path)) for path in more}
    print_lesions(*scans)
    print_changes(*scans)
