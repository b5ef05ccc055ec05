"""Making the demos. No Qt: the worker runs these, and only it imports the generators."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.cohort.prediction.evaluation_data import Goal
from engine.compute.progress import Progress
from gui.state.loading import Source
from gui.worker.process import publish

if TYPE_CHECKING:
    from engine.demo.cohorts import DemoKind

# About as many as one processor generates while the other compiles for the first matching.
GENERATED_AHEAD = 6


@dataclass(frozen=True)
class Stored:
    folder: Path
    goal: Goal
    is_ready: bool


def demo_scan(kind: "DemoKind", person: int, progress: Progress) -> Source:
    from engine.demo.cohorts import DEMOS

    demo = DEMOS[kind]
    return Source(demo.scan(person), name=demo.entry(person).id, cohort=demo.folder)


def find_stored(kind: "DemoKind", progress: Progress) -> Stored:
    from engine.demo.cohorts import DEMOS

    demo = DEMOS[kind]
    return Stored(demo.folder, Goal(demo.target, demo.positive), demo.is_ready)


def generate_ahead(kind: "DemoKind", progress: Progress) -> None:
    for person in range(2, 2 + GENERATED_AHEAD):
        demo_scan(kind, person, progress)


def prepare(kind: "DemoKind", progress: Progress) -> None:
    from engine.demo.cohorts import DEMOS

    DEMOS[kind].prepare(progress=progress, on_scan=publish)


def reset(kind: "DemoKind", progress: Progress) -> None:
    from engine.demo.cohorts import DEMOS

    DEMOS[kind].reset()
