"""Named structures, and which of them a user means."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from engine.errors import ScanError
from engine.scans.volume import Grid

# What clinics and segmentation programs write, and the one word that stands for it here.
SYNONYMS = {
    "lung": "lungs pulmo pulmon pulmones poumon poumons lunge lungen polmone polmoni",
    "right": "r rt re rechts droit derecho destro dx",
    "left": "l lt li links gauche izquierdo sinistro sx",
    "upper": "superior",
    "middle": "mid",
    "lower": "inferior",
    "right upper": "rul",
    "right middle": "rml",
    "right lower": "rll",
    "left upper": "lul",
    "left lower": "lll",
    "": "of the lobe both total whole bilateral combined",
}
MEANINGS = {word: meaning for meaning, words in SYNONYMS.items() for word in words.split()}
LOBES = ("right upper", "right middle", "right lower", "left upper", "left lower")
# The sets that make a mask, the most telling first. Any further word, as in "Lungs-GTV", means
# that a structure is something else.
OBVIOUS = (LOBES, ("right lung", "left lung"), ("lung",), ("brain",))


@dataclass(frozen=True, eq=False)
class MaskStructure:
    """One named region. `voxels_on` gives it on a scan's grid, and only then is it decoded."""

    name: str
    voxels_on: Callable[[Grid], NDArray[np.bool_]]
    # The hash of its DICOM frame of reference, or empty if the file names none.
    frame_of_reference: str = ""


def obvious_structures(names: Sequence[str]) -> list[int]:
    """Return the places of the five lobes, or else of the lungs or the brain. Empty if unclear."""
    meanings = [_meaning(name) for name in names]
    for wanted in OBVIOUS:
        found = [[n for n, each in enumerate(meanings) if each == _meaning(one)] for one in wanted]
        if all(found):
            return [places[0] for places in found] if max(map(len, found)) == 1 else []
    return [0] if len(names) == 1 else []


def named_structures(names: Sequence[str], wanted: Sequence[str], file_name: str) -> list[int]:
    """Return the places of the `wanted` structures, each given by name or by its place from 1."""
    places = []
    for choice in wanted:
        found = [n for n, name in enumerate(names) if name.casefold() == choice.casefold()]
        found = found or [n for n in range(len(names)) if str(n + 1) == choice]
        if len(found) != 1:
            count = "more than one" if found else "no"
            raise unclear_choice(f"{file_name} has {count} structure {choice}.", names)
        places += found
    return list(dict.fromkeys(places))


def unclear_choice(cause: str, names: Sequence[str]) -> ScanError:
    """Return a refusal that lists the structures to choose from."""
    lines = [f"  {number}  {name}" for number, name in enumerate(names, 1)]
    message = "\n".join([f"{cause} Choose by name or number:", *lines])
    return ScanError(message, argument="structure")


def _meaning(name: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    meaning = {part for word in words for part in MEANINGS.get(word, word).split()}
    if "middle" in meaning and "left" not in meaning:
        meaning.add("right")
    is_lobe = bool(meaning & {"upper", "middle", "lower"})
    return meaning - {"lung"} if is_lobe else meaning
