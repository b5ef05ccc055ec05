"""Answers about scans, each of which stands for as long as the analysis that it came from."""

from collections.abc import Callable
from typing import Generic

from PySide6.QtCore import QSignalBlocker

from engine.compute.progress import Progress
from gui.state.jobs import Answer, Jobs, Result
from gui.state.scan import OpenScan
from gui.worker.lanes import LaneName


class ScanAnswers(Generic[Result]):
    def __init__(self, jobs: Jobs, lane: LaneName, changed: Callable[[OpenScan], object]) -> None:
        self._jobs, self._lane, self._changed = jobs, lane, changed
        self._answers: dict[OpenScan, tuple[object, Answer[Result]]] = {}

    def of(self, scan: OpenScan | None) -> Answer[Result] | None:
        return self._answers[scan][1] if scan and scan in self._answers else None

    def ask(self, scan: OpenScan, title: str, task: Callable[[Progress], Result]) -> Answer[Result]:
        """Replace a scan's answer with that of a new task."""
        self._drop(scan)
        answer: Answer[Result] = Answer(self._jobs, self._lane)
        self._answers[scan] = scan.analysed, answer
        answer.ask(task, title, task)
        answer.changed.connect(lambda: self._changed(scan))
        return answer

    def prune(self, is_awaited: Callable[[OpenScan], bool] = bool) -> None:
        """Drop the answers whose analysis has gone, and those under way that are not awaited."""
        for scan, (analysed, answer) in list(self._answers.items()):
            if scan.analysed is not analysed or (answer.state == "busy" and not is_awaited(scan)):
                self._drop(scan)

    def _drop(self, scan: OpenScan) -> None:
        if scan in self._answers:
            with QSignalBlocker(answer := self._answers.pop(scan)[1]):
                answer.clear()
