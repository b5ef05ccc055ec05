"""Keeping names off the page. Folders, files and so a cohort's ids are often named after people."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from engine.api.examining import LocatedScan
from engine.api.scoring import Score
from engine.cohort.columns import plain_columns
from engine.cohort.store import Cohort
from engine.learn.targets import MIN_SUBJECTS, as_number

WITHHELD, RARE = "[name withheld]", "[unique, withheld]"
# A folder called "lung", "CT" or "12" is not what a warning means by that word.
PLAIN_WORD = re.compile(r"[a-z]+|\d{1,4}|.{1,3}")


def without_names(sentences: Iterable[str], scans: Iterable[LocatedScan]) -> list[str]:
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
    cleaned = []
    for sentence in sentences:
        for name in sorted(names, key=len, reverse=True):
            if name and name in sentence and not PLAIN_WORD.fullmatch(name):
                sentence = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", WITHHELD, sentence)
        cleaned.append(sentence)
    return cleaned


def printable_labels(
    cohort: Cohort, ids: Sequence[str], score: Score | None
) -> dict[str, list[str | None]]:
    """Return these scans' labels in the columns of classes or measurements, the score's first."""
    columns = plain_columns(cohort.entries)
    if score and (score.classes or score.column in columns):
        columns.insert(0, score.column)
    return {column: [_printable(cohort, each, column) for each in ids] for column in columns}


def _printable(cohort: Cohort, scan_id: str, column: str) -> str | None:
    """Return a label, unless one subject alone has that text, which may then be a name.

    In a small cohort most labels are like that, so there it must also occur in the scan's names.
    """
    entry = cohort[scan_id]
    cell = entry.labels.get(column)
    if cell is None or as_number(cell) is not None:
        return cell
    pairs = zip(cohort.subjects, cohort.labels(column), strict=True)
    if len({subject for subject, label in pairs if label == cell}) > 1:
        return cell
    names = f"{entry.id} {entry.subject} {entry.path}".casefold()
    named = any(word in names for word in re.findall(r"\w{3,}", cell.casefold()))
    return RARE if named or len(set(cohort.subjects)) >= MIN_SUBJECTS else cell
