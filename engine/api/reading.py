"""List the scans in a file or folder, read one, and save it in another format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from engine.api.result import Result, Table
from engine.compute.progress import Progress, part_of, silent
from engine.errors import ScanError
from engine.kept import scan_key
from engine.method import Kind
from engine.methods import kind_of
from engine.scans import read as files
from engine.scans.choice import RULE, choose
from engine.scans.choice import ProtocolFilter as ProtocolFilter
from engine.scans.listing import survey
from engine.scans.series import Identity as Identity
from engine.scans.series import Series
from engine.scans.volume import BURNED_IN_TEXT, Volume


@dataclass(frozen=True)
class SeriesSummary:
    """What the headers say of one series. Sizes run along x, y and z."""

    id: str
    modality: str | None
    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    number: int | None
    study: str
    thickness_mm: float | None
    kernel: str | None
    contrast: bool | None
    weighting: str | None
    # What the pixels are where they are not ordinary anatomy, and why they cannot be measured.
    content: str | None
    not_measurable: str | None
    # With the volumes of one DICOM series, or beside maps: which this one is.
    variant: str | None
    body_part: str | None
    lossy: bool
    burned_in_text: bool
    axial: bool
    sampling: str
    synthetic: bool
    recommended: bool
    problem: str | None
    # In a few words: a DICOM series' protocol, or a volume file's name.
    description: str

    @classmethod
    def of(cls, series: Series) -> Self:
        scan = series.acquisition
        return cls(
            id=series.id,
            modality=scan.modality or None,
            shape=series.shape[::-1],
            spacing_mm=tuple(round(step_mm, 6) for step_mm in series.spacing_mm[::-1]),
            number=series.number,
            study=series.study,
            thickness_mm=scan.thickness_mm,
            kernel=scan.kernel or None,
            contrast=scan.contrast,
            weighting=scan.weighting or None,
            content=scan.content or None,
            not_measurable=scan.obstacle or None,
            variant=series.variant or None,
            body_part=series.body_part or None,
            lossy=scan.is_lossy,
            burned_in_text=scan.burned_in_text,
            axial=series.is_axial,
            sampling=series.outline.sampling,
            synthetic=series.outline.synthetic,
            recommended=series.recommended,
            problem=series.problem or None,
            description=series.protocol if series.is_dicom else series.reader.sources[0].name,
        )

    def passes(self, wanted: ProtocolFilter) -> bool:
        thickness_mm = self.thickness_mm or self.spacing_mm[2]
        return not wanted.objection_to(thickness_mm, self.kernel or "", bool(self.contrast))

    @property
    def size(self) -> str:
        return " × ".join(map(str, self.shape))


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesList(Result):
    """The series in a file, folder or ZIP."""

    series: tuple[SeriesSummary, ...]
    # Who each shows, in the same order. For a screen only, and so in no JSON or table.
    identities: tuple[Identity, ...] = field(default=(), repr=False)

    def json_fields(self) -> Mapping[str, object]:
        # A file's name may be the patient's.
        records = [{k: v for k, v in vars(s).items() if k != "description"} for s in self.series]
        return {"series": records, "rule": RULE}

    def rows(self) -> Table:
        is_choice = not all(series.recommended for series in self.series)
        rows = []
        for series in self.series:
            notes = {
                "recommended": series.recommended and is_choice,
                series.sampling: series.sampling != "contiguous",
                "synthetic": series.synthetic,
                "view only": series.not_measurable,
                "damaged": series.problem,
            }
            spacing = " × ".join(f"{step_mm:.3g}" for step_mm in series.spacing_mm)
            noted = ", ".join(note for note, applies in notes.items() if applies)
            rows.append((series.id, series.description, series.size, spacing, noted))
        return Table(("id", "series", "voxels", "spacing (mm)", "notes"), rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Conversion(Result):
    """A scan that was saved in another format."""

    out: Path
    series: SeriesSummary

    def json_fields(self) -> Mapping[str, object]:
        return {"out": self.out, "series": self.series.id, "synthetic": self.series.synthetic}

    def rows(self) -> Table:
        return Table.of_one(self.json_fields())


@dataclass(frozen=True, eq=False)
class OpenedScan:
    """A scan's voxels, with what a viewer needs to know of its files."""

    volume: Volume
    kind: Kind
    identity: Identity
    # All that was read: one chosen slice brings its whole series.
    files: tuple[Path, ...]
    # The files' state when they were read. See `examining.locate`.
    stamp: str
    # What the user's kept work on the scan is filed under. See `engine.kept`.
    key: str
    # Only then has it a study in which results can be filed.
    is_dicom: bool


def info(path: str | Path, *, series: str | None = None, progress: Progress = silent) -> SeriesList:
    """List the series in a file, folder or ZIP, or only the one named, from their headers."""
    listing = survey(Path(path), progress)
    found = [choose(listing.series, series, Path(path))] if series else listing.series
    if all(each.problem for each in found):
        raise ScanError(found[0].problem)
    warnings = [
        f"Series {each.id}: {warning}" if len(found) > 1 else warning
        for each in found
        for warning in (*each.outline.warnings, each.problem, _sole_obstacle(found))
        if warning
    ]
    return SeriesList(
        series=tuple(map(SeriesSummary.of, found)),
        warnings=(*warnings, *(file.reason for file in listing.unreadable)),
    )


def _sole_obstacle(found: Sequence[Series]) -> str:
    """Return why a lone series cannot be measured. Among several, its row says enough."""
    return found[0].acquisition.obstacle if len(found) == 1 else ""


def read(path: str | Path, *, series: str | None = None, progress: Progress = silent) -> Volume:
    """Read a scan from DICOM (a folder, a ZIP or one slice), NIfTI, NRRD, MetaImage or MGZ."""
    return files.read_scan(Path(path), series, progress)


def convert(
    scan: str | Path, out: str | Path, *, series: str | None = None, progress: Progress = silent
) -> Conversion:
    """Save a scan as it is read, as NIfTI or NRRD, without the patient's details in its tags."""
    from engine.scans.write import check_volume_output

    scan, out = Path(scan).expanduser(), Path(out).expanduser()
    check_volume_output(out, [scan])
    found = files.find_series(scan, series, part_of(progress, 0, 0.2))
    volume = files.read_series(found, part_of(progress, 0.2, 0.6))
    progress("Writing", 0.6)
    save_volume(out, volume.voxels, volume, [scan, *found.files])
    pixels = (BURNED_IN_TEXT,) if volume.acquisition.burned_in_text else ()
    return Conversion(out=out, series=SeriesSummary.of(found), warnings=volume.warnings + pixels)


def save_volume(
    path: Path,
    voxels: NDArray[Any],
    like: Volume,
    inputs: Sequence[Path] = (),
    progress: Progress = silent,
    *,
    label_of: NDArray[Any] | None = None,
    edited: bool = False,
) -> None:
    """Write `voxels` on the grid of the file that `like` came from, and never over `inputs`.

    Voxels that are packed codes are unpacked by the table `label_of`.
    """
    from engine.scans.write import write_volume

    write_volume(
        path, voxels if label_of is None else label_of[voxels], like, inputs, edited=edited
    )


def open_scan(
    path: Path,
    series: str | None,
    kind: Kind | None,
    *,
    may_ask: bool,
    on_preview: Callable[[Volume], object],
    progress: Progress = silent,
) -> OpenedScan | SeriesList:
    """Read a scan for a viewer, which gets the middle slice first where that is quicker.

    If the path holds several scans and the viewer `may_ask` which is meant, return their list.
    """
    try:
        listed = files.list_series(path, part_of(progress, 0, 0.3))
        found = choose(listed, series, path.absolute(), for_viewing=may_ask)
    except files.SeveralSeriesError as several:
        if not may_ask:
            raise
        return SeriesList(
            series=tuple(map(SeriesSummary.of, several.series)),
            identities=tuple(map(files.read_identity, several.series)),
        )
    if found.is_dicom and found.is_axial and not found.problem:
        on_preview(files.preview(found))
    stamp = files.stamp(found)
    volume = files.read_series(found, part_of(progress, 0.3, 1))
    identity = files.read_identity(found)
    kind = kind or kind_of(volume)
    return OpenedScan(volume, kind, identity, found.files, stamp, scan_key(volume), found.is_dicom)


def previews(path: Path, progress: Progress = silent) -> Iterator[tuple[str, Volume]]:
    """Yield the id and the middle slice of each series that can be read."""
    found = files.list_series(path)
    for number, series in enumerate(found):
        progress("", number / len(found))
        with suppress(ScanError):  # Opening it will give the reason.
            yield series.id, files.preview(series)
