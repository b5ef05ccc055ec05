"""What `measure` gives for a chest CT: its figures by region, and which of them to quote."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from engine.api.chest.images import LungImages
from engine.api.result import Result, Table
from engine.editing.labels import EDITED_TRAIT
from engine.errors import InputError
from engine.method import Facts, Matrix

Figures = Mapping[str, float | None]

NORMALISED = ("ra950_normalised", "pd15_normalised")
# The thresholds that can be asked for, in HU: from below air to where lung ends.
THRESHOLDS_HU = range(-1024, -499)
THRESHOLD_FIGURES = ("below_threshold", "below_threshold_normalised")
# The columns before the notes in the released CSV, which keep their places.
FIRST_COLUMNS = ("volume_ml", "mean_hu", "mass_g", "ra950", "ra910", "ra856", "pd15", *NORMALISED)
SUITABILITY_WORDS = {True: "suitable", False: "unsuitable", None: "unknown"}


@dataclass(frozen=True)
class Figure:
    """A number as people read it."""

    name: str
    value: float | None
    # Written straight after the number.
    unit: str
    decimals: int = 0

    @property
    def number(self) -> str:
        if self.value is None:
            return "–"
        return f"{self.value:,.{self.decimals}f}".replace("-", "−")

    @property
    def text(self) -> str:
        return self.number if self.value is None else self.number + self.unit


@dataclass(frozen=True)
class Suitability:
    """Whether a scan suits densitometry, and the name of the figure to `quote`."""

    suitable: bool
    # Each has an "aspect", whether it is "suitable", and the "text" of what was found.
    findings: tuple[Mapping[str, object], ...]
    # None if no figure can be trusted. The sentence then says why.
    quote: str | None
    sentence: str

    def rows(self) -> Table:
        rows = [
            (each["aspect"], each["text"], word)
            for each in self.findings
            for suitable, word in SUITABILITY_WORDS.items()
            if each["suitable"] is suitable
        ]
        return Table(("Aspect", "Found", "Verdict"), rows, "Suitability")


@dataclass(frozen=True, eq=False, kw_only=True)
class LungMeasures(Result):
    """A chest CT's densitometry. Each figure of both lungs is an attribute too: `.ra950`."""

    facts: Facts
    # By region and then figure. None for a region that the scan cannot give.
    regions: Mapping[str, Figures | None]
    region_names: Mapping[str, str] = field(repr=False)
    verdict: Suitability
    title: str
    # How much emphysema, then where and of what pattern. Or else why no figure can be quoted.
    answer: tuple[str, ...] = ()
    # The sources that the answer names, each with its full reference.
    citations: Mapping[str, str] = field(default_factory=dict, repr=False)
    why_no_lobes: str | None = None
    threshold_hu: int | None = None
    # By region, [as scanned or normalised, threshold]: the percentage below each of THRESHOLDS_HU.
    percent_below: Mapping[str, Matrix] = field(default_factory=dict, repr=False)
    # None where only a cohort's stored figures are at hand.
    images: LungImages | None = field(default=None, repr=False)

    if not TYPE_CHECKING:  # Or no misspelt attribute would be found out.

        def __getattr__(self, name):
            if "facts" in vars(self) and name in (own := self.json_fields()):
                return own[name]
            raise AttributeError(name)

    @property
    def headline(self) -> tuple[Figure, Figure, Figure]:
        """RA950 and PD15, both in the form that the verdict says to quote, and the volume."""
        figures, form = self.facts.figures, ""
        if self.verdict.quote in NORMALISED:
            form = ", normalised"
        return (
            Figure(f"RA950{form}", figures[self.quoted("ra950")], "%", 1),
            Figure(f"PD15{form}", figures[self.quoted("pd15")], " HU"),
            Figure("Lung volume", figures["volume_ml"], " mL"),
        )

    def quoted(self, name: str) -> str:
        """Return the key of a figure, such as "pd15", in the form that the verdict quotes."""
        normalised = f"{name}_normalised"
        if self.verdict.quote in NORMALISED and normalised in (self.regions["both"] or ()):
            return normalised
        return name

    def at_threshold(self, threshold_hu: int) -> "LungMeasures":
        """Return these measures with each region's percentage below another threshold than -950."""
        index = THRESHOLDS_HU.index(checked_threshold(threshold_hu))
        regions = dict(self.regions)
        for name, figures in self.regions.items():
            if figures:
                below = self.percent_below.get(name)
                percents = [None, None] if below is None else below[:, index].tolist()
                regions[name] = {**figures, **dict(zip(THRESHOLD_FIGURES, percents, strict=True))}
        return replace(self, regions=regions, threshold_hu=THRESHOLDS_HU[index])

    @property
    def normalised_sentence(self) -> str:
        return self._in_words("Normalised to a standard kernel and dose", *NORMALISED)

    @property
    def scanned_sentence(self) -> str:
        return self._in_words("As scanned", "ra950", "pd15")

    def _in_words(self, form: str, ra950: str, pd15: str) -> str:
        figures = self.facts.figures
        texts = Figure("", figures[ra950], "%", 1).text, Figure("", figures[pd15], " HU").text
        return "{}: RA950 {}, PD15 {}.".format(form, *texts)

    def json_fields(self) -> Mapping[str, object]:
        return {
            **{
                name: figure
                for name, figure in self.facts.figures.items()
                if not name.startswith(tuple(f"{region}_" for region in self.regions))
            },
            **(self.regions["both"] or {}),
            "threshold_hu": self.threshold_hu,
            "answer": self.answer,
            "citations": self.citations,
            "regions": self.regions,
            "why_no_lobes": self.why_no_lobes,
            "coverage": self.facts.traits["coverage"],
            "synthetic": self.facts.traits["synthetic"],
            "verdict": self.verdict,
            "protocol": self.facts.traits,
            "mask_edited": EDITED_TRAIT in self.facts.traits,
            "mask_doubt": self.facts.doubt,
        }

    def rows(self) -> Table:
        """Return one row a region. Each row says how far it can be trusted."""
        notes = {
            "coverage": self.facts.traits["coverage"],
            "synthetic": self.facts.traits["synthetic"],
            "quote": self.verdict.quote,
            "verdict": self.verdict.sentence,
        }
        later = [name for name in self.regions["both"] or () if name not in FIRST_COLUMNS]
        of_scan = {"air_hu": self.facts.figures.get("air_hu"), "threshold_hu": self.threshold_hu}
        rows = [
            [
                region,
                *map(figures.get, FIRST_COLUMNS),
                *notes.values(),
                *map(figures.get, later),
                *of_scan.values(),
                " ".join(self.warnings),
            ]
            for region, figures in self.regions.items()
            if figures
        ]
        header = ["region", *FIRST_COLUMNS, *notes, *later, *of_scan, "warnings"]
        return Table(header, rows, self.title)


def checked_threshold(threshold_hu: int) -> int:
    """Return the threshold, or refuse one that is not among THRESHOLDS_HU."""
    if threshold_hu not in THRESHOLDS_HU:
        raise InputError(
            f"A threshold of {threshold_hu} HU is not one for lung. Give a whole number from "
            f"{THRESHOLDS_HU[0]} to {THRESHOLDS_HU[-1]}, such as -910.",
            argument="threshold",
        )
    return threshold_hu
