"""Everything that Kinscan computes. No Qt."""

import os

__version__ = "0.1.0"

# Our matrix products are small and already run on our threads. BLAS's own threads would fight
# those, and make the last bits of a signature depend on the number of CPUs. numpy reads this once.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
