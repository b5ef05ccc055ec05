"""How long work reports back, to a progress bar in the terminal or the window."""

from collections.abc import Callable

# Called with what is being done and the fraction finished, from 0 to 1.
Progress = Callable[[str, float], None]


def silent(step: str, fraction: float) -> None:
    """Ignore progress."""


def part_of(progress: Progress, start: float, stop: float) -> Progress:
    """Map a sub-task's 0 to 1 onto `start` to `stop` of the whole."""
    return lambda step, fraction: progress(step, start + fraction * (stop - start))
