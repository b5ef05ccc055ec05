"""Number the connected pieces of a mask, as `scipy.ndimage.label` does but several times as fast.

Pieces are joined from runs along x, which are far fewer than voxels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.jit import kernel


def label_pieces(mask: NDArray[Any], *, by_slice: bool = False) -> tuple[NDArray[np.int32], int]:
    """Return each voxel's piece, from 1 in the order of their first voxels, and their number.

    The mask has up to three axes, and voxels touch by their faces; `by_slice`, not along z.
    """
    depth, height, width = (1, 1, *mask.shape)[-3:]
    # An empty row and column part the runs, so that neighbours are one shift away.
    framed = np.zeros((depth, height + 1, width + 1), bool)
    framed[:, 1:, 1:] = mask
    flat = np.append(framed, False)
    edges = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    first = np.arange(len(edges) // 2)
    for shift in (width + 1,) if by_slice else (width + 1, framed[0].size):
        _join(edges, shift, first)
    pieces = np.zeros((depth, height, width), np.int32)
    count = _number(edges, first, pieces)
    return pieces.reshape(mask.shape), count


@kernel()
def _join(edges: Any, shift: int, first: Any) -> None:
    """Join each run with those that it overlaps once they are shifted.

    Run n goes from `edges[2n]` to `edges[2n + 1]`. `first[n]` leads to its piece's first run.
    """
    earlier = later = 0
    while later < len(first):
        start, stop = edges[2 * earlier] + shift, edges[2 * earlier + 1] + shift
        if start < edges[2 * later + 1] and edges[2 * later] < stop:
            a, b = earlier, later
            while first[a] != a:
                first[a] = a = first[first[a]]
            while first[b] != b:
                first[b] = b = first[first[b]]
            if a < b:
                first[b] = a
            else:
                first[a] = b
        if stop < edges[2 * later + 1]:
            earlier += 1
        else:
            later += 1


@kernel()
def _number(edges: Any, first: Any, pieces: Any) -> int:
    """Write each run's piece into `pieces`, and into `first`."""
    count, rows, columns = 0, pieces.shape[1] + 1, pieces.shape[2] + 1
    for run in range(len(first)):
        if first[run] == run:
            first[run] = count = count + 1
        else:
            first[run] = first[first[run]]
        line, x = edges[2 * run] // columns, edges[2 * run] % columns - 1
        row, piece = pieces[line // rows, line % rows - 1], first[run]
        for n in range(np.uint64(edges[2 * run + 1] - edges[2 * run])):
            row[np.uint64(x) + n] = piece
    return count
