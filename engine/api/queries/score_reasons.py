"""Why a scan got its score: what each lobe, structure and figure adds, on the score's own scale."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.cohort.figure_names import heading_of
from engine.learn.explanation import Explanation
from engine.method import Places


@dataclass(frozen=True)
class Reason:
    """One thing that moves a score away from that of a typical scan."""

    text: str
    adds: float
    # The lobe or structure, and the ROI or cell there that adds most, counted from 1.
    region: str | None = None
    part: int | None = None
    # Or else the stored name of a whole-scan figure.
    figure: str | None = None


def region_reasons(
    found: Explanation, places: Places | None, aspect: str, part_name: str
) -> list[Reason]:
    """Sum the parts' shares by region. The `aspect` is what the parts describe, such as "Shape"."""
    shares = found.shares
    if places is None:
        return [Reason(f"All {len(shares):,} {part_name}s", float(shares.sum()))]
    members = defaultdict(list)
    for part, region in enumerate(places.regions):
        members[region].append(part)
    reasons = []
    for region, parts in members.items():
        adds = float(shares[parts].sum())
        strongest = parts[(adds * shares[parts]).argmax()]
        reasons.append(Reason(f"{aspect} of the {region}", adds, region, strongest + 1))
    return reasons


def figure_reasons(
    found: Explanation, figures: Mapping[str, float | None], typical: Sequence[float]
) -> list[Reason]:
    """Set each whole-scan figure beside that of a typical scan."""
    terms = zip(figures.items(), typical, found.terms.tolist(), strict=True)
    return [
        Reason(_in_words(name, own, usual), adds, figure=name)
        for (name, own), usual, adds in terms
        if adds
    ]


def _in_words(name: str, own: float | None, usual: float) -> str:
    heading = heading_of(name)
    if own is None:
        return f"{heading.name} is unknown"
    style = ".3g" if heading.decimals is None else f"z,.{heading.decimals}f"
    unit = heading.unit if heading.unit in ("", "%") else f" {heading.unit}"
    ours, theirs = (f"{value:{style}}{unit}".replace("-", "−") for value in (own, usual))
    if ours == theirs:
        return f"{heading.name} is near the typical {theirs}"
    return f"{heading.name} is {'higher' if own > usual else 'lower'}: {ours} against {theirs}"
