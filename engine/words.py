"""Wording that the sentences about lungs, brains and cohorts share."""

from collections.abc import Iterable, Sequence

# A message with more names than this is no longer read.
MAX_NAMED = 8


def listed(items: Iterable[str], before_last: str = " and ") -> str:
    """One or more items as a sentence gives them: "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)}{before_last}{last}" if others else last


def capitalised(text: str) -> str:
    """Return a text with a capital first letter, and the others as they are."""
    return text[:1].upper() + text[1:]


def shortened(text: str, letters: int = 60) -> str:
    """Return a text of at most so many letters, which ends in an ellipsis if it was longer."""
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def some_of(names: Sequence[object]) -> str:
    """The first few names and how many follow: "a, b, ... and 3 more", for a message."""
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(map(str, names[:MAX_NAMED])) + more
