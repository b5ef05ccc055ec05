"""The worker's side: run one task after another, and report on each."""

import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

from engine.compute.imports import postpone_unused_imports
from engine.compute.progress import Progress
from engine.errors import InputError

# A bar that moves more often than this only costs the window time.
PROGRESS_INTERVAL_S = 0.05
# Drawing goes first when all processors are busy. Windows sees to that by itself.
NICENESS = 5

Outcome = Literal["done", "failed", "cancelled"]


@dataclass(frozen=True)
class Message:
    """Progress carries (step, fraction), a failure its sentence, the others a result."""

    kind: Literal["progress", "partial"] | Outcome
    content: object = None


Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")
_send: Callable[[Message], None] | None = None


def publish(result: object) -> None:
    """From within a task, hand the window a partial result. Elsewhere this does nothing."""
    if _send is not None:
        _send(Message("partial", result))


def api_task(
    use_case: Callable[Arguments, Found], *arguments: Arguments.args, **options: Arguments.kwargs
) -> Callable[[Progress], Found]:
    """A task that calls a function of engine.api, which takes its `progress` by keyword."""
    return partial(_with_progress, partial(use_case, *arguments, **options))


def _with_progress(call: Callable[..., Found], progress: Progress) -> Found:
    return call(progress=progress)


def kill_with_children(pid: int) -> None:
    """End a worker and the processes that it started."""
    if sys.platform == "win32":
        import psutil  # taskkill would flash a console window.

        with suppress(psutil.Error):
            worker = psutil.Process(pid)
            for process in (*worker.children(recursive=True), worker):
                with suppress(psutil.Error):
                    process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def serve(connection: Connection, folder: Path, prefix: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the window.
    postpone_unused_imports()
    if sys.platform != "win32":
        os.setpgid(0, 0)  # Leads a process group, so that its children can be ended with it.
        os.nice(NICENESS)
    threading.Thread(target=_end_with_window, args=(folder,), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            _run(connection.recv_bytes(), connection, folder, prefix)
    threading.Event().wait()  # The window has gone, and the thread above is clearing up.


def _end_with_window(folder: Path) -> None:
    window = multiprocessing.parent_process()
    assert window is not None
    window.join()
    shutil.rmtree(folder, ignore_errors=True)
    kill_with_children(os.getpid())


def _run(request: bytes, connection: Connection, folder: Path, prefix: str) -> None:
    global _send
    from gui.worker.transfer import Held, Maps

    maps, sending = Maps(folder), threading.Lock()
    held: Held = {}

    def send(message: Message) -> None:
        with sending:
            connection.send_bytes(maps.pack(message, held, prefix))

    _send = send
    try:
        send(Message("done", maps.unpack(request, held)(_throttled(send))))
    except InputError as refusal:
        send(Message("failed", str(refusal)))
    except MemoryError:
        send(Message("failed", "There is not enough memory. Close other scans and try again."))
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}"
        send(Message("failed", f"Kinscan met an unexpected error ({cause}). Try again."))
    finally:
        _send = None
        held.clear()


def _throttled(send: Callable[[Message], None]) -> Progress:
    last_s = 0.0

    def progress(step: str, fraction: float) -> None:
        nonlocal last_s
        if time.monotonic() - last_s >= PROGRESS_INTERVAL_S:
            last_s = time.monotonic()
            send(Message("progress", (step, fraction)))

    return progress
