"""Reading a cohort: a folder with an index, one file of features, and arrays per scan."""

import io
import json
import zipfile
import zlib
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.cohort.distances import BLOCK_ROWS, compute_rows, row_key
from engine.cohort.storage.index import checksum, commit_mark, damaged, transaction
from engine.cohort.storage.records import Entry, Header, Slot, label_columns
from engine.cohort.storage.upgrading import from_format_1
from engine.cohort.subjects import group_subjects, name_subjects
from engine.compute.executor import LOCAL, Compute
from engine.compute.progress import Progress, silent
from engine.errors import CohortError
from engine.method import Arrays, Matrix, Method, Signature, Stack
from engine.methods import MethodSpec, outdated
from engine.scans.masks import mask_file

ARRAYS_FOLDER = "arrays"
MASK_NAME = "mask-{}.nii.gz"
MODEL_NAME = "model-{}.bin"
UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


def features_path(folder: Path, generation: int) -> Path:
    return folder / f"features-{generation:d}.bin"


def arrays_path(folder: Path, slot: Slot) -> Path:
    return folder / ARRAYS_FOLDER / f"{slot.number:d}.npz"


def slot_of(entry: Entry) -> Slot:
    if entry.slot is None:
        raise CohortError(f"{entry.id} has not been analysed. {entry.failure or 'Add it again.'}")
    return entry.slot


class Cohort:
    """A cohort as it was when opened. `writer.editing` changes one.

    `scans` are the analysed scans that are not excluded, in order of id. `stack`, `matrix`,
    `subjects` and `labels` follow that order. `entries` are all, the failed ones too.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.absolute()
        with transaction(folder) as index:
            meta, records, self.format = index.read("meta"), index.read("scans"), index.version
        try:
            self.header = Header.from_json(meta["header"])
            vocabulary = dict(np.load(io.BytesIO(meta["vocabulary"])))
            entries = [
                Entry.from_json(records[k], folder, self.header.salt) for k in sorted(records)
            ]
            self.entries = from_format_1(entries) if self.format == 1 else tuple(entries)
        except (KeyError, TypeError, *UNREADABLE) as error:
            raise damaged(folder) from error
        self.settings = self.header.settings
        self.recipe = MethodSpec(self.settings, self.header.parameters, vocabulary)
        self.scans = tuple(entry for entry in self.entries if entry.status == "analysed")
        self._by_id = {entry.id: entry for entry in self.entries}
        self._features = self._map_features()
        self._matrices: dict[str, Matrix] = {}

    def __contains__(self, scan_id: str) -> bool:
        return scan_id in self._by_id

    def get(self, scan_id: str) -> Entry | None:
        return self._by_id.get(scan_id)

    def __getitem__(self, scan_id: str) -> Entry:
        if scan_id not in self:
            raise CohortError(f"The cohort has no scan {scan_id!r}. Check its ids.", use="scans")
        return self._by_id[scan_id]

    @cached_property
    def method(self) -> Method:
        """The method with the cohort's stored parameters, which may be outdated."""
        return self.recipe.method()

    @property
    def is_outdated(self) -> bool:
        """Whether another version of the method made the signatures. This imports the method."""
        return self.method.is_outdated

    def require_current(self) -> None:
        """Refuse to meet a new scan if today's code cannot make signatures like the cohort's."""
        if self.is_outdated and not any(entry.path for entry in self.entries):
            raise CohortError(
                "This shared copy was made by another version of the method, so only its own scans "
                "can be compared. It holds no scans to be rebuilt from: ask for a new copy."
            )
        if self.is_outdated:
            raise outdated()

    @cached_property
    def subject_of(self) -> dict[str, str]:
        """Every entry's subject, by id. Scans of one person, and copies of one scan, share it."""
        return group_subjects(self.entries)

    @cached_property
    def subject_names(self) -> dict[str, str]:
        """What every entry's subject is shown as, by id."""
        return name_subjects(self.entries, self.subject_of)

    @property
    def subjects(self) -> list[str]:
        return [self.subject_of[scan.id] for scan in self.scans]

    @cached_property
    def columns(self) -> list[str]:
        """The label columns, each a possible target."""
        return label_columns(self.entries)

    def column(self, name: str) -> str:
        """The stored spelling of a label column, whatever the case of `name`."""
        for column in sorted(self.columns, key=lambda column: column != name):
            if column.casefold() == name.strip().casefold():
                return column
        missing = f"The cohort has no label column {name!r}."
        if self.columns:
            raise CohortError(f"{missing} Its columns are: {', '.join(self.columns)}.")
        raise CohortError(f"{missing} Load labels from a table.", use="relabel", argument="table")

    def require_settings(self, **wanted: object) -> None:
        """Refuse a kind, preset or seed that is not the cohort's own. None asks for nothing."""
        for name, value in wanted.items():
            if value not in (None, kept := getattr(self.settings, name)):
                raise CohortError(
                    f"The cohort’s {name} is {kept}, and every result from it uses that. Leave "
                    f"the {name} as it is, or make another cohort with the {name} {value}.",
                    argument=name,
                )

    def require_scans(self) -> None:
        if not self.scans:
            raise CohortError(
                f"The cohort {self.folder} has no analysed scans. Add some, or look among its "
                "scans for any that failed or are excluded.",
                use="add",
            )

    def labels(self, name: str) -> list[str | None]:
        column = self.column(name)
        return [scan.labels.get(column) for scan in self.scans]

    @property
    def inputs(self) -> list[Path]:
        """The files and folders that no output may replace."""
        names = {name for s in self.entries for name in (s.path, s.mask, s.labelmap, s.table)}
        return [self.folder, *(mask_file(Path(name)) for name in sorted(names) if name)]

    @cached_property
    def stack(self) -> Stack:
        return self.stack_of(self.scans)

    def stack_of(self, entries: Sequence[Entry]) -> Stack:
        """These scans' features, checked for damage and not copied."""
        slots = [slot_of(entry) for entry in entries]
        for entry, slot in zip(entries, slots, strict=True):
            inside = 0 <= slot.start < slot.stop <= len(self._features)
            if not inside or checksum(self._features[slot.start : slot.stop].data) != slot.checksum:
                raise self._damaged_signature(entry)
        starts, stops = [slot.start for slot in slots], [slot.stop for slot in slots]
        return Stack(self._features, np.array(starts, np.int64), np.array(stops, np.int64))

    def arrays(self, entry: Entry, names: Collection[str] | None = None) -> Arrays:
        """A scan's stored arrays, or just those named."""
        try:
            with arrays_path(self.folder, slot_of(entry)).open("rb") as file, np.load(file) as kept:
                return {name: kept[name] for name in kept if names is None or name in names}
        except (MemoryError, *UNREADABLE) as error:
            raise self._damaged_signature(entry) from error

    def signature(self, entry: Entry) -> Signature:
        return Signature(np.array(self.stack_of([entry])[0]), entry.facts, self.arrays(entry))

    def cached(self, name: str) -> dict[str, Any]:
        """The JSON values kept by `Writer.cache` under this name."""
        with transaction(self.folder) as index:
            return {key: json.loads(text) for key, text in index.sound_values("cached", f"{name}/")}

    @cached_property
    def in_slot_order(self) -> list[Entry]:
        """All scans that have a signature, excluded or not, in the order of their adding."""
        kept = (entry for entry in self.entries if entry.slot)
        return sorted(kept, key=lambda entry: slot_of(entry).number)

    def matrix(
        self, measure: str | None = None, progress: Progress = silent, compute: Compute = LOCAL
    ) -> Matrix:
        """All pairs of `scans` by one measure, the method's first by default. Read-only."""
        measure = measure or self.header.measures[0]
        if measure not in self.header.measures:
            known = ", ".join(self.header.measures)
            raise CohortError(f"There is no measure {measure!r} here. Choose from: {known}.")
        if measure not in self._matrices:
            position = {entry.id: at for at, entry in enumerate(self.in_slot_order)}
            chosen = np.array([position[scan.id] for scan in self.scans], int)
            matrix = self._matrix_in_slot_order(measure, progress, compute)
            if not np.array_equal(chosen, np.arange(len(matrix))):
                matrix = matrix.take(chosen, 0).take(chosen, 1)
            self._matrices[measure] = matrix
            self._matrices[measure].flags.writeable = False
        return self._matrices[measure]

    def stored_distances(self, entry: Entry) -> Matrix | None:
        """A member's first measure against each of `scans`, or None if the matrix lacks any."""
        own, first = slot_of(entry).number, self.header.first_slot
        by_slot = np.full(self.header.next_slot - first, np.nan)
        with transaction(self.folder) as index:
            for key, value in index.sound_values("distances", f"{self.header.measures[0]}/"):
                number = int(key)
                if own <= number < self.header.next_slot and len(value) == 8 * (number - first + 1):
                    row = np.frombuffer(value, "<f8")
                    if number == own:
                        by_slot[: len(row)] = row
                    by_slot[number - first] = row[own - first]
        distances = by_slot[[slot_of(scan).number - first for scan in self.scans]]
        return None if np.isnan(distances).any() else distances

    def _matrix_in_slot_order(self, measure: str, progress: Progress, compute: Compute) -> Matrix:
        numbers = np.array([slot_of(entry).number for entry in self.in_slot_order], int)
        missing = {row_key(measure, number): at for at, number in enumerate(numbers)}
        columns = numbers - self.header.first_slot
        matrix = np.zeros((len(numbers), len(numbers)))
        with transaction(self.folder) as index:
            for number, value in index.sound_values("distances", f"{measure}/"):
                at = missing.get(f"{measure}/{number}")
                if at is not None and len(value) == 8 * (columns[at] + 1):
                    row = np.frombuffer(value, "<f8")[columns[: at + 1]]
                    if not np.isnan(row).any():
                        matrix[at, : at + 1] = row
                        del missing[f"{measure}/{number}"]
        if missing:  # `add` was stopped or is still running, or a stored row is damaged.
            scans, wanted = self.stack_of(self.in_slot_order), list(missing.values())
            for rows in compute_rows(self.recipe, scans, wanted, [measure], compute, progress):
                for at, (row,) in rows.items():
                    matrix[at, : at + 1] = row
        return _mirrored(matrix)

    def _map_features(self) -> NDArray[Any]:
        """Map the features file. A lost one is refused only on use, so that a rebuild can start."""
        header = self.header
        try:
            if np.dtype(header.dtype).kind not in "fiu":  # Objects would be raw pointers.
                raise TypeError(header.dtype)
            path = features_path(self.folder, header.generation)
            return np.asarray(np.memmap(path, header.dtype, "r", shape=(header.rows, header.width)))
        except TypeError as error:
            raise damaged(self.folder) from error
        except (OSError, ValueError):
            return np.empty((0, header.width), header.dtype)

    def _damaged_signature(self, entry: Entry) -> CohortError:
        return CohortError(
            f"The stored signature of {entry.id} is damaged or missing. Restore the cohort from a "
            "backup, or rebuild it from the original scans.",
            use="add",
            argument="rebuild",
        )


def _mirrored(lower: Matrix) -> Matrix:
    """Fill the upper triangle from the lower, in bands that stay in the processor's cache."""
    for start in range(0, len(lower), BLOCK_ROWS):
        band = slice(start, start + BLOCK_ROWS)
        lower[:start, band] = lower[band, :start].T
        lower[band, band] += np.tril(lower[band, band], -1).T
    return lower


def open_cohort(folder: Path) -> Cohort:
    """The cohort as it is now. While it is unchanged, a process gets the same object again."""
    try:
        return _opened(folder.absolute(), commit_mark(folder))
    except PermissionError as error:
        raise CohortError(
            f"The cohort {folder} is private to its owner. Ask for a shared copy.", use="share"
        ) from error
    except OSError:
        return Cohort(folder)


def forget_opened() -> None:
    """Let go of the cohorts that are kept open. Windows moves and deletes no mapped file."""
    _opened.cache_clear()


@lru_cache(maxsize=2)
def _opened(folder: Path, revision: object) -> Cohort:
    return Cohort(folder)
