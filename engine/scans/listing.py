"""Finding the scans in a file, folder or archive."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.compute.progress import Progress, silent
from engine.errors import ScanError
from engine.scans.choice import with_recommendations
from engine.scans.series import Series, short_hash
from engine.scans.sources import Opener, SourceFile, files_under, is_archive, reading
from engine.scans.volume_files.formats import NIBABEL_SUFFIXES, volume_suffix

FORMATS = "DICOM (a folder, a ZIP or one slice), NIfTI, NRRD, MetaImage and MGZ"
OTHER_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".7z", ".rar")
# BIDS names a contrast agent with ce-.
BIDS_CONTRAST = re.compile(
    r"sub-.*_ce-(?!(no|none|pre|without|native)(contrast|gad?|gd)?_)", re.IGNORECASE
)


@dataclass(frozen=True)
class Unreadable:
    """A file that looks like a scan, or like part of one, and cannot be listed."""

    path: Path
    reason: str


@dataclass(frozen=True)
class Listing:
    series: tuple[Series, ...]
    unreadable: tuple[Unreadable, ...] = ()
    # The kinds of DICOM images that were passed over, such as "localisers".
    left_out: tuple[str, ...] = ()


def survey(path: Path, progress: Progress = silent) -> Listing:
    """All that `path` holds, which is at least one series: otherwise it is refused."""
    path = Path(path).expanduser().absolute()
    with reading(str(path)):
        path.stat()
    if path.name.upper() == "DICOMDIR" and path.is_file():
        path = path.parent
    if path.is_dir():
        files = files_under(path)
        listing = survey_files([file for file in files if not is_archive(file)], path, progress)
        if not listing.series and (archives := list(filter(is_archive, files))):
            listing = survey_files(archives, path, progress)
    elif not path.is_file():
        listing = Listing(())
    elif is_archive(path) or volume_suffix(path.name):
        listing = survey_files([path], path.parent, progress)
    elif path.suffix.lower() == ".img" and path.with_suffix(".hdr").is_file():
        listing = survey_files([path.with_suffix(".hdr")], path.parent, progress)
    else:
        listing = _series_of_slice(path, progress)
    if listing.series:
        return listing
    if listing.unreadable:
        raise ScanError(listing.unreadable[0].reason)
    if path.name.lower().endswith(OTHER_ARCHIVES):
        raise ScanError(f"{path.name} is an archive other than ZIP. Unpack it and open the folder.")
    if listing.left_out:
        from engine.scans.dicom.frames import CONTOURS

        then = ", and give the contours as its mask" if CONTOURS in listing.left_out else ""
        raise ScanError(
            f"{path.name} holds only {' and '.join(listing.left_out)}. Kinscan does not read "
            f"those as a scan. Choose the study’s CT or T1 series{then}."
        )
    raise ScanError(
        f"{path.name} holds no CT or MRI slices (localisers, reports and contours do not count). "
        f"Kinscan reads {FORMATS}."
    )


def survey_files(files: Sequence[Path], root: Path, progress: Progress = silent) -> Listing:
    """The series in some files and archives under `root`."""
    found: list[Series] = []
    unreadable: list[Unreadable] = []
    sources: list[SourceFile] = []
    others: list[SourceFile] = []
    with Opener() as opener:
        for file in files:
            try:
                sources += opener.members(file) if is_archive(file) else [SourceFile(file)]
            except ScanError as error:
                unreadable.append(Unreadable(file, str(error)))
        for source in sources:
            if source.name.upper() == "DICOMDIR":
                continue
            if not volume_suffix(source.name):
                others.append(source)
                continue
            try:
                found.append(_volume_file(opener, source, root))
            except ScanError as error:
                unreadable.append(Unreadable(source.path, str(error)))
    left_out: set[str] = set()
    if others:
        from engine.scans.dicom.grouping import find_series

        series, damaged, left_out = find_series(others, progress)
        found = sorted(series, key=lambda s: (s.path.parent, s.study, s.number or 0)) + found
        unreadable += [Unreadable(damage.source.path, damage.message) for damage in damaged]
    return Listing(tuple(with_recommendations(found)), tuple(unreadable), tuple(sorted(left_out)))


def _volume_file(opener: Opener, source: SourceFile, root: Path) -> Series:
    if volume_suffix(source.name) in NIBABEL_SUFFIXES:
        from engine.scans.volume_files.nifti import describe
    else:
        from engine.scans.volume_files.itk import describe

    with np.errstate(all="ignore"):
        outline, reader = describe(opener, source)
    if BIDS_CONTRAST.match(source.name):
        outline = replace(outline, acquisition=replace(outline.acquisition, contrast=True))
    name = source.member or source.path.relative_to(root).as_posix()
    study = short_hash(source.location, digits=16)
    return Series(short_hash(name), source.path, outline, reader, study=study)


def _series_of_slice(path: Path, progress: Progress) -> Listing:
    """The series that a chosen DICOM file belongs to, from the files beside it."""
    alone = survey_files([path], path.parent)
    if not alone.series:
        return alone
    beside = files_under(path.parent, nested=False)
    slices = [file for file in beside if not is_archive(file) and not volume_suffix(file.name)]
    found = survey_files(slices, path.parent, progress).series
    chosen = alone.series[0]
    own = [series for series in found if path in series.files]
    # The file may be a localiser or a second copy, which its series leaves out.
    own = own or [s for s in found if (s.study, s.number) == (chosen.study, chosen.number)]
    return Listing(tuple(with_recommendations(own))) if own else alone
