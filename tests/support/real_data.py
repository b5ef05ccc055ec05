"""The public scans that tests and benchmarks read in place, or unpack outside the project."""

import os
import tarfile
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("KINSCAN_TEST_DATA", ROOT.parent / "shared" / "data"))
SCRATCH = user_cache_path("kinscan-tests", ensure_exists=True)


def real_path(name):
    """A file or folder under the data folder. "lung/lidc-0002" gives that archive, unpacked."""
    archive = DATA / f"{name}.tar.xz"
    if not archive.exists():
        return DATA / name
    done = SCRATCH / f"{archive.name}.unpacked"
    with FileLock(SCRATCH / f"{archive.name}.lock"):
        if not done.exists():
            with tarfile.open(archive) as packed:
                packed.extractall(SCRATCH, filter="data")
            done.touch()
    return SCRATCH / Path(name).name
