"""A scan's score against a cohort's labels, with its interval, its grounds and its explanation."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.api.examining import ExaminedScan, ScanLike
from engine.api.result import Result, Table, settings_of
from engine.api.score_reasons import Reason, figure_reasons, region_reasons
from engine.api.searching import NEIGHBOURS, CohortLike, QueryLike, meet, opened, require_some
from engine.cohort.figure_names import title_of
from engine.cohort.query import Neighbour, Query, hub_factors, neighbours
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.learn.explanation import Explanation
from engine.method import Arrays, Matrix, Places
from engine.methods import MethodSpec
from engine.scans.volume import Volume

if TYPE_CHECKING:
    from engine.cohort.prediction.scoring import Scorer

# The part of the colour scale that even a typical scan's heat map uses.
FAINTEST_HEAT = 0.2
# Regions that move the output by less than this part of a telling change explain nothing.
NEGLIGIBLE_SHARES = 0.01
LEADING_REASONS = 5
# What the parts of each kind of scan describe.
ASPECTS = {"lung": "Texture", "brain": "Shape"}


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

        write_volume(out, self.paint(volume, mask), volume, inputs)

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


def score(
    cohort: CohortLike,
    scan: QueryLike,
    target: str,
    *,
    positive: str | None = None,
    as_classes: bool = False,
    actual: float | None = None,
    k: int = NEIGHBOURS,
    heat_map: str | Path | None = None,
    series: str | None = None,
    mask: ScanLike | None = None,
    subject: str | None = None,
    progress: Progress = silent,
) -> Score:
    """Score a scan against the label column `target`, by a model that never saw its subject.

    A scan that is too unlike the cohort gets no score, but the reasons and its `k` neighbours.
    A number gets its gap to the `actual` one, which for a member is its label by default.
    `heat_map` names a file for each region's share of the score, on the scan's grid.
    """
    from engine.cohort.prediction.evaluation_data import Goal
    from engine.cohort.prediction.scoring import scorer_for
    from engine.scans.write import check_volume_output

    require_some(k)
    cohort, goal = opened(cohort), Goal(target, positive, as_classes)
    # A bad target or output is refused before the scan is read.
    scorer, out = scorer_for(cohort, goal), Path(heat_map).expanduser() if heat_map else None
    if actual is not None and (scorer.labelled.target.classes or not math.isfinite(actual)):
        raise InputError(f"An actual value must be a number, and {target} a column of numbers.")
    if out:
        given = [Path(each) for each in (scan, mask) if isinstance(each, str | Path)]
        check_volume_output(out, inputs := [*cohort.inputs, *given])
    found, query = meet(cohort, scan, series, mask, subject, part_of(progress, 0, 0.7))
    result = _scored(scorer, found, query, actual, k, part_of(progress, 0.7, 1))
    warnings, located = [*found.warnings, *result.caveats], found.located
    if out and result.explanation:
        volume = located.volume()
        result.write_heat_map(out, volume, located.mask_labels(), [*inputs, *located.files])
    elif out:
        warnings.append(f"{out} was not written, because the score is withheld.")
    settings = settings_of(cohort.recipe, goal=goal, subject=subject, k=k, actual=actual)
    return replace(result, warnings=tuple(warnings), settings=settings)


def _scored(
    scorer: "Scorer",
    scan: ExaminedScan,
    query: Query,
    actual: float | None,
    k: int,
    progress: Progress,
) -> Score:
    from engine.cohort.prediction.evaluation_data import figures_of
    from engine.cohort.prediction.scoring_grounds import is_synthetic
    from engine.learn.calibration import Margin
    from engine.learn.explanation import explain, on_score_scale
    from engine.learn.statistics import with_interval
    from engine.learn.targets import as_number

    labelled, signature = scorer.labelled, scan.signature
    cohort, target, column = labelled.cohort, labelled.target, labelled.goal.column
    own = labelled.of_one_person(query.same_subject, query.distances)
    distances = query.distances[labelled.rows]
    value, ci95, scheme, r, guess = scorer.accuracy(progress)
    metric, subjects = "auc" if target.classes else "mae", len(np.unique(target.subjects))
    figure = with_interval(value, ci95, 2)
    if guess is not None:
        figure += f", against {guess:.3g} for guessing the mean"
    if r is not None:
        figure += f"; r = {r:.2f}"
    progress("Scoring", 0.9)
    training, trained = scorer.trained_without(own)
    doubts = scorer.training_range.doubts(signature.facts, distances, ~own)
    (terms,) = figures_of([signature.facts], labelled.term_names)
    raw = trained.model.outputs(distances[None, training], terms[None])
    (scores,), (intervals,) = trained.calibration.scores(raw), trained.calibration.intervals(raw)
    # Which class a withheld score is closest to must not show.
    output = len(scores) - 1 if doubts.reasons else int(scores.argmax())

    synthetic = any(is_synthetic(entry.facts) for entry in labelled.scans)
    caveats = [*scan.located.warnings, *query.warnings, *doubts.warnings, *labelled.warnings]
    if (own & ~query.same_subject[labelled.rows]).any():
        caveats.append("The cohort holds a near copy of this scan, which the score does not use.")
    if synthetic:
        caveats.append("The cohort holds synthetic scans.")
    if not doubts.reasons and target.classes and ci95[0] <= 0.5:
        caveats.append(
            f"In this cohort the classifier is not clearly better than chance at {column}, so the "
            "score says little."
        )
    among = np.isin(np.arange(len(cohort.scans)), labelled.rows[~own])
    result = Score(
        name=scan.located.name,
        column=column,
        classes=target.classes,
        resembles=target.output_classes[output] if target.classes else None,
        withheld=doubts.reasons,
        terms={name: signature.facts.figures.get(name) for name in labelled.term_names},
        part_name=cohort.method.part_name,
        places=cohort.method.places(signature.arrays),
        cohort_ids=tuple(labelled.scans[index].id for index in training),
        cohort_values=target.values[training],
        cohort_scores=trained.calibration.scores(trained.held_out)[:, output],
        accuracy=Accuracy(metric, value, ci95, scheme, subjects, r, guess),
        accuracy_sentence=f"Cross-validated {'AUC' if target.classes else 'mean absolute error'} "
        f"in the cohort’s {subjects} subjects: {figure}.",
        neighbours=tuple(neighbours(cohort, query, k, among, hub_factors(cohort))),
        left_out=tuple(labelled.scans[index].id for index in np.flatnonzero(own)),
        synthetic=synthetic,
        caveats=tuple(caveats),
        spec=cohort.recipe,
        arrays=signature.arrays,
    )
    if doubts.reasons:
        return result
    parts = cohort.method.parts(signature.features, cohort.stack.take(labelled.rows[training]))
    low, high = intervals[output].tolist()
    if actual is None and (member := scan.located.member):
        actual = as_number(member.labels.get(column))
    gap, predicted = None, float(scores[output])
    if actual is not None and isinstance(trained.calibration, Margin):
        trend = trained.calibration.trend
        corrected = float(trend.gaps(predicted, actual))
        gap = Gap(actual, predicted - actual, corrected, trend.gap_sd, trend.slope)
    outputs = [
        explain(trained.model, trained.reference, parts, terms, output=n, matched=labelled.has_bags)
        for n in range(len(scores))
    ]
    scaled = on_score_scale(outputs, trained.calibration.scores, output)
    aspect = ASPECTS.get(cohort.settings.kind, "")
    reasons = [
        *region_reasons(scaled, result.places, aspect, result.part_name),
        *figure_reasons(scaled, result.terms, trained.reference.terms.tolist()),
    ]
    return replace(
        result,
        gap=gap,
        typical_score=scaled.baseline,
        reasons=tuple(sorted(reasons, key=lambda reason: -abs(reason.adds))),
        score=predicted,
        interval=(low, high),
        figure=with_interval(scores[output], (low, high), 2),
        by_class=dict(zip(target.output_classes, scores.tolist(), strict=False)),
        explanation=outputs[output],
    )
