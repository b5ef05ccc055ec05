"""Whether disease counts for more than breath in the default dissimilarity.

    python -m tests.studies.breath_and_disease NORMAL... --diseased DISEASED...

The first normal lung is also compared with itself under a simulated shallow and deep breath.
"""

import sys
from pathlib import Path

import numpy as np

from engine.lung.measurement import measure_lungs
from engine.lung.method import LungMethod
from engine.method import Settings, Stack
from engine.scans.read import read_scan
from tests.support.lung_simulation import breathe

BREATHS = (0.8, 1.25)
METHOD = LungMethod(Settings("lung"))


def features(volume):
    return METHOD.describe(volume, measure_lungs(volume)).features


def print_table(normal, diseased, read=lambda path: read_scan(Path(path))):
    first = read(normal[0])
    lungs = measure_lungs(first).mask.labels
    bags = [features(read(name)) for name in (*normal, *diseased)]
    bags += [features(breathe(first, lungs, ratio)) for ratio in BREATHS]
    matrix, count = METHOD.dissimilarities(Stack.of(bags))[0], len(normal)
    rows = {"normal lungs": matrix[np.triu_indices(count, 1)]}
    rows |= {name: matrix[count + index, :count] for index, name in enumerate(diseased)}
    rows["another breath"] = matrix[-len(BREATHS) :, 0]
    print("| | Least | Median | Most |")
    for name, values in rows.items():
        print(
            "| {} | {:.0f} | {:.0f} | {:.0f} |".format(name, *np.percentile(values, (0, 50, 100)))
        )


if __name__ == "__main__":
    split = sys.argv.index("--diseased")
    print_table(sys.argv[1:split], sys.argv[split + 1 :])
