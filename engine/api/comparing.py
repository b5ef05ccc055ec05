"""Compare two scans: how unlike they are, and the matching that explains it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from engine.api.examining import ExaminedScan, LocatedScan, ScanLike, examine, locate, method_for
from engine.api.result import Result, Table, settings_of
from engine.brain.pyramid.comparison import Level, PyramidComparison
from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import thread_map
from engine.errors import ScanError
from engine.lung.matching.comparison import BagComparison, Side
from engine.method import Kind, Matrix, Preset, Signature
from engine.methods import MethodSpec
from engine.scans.choice import choose
from engine.scans.read import list_series
from engine.scans.volume import Volume

__all__ = [
    "BagComparison",
    "BrainComparison",
    "LungComparison",
    "PyramidComparison",
    "Side",
    "aligned_brain",
    "compare",
    "compare_signatures",
    "locate_pair",
    "on_both",
    "warnings_of_pair",
]

T = TypeVar("T")
Matching = TypeVar("Matching", BagComparison, PyramidComparison)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Comparison(Result, Generic[Matching]):
    dissimilarity: float
    matching: Matching = field(repr=False)
    # To draw pictures from. Empty where only signatures were compared.
    scans: tuple[ExaminedScan, ...] = field(default=(), repr=False)

    def __getstate__(self) -> dict[str, object]:
        """Another process gets no `scans`, which would make it import all the analysis."""
        return {**vars(self), "scans": ()}

    def json_fields(self) -> Mapping[str, object]:
        return {"dissimilarity": self.dissimilarity, **self.matching.summary()}


@dataclass(frozen=True, eq=False, kw_only=True)
class LungComparison(_Comparison[BagComparison]):
    """Two chests, matched region by region."""

    @property
    def measures(self) -> dict[str, float]:
        """The dissimilarity by each of the measures."""
        return {name: each.value for name, each in self.matching.matchings.items()}

    @property
    def sentence(self) -> str:
        """How the dissimilarity compares with typical ones; empty if none are known."""
        scale = self.matching.scale
        return scale.reading(self.dissimilarity) if scale else ""

    def rows(self, measure: str = "assignment") -> Table:
        """Return the matched regions, counted from 1, with their centres in the patient (LPS)."""
        found = self.matching
        pairs = found.costliest_first(measure)
        header = ["region_a", "region_b", "cost"]
        columns = [*(pairs + 1).T, found.costs[*pairs.T]]
        for name, side, rois in zip("ab", (found.a, found.b), pairs.T, strict=True):
            if side.centres_mm is not None:
                header += [f"{name}_{axis}_mm" for axis in "xyz"]
                columns += [*side.centres_mm[rois].round(2).T]
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        return Table(header, rows, "Matches, costliest first")


@dataclass(frozen=True, eq=False, kw_only=True)
class BrainComparison(_Comparison[PyramidComparison]):
    """Two brains, matched cell by cell in the template's space."""

    # For each scan, from the template to the patient. A shared cohort keeps none.
    affines: tuple[Matrix, ...] = field(default=(), repr=False)
    sentence: str = "0 for the same shape. It is 1 minus the levels' similarity."

    def rows(self) -> Table:
        header = [each.name for each in fields(Level)]
        return Table(header, [astuple(level) for level in self.matching.levels], "Levels")


def compare(
    a: ScanLike,
    b: ScanLike,
    *,
    series: str | Sequence[str] = (),
    masks: Sequence[ScanLike | None] = (None, None),
    kind: Kind | None = None,
    preset: Preset | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> LungComparison | BrainComparison:
    """Measure how unlike two chest CTs or two brain MRIs are.

    `series` chooses among several in a path, and `masks` replace the automatic ones of A and B.
    """
    progress("Reading the scans", 0)
    scans = locate_pair(a, b, series, masks)
    method = method_for(thread_map(LocatedScan.volume, scans)[0], kind, preset, seed)
    first, second = on_both(
        lambda scan, shown: examine(scan, method, progress=shown), scans, part_of(progress, 0.3, 1)
    )
    warnings = warnings_of_pair(first.warnings, second.warnings)
    found = compare_signatures(first.spec, first.signature, second.signature, warnings)
    return replace(found, scans=(first, second))


def compare_signatures(
    spec: MethodSpec, a: Signature, b: Signature, warnings: tuple[str, ...] = ()
) -> LungComparison | BrainComparison:
    """Compare two scans that have been examined by the method of `spec`."""
    found, settings = spec.method().compare(a, b), settings_of(spec)
    if isinstance(found, BagComparison):
        return LungComparison(
            dissimilarity=found.dissimilarity, matching=found, warnings=warnings, settings=settings
        )
    assert isinstance(found, PyramidComparison)
    return BrainComparison(
        dissimilarity=found.dissimilarity,
        matching=found,
        affines=tuple(np.array(s.arrays["affine"]) for s in (a, b) if "affine" in s.arrays),
        warnings=warnings,
        settings=settings,
    )


def aligned_brain(signature: Signature) -> Volume:
    """Return the brain in the template's space that a signature keeps."""
    from engine.brain.align.normalisation import Normalised
    from engine.brain.align.template import GRID

    return Volume(Normalised.from_arrays(signature.arrays).image, GRID)


def locate_pair(
    a: ScanLike,
    b: ScanLike,
    series: str | Sequence[str] = (),
    masks: Sequence[ScanLike | None] = (None, None),
) -> list[LocatedScan]:
    """Find two scans. Each id or number in `series` serves the first path that holds it."""
    unused, scans = [series] if isinstance(series, str) else list(series), []
    for scan, mask in zip((a, b), masks, strict=True):
        if isinstance(scan, Volume):
            scans.append(locate(scan, mask=mask))
            continue
        found = list_series(Path(scan))
        held = {name for each in found for name in (each.id, str(each.number))}
        wanted = next((name for name in unused if name in held), None)
        if wanted is not None:
            unused.remove(wanted)
        scans.append(locate(scan, series=choose(found, wanted, Path(scan)), mask=mask))
    if unused:
        raise ScanError(f"Neither scan has a series {unused[0]!r}.", use="info")
    return scans


def on_both(
    work: Callable[[LocatedScan, Progress], T], scans: Sequence[LocatedScan], progress: Progress
) -> list[T]:
    """Do `work` on two scans side by side. A refusal says which scan it is about."""

    def one(side: int) -> T:
        try:
            return work(scans[side], progress if side else silent)
        except ScanError as error:
            raise ScanError(f"{scans[side].name}: {error}") from error

    return thread_map(one, range(2))


def warnings_of_pair(a: Sequence[str], b: Sequence[str]) -> tuple[str, ...]:
    """Return two scans' warnings, each marked with its scan's letter."""
    return (*(f"A: {text}" for text in a), *(f"B: {text}" for text in b))
