"""A scan's score against a cohort's labels, with its interval, its grounds and its explanation."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from engine.cohort.index import checksum
from engine.cohort.prediction.evaluation import algebra_threads
from engine.cohort.prediction.evaluation_data import Goal, Labelled, figures_of
from engine.cohort.prediction.evaluation_design import EvaluationSplit, Question
from engine.cohort.prediction.evaluation_rows import default_outputs
from engine.cohort.prediction.scoring_grounds import TrainingRange, is_synthetic
from engine.cohort.query import Neighbour, Query, neighbours, read_query
from engine.cohort.store import Cohort
from engine.compute.progress import Progress, silent
from engine.errors import CohortError, InputError
from engine.files import cache_dir, whole_file
from engine.learn.explanation import Explanation, explain
from engine.learn.model import Vector
from engine.learn.statistics import accuracy
from engine.learn.targets import MIN_SUBJECTS_PER_CLASS, Indices, Mask
from engine.learn.trained import Trained, train
from engine.scans.read import read_labels
from engine.scans.write import write_volume

NEIGHBOURS = 5
# The part of the colour scale that even a typical scan's heat map uses.
FAINTEST_HEAT = 0.2
# Regions that move the output by less than this part of a telling change explain nothing.
NEGLIGIBLE_SHARES = 0.01
# In a cohort so large that a fit takes seconds, a scan of its own is scored by a model that leaves
# out a whole share of the subjects, and that model serves all of them.
SHARED_MODELS_FROM_SCANS = 800
SHARED_MODELS = 10
# From this size, cross-validation would add half a second or more to every command.
ACCURACY_KEPT_FROM_SCANS = 200


@dataclass(frozen=True)
class Accuracy:
    """The default classifier's cross-validated figure, as `evaluate` reports it."""

    metric: str
    value: float
    ci95: tuple[float, float]
    scheme: str
    subjects: int


@dataclass(frozen=True, eq=False)
class Score:
    name: str
    column: str
    # Empty for a number. The first is the reference class.
    classes: tuple[str, ...]
    # The class that the score is a resemblance to: the positive one, or of several the closest.
    resembles: str | None
    # These three are None, and `by_class` is empty, if the score is withheld for these reasons.
    score: float | None
    interval: tuple[float, float] | None
    explanation: Explanation | None
    by_class: dict[str, float]
    withheld: tuple[str, ...]
    # The names of `explanation.terms`, with the scan's own figures.
    terms: dict[str, float | None]
    # The training scans, each with its number or index into `classes`, and its out-of-fold score.
    cohort_ids: tuple[str, ...]
    cohort_values: Vector
    cohort_scores: Vector
    accuracy: Accuracy
    # The nearest labelled scans of other subjects.
    neighbours: tuple[Neighbour, ...]
    # Labelled scans of the same subject, which the model did not train on.
    left_out: tuple[str, ...]
    synthetic: bool
    warnings: tuple[str, ...]

    @property
    def heat_reach(self) -> float | None:
        """Where a heat map's scale ends, as a multiple of its peak. None if it explains nothing.

        Only a scan that departs from the typical gets full colour, or chance would look like
        disease.
        """
        # Half way to the other class, or one standard deviation of the cohort's numbers.
        telling, parts = 0.5 if self.classes else float(self.cohort_values.std()), self.explanation
        if parts is None or abs(parts.shares).sum() < NEGLIGIBLE_SHARES * telling:
            return None
        return 1 / min(max(abs(parts.raw - parts.baseline) / telling, FAINTEST_HEAT), 1)

    @property
    def class_name(self) -> str:
        """With its column, since a class such as 1 or yes says nothing alone."""
        return f"“{self.column} = {self.resembles}”"

    @property
    def meaning(self) -> str:
        """What the number is, for a caption."""
        if not self.classes:
            return f"Predicted {self.column}, with a 95% prediction interval."
        return (
            f"Resemblance to this cohort’s class {self.class_name}, from 0 to 1, with a 95% "
            "interval. It is not a risk or a diagnosis."
        )


def score_scan(
    cohort: Cohort, query: Query, goal: Goal, progress: Progress = silent, *, k: int = NEIGHBOURS
) -> Score:
    """The first call for a cohort and goal cross-validates. Later ones reuse its models."""
    return _scorer(cohort, goal).score(query, k, progress)


def write_heat_map(
    cohort: Cohort,
    query: Query,
    explanation: Explanation,
    mask: Path | None,
    out: Path,
    inputs: list[Path],
) -> None:
    """The shares on the scan's own grid. `mask` is the one that the query was given, if any."""
    volume, arrays = read_query(query), query.signature.arrays
    if mask is None and query.entry and query.entry.mask:
        mask = Path(query.entry.mask)
    labels = read_labels(mask, volume.grid) if mask else None
    heat = cohort.method.heat_map(explanation.shares, arrays, volume, labels)
    write_volume(out, heat, volume, [*inputs, *filter(None, [query.path])])


@lru_cache(maxsize=2)
def _scorer(cohort: Cohort, goal: Goal) -> "_Scorer":
    return _Scorer(Labelled.of(cohort, goal))


class _Scorer:
    def __init__(self, labelled: Labelled) -> None:
        self._labelled = labelled
        self._accuracy: Accuracy | None = None
        self._trained = lru_cache(maxsize=64)(self._train)

    def score(self, query: Query, k: int, progress: Progress) -> Score:
        labelled, facts = self._labelled, query.signature.facts
        cohort, target = labelled.cohort, labelled.target
        own = query.same_subject[labelled.rows]
        with algebra_threads(len(target)):
            self._accuracy = self._accuracy or _cross_validated(labelled, progress)
            progress("Scoring", 0.9)
            training, trained = self._trained(self._left_out(own))
        doubts = self._grounds.doubts(facts, query.distances[labelled.rows], ~own)
        (terms,) = figures_of([facts], labelled.term_names)
        raw = trained.model.outputs(query.distances[None, labelled.rows[training]], terms[None])
        (scores,), (intervals,) = (
            trained.calibration.scores(raw),
            trained.calibration.intervals(raw),
        )
        output, given = int(scores.argmax()), not doubts.reasons
        explanation = None
        if given:
            others = cohort.stack.take(labelled.rows[training])
            parts = cohort.method.parts(query.signature.features, others)
            explanation = explain(
                trained.model,
                trained.reference,
                parts,
                terms,
                output=output,
                matched=labelled.has_bags,
            )
        elif len(scores) > 1:
            output = len(scores) - 1
        among = np.isin(np.arange(len(cohort.scans)), labelled.rows[~own])
        synthetic = any(is_synthetic(scan.facts) for scan in labelled.scans)
        warnings = [*facts.warnings, *query.warnings, *doubts.warnings, *labelled.warnings]
        if synthetic:
            warnings.append("The cohort holds synthetic scans.")
        if given and target.classes and self._accuracy.ci95[0] <= 0.5:
            warnings.append(
                f"In this cohort the classifier is not clearly better than chance at "
                f"{labelled.goal.column}, so the score says little."
            )
        return Score(
            name=query.name,
            column=labelled.goal.column,
            classes=target.classes,
            resembles=target.output_classes[output] if target.classes else None,
            score=float(scores[output]) if given else None,
            interval=(float(intervals[output, 0]), float(intervals[output, 1])) if given else None,
            explanation=explanation,
            by_class=dict(zip(target.output_classes, scores.tolist(), strict=False))
            if given
            else {},
            withheld=doubts.reasons,
            terms={name: facts.figures.get(name) for name in labelled.term_names},
            cohort_ids=tuple(labelled.scans[index].id for index in training),
            cohort_values=target.values[training],
            cohort_scores=trained.calibration.scores(trained.held_out)[:, output],
            accuracy=self._accuracy,
            neighbours=tuple(neighbours(cohort, query, k, among=among)),
            left_out=tuple(labelled.scans[index].id for index in np.flatnonzero(own)),
            synthetic=synthetic,
            warnings=tuple(warnings),
        )

    @cached_property
    def _grounds(self) -> TrainingRange:
        return TrainingRange.of(self._labelled)

    def _left_out(self, own: Mask) -> tuple[int, ...]:
        target = self._labelled.target
        subjects = np.unique(target.subjects[own])
        if (
            len(target) >= SHARED_MODELS_FROM_SCANS
            and min(target.subject_counts()) > 5 * SHARED_MODELS
        ):
            shares = target.subjects % SHARED_MODELS
            subjects = np.unique(target.subjects[np.isin(shares, subjects % SHARED_MODELS)])
        return tuple(subjects.tolist())

    def _train(self, left_out: tuple[int, ...]) -> tuple[Indices, Trained]:
        """Model and calibration alike know nothing of the subjects left out."""
        labelled = self._labelled
        training = np.flatnonzero(~np.isin(labelled.target.subjects, left_out))
        target = labelled.target.take(training)
        if min(target.subject_counts()) < MIN_SUBJECTS_PER_CLASS - 1:
            raise CohortError(
                "Without this scan’s subject, too few labelled subjects remain to score it. "
                "Check --subject, or add more scans."
            )
        matrix, seed = labelled.matrix()[np.ix_(training, training)], labelled.cohort.settings.seed
        return training, train(
            matrix, labelled.terms[training], target, svm=labelled.uses_svm, seed=seed
        )


def _cross_validated(labelled: Labelled, progress: Progress) -> Accuracy:
    design = EvaluationSplit.of(labelled, Question(labelled.goal))
    matrix, target, scheme = labelled.matrix(progress=progress), design.target, design.scheme

    def figures() -> list[float]:
        estimate = accuracy(
            default_outputs(design, matrix, labelled.terms, progress), target, scheme
        )
        assert estimate is not None
        return [estimate.value, *estimate.ci95]

    inputs = (matrix, labelled.terms, target.values, target.subjects, scheme.tested)
    if len(target) < ACCURACY_KEPT_FROM_SCANS:
        value, low, high = figures()
    else:
        hashes = [checksum(array.tobytes()) for array in inputs]
        value, low, high = _kept(repr((labelled.default_name, target.classes, hashes)), figures)
    metric, subjects = "auc" if target.classes else "mae", len(np.unique(target.subjects))
    return Accuracy(metric, value, (low, high), scheme.description, subjects)


def _kept(key: str, compute: Callable[[], list[float]]) -> list[float]:
    """Numbers from the cache, under a hash of all that they rest on."""
    path = cache_dir("accuracy") / f"{checksum(key.encode())}.json"
    with suppress(OSError, ValueError):
        return list(json.loads(path.read_bytes()))
    numbers = compute()
    with suppress(InputError), whole_file(path) as draft:
        draft.write_text(json.dumps(numbers))
    return numbers
