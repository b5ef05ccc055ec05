"""Reading and analysing one scan. These tasks run in the worker."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.compute.progress import Progress, part_of
from engine.errors import CohortError, ScanError
from engine.levels import automatic
from engine.method import Analysis, Kind, Method, Settings, Signature
from engine.methods import MethodSpec, analyse_as, kind_of, make_method
from engine.scans.series import Identity, Series, SeveralSeriesError
from engine.scans.volume import Volume
from engine.scans.volume_files.formats import volume_suffix
from gui.worker.process import publish

Describe = Callable[[Volume, Analysis], object]
THUMBNAIL_PX = 96


@dataclass(frozen=True)
class Source:
    path: Path
    series: str | None = None
    mask: Path | None = None
    # A cohort's id for the scan. Without one, it is named after its file or folder.
    name: str = ""
    # A cohort that may hold its signature under that id, which then is not made again.
    cohort: Path | None = None

    @property
    def title(self) -> str:
        suffix = volume_suffix(self.path.name) or ""
        stem = self.path.name[: len(self.path.name) - len(suffix)]
        return self.name or (f"{stem} #{self.series}" if self.series else stem)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (self.path, self.mask) if self.mask else (self.path,)


@dataclass(frozen=True, eq=False)
class Loaded:
    volume: Volume
    kind: Kind
    identity: Identity
    thumbnail: NDArray[np.uint8]
    # All that was read: one chosen slice brings its whole series.
    files: tuple[Path, ...]
    stamp: str


@dataclass(frozen=True, eq=False)
class Offer:
    """One series as the chooser lists it."""

    id: str
    number: int | None
    study: str
    identity: Identity
    summary: str
    recommended: bool
    problem: str


@dataclass(frozen=True, eq=False)
class SeriesChoice:
    """The path holds several scans, and the user has to choose."""

    offers: tuple[Offer, ...]


@dataclass(frozen=True, eq=False)
class Analysed:
    signature: Signature
    images: Mapping[str, Volume]
    recipe: MethodSpec
    # What the kind's `Presenter.describe` made of the analysis.
    findings: object = None


def load(
    source: Source, kind: Kind | None, may_ask: bool, progress: Progress
) -> Loaded | SeriesChoice:
    """Publishes the middle slice first."""
    from engine.scans import read

    try:
        series = read.find_series(source.path, source.series, part_of(progress, 0, 0.3))
    except SeveralSeriesError as several:
        if not may_ask:
            raise
        return SeriesChoice(tuple(map(_offer, several.series)))
    if series.is_dicom and series.is_axial and not series.problem:
        publish(read.preview(series))
    stamp = read.stamp(series)
    volume = read.read_series(series, part_of(progress, 0.3, 1))
    identity = read.read_identity(series)
    return Loaded(
        volume, kind or kind_of(volume), identity, _thumbnail(volume), series.files, stamp
    )


def pair_of(paths: Sequence[Path], series: Sequence[str], progress: Progress) -> list[Source]:
    """Give each series id to the path that holds it, as `kinscan compare` does."""
    from engine.pairs import find_pair

    return [
        Source(path, found.id if found.id in series else None)
        for path, found in zip(paths, find_pair(paths, series), strict=True)
    ]


def publish_thumbnails(path: Path, progress: Progress) -> None:
    """Publishes (id, picture) for each series that can be read."""
    from engine.scans import read

    found = read.list_series(path)
    for number, series in enumerate(found):
        progress("", number / len(found))
        try:
            publish((series.id, _thumbnail(read.preview(series))))
        except ScanError:
            continue  # Opening it will give the reason.


def analyse(
    volume: Volume,
    source: Source,
    stamp: str,
    how: MethodSpec | Settings,
    describe: Describe | None,
    progress: Progress,
) -> Analysed:
    from engine.scans.read import read_labels

    method = how.method() if isinstance(how, MethodSpec) else make_method(how)
    if signature := _stored_signature(source, stamp, method):
        analysis = method.restore(signature, volume)
    else:
        mask = read_labels(source.mask, volume.grid) if source.mask else None
        analysis = analyse_as(method, volume, mask, progress)
    findings = describe(volume, analysis) if describe else None
    return Analysed(analysis.signature, analysis.images, MethodSpec.of(method), findings)


def _stored_signature(source: Source, stamp: str, method: Method) -> Signature | None:
    """Only one that was made from these very files, in this very way."""
    if source.cohort and not source.mask:
        from engine.cohort.store import open_cohort

        with suppress(CohortError):
            cohort = open_cohort(source.cohort)
            entry = cohort[source.name]
            if (
                entry.stamp == stamp
                and not entry.mask
                and cohort.recipe.same_as(MethodSpec.of(method))
            ):
                return cohort.signature(entry)
    return None


def _offer(series: Series) -> Offer:
    from engine.scans.read import read_identity

    identity = read_identity(series)
    return Offer(
        series.id,
        series.number,
        series.study,
        identity,
        series.summary,
        series.recommended,
        series.problem,
    )


def _thumbnail(volume: Volume) -> NDArray[np.uint8]:
    """The middle axial slice at true aspect, in a square."""
    middle = volume.voxels[len(volume.voxels) // 2]
    spacing_mm = volume.grid.spacing_mm[1:]
    places_mm = np.linspace(-0.5, 0.5, THUMBNAIL_PX) * (middle.shape * spacing_mm).max()
    rows, columns = (
        np.clip(places_mm / step_mm + length / 2, 0, length - 1).astype(int)
        for step_mm, length in zip(spacing_mm, middle.shape, strict=True)
    )
    return automatic(volume).grey(middle[np.ix_(rows, columns)])
