"""A score with its interval, its reasons and its sentences."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.api.queries.score_reasons import Reason
from engine.api.result import Result, Table
from engine.cohort.figure_names import title_of
from engine.cohort.query import Neighbour
from engine.errors import InputError
from engine.learn.explanation import Explanation
from engine.method import Arrays, Matrix, Places
from engine.methods import MethodSpec
from engine.scans.volume import Volume

# The part of the colour scale that even a typical scan's heat map uses.
FAINTEST_HEAT = 0.2
# Regions that move the output by less than this part of a telling change explain nothing.
NEGLIGIBLE_SHARES = 0.01
LEADING_REASONS = 5


@dataclass(frozen=True)
class Accuracy:
    """The default classifier's cross-validated figure, as `evaluate` reports it."""

    metric: str
    value: float
    ci95: tuple[float, float]
    scheme: str
    subjects: int
    # For a number: Pearson's r of the held-out predictions, and the error of guessing the mean.
    r: float | None = None
    mean_guess: float | None = None


@dataclass(frozen=True)
class Gap:
    """A predicted number beside the actual one."""

    actual: float
    plain: float
    # Less the gap that is usual at that number, and the spread of such gaps in the cohort.
    corrected: float
    cohort_sd: float
    slope: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Score(Result):
    """How much a scan resembles a class of a cohort, or the number that is predicted for it."""

    name: str
    column: str
    # Empty for a number. The first is the reference class.
    classes: tuple[str, ...]
    # The class that the score is a resemblance to: the positive one, or of several the closest.
    resembles: str | None
    # The reasons why there is no score, if any. All from here to `reasons` are then empty.
    withheld: tuple[str, ...]
    score: float | None = None
    interval: tuple[float, float] | None = None
    # Both as text, such as "0.82 (0.77 to 0.87)".
    figure: str = ""
    by_class: Mapping[str, float] = field(default_factory=dict)
    # Only for a number whose actual value is known.
    gap: Gap | None = None
    explanation: Explanation | None = field(default=None, repr=False)
    # The score of a typical scan, and all that leads from there to this one, the largest first.
    typical_score: float | None = None
    reasons: tuple[Reason, ...] = field(default=(), repr=False)
    # The names of `explanation.terms`, with the scan's own figures.
    terms: Mapping[str, float | None] = field(repr=False)
    # What `explanation.shares` are the shares of, and where those lie if that is known.
    part_name: str = field(repr=False)
    places: Places | None = field(repr=False)
    # The training scans, each with its number or index into `classes`, and its out-of-fold score.
    cohort_ids: tuple[str, ...] = field(repr=False)
    cohort_values: Matrix = field(repr=False)
    cohort_scores: Matrix = field(repr=False)
    accuracy: Accuracy
    accuracy_sentence: str = field(repr=False)
    # The nearest labelled scans of other subjects.
    neighbours: tuple[Neighbour, ...] = field(repr=False)
    # Labelled scans of the same subject, which the model did not train on.
    left_out: tuple[str, ...]
    synthetic: bool
    # Those of the `warnings` that the scan’s own analysis did not give.
    caveats: tuple[str, ...] = field(repr=False)
    # All that `paint` needs besides the scan.
    spec: MethodSpec = field(repr=False)
    arrays: Arrays = field(repr=False)

    @property
    def class_name(self) -> str:
        """The class with its column, since a class such as 1 or yes says nothing alone."""
        return f"“{self.column} = {self.resembles}”"

    @property
    def title(self) -> str:
        return f"Resemblance to {self.class_name}" if self.classes else f"Predicted {self.column}"

    @property
    def part_title(self) -> str:
        return title_of(self.part_name)

    @property
    def meaning(self) -> str:
        """What the number is, for a caption."""
        if not self.classes:
            return f"Predicted {self.column}, with a 95% prediction interval."
        return (
            f"Resemblance to this cohort’s class {self.class_name}, from 0 to 1, with a 95% "
            "interval. It is not a risk or a diagnosis."
        )

    @property
    def by_class_sentence(self) -> str:
        each = "; ".join(f"“{name}” {value:.2f}" for name, value in self.by_class.items())
        return f"By class: {each}." if len(self.by_class) > 1 else ""

    @property
    def gap_sentence(self) -> str:
        if (gap := self.gap) is None:
            return ""
        decimals = _decimals_for(gap.cohort_sd, 2)
        return (
            f"That is {gap.plain:+z.{decimals}f} from the actual {gap.actual:.4g}, or "
            f"{gap.corrected:+z.{decimals}f} once corrected for the pull towards the mean (the "
            f"cohort’s SD is {gap.cohort_sd:.{decimals}f})."
        )

    @property
    def left_out_sentence(self) -> str:
        return "This subject’s own scans were left out of the training." if self.left_out else ""

    @property
    def captions(self) -> list[str]:
        """The sentences that go with the figure."""
        given = (self.meaning, self.by_class_sentence, self.gap_sentence) if self.figure else ()
        return list(filter(None, (*given, self.accuracy_sentence, self.left_out_sentence)))

    @property
    def figure_apart(self) -> tuple[str, str]:
        """The `figure` for two lines, such as "0.82" and "95%: 0.77 to 0.87". Empty if withheld."""
        value, _, interval = self.figure.partition(" ")
        return value, interval and f"95%: {interval.strip('()')}"

    @property
    def typical_sentence(self) -> str:
        """Where the reasons start from."""
        if self.typical_score is None:
            return ""
        typical = "The cohort’s typical scan"
        if self.classes:
            typical = f"A typical scan of “{self.column} = {self.classes[0]}”"
        return f"{typical} scores {self.typical_score:z.{self._decimals}f}. This scan adds:"

    @property
    def telling_change(self) -> float:
        """Half way to the other class, or one standard deviation of the cohort's numbers."""
        return 0.5 if self.classes else float(self.cohort_values.std())

    @property
    def _decimals(self) -> int:
        """Enough to tell the reasons apart."""
        return 2 if self.classes else _decimals_for(self.telling_change, 3)

    def leading_reasons(self) -> list[Reason]:
        """Return the largest reasons, the largest region, and the sum of the others."""
        large = [each for each in self.reasons if round(each.adds, self._decimals)]
        shown = large[:LEADING_REASONS]
        if (region := next((each for each in large if each.region), None)) and region not in shown:
            shown.append(region)
        if len(rest := [each for each in self.reasons if each not in shown]) < 2:
            return shown + rest
        return [*shown, Reason(f"{len(rest)} smaller reasons", sum(each.adds for each in rest))]

    def amount_of(self, reason: Reason) -> str:
        """Return what a reason adds, as text."""
        return f"{reason.adds:+z.{self._decimals}f}".replace("-", "−")

    @property
    def heat_reach(self) -> float | None:
        """Where a heat map's scale ends, as a multiple of its peak. None if it explains nothing.

        Only a scan that departs from the typical gets full colour, or chance would look like
        disease.
        """
        telling, parts = self.telling_change, self.explanation
        if parts is None or abs(parts.shares).sum() < NEGLIGIBLE_SHARES * telling:
            return None
        return 1 / min(max(abs(parts.raw - parts.baseline) / telling, FAINTEST_HEAT), 1)

    def ranked_parts(self) -> list[tuple[int, str, float]]:
        """Return every ROI's or cell's number, from 1, its name and its share, largest first."""
        shares = self.explanation.shares if self.explanation else np.empty(0)
        noun, names = self.part_title, self.places.names if self.places else None
        return [
            (at + 1, names[at] if names else f"{noun} {at + 1}", float(shares[at]))
            for at in np.argsort(-shares, kind="stable").tolist()
        ]

    def breakdown(self) -> list[tuple[str, float | None, float]]:
        """Return all that adds up to the raw output, as (name, the scan's figure, share)."""
        if (parts := self.explanation) is None:
            return []
        typical = f"Baseline: a typical “{self.classes[0]}”" if self.classes else "Baseline"
        rows: list[tuple[str, float | None, float]] = [(typical, None, parts.baseline)]
        rows.append((f"All {len(parts.shares):,} {self.part_name}s", None, parts.shares.sum()))
        terms = zip(self.terms.items(), parts.terms.tolist(), strict=True)
        for (name, figure), share in sorted(terms, key=lambda term: -abs(term[1])):
            title = f"{title_of(name)}: unknown" if figure is None else title_of(name)
            rows.append((title, figure, share))
        return [*rows, ("Sum: the raw output", None, parts.raw)]

    def paint(self, volume: Volume, mask: NDArray[Any] | None = None) -> NDArray[np.float32]:
        """Return each region's share of the score, on the grid of the scan that was scored."""
        if self.explanation is None:
            raise InputError("The score is withheld, so there is no heat map.")
        return self.spec.method().heat_map(self.explanation.shares, self.arrays, volume, mask)

    def write_heat_map(
        self, out: Path, volume: Volume, mask: NDArray[Any] | None, inputs: Iterable[Path]
    ) -> None:
        from engine.scans.write import write_volume

        write_volume(out, self.paint(volume, mask), volume, inputs, edited=bool(self.edits))

    def json_fields(self) -> Mapping[str, object]:
        parts = self.explanation
        return {
            "target": self.column,
            "score": self.score,
            "interval": self.interval,
            "class": parts and self.resembles,
            "by_class": self.by_class,
            "gap": self.gap,
            "meaning": parts and self.meaning,
            "withheld": self.withheld,
            "neighbours": self.neighbours,
            "left_out": self.left_out,
            "accuracy": self.accuracy,
            "typical_score": self.typical_score,
            "reasons": self.reasons,
            "explanation": parts
            and vars(parts) | {"terms": dict(zip(self.terms, parts.terms, strict=True))},
        }

    def rows(self) -> Table:
        low, high = self.interval or (None, None)
        row = self.name, self.column, self.resembles, self.score, low, high, " ".join(self.withheld)
        header = ["scan", "target", "class", "score", "low", "high", "withheld"]
        if self.classes:
            return Table(header, [row])
        gaps = (self.gap.plain, self.gap.corrected) if self.gap else (None, None)
        return Table([*header, "gap", "corrected_gap"], [(*row, *gaps)])


def _decimals_for(spread: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(spread or 1)))
