"""Compare two scans: how unlike they are, and the matching that explains it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from engine.api.chest.difference import TissueGrid, difference_of, tissue_of
from engine.api.comparing_result import BrainComparison, LungComparison
from engine.api.examining import (
    ExaminedScan,
    LocatedScan,
    ScanLike,
    examine,
    locate,
    method_for,
    volumes_of,
)
from engine.api.result import settings_of
from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import thread_map
from engine.errors import ScanError
from engine.files import make_folder, output_paths, outputs_in
from engine.method import Kind, Preset, Signature
from engine.methods import MethodSpec
from engine.scans.choice import choose
from engine.scans.read import list_series
from engine.scans.volume import Volume

MAP_FILES = ("a.nii.gz", "b.nii.gz")

T = TypeVar("T")


def compare(
    a: ScanLike,
    b: ScanLike,
    *,
    series: str | Sequence[str] = (),
    masks: Sequence[ScanLike | None] = (None, None),
    kind: Kind | None = None,
    preset: Preset | None = None,
    seed: int | None = None,
    maps: str | Path | None = None,
    progress: Progress = silent,
) -> LungComparison | BrainComparison:
    """Measure how unlike two chest CTs or two brain MRIs are.

    `series` chooses among several in a path, and `masks` replace the automatic ones of A and B.
    The folder `maps` gets a.nii.gz and b.nii.gz, higher where the other scan has nothing alike.
    """
    progress("Reading the scans", 0)
    scans = locate_pair(a, b, series, masks)
    inputs = [path for scan in scans for path in scan.files]
    (folder,) = output_paths(maps)
    outputs = outputs_in(folder, MAP_FILES, inputs, argument="maps") if folder else []
    method = method_for(volumes_of(scans)[0], kind, preset, seed)
    first, second = on_both(
        lambda scan, shown: examine(scan, method, progress=shown),
        scans,
        part_of(progress, 0.3, 0.9),
    )
    progress("Matching", 0.9)
    found = compare_examined(first, second)
    if folder:
        from engine.scans.write import write_volume

        make_folder(folder)
        images = found.maps()
        write = partial(write_volume, inputs=inputs, edited=bool(found.edits))
        thread_map(lambda side: write(outputs[side], images[side].voxels, images[side]), range(2))
    return found


def compare_examined(a: ExaminedScan, b: ExaminedScan) -> LungComparison | BrainComparison:
    """Compare two scans as fully as their analyses allow, and keep them to draw pictures from."""
    pair = a.spec, a.signature, b.signature, warnings_of_pair(a.warnings, b.warnings)
    if a.spec.settings.kind == "brain":
        return replace(compare_brains(*pair), scans=(a, b))
    tissues = thread_map(tissue_of, (a, b)) if a.analysis and b.analysis else ()
    return replace(compare_chests(*pair, tissues), scans=(a, b))


def compare_chests(
    spec: MethodSpec,
    a: Signature,
    b: Signature,
    warnings: tuple[str, ...] = (),
    tissues: Sequence[TissueGrid | None] = (),
) -> LungComparison:
    """Match two chests, or bags, of the method of `spec`. Both `tissues` tell where they differ."""
    from engine.lung.matching.bag_method import BagMethod
    from engine.lung.method import LungMethod

    method = LungMethod if spec.settings.kind == "lung" else BagMethod
    found = method(spec.settings, spec.vocabulary, spec.parameters).compare(a, b)
    known = [tissue for tissue in tissues if tissue]
    return LungComparison(
        dissimilarity=found.dissimilarity,
        matching=found,
        difference=difference_of(spec, (a, b), known) if len(known) == 2 else None,
        warnings=warnings,
        settings=settings_of(spec),
    )


def compare_brains(
    spec: MethodSpec,
    a: Signature,
    b: Signature,
    warnings: tuple[str, ...] = (),
    tell: Callable[[BrainComparison], object] = id,
) -> BrainComparison:
    """Match two brains of the method of `spec`, and `tell` that before mapping what differs."""
    from engine.brain.difference import unmatched
    from engine.brain.method import BrainMethod

    method = BrainMethod(spec.settings, spec.vocabulary, spec.parameters)
    found = method.compare(a, b)
    matched = BrainComparison(
        dissimilarity=found.dissimilarity,
        matching=found,
        affines=tuple(np.array(s.arrays["affine"]) for s in (a, b) if "affine" in s.arrays),
        codebook=np.array(method.vocabulary["codebook"], float),
        warnings=warnings,
        settings=settings_of(spec),
    )
    tell(matched)
    has_images = a.arrays and b.arrays
    return replace(matched, difference=unmatched.difference_of(a, b)) if has_images else matched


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
