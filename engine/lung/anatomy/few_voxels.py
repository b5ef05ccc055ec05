"""A mask that marks few of a scan's voxels, such as the airways, without a byte for each other."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.scans.geometry import Box


@dataclass(frozen=True, eq=False)
class FewVoxels:
    """Sorted flat `indices` in a scan of this `shape`. NumPy takes it for a whole mask."""

    indices: NDArray[np.intp]
    shape: tuple[int, ...]

    @classmethod
    def at(cls, shape: tuple[int, ...], *indices: NDArray[np.intp]) -> "FewVoxels":
        """Join flat indices, which may come in any order and more than once."""
        joined = np.sort(np.concatenate([np.empty(0, np.intp), *indices]))
        # `np.unique` hashes, which is far slower.
        return cls(joined[np.diff(joined, prepend=-1) > 0], shape)

    def plane(self, z: int) -> NDArray[np.bool_]:
        """Return one axial slice of the mask."""
        size = prod(self.shape[1:])
        start, stop = self.indices.searchsorted([z * size, (z + 1) * size])
        return np.asarray(FewVoxels(self.indices[start:stop] - z * size, self.shape[1:]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        mask = np.zeros(self.shape, dtype or bool)
        mask.put(self.indices, True)
        return mask


def flat_indices(voxels: NDArray[np.intp], box: Box, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Return where voxels of a box, as [voxel, axis], lie in a scan of this shape."""
    return np.asarray(np.ravel_multi_index(tuple((voxels + [s.start for s in box]).T), shape))
