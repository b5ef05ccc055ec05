"""What the parts of a signature are, for explaining a score. No Qt: the worker calls these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from engine.method import Arrays, Matrix, Method, Stack


@dataclass(frozen=True, eq=False)
class Places:
    """Where each part lies in its scan."""

    centres_mm: Matrix
    # [part, (z, y, x)]
    sizes_mm: Matrix
    names: Sequence[str]


@dataclass(frozen=True)
class Likeness:
    """A part of one scan in a Stack, and how unlike a given part it is."""

    scan: int
    part: int
    cost: float


class Parts(Protocol):
    @property
    def noun(self) -> str:
        """What one is called."""

    def places(self, method: Method, arrays: Arrays) -> Places: ...

    def similar(
        self, method: Method, features: NDArray[Any], part: int, others: Stack, count: int
    ) -> list[Likeness]: ...
