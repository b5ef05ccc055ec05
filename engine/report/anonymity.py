"""Keeping names off the page. Folders, files and so a cohort's ids are often named after people."""

import re
from collections.abc import Iterable
from pathlib import Path

from engine.cohort.columns import plain_columns
from engine.cohort.store import Cohort
from engine.learn.targets import MIN_SUBJECTS, as_number
from engine.report.case import Case

WITHHELD, RARE = "[name withheld]", "[unique, withheld]"
# A folder called "lung", "CT" or "12" is not what a warning means by that word.
PLAIN_WORD = re.compile(r"[a-z]+|\d{1,4}|.{1,3}")


def without_names(sentences: Iterable[str], case: Case) -> list[str]:
    """The sentences, without the names of the files and folders that the case was read from."""
    names: set[str] = set()
    for source in (scan.source for scan in (case.scan, case.other) if scan):
        paths = source.files
        if source.member:
            paths += [Path(source.member.path), Path(source.member.mask)]
            names.add(source.member.id)
        if source.series:
            names.update(file.name for file in source.series.reader.sources)
        names.update(part for path in paths for part in path.absolute().parts)
    cleaned = []
    for sentence in sentences:
        for name in sorted(names, key=len, reverse=True):
            if name and name in sentence and not PLAIN_WORD.fullmatch(name):
                sentence = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", WITHHELD, sentence)
        cleaned.append(sentence)
    return cleaned


def printable_columns(case: Case) -> list[str]:
    """The label columns that hold classes or measurements, the score's first."""
    columns = plain_columns(case.cohort.entries) if case.cohort else []
    if (score := case.score) and (score.classes or score.column in columns):
        columns.insert(0, score.column)
    return list(dict.fromkeys(columns))


def printable_label(cohort: Cohort, scan_id: str, column: str) -> str | None:
    """Text that one subject alone has may be a name, even in a column of classes.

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
