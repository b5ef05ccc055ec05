"""Rebuilds resources/brain_norms.csv: healthy heads' volumes, as Kinscan itself measures them.

    python -m resources.recipes.brain_norms IXI/table.csv MORE/table.csv

Each table has the columns id, path, age and sex. Run this after any change to the extraction, the
atlas or the labelling, or centiles would compare two methods.
"""

import csv
import sys
from pathlib import Path

from engine.brain.align.normalisation import normalise
from engine.brain.measurements import measure
from engine.brain.segment.names import structures
from engine.brain.segment.norms import TABLE
from engine.brain.segment.structures import label_structures
from engine.files import write_csv
from engine.registration.atlases import voxel_counts
from engine.scans.read import read_scan

FIGURES = ("icv_ml", "outline_ml", "grey_white_ratio")


def measured(path: Path) -> list[float]:
    """One head's FIGURES, and then the mL of each structure."""
    volume = read_scan(path)
    found = normalise(volume)
    figures = measure(volume, found).figures
    labels, grid = label_structures(found.brain.posed(volume))
    counts = voxel_counts(labels)
    volumes_ml = [counts.get(label, 0) * grid.voxel_ml for label in structures()]
    return [round(value or 0, 3) for value in (*map(figures.get, FIGURES), *volumes_ml)]


if __name__ == "__main__":
    rows = []
    for table in map(Path, sys.argv[1:]):
        with table.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                person = row["id"], row["age"], int(row["sex"] == "M")
                rows.append([*person, *measured(table.parent / row["path"])])
    write_csv(TABLE, ["id", "age", "male", *FIGURES, *map(str, structures())], sorted(rows))
