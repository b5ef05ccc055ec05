"""ANTs' default affine registration of argv[1] to argv[2]. Prints its seconds, files aside."""

import sys
import tempfile
import time

import ants

moving, fixed = map(ants.image_read, sys.argv[1:3])
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    ants.registration(fixed, moving, type_of_transform="Affine", outprefix=f"{folder}/")
    print(time.perf_counter() - start)
