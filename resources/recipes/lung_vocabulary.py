"""Rebuild a shipped lung vocabulary: python -m resources.recipes.lung_vocabulary PRESET SCAN...

Give one chest CT for each person; docs/lung.md names those behind the shipped file.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.lung.measurement import LungMeasurement, measure_lungs
from engine.lung.method import VOCABULARY_FILE, LungMethod
from engine.method import Arrays, Preset, Settings, Stack
from engine.scans.read import read_scan
from engine.scans.volume import Grid, Volume

SHIPPED = Path(__file__).parents[1] / VOCABULARY_FILE
CREDIT = (
    "Learnt from LIDC-IDRI, LCTSC and 4D-Lung (CC BY 3.0) and from Lung-PET-CT-Dx and "
    "RIDER Lung CT (CC BY 4.0), all of The Cancer Imaging Archive."
)
# Shares of the lungs' height: about the lower pulmonary veins, the carina and the aortic arch.
SLICE_HEIGHTS = (0.4, 0.6, 0.75)

Measured = tuple[Volume, LungMeasurement]


def learn(preset: Preset, volumes: Sequence[Volume]) -> Arrays:
    """Return the bin edges, and the scale of dissimilarities for volumes and for single slices."""
    method = LungMethod(Settings("lung", preset), vocabulary={})
    scans = [(volume, measure_lungs(volume)) for volume in volumes]
    learnt = method.learn_vocabulary([method.sample_of(*scan) for scan in scans])
    edges = {name: _rounded(values, 6) for name, values in learnt.items()}
    if preset == "paper":  # whose in-plane ROIs are too noisy for a scale
        contiguous = [scan for scan in scans if scan[0].sampling == "contiguous"]
        return {**edges, "scale": _scale(preset, edges, [contiguous])}
    slices = [[_slice_of(*scan, height) for scan in scans] for height in SLICE_HEIGHTS]
    scales = {"scale": [scans], "scale_of_slices": slices}
    return edges | {name: _scale(preset, edges, groups) for name, groups in scales.items()}


def _scale(preset: Preset, edges: Arrays, groups: Sequence[Sequence[Measured]]) -> NDArray[Any]:
    """The medians of a scan against itself under another seed, and against others of its group."""
    methods = [LungMethod(Settings("lung", preset, seed), edges) for seed in (0, 1)]
    matrices = []
    for scans in groups:
        stacks = (Stack.of([each.describe(*scan).features for scan in scans]) for each in methods)
        matrices.append(methods[0].dissimilarities(*stacks)[0])
    values, same = np.stack(matrices), np.eye(len(groups[0]), dtype=bool)
    return _rounded([np.median(values[:, same]), np.median(values[:, ~same])], 3)


def _slice_of(volume: Volume, lungs: LungMeasurement, height: float) -> Measured:
    along = lungs.mask.box[0]
    z = along.start + int(height * (along.stop - along.start))
    grid = Grid((1, *volume.grid.shape[1:]), volume.grid.affine)
    single = Volume(volume.voxels[z : z + 1], grid, volume.acquisition, "single")
    return single, measure_lungs(single)


def _rounded(values: ArrayLike, digits: int) -> NDArray[Any]:
    return np.asarray(np.vectorize(lambda value: float(f"{value:.{digits}g}"))(values))


def write(preset: Preset, volumes: Sequence[Volume]) -> None:
    """Replace the preset's vocabulary in the shipped file."""
    shipped = json.loads(SHIPPED.read_text(encoding="utf-8")) | {"credit": CREDIT}
    shipped[preset] = {name: values.tolist() for name, values in learn(preset, volumes).items()}
    SHIPPED.write_text(json.dumps(shipped) + "\n", encoding="utf-8")


if __name__ == "__main__":
    presets: dict[str, Preset] = {"paper": "paper", "default": "default"}
    write(presets[sys.argv[1]], [read_scan(Path(name)) for name in sys.argv[2:]])
