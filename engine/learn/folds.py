"""Ways to split scans into training and test. No subject is ever on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.errors import CohortError
from engine.learn.targets import Indices, Target, codes

# Intervals stop narrowing at about this many fits.
MOST_FITS = 50
# A fit's time grows with the cube of the scans. Beyond this many, repeats are given up.
ALL_REPEATS_UP_TO_SCANS = 500
# Beyond this, one fit for every subject would take hours.
LEAVE_ONE_OUT_UP_TO_SUBJECTS = 600
# More folds train on more of the cohort, but a fold's AUC needs a few subjects of each class.
FEWEST_FOLDS, MOST_FOLDS, SUBJECTS_PER_CLASS_AND_FOLD = 5, 10, 2


@dataclass(frozen=True, eq=False)
class Fold:
    train: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class Scheme:
    """Folds, and how their results are combined."""

    # Completes "evaluated by ...".
    description: str
    folds: tuple[Fold, ...]
    # Whether a figure is the mean over folds. If not, each scan is tested once and all are pooled.
    resampled: bool = False
    # A code for each scan. If given, only scans with the same code are ranked against each other.
    strata: Indices | None = None

    @property
    def tested(self) -> Indices:
        """The scan behind each row of a method's outputs: the folds' test scans, end to end."""
        return np.concatenate([fold.test for fold in self.folds])

    @property
    def repeats(self) -> int:
        return int(np.bincount(self.tested).max())

    @property
    def batches(self) -> list[Indices]:
        """The rows of `tested` that give one figure together."""
        ends = np.cumsum([len(fold.test) for fold in self.folds])
        return np.split(np.arange(ends[-1]), ends[:-1] if self.resampled else 1)


def repeated_folds(target: Target, seed: int = 0, repeats: int | None = None) -> Scheme:
    """Folds of subjects, with the classes or the range of the number spread evenly over them."""
    fewest = min(target.subject_counts()) // (1 if target.classes else 2)
    count = int(np.clip(fewest // SUBJECTS_PER_CLASS_AND_FOLD, FEWEST_FOLDS, MOST_FOLDS))
    if repeats is None:
        fits = MOST_FITS * min(1, (ALL_REPEATS_UP_TO_SCANS / len(target)) ** 2)
        repeats = max(1, round(fits / count))
    random = np.random.default_rng(seed)
    dealt = [_deal(target, count, random) for _ in range(repeats)]
    folds = tuple(fold for places in dealt for fold in _folds_of(places))
    times = f", repeated {repeats} times" if repeats > 1 else ""
    return Scheme(f"stratified {count}-fold cross-validation by subject{times}", folds, True)


def leave_one_subject_out(target: Target, seed: int = 0) -> Scheme:
    owners = codes(target.subjects)
    if owners.max() < LEAVE_ONE_OUT_UP_TO_SUBJECTS:
        return Scheme("leaving one subject out", _folds_of(owners))
    once = repeated_folds(target, seed, repeats=1)
    reason = f"in place of leaving one out, as there are over {LEAVE_ONE_OUT_UP_TO_SUBJECTS}"
    return Scheme(f"{once.description} ({reason})", once.folds)


def leave_one_group_out(target: Target, groups: Sequence[str], name: str) -> Scheme:
    """Test on each group, after training on the subjects who have no scan in it."""
    places = codes(groups)
    if places.max() == 0:
        raise CohortError(
            f"Every scan has the same {name}, so none can be left out. Choose another."
        )
    folds = []
    for fold in _folds_of(places):
        train = np.flatnonzero(~np.isin(target.subjects, target.subjects[fold.test]))
        target.take(train).require_enough(f"Without {name} “{groups[fold.test[0]]}”, the cohort")
        folds.append(Fold(train, fold.test))
    # Each group is scored by another model, whose offset follows the classes that it trained on.
    mixed = any(len(np.unique(target.values[fold.test])) > 1 for fold in folds)
    strata = places if mixed and target.classes else None
    return Scheme(f"leaving one {name} out", tuple(folds), strata=strata)


def external_test(training_scans: int, all_scans: int) -> Scheme:
    """Train once on the first scans and test on the rest."""
    fold = Fold(np.arange(training_scans), np.arange(training_scans, all_scans))
    return Scheme("testing on an external cohort", (fold,))


def _folds_of(places: Indices) -> tuple[Fold, ...]:
    return tuple(
        Fold(np.flatnonzero(places != place), np.flatnonzero(places == place))
        for place in np.unique(places)
    )


def _deal(target: Target, count: int, random: np.random.Generator) -> Indices:
    """Each scan's fold."""
    owners = codes(target.subjects)
    order = random.permutation(owners.max() + 1)
    places = np.full(len(order), -1)
    if not target.classes:
        means = np.bincount(owners, target.values) / np.bincount(owners)
        ranked = order[np.argsort(means[order], kind="stable")]
        hands = [random.permutation(count) for _ in range(0, len(order), count)]
        places[ranked] = np.concatenate(hands)[: len(order)]
        return places[owners]
    # A subject may have scans of several classes, so the rarest class is spread first.
    has = np.zeros((len(order), len(target.classes)), np.int64)
    has[owners, target.values.astype(np.int64)] = 1
    held = np.zeros((count, len(target.classes)), np.int64)
    for label in np.argsort(has.sum(axis=0), kind="stable"):
        for subject in order[(has[order, label] == 1) & (places[order] < 0)]:
            places[subject] = np.lexsort((held.sum(axis=1), held[:, label]))[0]
            held[places[subject]] += has[subject]
    return places[owners]
