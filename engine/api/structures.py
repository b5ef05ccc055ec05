"""List the structures of an RTSTRUCT, a DICOM SEG or a .seg.nrrd, to choose a mask among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from engine.api.result import Result, Table
from engine.compute.progress import Progress, silent
from engine.scans.masks import structures_in
from engine.scans.masks import with_structures as with_structures
from engine.scans.structures.structure import obvious_structures


@dataclass(frozen=True, eq=False, kw_only=True)
class StructureList(Result):
    """The `names` of a file's structures. A plain label map has none."""

    names: tuple[str, ...]
    # The places, from 0, of those that are taken where no choice is made.
    obvious: tuple[int, ...]

    def json_fields(self) -> Mapping[str, object]:
        return {"names": self.names, "obvious": self.obvious}

    def rows(self) -> Table:
        rows = [(n + 1, name, n in self.obvious) for n, name in enumerate(self.names)]
        return Table(("number", "name", "obvious"), rows)


def structures(path: str | Path, progress: Progress = silent) -> StructureList:
    """List the structures of a mask's file, and say which of them are the lobes or lungs."""
    names = tuple(each.name for each in structures_in(Path(path).expanduser()) or ())
    return StructureList(names=names, obvious=tuple(obvious_structures(names)))
