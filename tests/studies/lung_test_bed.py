"""The ablation behind the default lung preset: python -m tests.studies.lung_test_bed

Every score comes from the default classifier, trained on the other six lungs in the standard
kernel. With seven people these are semi-synthetic sanity checks, not clinical results.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from engine.learn.explanation import Reference, explain
from engine.learn.ridge import fit_ridge
from engine.learn.targets import make_target
from engine.lung.measurement import measure_lungs
from engine.lung.method import SCALES, LungMethod
from engine.lung.texture.heat_map import paint_shares
from engine.lung.texture.presets import DEFAULT, PAPER
from engine.method import Settings, Stack
from tests.benchmarks.lung_cases import cases
from tests.support.lung_simulation import cut_out
from tests.support.real_lungs import PEOPLE, real_lung, two_kernels

DENSITOMETRY = {
    "PD15": ("pd15", -1),
    "RA950": ("ra950", 1),
    "RA950, normalised": ("ra950_normalised", 1),
}
WITHOUT_CONTRAST = tuple(each for each in DEFAULT.filters if each.kind != "contrast")
RECIPES = {
    "paper preset": PAPER,
    "default": DEFAULT,
    "no normalisation": replace(
        DEFAULT, normalise=False, terms=("pd15", "ra950", *DEFAULT.terms[2:])
    ),
    "no local contrast": replace(DEFAULT, filters=WITHOUT_CONTRAST, terms=DEFAULT.terms[:3]),
    "only density and contrast": replace(DEFAULT, filters=DEFAULT.filters[:2]),
    "plain histograms": replace(DEFAULT, cumulative=False),
    "one candidate per ROI": replace(DEFAULT, candidates=1),
    "no whole-lung terms": replace(DEFAULT, terms=()),
}
# An ROI counts as planted if lesions fill this share of its lung.
PLANTED_SHARE = 0.05
CROPS = (np.s_[:, :, :], np.s_[1:, 3:, 2:-3], np.s_[:-2, 5:-1, 5:], np.s_[2:-1, :-4, 1:])


def method_for(recipe, seed=0):
    settings = Settings("lung", "default" if recipe.grid_mm else "paper", seed)
    shipped = LungMethod(settings)
    kept = [shipped.recipe.filters.index(each) for each in recipe.filters]
    edges = {name: rows[kept] for name, rows in shipped.vocabulary.items() if name not in SCALES}
    return LungMethod(
        settings, edges, vars(recipe) | {"filters": [vars(f) for f in recipe.filters]}
    )


def signatures(volume, lungs, seed=0):
    """Every recipe's signature. Recipes that differ only in their terms share one."""
    plain = {name: replace(r, terms=()) for name, r in RECIPES.items()}
    made = {r: method_for(r, seed).describe(volume, lungs) for r in set(plain.values())}
    return {name: made[recipe] for name, recipe in plain.items()}


@dataclass
class Bed:
    """The analysed cases of one form, as columns."""

    people: np.ndarray
    series: np.ndarray
    extents: np.ndarray
    signatures: list
    # For the mild scans in the standard kernel: the lung mask and the lesions.
    truths: dict

    @classmethod
    def of(cls, form):
        rows, made, truths = [], [], {}
        for index, case in enumerate(cases(form)):
            lungs = measure_lungs(case.volume)
            rows.append((case.person, case.series, case.extent))
            made.append(signatures(case.volume, lungs))
            if case.extent and case.series == "standard":
                truths[index] = replace(case.volume, voxels=lungs.mask.labels), case.lesions
        return cls(*map(np.array, zip(*rows, strict=True)), made, truths)

    def figures(self, recipe, names):
        return np.array([[s[recipe].facts.figures[n] for n in names] for s in self.signatures])

    def held_out(self, name, training_series=("standard",)):
        """Each scan's score, and each mild scan's ROI shares, with its lung left out."""
        if name in DENSITOMETRY:
            figure, sign = DENSITOMETRY[name]
            return sign * self.figures("default", [figure])[:, 0], {}
        method, stack = (
            method_for(RECIPES[name]),
            Stack.of([s[name].features for s in self.signatures]),
        )
        known, terms = (
            np.flatnonzero(np.isin(self.series, training_series)),
            self.figures(name, method.terms),
        )
        matrix = method.dissimilarities(stack, stack.take(known), measures=["assignment"])[0]
        scores, shares = np.empty(len(stack)), {}
        for person in PEOPLE:
            others, own = self.people[known] != person, self.people == person
            training = known[others]
            target = make_target(
                [int(e > 0) for e in self.extents[training]], self.people[training]
            )
            among = matrix[training][:, others]
            model = fit_ridge(among, target, terms[training]).model
            reference = Reference.of(among, terms[training], target)
            scores[own] = model.outputs(matrix[own][:, others], terms[own])[:, 0]
            for scan in self.truths if name == "default" else ():
                if own[scan]:
                    parts = method.parts(stack[scan], stack.take(training))
                    shares[scan] = explain(model, reference, parts, terms[scan]).shares
        return scores, shares

    def auc(self, scores, series, people=PEOPLE):
        chosen = (self.series == series) & np.isin(self.people, people)
        return roc_auc_score(self.extents[chosen] > 0, scores[chosen])

    def localisation(self, scan, shares):
        """AUCs of the shares for planted ROIs (NaN if none), and of the map for lesion voxels."""
        (mask, lesions), arrays = self.truths[scan], self.signatures[scan]["default"].arrays
        lung, half = mask.voxels > 0, arrays["roi_size_mm"] / mask.grid.spacing_mm / 2
        planted = []
        for centre in mask.grid.patient_mm_to_index(arrays["roi_centres_mm"]):
            box = tuple(map(slice, *np.ceil([centre - half, centre + half]).clip(0).astype(int)))
            planted.append(lesions[box][lung[box]].mean() >= PLANTED_SHARE)
        heat = paint_shares(shares, arrays, mask).voxels
        by_roi = roc_auc_score(planted, shares) if any(planted) else np.nan
        return by_roi, roc_auc_score(lesions[lung][::7], heat[lung][::7])


def real_matrices():
    """Recipe -> [run, run, scan, scan] on the people and, last, the sharp twin of petctdx-a0001.

    Each run has another seed and other voxels cropped from the edges.
    """
    runs = [[] for _ in CROPS]
    for volume in [*map(real_lung, PEOPLE), two_kernels()[1]]:
        for seed, (z, y, x) in enumerate(CROPS):
            cut = cut_out(volume, (z if volume.sampling == "contiguous" else slice(None), y, x))
            runs[seed].append(signatures(cut, measure_lungs(cut), seed))
    matrices = {}
    for name, recipe in RECIPES.items():
        stack = Stack.of([made[name].features for run in runs for made in run])
        matrix = method_for(recipe).dissimilarities(stack)[0]
        matrices[name] = matrix.reshape(len(runs), -1, len(runs), len(runs[0])).swapaxes(1, 2)
    return matrices


def steadiness(matrices):
    """Two table cells: the two kernels against people, and the change with seed and crop."""
    twin, runs = PEOPLE.index("petctdx-a0001"), range(len(CROPS))
    people = np.median(matrices[0, 0][np.triu_indices(len(PEOPLE), 1)])
    pairs = [matrices[run, run][np.triu_indices(len(PEOPLE) + 1, 1)] for run in runs]
    changes = 100 * np.abs([later / first - 1 for first, later in combinations(pairs, 2)])
    kernels = matrices[0, 1, twin, -1] / people
    return [f"{kernels:.2f}", f"{np.median(changes):.1f}% / {changes.max():.1f}%"]


def print_row(*cells):
    print(
        "|", " | ".join(f"{c:.2f}" if isinstance(c, float) else c for c in cells), "|", flush=True
    )


def main():
    real = real_matrices()
    volumes, slices = Bed.of("volume"), Bed.of("slice")
    print_row(
        "", "mild", "by lung", "other kernel", "single slices", "two kernels", "seed and crop"
    )
    for name in (*DENSITOMETRY, *RECIPES):
        scores, flat = (bed.held_out(name)[0] for bed in (volumes, slices))
        print_row(
            name,
            volumes.auc(scores, "standard"),
            " ".join(f"{volumes.auc(scores, 'standard', [person]):.2f}" for person in PEOPLE),
            volumes.auc(scores, "lung"),
            slices.auc(flat, "lung"),
            *(steadiness(real[name]) if name in real else ["", ""]),
        )
    for form, bed in (("volumes", volumes), ("single slices", slices)):
        scores, shares = bed.held_out("default", ("standard", "graded"))
        print(f"\nThe default on {form}, trained on mild to severe disease")
        print_row("held-out lung", "Spearman with extent", "AUC of ROI shares", "AUC of heat map")
        for person in PEOPLE:
            graded = (bed.people == person) & (bed.series == "graded")
            found = [bed.localisation(s, shares[s]) for s in shares if bed.people[s] == person]
            rho = spearmanr(scores[graded], bed.extents[graded]).statistic
            print_row(person, rho, *np.nanmean(found, axis=0))


if __name__ == "__main__":
    main()
