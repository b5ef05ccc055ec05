"""Files on disk and inside ZIP archives, found and opened alike. Archives are read in place."""

import io
import os
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO, NamedTuple, cast

from engine.errors import InputError, ScanError
from engine.scans.limits import check_archive_size, check_file_count

SYSTEM_FOLDERS = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found")


class SourceFile(NamedTuple):
    """A file, or with `member` a file inside the archive `path`."""

    path: Path
    member: str = ""

    @property
    def location(self) -> Path:
        """Its path, with an archive counted as a folder."""
        return self.path / self.member if self.member else self.path

    @property
    def name(self) -> str:
        return self.location.name

    def beside(self, name: str) -> "SourceFile":
        if self.member:
            return SourceFile(self.path, str(PurePosixPath(self.member).parent / name))
        return SourceFile(self.path.parent / name)


class Opener(ExitStack):
    """Opens sources, from any thread. Each archive's index is read once and kept until exit."""

    def __init__(self) -> None:
        super().__init__()
        self._archives: dict[Path, zipfile.ZipFile] = {}
        self._lock = threading.Lock()

    def open(self, source: SourceFile) -> BinaryIO:
        if not source.member:
            return source.path.open("rb")
        with self._lock:
            member = self._archive(source.path).open(source.member)
        return io.BufferedReader(cast(io.RawIOBase, member))

    def size(self, source: SourceFile) -> int:
        if not source.member:
            return source.path.stat().st_size
        with self._lock:
            return self._archive(source.path).getinfo(source.member).file_size

    def members(self, path: Path) -> list[SourceFile]:
        """The visible files of an archive, which is refused if it is unsafe to unpack."""
        with reading(path.name), self._lock:
            entries = self._archive(path).infolist()
        check_file_count(len(entries), path.name)
        check_archive_size(path.stat().st_size, sum(e.file_size for e in entries), path.name)
        found = []
        for entry in entries:
            inner = PureWindowsPath(entry.filename)
            if inner.anchor or ".." in inner.parts:
                raise ScanError(
                    f"{path.name} has an entry that points outside the archive. "
                    "Ask the sender for a plain ZIP of the scan's folder."
                )
            if entry.flag_bits & 1:
                raise ScanError(f"{path.name} needs a password. Unpack it and open the folder.")
            if inner.parts and not entry.is_dir() and not any(map(is_hidden, inner.parts)):
                found.append(SourceFile(path, entry.filename))
        return sorted(found)

    def _archive(self, path: Path) -> zipfile.ZipFile:
        if path not in self._archives:
            self._archives[path] = self.enter_context(zipfile.ZipFile(path))
        return self._archives[path]


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_FOLDERS


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def files_under(folder: Path, *, nested: bool = True) -> list[Path]:
    """The visible files of a folder, in order. Links are followed, each folder once."""
    found: list[Path] = []
    pending, seen = [folder], set()
    while pending:
        current = pending.pop()
        if (real := os.path.realpath(current)) in seen:
            continue
        seen.add(real)
        with reading(f"The folder {current.name}"), os.scandir(current) as listing:
            entries = sorted((e for e in listing if not is_hidden(e.name)), key=lambda e: e.name)
            found += [current / entry.name for entry in entries if entry.is_file()]
            if nested:
                pending += [current / entry.name for entry in reversed(entries) if entry.is_dir()]
        check_file_count(len(found), folder.name)
    return found


def cut_short(name: str) -> ScanError:
    return ScanError(f"{name} is truncated: part of its image is missing. Copy or export it again.")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn whatever a parser or decoder raises on a bad file into a refusal that names the file.

    The library's own words are left out, because they can quote the patient's details.
    """
    try:
        yield
    except InputError:
        raise
    except EOFError as error:
        raise cut_short(name) from error
    except MemoryError as error:
        raise ScanError(
            f"{name} needs more memory than is free. Close other programs, or crop the scan."
        ) from error
    except FileNotFoundError as error:
        raise ScanError(f"{name} was not found. Check that it has not been moved.") from error
    except PermissionError as error:
        raise ScanError(f"{name} may not be read. Ask its owner for permission.") from error
    except Exception as error:
        raise ScanError(
            f"{name} is damaged, or not what its name says. Copy or export it again."
        ) from error
