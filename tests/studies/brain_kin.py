"""Whom a search finds, by age: python -m tests.studies.brain_kin COHORT"""

import sys

import numpy as np

from engine.api.queries.searching import opened, search

OLD_ABOVE = 65


def main(folder):
    cohort = opened(folder)
    ids, ages = [scan.id for scan in cohort.scans], np.array(cohort.labels("age"), float)
    for name, plain in (("By dissimilarity alone", True), ("As searched", False)):
        lists = (search(cohort, scan, plain=plain).neighbours for scan in ids)
        nearest = np.array([[ids.index(near.id) for near in found] for found in lists])
        print(
            f"{name}: neighbours of the {(ages > OLD_ABOVE).sum()} people over {OLD_ABOVE} average "
            f"{ages[nearest][ages > OLD_ABOVE].mean():.1f} years; neighbours' mean age is "
            f"{abs(ages[nearest].mean(axis=1) - ages).mean():.1f} years off; the most frequent "
            f"neighbour is in {np.bincount(nearest.ravel()).max()} of {len(ids)} lists"
        )


if __name__ == "__main__":
    main(sys.argv[1])
