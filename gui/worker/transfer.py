"""Messages between processes, in which large arrays travel as read-only memory maps.

Copying a CT through a pipe stalls the window; naming a file that both sides map does not.
"""

import io
import mmap
import pickle
import secrets
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.errors import InputError

# Below this, a copy through the pipe is quicker than a file.
MAP_FROM_BYTES = 1 << 20

# The arrays that one job has sent or received, by file name. Holding them keeps their files.
Held = dict[str, NDArray[Any]]


class Maps:
    """One process's side of the private folder of mapped arrays. Any thread may call."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mapped: dict[str, weakref.ref[NDArray[Any]]] = {}
        self._lock = threading.Lock()

    def pack(self, message: object, held: Held, prefix: str) -> bytes:
        """Pickle a message. The names of new files start with `prefix`."""

        def name_of(thing: object) -> str | None:
            if type(thing) not in (np.ndarray, np.memmap):
                return None
            assert isinstance(thing, np.ndarray)
            if thing.nbytes < MAP_FROM_BYTES or thing.dtype.hasobject:
                return None
            with self._lock:
                known = {**{name: ref() for name, ref in self._mapped.items()}, **held}
            name = next((name for name, array in known.items() if array is thing), None)
            if name is None:
                name = f"{prefix}{secrets.token_hex(8)}.npy"
                self._save(name, thing)
            held[name] = thing
            return name

        class Packer(pickle.Pickler):
            persistent_id = staticmethod(name_of)

        stream = io.BytesIO()
        Packer(stream, pickle.HIGHEST_PROTOCOL).dump(message)
        return stream.getvalue()

    def unpack(self, packed: bytes, held: Held) -> Any:
        def array_of(name: str) -> NDArray[Any]:
            if name not in held:
                held[name] = self._map(name)
            return held[name]

        class Unpacker(pickle.Unpickler):
            persistent_load = staticmethod(array_of)

        return Unpacker(io.BytesIO(packed)).load()

    def _save(self, name: str, array: NDArray[Any]) -> None:
        try:
            np.save(self._folder / name, array)
        except OSError as error:
            raise InputError(
                f"{array.nbytes / 1e6:,.0f} MB could not be written to {self._folder.parent}. Free "
                "some space there, or set TMPDIR to another folder."
            ) from error

    def _map(self, name: str) -> NDArray[Any]:
        with self._lock:
            array = self._mapped[name]() if name in self._mapped else None
            if array is None:
                array = np.asarray(np.load(self._folder / name, mmap_mode="r"))
                self._mapped[name] = weakref.ref(array)
        # Touch every page here, or the first sagittal slice pays for them all while drawing.
        array.ravel(order="K").view(np.uint8)[:: mmap.PAGESIZE].max()
        return array

    def sweep(self, prefix: str) -> None:
        """Delete the files that nothing here uses: once mapped, or else named with `prefix`."""
        with self._lock:
            unused = {name for name, ref in self._mapped.items() if ref() is None}
            unused |= {file.name for file in self._folder.glob(f"{prefix}*")} - set(self._mapped)
            for name in unused:
                self._mapped.pop(name, None)
        for name in unused:
            # Windows keeps a file that a slice of its array still maps; it goes with the folder.
            with suppress(OSError):
                (self._folder / name).unlink()
