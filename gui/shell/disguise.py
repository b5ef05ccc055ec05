"""Keeping patients out of saved pictures. Folders, and so scans, are often named after them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from PySide6.QtWidgets import QWidget

from engine.api.anonymity import WITHHELD, refuse_burned_in_text
from engine.api.cohorts import Entry
from engine.errors import InputError
from gui.state.scan import OpenScan
from gui.state.session import Session
from gui.widgets.aliases import NAMES_PEOPLE, Aliases, aliased


@contextmanager
def disguised(
    widget: QWidget, session: Session, members: Collection[Entry], *, has_pixels: bool
) -> Iterator[None]:
    """Call the scans on screen A and B, and a cohort's `members` by number, within the block.

    Raise InputError if the widget would still name someone. Unless it `has_pixels`, it is a plot.
    With identified exports switched on, everything is left as it is.
    """
    if session.identified_exports:
        with aliased(widget, Aliases()):
            yield
        return
    volumes = [volume for scan in session.shown if (volume := scan.volume or scan.preview)]
    refuse_burned_in_text(has_pixels and any(each.acquisition.burned_in_text for each in volumes))
    if any(
        part.property(NAMES_PEOPLE) and part.isVisible() for part in widget.findChildren(QWidget)
    ):
        raise InputError(
            "This list names scans and subjects. Ask for an identified export to go on.",
            argument="identified",
        )
    scans = list(dict.fromkeys((*session.shown, *session.scans)))
    aliases = _aliases(scans, members)
    for number, scan in enumerate(scans):
        scan.alias = _letter(number)
    try:
        session.changed.emit()
        with aliased(widget, aliases):
            yield
    finally:
        for scan in scans:
            scan.alias = ""
        session.changed.emit()


def _letter(number: int) -> str:
    return f"Scan {'AB'[number]}" if number < 2 else "Another scan"


def _aliases(scans: Sequence[OpenScan], members: Collection[Entry]) -> Aliases:
    paths = [path for scan in scans for path in (*scan.source.inputs, *scan.files)]
    names = dict.fromkeys((name for path in paths for name in (str(path), path.name)), WITHHELD)
    names |= {entry.id: f"Scan {number}" for number, entry in enumerate(members, 1)}
    names |= {scan.name: _letter(number) for number, scan in enumerate(scans)}
    return Aliases(names, {e.id for e in members if e.facts.traits.get("burned_in_text")})
