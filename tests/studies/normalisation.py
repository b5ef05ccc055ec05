"""The figures of docs/densitometry.md: python -m tests.studies.normalisation

Semi-synthetic: real lungs with planted emphysema, rescanned in software.
"""

import numpy as np

from engine.demo.emphysema import Emphysema, plant_emphysema
from engine.lung.anatomy.mask import lung_mask
from engine.lung.measurement import measure_lungs
from engine.scans.read import read_scan
from tests.support.lung_simulation import cut_out, rescan
from tests.support.real_data import real_path

# The lungs that were scanned with a standard kernel, which the simulator starts from.
LUNGS = ("lung/lidc-0002", "lung/lctsc-s1-101", "lung/gapped/lctsc-s1-102.nii.gz")
PROTOCOLS = (("standard", 0), ("soft", 0), ("bone", 0), ("lung", 0), ("standard", 30), ("bone", 30))
DIAMETERS_MM = ((2, 4), (4, 8), (8, 20), (2, 20))
EXTENT = 0.10
SLICES = 8


def some_slices(volume):
    z = lung_mask(volume).box[0]
    step = max(1, (z.stop - z.start) // SLICES)
    return cut_out(volume, np.s_[z.start + step // 2 : z.stop : step, :, :], "gapped")


def ra950s(volume, kernel, noise_hu):
    """Standard and normalised RA950 in that protocol."""
    lungs = measure_lungs(rescan(volume, kernel=kernel, noise_hu=noise_hu))
    return np.array([lungs.facts.figures["ra950"], lungs.facts.figures["ra950_normalised"]])


def main():
    sizes = " | ".join(f"Kept, {low}-{high} mm" for low, high in DIAMETERS_MM)
    print(f"| Lung | Kernel | Noise added | RA950 | Normalised | {sizes} |")
    for name in LUNGS:
        healthy = some_slices(read_scan(real_path(name)))
        lungs = lung_mask(healthy).labels
        diseased = [
            plant_emphysema(healthy, lungs, Emphysema("centrilobular", EXTENT, diameters), seed=0)[
                0
            ]
            for diameters in DIAMETERS_MM
        ]
        for protocol in PROTOCOLS:
            before = ra950s(healthy, *protocol)
            afters = [ra950s(volume, *protocol) for volume in diseased]
            kept = [f"{np.divide(*(after - before)[::-1]):.0%}" for after in afters]
            both = [f"{a:.1f} → {b:.1f}" for a, b in zip(before, afters[-1], strict=True)]
            cells = [name.split("/")[-1].split(".")[0], *map(str, protocol), *both, *kept]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
