"""A chest CT's score, written as a heat map on the scan's own grid."""

from dataclasses import replace
from pathlib import Path

from engine.cohort.atlas_choice import read_member
from engine.cohort.query import Query
from engine.cohort.store import Cohort
from engine.errors import CohortError
from engine.learn.explanation import Explanation
from engine.lung.heat_map import paint_shares
from engine.lung.mask import lung_mask
from engine.scans.read import read_labels, read_scan
from engine.scans.write import check_volume_output, write_volume


def check_heat_map(cohort: Cohort, out: Path, inputs: list[Path]) -> None:
    """Call before long work."""
    if cohort.settings.kind != "lung":
        raise CohortError(
            "Only chest CT has a heat map. With --json, every part’s share is listed."
        )
    check_volume_output(out, inputs)


def write_heat_map(
    query: Query, explanation: Explanation, mask: Path | None, out: Path, inputs: list[Path]
) -> None:
    """`mask` is the one that the query was given, if any."""
    entry = query.entry
    if query.path is None:
        raise CohortError(
            f"The cohort keeps no image of {query.name}. Give the scan’s file in place of its id."
        )
    is_member = (
        entry is not None
        and Path(entry.path) == query.path
        and entry.series == (query.series or "")
    )
    volume = read_member(entry) if entry and is_member else read_scan(query.path, query.series)
    if mask is None and entry and entry.mask:
        mask = Path(entry.mask)
    lungs = lung_mask(volume, read_labels(mask, volume.grid) if mask else None).labels
    heat = paint_shares(explanation.shares, query.signature.arrays, replace(volume, voxels=lungs))
    write_volume(out, heat.voxels, volume, inputs)
