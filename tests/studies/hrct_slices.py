"""Emphysema on single noisy HRCT slices: python -m tests.studies.hrct_slices [SCAN...]

Semi-synthetic: see tests/support/hrct_slices.py. Give thin-slice CTs of lungs without emphysema,
one for each person. The classifier is the default one, with each person left out in turn.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from engine.learn.ridge import fit_ridge
from engine.learn.targets import make_target
from engine.lung.measurement import measure_lungs
from engine.lung.method import DISEASE_SIGNS, LungMethod
from engine.method import Settings, Stack
from engine.scans.read import read_scan
from tests.support.hrct_slices import hrct_slices

SLICES_PER_LUNG = 22
METHOD = LungMethod(Settings("lung"))


def slices_of(paths):
    for seed, path in enumerate(paths):
        volume = read_scan(Path(path))
        lungs = measure_lungs(volume)
        is_sharp = lungs.facts.traits["noise_hu"] > 40
        labels = lungs.mask.labels
        yield from hrct_slices(path, volume, labels, SLICES_PER_LUNG, is_sharp=is_sharp, seed=seed)


def held_out_scores(signatures, diseased, people, terms):
    matrix = METHOD.dissimilarities(Stack.of([each.features for each in signatures]))[0]
    values = np.array([[each.facts.figures[n] for n in terms] for each in signatures], float)
    scores = np.empty(len(people))
    for person in set(people):
        own, others = people == person, people != person
        target = make_target(diseased[others].astype(int).tolist(), people[others])
        model = fit_ridge(matrix[others][:, others], target, values[others]).model
        scores[own] = model.outputs(matrix[own][:, others], values[own])[:, 0]
    return scores


def print_table(slices, signatures):
    severity, people = (np.array([getattr(s, n) for s in slices]) for n in ("severity", "person"))
    columns = {
        name: sign * np.array([each.facts.figures[name] for each in signatures], float)
        for name, sign in DISEASE_SIGNS.items()
        if name != "ra950"  # which the offset makes 0 throughout
    }
    columns["default classifier"] = held_out_scores(signatures, severity > 0, people, METHOD.terms)
    print(f"{len(slices)} slices, {np.isnan(columns['pd15']).sum()} withheld")
    print("| | AUC | Spearman | Median of the most severe |")
    for name, values in columns.items():
        known = np.isfinite(values)
        auc = roc_auc_score(severity[known] > 0, values[known])
        rho = spearmanr(values[known], severity[known]).statistic
        print(f"| {name} | {auc:.3f} | {rho:.2f} | {np.nanmedian(values[severity == 5]):.1f} |")


if __name__ == "__main__":
    made = list(slices_of(sys.argv[1:]))
    print_table(made, [METHOD.analyse(each.volume).signature for each in made])
