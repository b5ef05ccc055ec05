"""The pyramid's cells by anatomy: a name for each, and the cells of each structure."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from engine.brain.pyramid.cells import Cells, Pyramid
from engine.brain.segment.atlas import LEFT, cell_contents
from engine.brain.segment.names import structures, table_rows

# White matter borders on nearly everything, so it names a cell only where it has little company.
WHITE_WEIGHT = 0.25
# Cells of the levels before this hold too much to be named after one structure.
FIRST_LEVEL_OF_STRUCTURES = 3
# A cell belongs to a region that fills this much of it, or that has this much of itself there.
LEAST_FILLING, LEAST_PART = 0.2, 0.1


@cache
def cell_names(cells: Pyramid) -> tuple[str, ...]:
    """Each cell named after the structure, or at coarse levels the lobe, that it holds most of."""
    names = ["whole brain"]
    for level in range(1, cells.depth + 1):
        members = _members("name" if level >= FIRST_LEVEL_OF_STRUCTURES else "group")
        titles = list(members)
        weights = [WHITE_WEIGHT if "white matter" in title else 1 for title in titles]
        held = _contents(cells, level) @ np.array(list(members.values())).T * weights
        names += [titles[row.argmax()] if row.any() else "edge of the brain" for row in held]
    return tuple(names)


@cache
def cell_regions(cells: Pyramid) -> tuple[str, ...]:
    """Each cell's lobe or deep structure. The walls of the ventricles belong to the ventricles."""
    broader = {each.title: each.region for each in structures().values()}
    regions = [broader.get(name, name) for name in cell_names(cells)]
    for cell in cells.around_ventricles().tolist():
        if "white matter" in regions[cell]:
            regions[cell] = "ventricles"
    return tuple(regions)


@cache
def named_regions(cells: Pyramid) -> dict[str, Cells]:
    """The finest cells of each group and structure: on both sides, and then on each."""
    finest, contents = cells.cells(cells.depth), _contents(cells, cells.depth)
    regions = {}
    for column in ("group", "name"):
        for title, codes in (_members(column, sided=False) | _members(column)).items():
            held = contents @ codes
            chosen = (held > LEAST_FILLING * contents.sum(axis=1)) | (
                held > LEAST_PART * held.sum()
            )
            regions[title] = finest[chosen | (held == held.max())]
    # The ventricles vary so much that their cells reach well beyond the atlas's.
    return regions | {"ventricles": cells.around_ventricles()}


def _contents(cells: Pyramid, level: int) -> NDArray[np.float32]:
    """[cell of this level, code]: how many voxels."""
    counts, side = cell_contents(), 2**level
    blocks = counts.reshape(*(side, len(counts) // side) * 3, -1).sum((1, 3, 5), np.float32)
    return np.asarray(blocks[*cells.positions_zyx[cells.cells(level)].T])


def _members(column: str, *, sided: bool = True) -> dict[str, NDArray[np.float32]]:
    """For each "name" or "group", with its side if it has one: 1 at its codes."""
    members: dict[str, NDArray[np.float32]] = {}
    for code, row in enumerate(table_rows(), 1):
        for side, offset in (("left", LEFT), ("right", 0)):
            paired = any(r["left"] != r["right"] for r in table_rows() if r[column] == row[column])
            title = f"{side} {row[column]}" if sided and paired else row[column]
            members.setdefault(title, np.zeros(2 * LEFT, np.float32))[code + offset] = 1
    return members
