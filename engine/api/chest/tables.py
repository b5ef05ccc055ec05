"""A chest's figures as the window and the report show them: in the form that is to be quoted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from engine.api.chest.measures import Figure, LungMeasures
from engine.cohort.figure_names import Heading as Heading
from engine.cohort.figure_names import heading_of

# From here on, a mask or an alignment should be looked at before its figures are used.
DOUBTFUL_FROM = 0.5
# The stored shares of the lung in holes, from the second smallest size on.
HOLE_FIGURES = ("holes_4_to_10_mm_percent", "holes_10_to_20_mm_percent", "holes_over_20_mm_percent")


@dataclass(frozen=True)
class RegionTable:
    """Some figures of each region that has any: both lungs, the sides, the lobes, the thirds."""

    headings: Sequence[Heading]
    # By the region's name for people.
    rows: Mapping[str, Sequence[float | None]]
    # "Normalised" or "As scanned"; "Region" if none of the figures has two forms.
    form: str

    def texts(self) -> list[list[str]]:
        """Return each region's name, and its figures rounded as their headings ask."""
        digits = [heading.decimals or 0 for heading in self.headings]
        return [
            [name, *(Figure("", f, "", d).text for f, d in zip(figures, digits, strict=True))]
            for name, figures in self.rows.items()
        ]


def region_table(measures: LungMeasures, names: Sequence[str]) -> RegionTable:
    """Return the figures of these `names`, such as "pd15", but none that the scan cannot give."""
    both = measures.regions["both"] or {}
    keys = {name: measures.quoted(name) for name in names}
    keys = {name: key for name, key in keys.items() if both.get(key) is not None}
    in_order = sorted(measures.regions, key=lambda region: region in ("upper", "middle", "lower"))
    rows = {
        measures.region_names[region]: list(map(figures.get, keys.values()))
        for region in in_order
        if (figures := measures.regions[region])
    }
    form = "As scanned" if any(f"{name}_normalised" in both for name in keys) else "Region"
    if any(name != key for name, key in keys.items()):
        form = "Normalised"
    return RegionTable([_heading(measures, name) for name in keys], rows, form)


def dense_figures(measures: LungMeasures) -> tuple[Figure, Figure]:
    figures = measures.facts.figures
    return (
        Figure("Dense lung", figures.get("dense_percent"), "%", 1),
        Figure("High attenuation", figures.get("haa_percent"), "%", 1),
    )


def hole_percents(measures: LungMeasures) -> list[float]:
    """Return the figure to quote, split by `LungImages.hole_names`. Empty if it is withheld."""
    figures, quote = measures.facts.figures, measures.verdict.quote
    larger = [percent for name in HOLE_FIGURES if (percent := figures.get(name)) is not None]
    if not (quote and larger):
        return []
    return [max(0.0, (figures[quote] or 0.0) - sum(larger)), *larger]


def other_form_sentence(measures: LungMeasures) -> str:
    """Give RA950 and PD15 in the form that is not to be quoted, or nothing if both are withheld."""
    if measures.verdict.quote is None:
        return ""
    is_standard = measures.verdict.quote == "ra950"
    return measures.normalised_sentence if is_standard else measures.scanned_sentence


def lobes_sentence(measures: LungMeasures) -> str:
    """Say why there are no lobes, unless a warning has said that."""
    reason = measures.why_no_lobes or ""
    return "" if reason in measures.warnings else reason


def is_doubtful(measures: LungMeasures) -> bool:
    return measures.facts.doubt >= DOUBTFUL_FROM


def doubt_sentence(measures: LungMeasures) -> str:
    if is_doubtful(measures):
        return "The mask is in doubt. Check its outline before using any figure."
    return "Doubt about the mask is low."


def _heading(measures: LungMeasures, name: str) -> Heading:
    if name != "below_threshold":
        return heading_of(name)
    depth = -(measures.threshold_hu or 0)
    return Heading(f"RA{depth}", "%", 1, f"the share of aerated lung below −{depth} HU")
