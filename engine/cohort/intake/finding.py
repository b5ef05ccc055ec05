"""The scans under the paths that a user gives, one series a study, each with a name."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.compute.progress import Progress
from engine.errors import ScanError
from engine.scans.choice import best_of, by_study
from engine.scans.listing import Listing, survey, survey_files
from engine.scans.series import Series
from engine.scans.sources import files_under
from engine.scans.volume_files.formats import scan_name, volume_suffix

BIDS_T1 = re.compile(r"sub-[^/]+/(ses-[^/]+/)?anat/sub-[^/]*_T1w\.nii(\.gz)?")
BIDS_PHASE = re.compile(r"_part-(phase|imag|real)")
MASK_NAME = re.compile(r"(^|[-_. ])(\w*mask|d?seg|segmentation|labels?|labelmap)s?$", re.IGNORECASE)


@dataclass(frozen=True)
class SeriesFilters:
    """Which DICOM series may be taken. Of those left in a study the best is, or all of them."""

    max_thickness_mm: float | None = None
    # Part of the kernel's name.
    kernel: str | None = None
    contrast: bool | None = None
    # A series' id or number.
    series: str | None = None
    all_series: bool = False

    def objection(self, series: Series) -> str:
        scan = series.acquisition
        thickness_mm = scan.thickness_mm or float(series.outline.file_grid.spacing_mm[0])
        if self.max_thickness_mm and round(thickness_mm, 3) > self.max_thickness_mm:
            return f"its slices are thicker than {self.max_thickness_mm:g} mm"
        if not series.is_dicom:
            return ""
        if self.series and self.series not in (series.id, str(series.number)):
            return f"it is not series {self.series}"
        if self.kernel and self.kernel.casefold() not in scan.kernel.casefold():
            return f"its kernel is not {self.kernel}"
        if self.contrast is not None and bool(scan.contrast) != self.contrast:
            return "it has contrast" if scan.contrast else "it has no contrast"
        return "" if scan.modality in ("CT", "MR", "OT", "") else "it is neither CT nor MRI"


@dataclass(frozen=True)
class LeftOut:
    path: Path
    what: str
    reason: str


@dataclass(frozen=True)
class FoundScan:
    """A scan with the name that its place gives it. Without a series, `problem` says why."""

    name: str
    path: Path
    series: Series | None = None
    problem: str = ""

    @property
    def location(self) -> Path:
        """Its volume file, or the folder of its slices, with an archive counted as a folder."""
        return _location(self.series) if self.series else self.path


def _location(series: Series) -> Path:
    sources = series.reader.sources
    if not series.is_dicom or (len(sources) == 1 and sources[0].name.lower().endswith(".dcm")):
        return sources[0].location
    return Path(os.path.commonpath({source.location.parent for source in sources}))


def expand(paths: Sequence[Path]) -> list[Path]:
    """Make paths absolute, and expand the patterns that a shell has left as they were."""
    expanded: list[str] = []
    for path in (os.path.normpath(Path(path).expanduser().absolute()) for path in paths):
        is_plain = os.path.lexists(path)
        expanded += [path] if is_plain else sorted(glob.glob(path, recursive=True)) or [path]  # noqa: PTH207
    return list(map(Path, dict.fromkeys(expanded)))


def is_bids(path: Path) -> bool:
    """Tell a BIDS folder by its own files, or by its layout where those were not copied along."""
    marks = ("dataset_description.json", "participants.tsv")
    if any((path / mark).is_file() for mark in marks):
        return any(path.glob("sub-*"))
    return any(any(path.glob(f"sub-*/{visit}anat/sub-*_T1w.nii*")) for visit in ("", "ses-*/"))


def find_scans(
    path: Path, filters: SeriesFilters, progress: Progress
) -> tuple[list[FoundScan], list[LeftOut]]:
    try:
        listing, left_out = _list(path, progress)
    except ScanError as error:
        return [FoundScan(scan_name(path.name), path, problem=str(error))], []
    chosen: list[Series] = []
    for study in by_study(listing.series):
        reasons = {series: filters.objection(series) for series in study}
        allowed = [series for series in study if not reasons[series]]
        taken = allowed if filters.all_series or not allowed else [best_of(allowed)]
        chosen += taken
        left_out += [
            LeftOut(s.path, f"{s.id}: {s.summary}", reasons[s] or f"{taken[0].id} is preferred")
            for s in study
            if s not in taken
        ]
    found = _named(chosen, listing.series, path)
    seen = {series.path for series in listing.series if series.path.is_dir()}
    for bad in listing.unreadable:
        place = bad.path if scan_name(bad.path.name) != bad.path.name else bad.path.parent
        if place not in seen:
            seen.add(place)
            found.append(FoundScan(scan_name(place.name), place, problem=bad.reason))
    return found, left_out


def _list(path: Path, progress: Progress) -> tuple[Listing, list[LeftOut]]:
    if not path.is_dir():
        return survey(path, progress), []
    files, left_out, bids = [], [], is_bids(path)
    for file in files_under(path):
        relative = file.relative_to(path).as_posix()
        if bids and (not BIDS_T1.fullmatch(relative) or BIDS_PHASE.search(file.name)):
            reason = "it is not a raw T1w image"
        elif volume_suffix(file.name) and MASK_NAME.search(scan_name(file.name)):
            reason = "it is named like a mask or label map"
        else:
            files.append(file)
            continue
        if volume_suffix(file.name):
            left_out.append(LeftOut(file, relative, reason))
    listing = survey_files(files, path, progress)
    if not (listing.series or listing.unreadable):
        if left_out:
            raise ScanError(
                f"{path.name} holds no scans: {left_out[0].what} is left out because "
                f"{left_out[0].reason}. To add such a file, give its own path."
            )
        raise ScanError(
            f"{path.name} holds no scans. Give a folder with DICOM or NIfTI files in it."
        )
    return listing, left_out


def _named(chosen: Sequence[Series], everything: Sequence[Series], root: Path) -> list[FoundScan]:
    """Name a volume after its file, and a study after the widest folder that it has to itself."""
    studies: dict[Path, set[str]] = defaultdict(set)
    places = {series: _location(series) for series in everything}
    for series, place in places.items():
        if series.is_dicom:
            for folder in (place, *place.parents):
                studies[folder].add(series.study)
    found = []
    for series in chosen:
        place = places[series]
        name = scan_name(place.name)
        if series.is_dicom:
            own = [p for p in (place, *place.parents) if p.is_relative_to(root)]
            own = [p for p in own if len(studies[p]) == 1] or [place]
            name = scan_name(own[-1].name).removesuffix(".dcm")
        found.append(FoundScan(name, series.path, series, series.problem))
    return found
