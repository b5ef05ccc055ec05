"""How much Kinscan takes on. Each limit is checked before the memory for it is asked for."""

import math
from collections.abc import Sequence

from engine.errors import ScanError

# 1024 x 1024 x 4096: almost three times a whole body from a photon-counting CT.
MAX_VOXELS = 2**32
MAX_AXIS_VOXELS = 16_384
MAX_FILES = 2_000_000
MAX_ARCHIVE_BYTES = 64 * 2**30
# Scans shrink 2 to 10 times and masks some hundred times, but masks do not add up to gigabytes.
MAX_ARCHIVE_RATIO = 200
ANY_RATIO_BELOW_BYTES = 2**30
# Deflate cannot shrink anything further, so a smaller file cannot hold what its header claims.
MAX_DEFLATE_RATIO = 1040


def check_shape(shape: Sequence[int], name: str) -> None:
    size = " × ".join(map(str, shape))
    if min(shape) < 1:
        raise ScanError(f"{name} claims {size} voxels, so it holds no image. Export it again.")
    if max(shape) > MAX_AXIS_VOXELS or math.prod(shape) > MAX_VOXELS:
        raise ScanError(
            f"{name} claims {size} voxels; the limit is {MAX_VOXELS:,} in all and "
            f"{MAX_AXIS_VOXELS:,} along an axis. If it is not damaged, crop or downsample it."
        )


def check_file_count(count: int, name: str) -> None:
    if count > MAX_FILES:
        raise ScanError(
            f"{name} holds more than the limit of {MAX_FILES:,} files. Open a part of it."
        )


def check_archive_size(packed_bytes: int, unpacked_bytes: int, name: str) -> None:
    allowed = min(MAX_ARCHIVE_BYTES, max(ANY_RATIO_BELOW_BYTES, MAX_ARCHIVE_RATIO * packed_bytes))
    if unpacked_bytes > allowed:
        raise ScanError(
            f"{name} would expand to {unpacked_bytes / 2**30:,.1f} GB. The limit is "
            f"{MAX_ARCHIVE_BYTES // 2**30} GB, and {MAX_ARCHIVE_RATIO} times the archive's size. "
            "If you trust it, unpack it and open the folder."
        )
