"""Fixtures: a folder of small synthetic chests with a spreadsheet, and the cohort made of them."""

from dataclasses import replace

import numpy as np
import pytest

from engine.api.cohorts.adding import add
from engine.demo.chest import synthetic_chest
from engine.demo.emphysema import Emphysema
from engine.scans.volume import Grid
from engine.scans.write import write_volume

PEOPLE = 10


@pytest.fixture(scope="session")
def chest_study(tmp_path_factory):
    """Odd chests have emphysema. The last one is in no table, and its lesions are saved."""
    root = tmp_path_factory.mktemp("chests")
    (root / "scans").mkdir()
    for person in [*range(PEOPLE), PEOPLE + 1]:
        volume, truth = synthetic_chest(
            person, Emphysema("centrilobular", 0.1) if person % 2 else None
        )
        voxels = np.ascontiguousarray(volume.voxels[::2, ::2, ::2])
        grid = Grid.upright(voxels.shape, 2 * volume.grid.spacing_mm)
        path = root / (f"scans/case{person}.nii" if person < PEOPLE else "visitor.nii")
        write_volume(path, voxels, replace(volume, voxels=voxels, grid=grid, file_grid=None))
    np.save(root / "lesions.npy", truth[::2, ::2, ::2])
    rows = [f"case{person},{('control', 'COPD')[person % 2]}" for person in range(PEOPLE)]
    (root / "labels.csv").write_text("\n".join(["id,diagnosis", *rows]))
    return root


@pytest.fixture(scope="session")
def chest_cohort(chest_study):
    add(chest_study / "cohort", chest_study / "scans", table=chest_study / "labels.csv")
    return chest_study / "cohort"
