"""A scan's score against a cohort's labels, with its interval, its grounds and its explanation."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.api.examining import ExaminedScan, ScanLike
from engine.api.queries.score_reasons import figure_reasons, region_reasons
from engine.api.queries.score_result import Accuracy, Gap, Score
from engine.api.queries.searching import (
    NEIGHBOURS,
    CohortLike,
    QueryLike,
    meet,
    opened,
    require_some,
)
from engine.api.result import settings_of
from engine.cohort.query import Query, hub_factors, neighbours
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.cohort.prediction.scoring import Scorer

# What the parts of each kind of scan describe.
ASPECTS = {"lung": "Texture", "brain": "Shape"}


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
    from engine.cohort.prediction.goal import Goal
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
    visitor = None if query.itself.any() else signature
    own = labelled.of_one_person(query.same_subject, query.distances, visitor)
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
    cohort_scores = trained.calibration.scores(trained.held_out)[:, output]
    if not doubts.reasons and target.classes and not np.ptp(cohort_scores):
        caveats.append(
            f"In this cohort the classifier is no better than chance at {column}, so every scan "
            "gets the same score."
        )
    elif not doubts.reasons and target.classes and ci95[0] <= 0.5:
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
        cohort_scores=cohort_scores,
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
