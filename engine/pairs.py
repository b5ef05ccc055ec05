"""Two files to their dissimilarity, with no cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import thread_map
from engine.errors import ScanError
from engine.method import Comparison, Kind, Method, Preset, Settings, Signature
from engine.methods import analyse_as, kind_of, make_method
from engine.scans.choice import choose
from engine.scans.read import Series, list_series, read_series


@dataclass(frozen=True)
class Pair:
    method: Method
    comparison: Comparison
    warnings: tuple[str, ...]


def find_pair(paths: Sequence[Path], series_ids: Sequence[str]) -> list[Series]:
    """One series from each path. Each id serves, in order, the first path that holds it."""
    unused, chosen = list(series_ids), []
    for path in paths:
        found = list_series(path)
        wanted = next((name for name in unused if any(s.id == name for s in found)), None)
        if wanted is not None:
            unused.remove(wanted)
        chosen.append(choose(found, wanted, path))
    if unused:
        raise ScanError(f"Neither scan has a series {unused[0]!r}. `kinscan info` lists the ids.")
    return chosen


def compare_files(
    a: Path,
    b: Path,
    series_ids: Sequence[str] = (),
    kind: Kind | None = None,
    preset: Preset = "default",
    seed: int = 0,
    progress: Progress = silent,
) -> Pair:
    paths = (a, b)
    progress("Reading the scans", 0)
    volumes = thread_map(read_series, find_pair(paths, series_ids))
    method = make_method(Settings(kind or kind_of(volumes[0]), preset, seed))

    def signature(side: int) -> Signature:
        shown = part_of(progress, 0.3, 1) if side else silent
        try:
            return analyse_as(method, volumes[side], progress=shown).signature
        except ScanError as error:
            raise ScanError(f"{paths[side].name}: {error}") from error

    first, second = thread_map(signature, range(2))
    warnings = [f"A: {text}" for text in first.facts.warnings]
    warnings += [f"B: {text}" for text in second.facts.warnings]
    return Pair(method, method.compare(first, second), tuple(warnings))
