"""The one way to examine a scan: `locate` finds it, and `examine` gives its signature.

A cohort's stored signature stands for a scan only while the scan's files and its mask are the ones
that it was made from. A scan that is given no mask has the edit that the user keeps for it, unless
it is a member: then it has the cohort's mask.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import side_by_side, thread_map
from engine.editing.labels import EDITED_TRAIT, kept_edit
from engine.errors import CohortError, ScanError
from engine.kept import scan_key
from engine.method import Analysis, Facts, Kind, Method, Preset, Settings, Signature
from engine.methods import MethodSpec, analyse_as, kind_of, make_method
from engine.scans import read as files
from engine.scans.masks import mask_file, mask_fingerprint, read_mask
from engine.scans.series import Identity, Series
from engine.scans.volume import Volume, measurable
from engine.scans.volume_files.formats import volume_suffix

if TYPE_CHECKING:
    from engine.cohort.storage.records import Entry
    from engine.cohort.storage.store import Cohort

# A file, a folder or voxels in memory. With a cohort, a `str` may also be a member's id.
ScanLike = str | Path | Volume

# As a `mask`, this asks for the automatic one, whatever is kept for the scan.
AUTOMATIC = Path("automatic")

MASK_LOST = "The mask that the cohort keeps for this scan is missing, so the automatic one is used."
CHANGED = "The {} has changed since the cohort analysed it, so the scan was analysed again."


@dataclass(frozen=True)
class ScanRef:
    """A scan on disk with its mask, as a viewer lists it and sends it to another process."""

    path: Path
    series: str | None = None
    # None is the kept edit or the automatic mask, even where the cohort keeps another.
    mask: Path | None = None
    # A cohort's id for the scan. Without one, it is named after its file or folder.
    name: str = ""
    # A cohort that may hold its signature under that id, which then is not made again.
    cohort: Path | None = None

    @property
    def title(self) -> str:
        stem = self.path.name[: len(self.path.name) - len(volume_suffix(self.path.name) or "")]
        return self.name or (f"{stem} #{self.series}" if self.series else stem)

    @property
    def inputs(self) -> tuple[Path, ...]:
        return (self.path, mask_file(self.mask)) if self.mask else (self.path,)

    def located(self, volume: Volume, stamp: str) -> "LocatedScan":
        """Locate the scan, which was read as `volume` when its files had this `stamp`."""
        if self.cohort:
            from engine.cohort.storage.store import open_cohort

            with suppress(CohortError):
                cohort = open_cohort(self.cohort)
                member = cohort[self.name]
                if member.slot and member.mask == str(self.mask or ""):
                    return locate(self.name, cohort=cohort, volume=volume, stamp=stamp)
        return locate(volume, mask=self.mask)


@dataclass(frozen=True, eq=False)
class LocatedScan:
    """Where a scan is, and what a cohort knows of it. Its files are read when first needed."""

    name: str
    # None for a scan in memory, and for a member whose file is not at hand.
    path: Path | None = None
    series_id: str | None = None
    mask: Path | Volume | None = None
    # Whether, without a `mask`, the edit that the user keeps for the scan is to be used.
    takes_edit: bool = True
    subject: str | None = None
    cohort: "Cohort | None" = None
    member: "Entry | None" = None
    # Whether the member's stored signature was made from these very files and this very mask.
    is_stored: bool = False
    warnings: tuple[str, ...] = ()
    # What is known already, and need not be read again.
    known_series: Series | None = field(default=None, repr=False)
    known_volume: Volume | None = field(default=None, repr=False)
    known_fingerprint: str = ""

    @cached_property
    def series(self) -> Series | None:
        """The scan's headers, or None where it has no `path`."""
        if self.known_series or self.path is None:
            return self.known_series
        return files.find_series(self.path, self.series_id)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content of the scan's files; empty if that is not known."""
        return self.known_fingerprint or (files.fingerprint(self.series) if self.series else "")

    @property
    def has_voxels(self) -> bool:
        return bool(self.known_volume or self.path)

    @property
    def sides_known(self) -> bool:
        """Whether the scan is at hand and vouches for its left and right."""
        found = self.known_volume or (self.series and self.series.outline)
        return bool(found and found.sides_known)

    @property
    def files(self) -> list[Path]:
        """The files of the scan and its mask, which no output may replace."""
        masks = [mask_file(self.mask)] if isinstance(self.mask, Path) else []
        return [*(self.series.files if self.series else ()), *masks]

    def volume(self, progress: Progress = silent) -> Volume:
        """Return the voxels to be measured, reading them once.

        Raise CohortError if a member's file is gone, and ScanError if they can only be viewed.
        """
        if self.known_volume:
            return measurable(self.known_volume)
        series = self.series
        if series is None:
            from engine.cohort.originals import member_series

            assert self.member  # Only a member can be without both. This says why it is.
            series = member_series(self.member)
        volume = measurable(files.read_series(series, progress))
        object.__setattr__(self, "known_volume", volume)
        return volume

    def identity(self) -> Identity:
        """Read from its tags whom the scan shows. A scan without a file has only its name."""
        return files.read_identity(self.series) if self.series else Identity(description=self.name)

    def mask_labels(self) -> NDArray[Any] | None:
        """Return the user's or the edited mask on the scan's grid, or None for the automatic."""
        if self.mask or self.member or not self.takes_edit:
            return read_mask(self.mask, self.volume()) if self.mask else None
        edit = kept_edit(scan_key(self.volume()))
        try:
            return read_mask(edit, self.volume()) if edit else None
        except ScanError as error:
            raise ScanError(
                f"The edit that is kept for this scan, {edit}, is damaged. Delete that file, or "
                f"give “{AUTOMATIC}” as the mask."
            ) from error


@dataclass(frozen=True, eq=False)
class ExaminedScan:
    """A scan with its signature. It has no `analysis` where a stored signature was enough."""

    located: LocatedScan
    signature: Signature
    spec: MethodSpec
    analysis: Analysis | None = None

    @property
    def warnings(self) -> tuple[str, ...]:
        """All that a reader should know of the scan's files, its mask and its analysis."""
        return (*self.signature.facts.warnings, *self.located.warnings)

    @property
    def mask_origin(self) -> str:
        """Whether the mask is "automatic", "edited" or the "user"'s own."""
        located = self.located
        stored = not located.has_voxels and located.member and located.member.mask
        return mask_origin(self.signature.facts, is_given=bool(located.mask or stored))

    @property
    def synthetic(self) -> bool:
        return bool(self.signature.facts.traits.get("synthetic"))

    @property
    def has_burned_in_text(self) -> bool:
        """Whether its files, or those that its signature was made from, are marked so."""
        at_hand = self.located.known_volume or self.located.series
        is_marked = at_hand and at_hand.acquisition.burned_in_text
        return bool(is_marked or self.signature.facts.traits.get("burned_in_text"))


def locate(
    scan: ScanLike,
    *,
    series: str | Series | None = None,
    mask: ScanLike | None = None,
    subject: str | None = None,
    cohort: "Cohort | None" = None,
    volume: Volume | None = None,
    stamp: str = "",
    progress: Progress = silent,
) -> LocatedScan:
    """Find a scan, and the member of `cohort` that it is, without reading its voxels.

    A member is known by its id or by its files' content, and brings its own mask unless `mask`
    replaces it. A caller who has read the scan already gives the `volume`, and the files' `stamp`
    at that time.
    """
    own_mask = Path(mask).expanduser() if isinstance(mask, str) else mask
    given = LocatedScan("scan", mask=own_mask, subject=subject, cohort=cohort, known_volume=volume)
    if own_mask == AUTOMATIC:
        given = replace(given, mask=None, takes_edit=False)
    if isinstance(scan, Volume):
        return replace(given, known_volume=scan)
    if cohort and isinstance(scan, str) and scan in cohort and not series:
        return _with_member_mask(_by_id(given, cohort[scan], stamp))
    path = Path(scan).expanduser()
    if cohort and not path.exists():
        raise ScanError(f"{scan} is neither a file, a folder nor an id in the cohort. Check it.")
    found = series if isinstance(series, Series) else files.find_series(path, series, progress)
    given = replace(given, name=path.name, path=found.path, series_id=found.id, known_series=found)
    if cohort is None:
        return given
    content = given.fingerprint
    member = next((one for one in cohort.entries if one.slot and one.fingerprint == content), None)
    given = replace(given, member=member, is_stored=bool(member), known_fingerprint=content)
    return _with_member_mask(given)


def volumes_of(scans: Sequence[LocatedScan], progress: Progress = silent) -> list[Volume]:
    """Read scans that are about to be analysed, while numba loads, which takes longer still."""

    def load_numba() -> None:
        from engine.compute.gaussian import smooth

        smooth(np.zeros((1, 1, 1)), 1)  # It starts at its first call.

    read = partial(thread_map, lambda scan: scan.volume(progress), scans)
    return side_by_side(read, load_numba)[0]


def examine(
    scan: LocatedScan,
    method: Method | None = None,
    *,
    full: bool = False,
    progress: Progress = silent,
) -> ExaminedScan:
    """Give a scan's signature: the stored one where it still holds, and otherwise a new one.

    The `method` is by default the cohort's, or else the one that the scan calls for. With `full`
    there is an analysis too, unless the scan has no voxels. A stored signature alone needs no
    analysis code, so it serves in a cohort of an earlier version of the method too.
    """
    cohort, stored = scan.cohort, None
    if cohort and scan.member and scan.is_stored:
        if method is None or cohort.recipe.same_as(MethodSpec.of(method)):
            stored = cohort.signature(scan.member)
        if stored and not (full and scan.has_voxels):
            return ExaminedScan(scan, stored, cohort.recipe)
    if cohort and not (method or stored):
        cohort.require_current()
    method = method or (cohort.method if cohort else None)
    volume = scan.volume(part_of(progress, 0, 0.25))
    method = method or method_for(volume)
    if stored:
        analysis = method.restore(stored, volume, scan.mask_labels())
    else:
        analysis = analyse_as(method, volume, scan.mask_labels(), part_of(progress, 0.25, 1))
    return ExaminedScan(scan, analysis.signature, MethodSpec.of(method), analysis)


def mask_origin(facts: Facts, *, is_given: bool) -> str:
    """Tell whether a mask is "automatic", "edited" or the "user"'s own."""
    return "edited" if EDITED_TRAIT in facts.traits else "user" if is_given else "automatic"


def member_signature(folder: Path, member: str) -> Signature:
    """Return a member's signature, to show while its files are being read and so not checked."""
    from engine.cohort.storage.store import open_cohort

    cohort = open_cohort(folder)
    return examine(locate(member, cohort=cohort, stamp=cohort[member].stamp)).signature


def method_for(
    volume: Volume, kind: Kind | None = None, preset: Preset | None = None, seed: int | None = None
) -> Method:
    """Return the method for a scan outside any cohort. Without a `kind`, the scan tells it."""
    return make_method(Settings(kind or kind_of(volume), preset or "default", seed or 0))


def _by_id(given: LocatedScan, member: "Entry", stamp: str) -> LocatedScan:
    """Locate a member, and find out as cheaply as can be whether its files have changed."""
    path, series_id = Path(member.path), member.series or None
    stored = replace(
        given, name=member.id, member=member, is_stored=True, known_fingerprint=member.fingerprint
    )
    if not (member.path and path.exists()):
        return stored
    with suppress(ScanError, OSError):
        # Mostly a folder's slices are one series, and then no header need be read. The first
        # release stamped them in their own order, which is often the reverse of their names'.
        named = sorted([*path.glob("*.dcm")] or path.iterdir()) if path.is_dir() else [path]
        guesses = (files.stamp_of(member.series, named[::step]) for step in (1, -1))
        if member.stamp in ([stamp] if stamp else guesses):
            return replace(stored, path=path, series_id=series_id)
        found = files.find_series(path, series_id)
        here = replace(stored, path=path, series_id=found.id, known_series=found)
        if files.stamp(found) == member.stamp or files.fingerprint(found) == member.fingerprint:
            return here
        changed = (CHANGED.format("scan’s file"),) if member.slot else ()
        return replace(here, is_stored=False, known_fingerprint="", warnings=changed)
    return stored


def _with_member_mask(scan: LocatedScan) -> LocatedScan:
    """Give a member its own mask, and set its stored signature aside if the mask is another."""
    member = scan.member
    if member is None or not (scan.mask or member.mask):
        return scan
    if not scan.takes_edit or (scan.mask and scan.mask != Path(member.mask)):
        return replace(scan, is_stored=False)
    if EDITED_TRAIT in member.facts.traits and not scan.is_stored:
        return replace(scan, mask=None)  # The edit was made on the scan as it was before.
    if not scan.has_voxels:
        return scan
    mask = Path(member.mask)
    if not mask_file(mask).exists():
        return replace(scan, mask=None, is_stored=False, warnings=(*scan.warnings, MASK_LOST))
    if mask_fingerprint(mask) == member.mask_fingerprint:
        return replace(scan, mask=mask)
    changed = (*scan.warnings, CHANGED.format("scan’s mask"))
    return replace(scan, mask=mask, is_stored=False, warnings=changed)
