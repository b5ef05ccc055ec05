"""The window's side: queues of tasks, each with a process of its own that can be killed."""

import multiprocessing
import queue
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Literal, get_args

from engine.compute.imports import import_to_stay
from engine.compute.progress import Progress
from gui.worker.process import Message, kill_with_children, serve
from gui.worker.transfer import Held, Maps

# "quick" reads and writes files, "analysis" works on the scans that are shown, "cohort" answers
# from the open cohort and keeps its models, "batch" takes whole cohorts, and "drawing" makes the
# 3-D view. None waits for another, and each starts its process when first needed.
LaneName = Literal["quick", "analysis", "cohort", "batch", "drawing"]

CRASHED = (
    "The background process ended unexpectedly. The file may be damaged, or memory may have run "
    "out. Try again, or export the scan anew."
)
# How often a lane that waits for an answer checks that its process is still alive.
LIVENESS_INTERVAL_S = 0.2


@dataclass(eq=False)
class Ticket:
    """One task on its way. `deliver` is called on the lane's thread."""

    task: Callable[[Progress], object]
    deliver: Callable[["Ticket", Message], None]
    withdrawn: bool = False


class Lane:
    """Runs tickets in order. Only its own thread talks to the process, so no caller waits."""

    def __init__(self, name: str, folder: Path, maps: Maps) -> None:
        self._name, self._folder, self._maps = name, folder, maps
        self._tickets: queue.SimpleQueue[Ticket | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._running: Ticket | None = None
        self._process: BaseProcess | None = None
        self._connection: Connection | None = None
        self._killed = self._closed = False
        self._thread = threading.Thread(target=self._serve, name=f"{name} lane", daemon=True)
        self._thread.start()

    def put(self, ticket: Ticket) -> None:
        self._tickets.put(ticket)

    def withdraw(self, ticket: Ticket, *, kill: bool) -> None:
        """Skip a waiting ticket. One that is running goes on unheard, unless `kill`."""
        with self._lock:
            ticket.withdrawn = True
            if kill and self._running is ticket:
                self._kill()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._kill()
        self._tickets.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while (ticket := self._tickets.get()) is not None:
            self._run(ticket)
            del ticket
            self._maps.sweep(self._name)
        self._bury()

    def _run(self, ticket: Ticket) -> None:
        if self._process and (self._killed or not self._process.is_alive()):
            self._bury()
        held: Held = {}
        try:
            if self._process is None and not (ticket.withdrawn or self._closed):
                self._spawn()
            with self._lock:
                if ticket.withdrawn or self._closed:
                    return
                self._running = ticket
            ending = self._converse(ticket, held)
        except (EOFError, ConnectionError):
            self._bury()
            ending = Message("failed", CRASHED)
        except Exception as error:
            self._bury()
            ending = Message("failed", f"The work could not be handed over ({error}). Try again.")
        finally:
            held.clear()
        with self._lock:
            self._running = None
        ticket.deliver(ticket, ending)

    def _converse(self, ticket: Ticket, held: Held) -> Message:
        assert self._connection is not None
        assert self._process is not None
        self._connection.send_bytes(self._maps.pack(ticket.task, held, self._name))
        while True:
            # Children of a dead worker may hold the pipe open, so silence proves nothing.
            while not self._connection.poll(LIVENESS_INTERVAL_S):
                if not self._process.is_alive():
                    raise EOFError
            message: Message = self._maps.unpack(self._connection.recv_bytes(), held)
            if message.kind in ("done", "failed"):
                return message
            ticket.deliver(ticket, message)

    def _spawn(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        # Not a daemon, because a daemon may not start the pool that a cohort needs.
        process = context.Process(target=serve, args=(theirs, self._folder, self._name))
        with theirs:
            process.start()
        with self._lock:
            self._process, self._killed = process, False

    def _kill(self) -> None:
        if self._process and self._process.pid and not self._killed:
            self._killed = True
            kill_with_children(self._process.pid)
            self._process.kill()  # It may not lead its group yet.

    def _bury(self) -> None:
        with self._lock:
            self._kill()
            process, self._process = self._process, None
        if process:
            process.join()
        if self._connection:
            self._connection.close()


class Worker:
    """All lanes and their private folder. No process or file outlives `close`."""

    def __init__(self) -> None:
        # Python clears up after a killed pool, and would say so in the terminal on quitting.
        sys.warnoptions.append("ignore:resource_tracker")
        self.folder = Path(tempfile.mkdtemp(prefix="kinscan-"))
        maps = Maps(self.folder)
        self.lanes = {name: Lane(name, self.folder, maps) for name in get_args(LaneName)}

    def warm_up(self, lane: LaneName, *modules: str) -> None:
        """Start a lane's process and import what its next task will need."""
        self.lanes[lane].put(Ticket(partial(_import, modules), lambda ticket, message: None))

    def close(self) -> None:
        for lane in self.lanes.values():
            lane.close()
        shutil.rmtree(self.folder, ignore_errors=True)


def _import(modules: tuple[str, ...], progress: Progress) -> None:
    import_to_stay(*modules)
