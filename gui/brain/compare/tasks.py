"""The job of brain Compare: the engine's matching, with images to draw it on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.api.comparing import aligned_brain, compare_brains
from engine.api.comparing_result import BrainComparison
from engine.api.examining import member_signature
from engine.compute.progress import Progress
from engine.method import Signature
from engine.methods import MethodSpec
from engine.scans.volume import Volume
from gui.worker.process import publish


@dataclass(frozen=True, eq=False)
class PicturedBrains:
    """A comparison of two brains, with the aligned image of each that is not read yet."""

    comparison: BrainComparison
    aligned: Sequence[Volume | None]


def match(
    recipe: MethodSpec, pair: Sequence[Signature | tuple[Path, str]], progress: Progress
) -> PicturedBrains:
    """Match two brains, each given by its signature or, until it is read, by cohort and id.

    The matching is published before the map of differences is made.
    """
    a, b = (member_signature(*scan) if isinstance(scan, tuple) else scan for scan in pair)
    aligned = [
        None if own is scan else aligned_brain(own) for own, scan in zip((a, b), pair, strict=True)
    ]
    found = compare_brains(recipe, a, b, tell=lambda early: publish(PicturedBrains(early, aligned)))
    return PicturedBrains(found, aligned)
