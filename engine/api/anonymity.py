"""Keeping names off the page. Folders, files and so a cohort's ids are often named after people."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import InputError
from engine.scans.volume import BURNED_IN_TEXT

if TYPE_CHECKING:
    from engine.api.examining import LocatedScan

WITHHELD = "[name withheld]"
# A folder called "lung", "CT" or "12" is not what a warning means by that word.
PLAIN_WORD = re.compile(r"[a-z]+|\d{1,4}|.{1,3}")


def without_names(sentences: Iterable[str], scans: Iterable["LocatedScan"]) -> list[str]:
    """Return the sentences without the scans' ids and the names of their files and folders."""
    names: set[str] = set()
    for scan in scans:
        paths = scan.files
        if scan.member:
            paths += [Path(scan.member.path), Path(scan.member.mask)]
            names.add(scan.member.id)
        if scan.series:
            names.update(file.name for file in scan.series.reader.sources)
        names.update(part for path in paths for part in path.absolute().parts)
    return [renamed(sentence, dict.fromkeys(names, WITHHELD)) for sentence in sentences]


def renamed(text: str, aliases: Mapping[str, str]) -> str:
    """Replace each name in a text by its alias, unless the name is also a plain word."""
    found = [name for name in aliases if name and name in text and not PLAIN_WORD.fullmatch(name)]
    if not found:
        return text
    names = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)({names})(?!\w)", lambda name: aliases[name[0]], text)


def refuse_burned_in_text(is_marked: bool) -> None:
    """Refuse a picture of a scan that `is_marked` as having text in its pixels."""
    if is_marked:
        raise InputError(
            f"{BURNED_IN_TEXT} Look at its slices, and ask for an identified export to go on.",
            argument="identified",
        )
