"""Rebuild the shipped lung vocabularies: python -m tests.benchmarks.lung_vocabulary"""

import json

import numpy as np

from engine.demo.emphysema import KINDS, Emphysema, plant_emphysema
from engine.lung.mask import lung_mask
from engine.lung.method import VOCABULARY_FILE, LungMethod
from engine.method import Settings, Stack
from tests.real_data import ROOT
from tests.real_lungs import PEOPLE, real_lung

CREDIT = (
    "Learnt from LIDC-IDRI, LCTSC and 4D-Lung (CC BY 3.0) and Lung-PET-CT-Dx and RIDER Lung CT "
    "(CC BY 4.0), all of The Cancer Imaging Archive; the default also with synthetic emphysema."
)
# These lungs are mostly healthy. Without disease the lowest bin would hold all of emphysema.
PLANTED_EXTENT = 0.2


def learn(preset, volumes):
    method = LungMethod(Settings("lung", preset), vocabulary={})
    samples = [method.sample(volume) for volume in volumes]
    for seed, volume in enumerate(volumes if preset == "default" else []):
        lungs = lung_mask(volume).labels
        disease = Emphysema(KINDS[seed % len(KINDS)], PLANTED_EXTENT)
        samples.append(method.sample(plant_emphysema(volume, lungs, disease, seed)[0], mask=lungs))
    edges = method.learn_vocabulary(samples)
    return {name: _rounded(values) for name, values in edges.items()}


def scale(preset, vocabulary, volumes):
    """Median dissimilarities: of a scan with itself under another seed, and between people."""
    methods = [LungMethod(Settings("lung", preset, seed), vocabulary) for seed in (0, 1)]
    stacks = [Stack.of([m.analyse(v).signature.features for v in volumes]) for m in methods]
    matrix = methods[0].dissimilarities(*stacks)[0]
    same = np.eye(len(volumes), dtype=bool)
    return _rounded([np.median(matrix[same]), np.median(matrix[~same])], digits=3)


def _rounded(values, digits=6):
    return np.vectorize(lambda value: float(f"{value:.{digits}g}"))(values)


def main():
    volumes = [real_lung(person) for person in PEOPLE]
    shipped = {"credit": CREDIT}
    for preset in ("paper", "default"):
        vocabulary = learn(preset, volumes)
        vocabulary["scale"] = scale(preset, vocabulary, volumes)
        shipped[preset] = {name: values.tolist() for name, values in vocabulary.items()}
        print(preset, "same scan, different people:", *vocabulary["scale"])
    (ROOT / "resources" / VOCABULARY_FILE).write_text(json.dumps(shipped) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
