"""The job that follows up a pair. It runs in the worker."""

from collections.abc import Sequence
from pathlib import Path

from engine.api.examining import ExaminedScan, locate
from engine.api.following import follow_scans
from engine.api.following_result import FollowUp
from engine.api.reading import OpenedScan
from engine.compute.progress import Progress
from engine.method import Signature
from engine.methods import MethodSpec


def follow(
    pair: Sequence[tuple[OpenedScan, Path | None, Signature]], spec: MethodSpec, progress: Progress
) -> FollowUp:
    """Follow up two scans, each given with its mask and its signature."""
    scans = [
        ExaminedScan(locate(opened.volume, mask=mask), signature, spec)
        for opened, mask, signature in pair
    ]
    identities = [opened.identity for opened, _, _ in pair]
    return follow_scans(scans, spec.settings.kind, identities, progress=progress)
