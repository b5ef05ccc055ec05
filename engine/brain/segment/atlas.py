"""The shipped atlas, in template space. resources/recipes/brain_atlas.py says how it is made."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from engine.brain.align.template import FILE_GRID, FILE_STEPS
from engine.brain.segment.names import table_rows
from engine.registration.imaging import Image
from resources import FOLDER

RESOURCE = FOLDER / "brain_atlas.npz"
GRID = FILE_GRID
# Every value below this is fluid or background. Raising them to it makes the two alike, so that
# it does not matter how closely a scan was stripped.
FLUID_LEVEL = 0.3
# A voxel has four codes: the structure that it is, and the one that it would belong to if a scan
# had fluid, grey matter or white matter there.
OWN, IF_FLUID, IF_GREY, IF_WHITE = range(4)
# This is added to the first code on the left side.
LEFT = 128


@dataclass(frozen=True, eq=False)
class StructureAtlas:
    """A mean brain on GRID, at the levels of a corrected scan, and its codes [z, y, x, 4]."""

    image: Image
    codes: NDArray[np.uint8]


@cache
def shipped_atlas() -> StructureAtlas:
    """Read the atlas, of which the file holds the right half."""
    with np.load(RESOURCE) as file:
        image, codes = (
            np.concatenate([half, half[:, :, -2::-1]], axis=2)
            for half in (file["image"], np.stack(list(file["codes"]), axis=-1))
        )
    codes[:, :, GRID.shape[2] // 2 + 1 :, OWN] += LEFT
    return StructureAtlas(image / np.float32(FILE_STEPS), codes)


@cache
def cell_contents() -> NDArray[np.uint16]:
    """[z, y, x, code]: the voxels of each structure in each of the pyramid's finest cells."""
    with np.load(RESOURCE) as file:
        return np.asarray(file["cells"])


def labels_of(codes: NDArray[np.uint8], is_left: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The label numbers of structures that are given by their code and side."""
    numbers = [(0, 0), *((int(row["right"]), int(row["left"])) for row in table_rows())]
    return np.array(numbers, np.int32).ravel()[2 * codes + is_left]
