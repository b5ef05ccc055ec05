"""A cohort's SQLite index: four tables of keyed values, each value with its checksum."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, get_args

import xxhash

from engine.cohort.storage.peeking import first_bytes, locks_kept
from engine.errors import CohortError

INDEX_NAME = "cohort.sqlite"
FORMAT_VERSION = 2
# A reader waits this long for a commit to finish, and a commit for readers.
WAIT_S = 60

# "distances" and "cached" hold only what can be computed again.
TableName = Literal["meta", "scans", "distances", "cached"]
SCHEMA = {
    f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value BLOB NOT NULL, checksum TEXT NOT NULL)"
    for table in get_args(TableName)
}


checksum = xxhash.xxh3_64_hexdigest


def is_cohort(folder: Path) -> bool:
    return (folder / INDEX_NAME).is_file()


def commit_mark(folder: Path) -> tuple[bytes, int]:
    """Return the index's time and SQLite's own header, which counts the commits."""
    return first_bytes(folder / INDEX_NAME, 100), (folder / INDEX_NAME).stat().st_mtime_ns


def damaged(folder: Path) -> CohortError:
    return CohortError(
        f"The index of the cohort {folder} is damaged. Restore the folder from a backup, or add "
        "the scans to a new cohort; the scans themselves are untouched."
    )


class Index:
    """The index's tables, within one `transaction`."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection = connection
        self._folder = folder

    @property
    def version(self) -> int:
        return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def mark_current(self) -> None:
        self._connection.execute(f"PRAGMA user_version={FORMAT_VERSION}")

    def read(self, table: TableName) -> dict[str, bytes]:
        """A whole table that cannot be computed again: damage anywhere in it is refused."""
        count = self._connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        verdict = self._connection.execute(f"PRAGMA quick_check({table})").fetchone()[0]
        values = dict(self.sound_values(table))
        if verdict != "ok" or len(values) != count:
            raise damaged(self._folder)
        return values

    def sound_values(self, table: TableName, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """The undamaged values whose keys start with `prefix`, keyed by the rest of the key."""
        query = f"SELECT key, value, checksum FROM {table} WHERE key >= ? AND key < ?"
        for key, value, expected in self._connection.execute(query, _key_range(prefix)):
            if (type(key), type(value)) == (str, bytes) and _checksum(key, value) == expected:
                yield key.removeprefix(prefix), value

    def keys(self, table: TableName) -> set[str]:
        return {key for (key,) in self._connection.execute(f"SELECT key FROM {table}")}

    def put(self, table: TableName, values: Mapping[str, bytes]) -> None:
        self._connection.executemany(
            f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)",
            ((key, value, _checksum(key, value)) for key, value in values.items()),
        )

    def delete(self, table: TableName, keys: Iterable[str]) -> None:
        self._connection.executemany(f"DELETE FROM {table} WHERE key = ?", ([key] for key in keys))


def _key_range(prefix: str) -> tuple[str, str]:
    return prefix, prefix + "\U0010ffff"


def _checksum(key: str, value: bytes) -> str:
    return checksum(key.encode() + value)


def create_index(path: Path, meta: Mapping[str, bytes]) -> None:
    path.touch(mode=0o600)
    with _reported(path.parent), closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(
            ";".join([*sorted(SCHEMA), f"PRAGMA user_version={FORMAT_VERSION}"])
        )
        Index(connection, path.parent).put("meta", meta)


@contextmanager
def transaction(folder: Path) -> Iterator[Index]:
    """One consistent view of the index. What is written in it is kept whole or not at all."""
    if not is_cohort(folder):
        raise CohortError(
            f"There is no cohort at {folder}. Check the path, or create one.", use="add"
        )
    refuse_links(folder)
    with (
        _reported(folder),
        locks_kept(),
        closing(sqlite3.connect(folder / INDEX_NAME, timeout=WAIT_S)) as connection,
        connection,
    ):
        connection.executescript("PRAGMA trusted_schema=OFF; PRAGMA secure_delete=ON; BEGIN")
        index = Index(connection, folder)
        if (version := index.version) > FORMAT_VERSION:
            raise CohortError(
                f"The cohort {folder} was made by a newer Kinscan (format {version}; this one "
                f"reads {FORMAT_VERSION}). Upgrade Kinscan to open it."
            )
        # Views and triggers are programs, so nothing but our own tables is accepted.
        schema = {sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master") if sql}
        if version < 1 or schema != SCHEMA:
            raise damaged(folder)
        yield index


def refuse_links(folder: Path) -> None:
    """Refuse a cohort that holds a link, which could lead a write outside it."""
    for path in folder.iterdir():
        if path.is_symlink():
            raise CohortError(
                f"{path} is a link, and a cohort must hold its own files. Replace it with a copy."
            )


@contextmanager
def _reported(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise busy(folder) from error
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise unwritable(folder, str(error)) from error
        raise damaged(folder) from error


def busy(folder: Path) -> CohortError:
    return CohortError(
        f"The cohort {folder} is busy: another Kinscan is writing to it. Try again when that ends."
    )


def unwritable(folder: Path, cause: str) -> CohortError:
    return CohortError(
        f"The cohort {folder} could not be written ({cause}). Finished scans are kept. If the disk "
        "is full, free some space and run this again; if the cohort is read-only, work on a copy."
    )
