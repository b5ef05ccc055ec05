"""Wording that the sentences about lungs, brains and cohorts share."""

from collections.abc import Iterable


def listed(items: Iterable[str], before_last: str = " and ") -> str:
    """One or more items as a sentence gives them: "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)}{before_last}{last}" if others else last
