"""Background jobs as the GUI thread sees them."""

import queue
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from engine.compute.progress import Progress
from gui.worker.lanes import LaneName, Ticket, Worker
from gui.worker.process import Message, Outcome

Result = TypeVar("Result")
State = Literal["empty", "busy"] | Outcome


@dataclass(eq=False)
class Job:
    """A task given to the worker. It ends once, as done, failed or cancelled."""

    # Empty for one too short to be announced, such as a frame of the 3-D view.
    title: str
    lane: LaneName
    ticket: Ticket
    listener: Callable[[Message], None]
    # Whether it stores the user's work, and so is finished before the window closes.
    saves: bool = False
    step: str = ""
    fraction: float = 0.0
    outcome: Outcome | None = None


class Jobs(QObject):
    """Hands tasks to the worker and calls back on the GUI thread.

    A task is a picklable callable that takes a `Progress`: a module-level function under
    `functools.partial`, with frozen arguments. Its module should not import Qt, and its result's
    classes should come from modules that are quick to import.
    """

    changed = Signal()
    # A job's result has been handed to its callback.
    succeeded = Signal()
    # A job with no `failed` callback of its own has failed, for the reason given.
    failed = Signal(str)
    _arrived = Signal()

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.worker = worker
        self._active: dict[Ticket, Job] = {}
        self._inbox: queue.SimpleQueue[tuple[Ticket, Message]] = queue.SimpleQueue()
        self._arrived.connect(self._read_inbox, Qt.ConnectionType.QueuedConnection)

    @property
    def active(self) -> list[Job]:
        """Waiting and running jobs, oldest first."""
        return list(self._active.values())

    def submit(
        self,
        title: str,
        task: Callable[[Progress], Result],
        *,
        lane: LaneName = "analysis",
        done: Callable[[Result], object] | None = None,
        failed: Callable[[str], object] | None = None,
        cancelled: Callable[[], object] | None = None,
        partial: Callable[[Any], object] | None = None,
        saves: bool = False,
    ) -> Job:
        """Queue a task on a lane. `partial` receives whatever the task passes to `publish`."""

        def listen(message: Message) -> None:
            content: Any = message.content
            if message.kind == "done" and done:
                done(content)
            elif message.kind == "partial" and partial:
                partial(content)
            elif message.kind == "failed":
                (failed or self.failed.emit)(content)
            elif message.kind == "cancelled" and cancelled:
                cancelled()

        job = Job(title, lane, Ticket(task, self._deliver), listen, saves)
        self._active[job.ticket] = job
        self.worker.lanes[lane].put(job.ticket)
        self.changed.emit()
        return job

    def cancel(self, job: Job, *, kill: bool = True) -> None:
        """Drop a job. Without `kill` it finishes unheard, which if short beats a restart."""
        if job.outcome is None:
            self.worker.lanes[job.lane].withdraw(job.ticket, kill=kill)
            self._handle(job, Message("cancelled"))

    def cancel_all(self) -> None:
        while self._active:
            self.cancel(self.active[-1])

    def _deliver(self, ticket: Ticket, message: Message) -> None:
        """Pass a worker's message on to the GUI thread. Called on a lane's thread."""
        self._inbox.put((ticket, message))
        self._arrived.emit()

    def _read_inbox(self) -> None:
        # One message a signal, so that the window can draw between two.
        ticket, message = self._inbox.get_nowait()
        if ticket in self._active:
            self._handle(self._active[ticket], message)

    def _handle(self, job: Job, message: Message) -> None:
        if message.kind == "progress":
            assert isinstance(message.content, tuple)
            job.step, job.fraction = message.content
        elif message.kind != "partial":
            job.outcome = message.kind
            del self._active[job.ticket]
            job.ticket.task = _spent
        job.listener(message)
        if job.outcome == "done":
            self.succeeded.emit()
        self.changed.emit()


def _spent(progress: Progress) -> None:
    """Stands in for a finished task, whose arguments may hold a whole scan."""


class Answer(QObject, Generic[Result]):
    """The answer to the latest question, so that no result stands under another scan's name."""

    changed = Signal()

    def __init__(self, jobs: Jobs, lane: LaneName = "analysis") -> None:
        super().__init__()
        self._jobs, self._lane = jobs, lane
        self._job: Job | None = None
        self._question: tuple[str, Callable[[Progress], Result]] | None = None
        self.key: Hashable = None
        self.state: State = "empty"
        self.value: Result | None = None
        # The latest that the task has published, while it is busy.
        self.partial: object = None
        # The job's title while busy, the reason after a failure.
        self.message = ""

    def ask(self, key: Hashable, title: str, task: Callable[[Progress], Result]) -> None:
        """Drop the old answer and compute the new, unless `key` names the same question."""
        if key != self.key:
            self.key, self._question = key, (title, task)
            self.retry()

    def retry(self) -> None:
        if self._question:
            self._drop_job()
            title, task = self._question
            self._job = self._jobs.submit(
                title,
                task,
                lane=self._lane,
                done=lambda value: self._become("done", value=value),
                failed=lambda reason: self._become("failed", reason),
                cancelled=self._note_cancelled,
                partial=self._note_partial,
            )
            self._become("busy", title)

    def accept(self, key: Hashable, value: Result) -> None:
        """Take a value that was computed elsewhere as the answer to the question `key`."""
        self._drop_job()
        self.key = key
        self._become("done", value=value)

    def clear(self) -> None:
        if self.state != "empty":
            self._drop_job()
            self.key = self._question = None
            self._become("empty")

    def _drop_job(self) -> None:
        job, self._job = self._job, None
        if job:
            self._jobs.cancel(job, kill=self._lane == "batch")

    def _note_partial(self, partial: object) -> None:
        self.partial = partial
        self.changed.emit()

    def _note_cancelled(self) -> None:
        if self._job:
            self._become("cancelled", "Cancelled.")

    def _become(self, state: State, message: str = "", value: Result | None = None) -> None:
        self.state, self.message, self.value, self.partial = state, message, value, None
        self.changed.emit()


class LingeringAnswer(Answer[Result]):
    """Keeps the last answer on `shown` while the same thing is asked again, so nothing blinks."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs, "cohort")
        self.shown: Result | None = None
        self._about: Hashable = None
        self.changed.connect(self._keep)

    def ask_about(
        self, about: Hashable, key: Hashable, title: str, task: Callable[[Progress], Result]
    ) -> None:
        if about != self._about:
            self._about, self.shown = about, None
        self.ask((about, key), title, task)

    def _keep(self) -> None:
        if self.state != "busy":
            self.shown = self.value
