"""Reading an index's first bytes without undoing SQLite's locks.

On POSIX, closing any descriptor of a file drops every lock that the process has on that file. So
one that is opened while another thread is in a transaction stays open until that has ended.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_guard = threading.Lock()
_left_open = ExitStack()
_transactions = 0


def first_bytes(path: Path, count: int) -> bytes:
    file = path.open("rb", buffering=0)
    try:
        return file.read(count)
    finally:
        with _guard:
            if _transactions and os.name == "posix":
                _left_open.push(file)
            else:
                file.close()


@contextmanager
def locks_kept() -> Iterator[None]:
    """While this lasts, `first_bytes` drops no lock."""
    global _transactions
    with _guard:
        _transactions += 1
    try:
        yield
    finally:
        with _guard:
            _transactions -= 1
            if not _transactions:
                _left_open.close()
