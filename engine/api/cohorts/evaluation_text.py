"""An evaluation in words: a paragraph for the methods section of a paper."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from engine import __version__
from engine.cohort.prediction.evaluation_parts import PROTOCOL_TRAITS
from engine.learn.statistics import with_interval
from engine.methods import KIND_NAMES

if TYPE_CHECKING:
    from engine.api.cohorts.evaluation_result import Evaluation


def methods_paragraph(evaluation: "Evaluation") -> str:
    return " ".join([*_data(evaluation), *_analysis(evaluation), *findings(evaluation)])


def findings(evaluation: "Evaluation") -> Iterator[str]:
    """Yield the main results, a sentence each."""
    figure = "an AUC" if evaluation.classes else "a mean absolute error"
    yield f"The default classifier reached {figure} of {evaluation.default.estimate.describe()}."
    if guess := evaluation.mean_guess:
        yield f"Guessing the mean erred by {guess.describe()}."
    if (r := evaluation.correlation) and (trend := evaluation.trend):
        yield (
            f"Predictions and labels correlated with r = {with_interval(r.value, r.ci95, 2)}; "
            f"gaps were corrected for a slope of {trend.slope:.2f}."
        )
    for found in evaluation.operation:
        yield (
            f"For “{found.positive}”, sensitivity was {found.sensitivity.describe()} and "
            f"specificity {found.specificity.describe()}, with a Brier score of {found.brier:.3f} "
            f"and a calibration slope of {found.calibration_slope:.2f} "
            f"(intercept {found.calibration_intercept:.2f})."
        )
    if added := evaluation.added_value:
        yield (
            f"Adding the scan to {' and '.join(evaluation.covariates)} changed the "
            f"{'AUC' if evaluation.classes else 'error'} by {added.describe()}, "
            f"p = {added.p_value:.2g}."
        )
    if evaluation.within_protocol:
        yield f"Within protocol the AUC was {evaluation.within_protocol.describe()}."


def _data(evaluation: "Evaluation") -> Iterator[str]:
    settings = evaluation.cohort_settings
    origin = "synthetic " if evaluation.synthetic else ""
    yield (
        f"The data ({origin}{KIND_NAMES[settings.kind]}) were "
        f"analysed with Kinscan {__version__} ({settings.preset} preset, seed {settings.seed})."
    )
    yield f"In the cohort, {evaluation.counts.sentence}"
    if evaluation.test_counts:
        yield f"In the external cohort, {evaluation.test_counts.sentence}"
    yield f"The target was {evaluation.task}."


def _analysis(evaluation: "Evaluation") -> Iterator[str]:
    scheme = evaluation.scheme
    yield (
        f"The default classifier ({evaluation.default.label}) was fixed beforehand, and it and "
        f"{len(evaluation.results) - 1} other methods were evaluated by {scheme.description}"
        + (f" (seed {evaluation.seed})." if scheme.resampled else ".")
    )
    yield "Held-out subjects served neither as prototypes nor to choose any scale or parameter."
    if evaluation.classes and not scheme.resampled:
        yield "A subject’s scans of one class were averaged to one score."
    else:
        yield "Scans were weighted so that each subject counted once."
    if scheme.resampled:
        yield "Figures are means over the folds."
    if scheme.strata is not None:
        yield "Subjects were ranked within their own group."
    if evaluation.trend:
        yield (
            "A corrected gap is a prediction less the value, at the scan’s label, of a line fitted "
            "to the training cohort’s out-of-fold predictions."
        )
    if evaluation.operation:
        yield (
            "Scores were calibrated on the training cohort’s out-of-fold outputs at equal priors, "
            "and each subject was called by its highest score."
        )
    yield (
        f"Intervals (95%) and paired two-sided tests follow {evaluation.statistics}, without "
        "correction for multiple comparisons."
    )
    if evaluation.withheld:
        yield (
            f"Scans too unlike the rest to be scored singly ({evaluation.withheld}) were counted "
            "like any other."
        )
    for found in evaluation.confounders:
        if found.predicts_label:
            yield (
                f"The {PROTOCOL_TRAITS[found.trait]} alone predicted the target, with "
                f"{evaluation.metric.upper()} {found.estimate.describe()}."
            )
