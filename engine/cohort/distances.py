"""The dissimilarity matrix, kept as one row per scan against the scans added before it."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from engine.compute.executor import Compute, Failure, run_jobs
from engine.compute.progress import Progress
from engine.errors import CohortError
from engine.method import Matrix, Stack
from engine.methods import MethodSpec

# Rows per job: few enough to resume and report progress, enough to keep every CPU busy.
BLOCK_ROWS = 64


def row_key(measure: str, slot: int) -> str:
    return f"{measure}/{slot}"


def compute_rows(
    recipe: MethodSpec,
    scans: Stack,
    wanted: Sequence[int],
    measures: Sequence[str],
    compute: Compute,
    progress: Progress,
) -> Iterator[dict[int, Matrix]]:
    """Yield blocks of {i: [measure, 0 to i]}, scan i against itself and those before it."""
    runs = np.split(np.asarray(wanted, int), np.flatnonzero(np.diff(wanted) != 1) + 1)
    blocks = [run[at : at + BLOCK_ROWS] for run in runs for at in range(0, len(run), BLOCK_ROWS)]
    jobs = [(scans.take(np.arange(block[-1] + 1)), int(block[0])) for block in blocks]
    done, total = 0, sum(wanted) + len(wanted)
    work = partial(_block, recipe, tuple(measures))
    for (some, first), block in run_jobs(work, jobs, compute, isolated=False):
        if isinstance(block, Failure):
            raise CohortError(f"The scans could not be compared. {block.reason}")
        rows = {scan: block[:, scan - first, : scan + 1] for scan in range(first, len(some))}
        done += sum(rows) + len(rows)
        progress("Comparing scans", done / total)
        yield rows


def _block(recipe: MethodSpec, measures: Sequence[str], job: tuple[Stack, int]) -> Matrix:
    scans, first = job
    method, new = recipe.method(), scans.take(np.arange(first, len(scans)))
    within = method.dissimilarities(new, measures=measures)
    if first == 0:
        return within
    before = method.dissimilarities(new, scans.take(np.arange(first)), measures=measures)
    return np.concatenate([before, within], axis=2)
