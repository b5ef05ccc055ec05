"""Whether the way the scans were made gives the label away."""

from collections.abc import Iterator

import numpy as np

from engine.cohort.prediction.evaluation_design import EvaluationSplit
from engine.cohort.prediction.evaluation_parts import PROTOCOL_TRAITS, Confounder
from engine.learn.folds import repeated_folds
from engine.learn.plain import category_outputs
from engine.learn.statistics import Estimate, accuracy
from engine.learn.targets import MIN_SUBJECTS_PER_CLASS, Indices, codes
from engine.method import Matrix


def check_protocol(
    design: EvaluationSplit, outputs: Matrix
) -> tuple[tuple[Confounder, ...], Estimate | None, list[str]]:
    """Each varying trait's accuracy alone, the AUC of `outputs` within protocol, and warnings."""
    levels = {trait: _levels(design, trait) for trait in PROTOCOL_TRAITS}
    protocols = codes(list(zip(*levels.values(), strict=True)))
    within = None
    if _can_rank_within(design, protocols):
        within = accuracy(outputs, design.target, design.scheme, protocols)
    confounders = tuple(_confounders(design, levels))
    warnings = [_warning(found, design, within) for found in confounders if found.predicts_label]
    return confounders, within, warnings


def _can_rank_within(design: EvaluationSplit, protocols: Indices) -> bool:
    """Whether there are several protocols, and enough subjects outside each one's main class."""
    tested = np.unique(design.scheme.tested)
    groups = [tested[protocols[tested] == code] for code in np.unique(protocols[tested])]
    counts = [design.target.take(scans).subject_counts() for scans in groups]
    return (
        len(groups) > 1 and sum(sum(each) - max(each) for each in counts) >= MIN_SUBJECTS_PER_CLASS
    )


def _confounders(design: EvaluationSplit, levels: dict[str, Indices]) -> Iterator[Confounder]:
    """Try each trait that varies as the only predictor of the label.

    The folds are always random: a site or cohort that is left out whole takes its scanner along.
    """
    cohorts = np.split(np.arange(len(design.target)), [len(design.labelled.rows)])
    for external, scans in enumerate(cohorts):
        varying = {
            trait: found[scans] for trait, found in levels.items() if len(set(found[scans])) > 1
        }
        if not varying:
            continue
        target = design.target.take(scans)
        scheme = repeated_folds(target, design.seed)
        blind = accuracy(category_outputs(np.zeros_like(scans), target, scheme), target, scheme)
        for trait, found in varying.items():
            alone = accuracy(category_outputs(found, target, scheme), target, scheme)
            if alone and blind:
                predicts = alone.ci95[0] > 0.5 if target.classes else (alone - blind).ci95[1] < 0
                yield Confounder(trait, bool(external), alone, predicts)


def _levels(design: EvaluationSplit, trait: str) -> Indices:
    """Number a trait's values. Unknown is one too, since an empty tag can give a site away."""
    found = (scan.facts.traits.get(trait) for scan in design.scans)
    return codes([round(value, 1) if isinstance(value, float) else value for value in found])


def _warning(confounder: Confounder, design: EvaluationSplit, within: Estimate | None) -> str:
    metric = "AUC" if design.target.classes else "mean error"
    where = " in the test cohort" if confounder.in_test_cohort else ""
    sentence = (
        f"The {PROTOCOL_TRAITS[confounder.trait]} alone predicts {design.labelled.goal.column}"
        f"{where} ({metric} {confounder.estimate.value:.2f}), so the results may reflect the "
        "protocol rather than the patient."
    )
    if within:
        return f"{sentence} Within protocol the AUC is {within.describe(2)}."
    if design.target.classes and confounder.in_test_cohort == bool(design.external):
        return f"{sentence} Too few scans of different classes share a protocol to tell."
    return sentence
