"""Reading a report back, and the small scans and cohorts that reports are tested on."""

import json
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from pypdf import PdfReader

from engine.cohort.records import Entry
from engine.method import Settings
from engine.methods import make_method
from engine.scans.read import find_series, fingerprint, read_series
from engine.scans.volume import Grid
from engine.scans.write import write_volume
from tests.support.chest_phantom import X, Y, Z, painted, plain_chest
from tests.support.planted_cohorts import stored


@dataclass
class Pdf:
    reader: PdfReader

    @classmethod
    def at(cls, path):
        return cls(PdfReader(path))

    @cached_property
    def pages(self):
        """Each page's text, on one line."""
        return [" ".join(page.extract_text().split()) for page in self.reader.pages]

    @property
    def text(self):
        return " ".join(self.pages)

    @property
    def pictures(self):
        """[row, column, RGB], in the order and the way up in which they are drawn."""
        found = []
        for page in self.reader.pages:
            for arguments, operator in page.get_contents().operations:
                if operator == b"q":
                    signs = np.ones(2, int)
                elif operator == b"cm":
                    signs *= np.sign([arguments[3], arguments[0]]).astype(int)
                elif operator == b"Do" and arguments[0].startswith("/I"):
                    pixels = np.asarray(page.images[arguments[0]].image.convert("RGB"), int)
                    found.append(pixels[:: signs[0], :: signs[1]])
        return found

    @property
    def everything(self):
        """Text, metadata and every object with its stream unpacked, in lower case."""
        parts = [self.text, "".join(self.text.split()), json.dumps(dict(self.reader.metadata))]
        for number in range(1, self.reader.trailer["/Size"]):
            item = self.reader.get_object(number)
            parts.append(str(item))
            if hasattr(item, "get_data"):
                parts.append(item.get_data().replace(b"\0", b"").decode("latin-1"))
        return " ".join(parts).lower()


chest = cache(plain_chest)


def ball(z_mm, y_mm, x_mm, radius_mm):
    return (Z - z_mm) ** 2 + (Y - y_mm) ** 2 + (X - x_mm) ** 2 < radius_mm**2


def one_slice(index):
    """Odd ones have a hole, in the patient's left lung."""
    volume, _ = chest()
    if index % 2:
        volume = painted(volume, ball(-25, 0, 70, 14 + index), -990)
    noise = np.random.default_rng(index).integers(-6, 7, volume.voxels.shape[1:], np.int16)
    voxels = volume.voxels[23:24] + noise
    grid = Grid.upright(voxels.shape, volume.grid.spacing_mm)
    return replace(volume, voxels=voxels, grid=grid, sampling="single")


def saved(path, volume):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_volume(path, volume.voxels, volume)
    return path


def cohort_of(folder, paths, labels, kind="lung"):
    """Each scan's id is its file's name, and its labels are `labels(index)`."""
    method, scans = make_method(Settings(kind)), []
    for index, path in enumerate(paths):
        series = find_series(path)
        entry = Entry(
            path.name.partition(".")[0],
            str(path),
            series.id,
            fingerprint=fingerprint(series),
            labels=labels(index),
        )
        scans.append((entry, method.analyse(read_series(series)).signature))
    return stored(folder, scans, kind=kind).folder


def relabelled(folder, cohort, labels=None, **changes):
    """A copy of an open cohort, with other labels or other fields in its entries."""
    scans = [
        (replace(e, labels=labels(at) if labels else e.labels, **changes), cohort.signature(e))
        for at, e in enumerate(cohort.scans)
    ]
    return stored(folder, scans, kind=cohort.settings.kind).folder
