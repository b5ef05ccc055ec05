"""Rebuild the shipped lung vocabularies: python -m tests.benchmarks.lung_vocabulary"""

import json

import numpy as np

from engine.lung.method import VOCABULARY_FILE, LungMethod
from engine.method import Settings, Stack
from tests.support.real_data import ROOT
from tests.support.real_lungs import PEOPLE, real_lung

CREDIT = (
    "Learnt from LIDC-IDRI, LCTSC and 4D-Lung (CC BY 3.0) and from Lung-PET-CT-Dx and "
    "RIDER Lung CT (CC BY 4.0), all of The Cancer Imaging Archive."
)


def learn(preset, volumes):
    method = LungMethod(Settings("lung", preset), vocabulary={})
    edges = method.learn_vocabulary([method.sample(volume) for volume in volumes])
    return {name: _rounded(values) for name, values in edges.items()}


def scale(preset, vocabulary, volumes):
    """Median dissimilarities: of a scan with itself under another seed, and between people."""
    if preset == "paper":
        volumes = [volume for volume in volumes if volume.sampling == "contiguous"]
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
