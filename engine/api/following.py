"""Follow one patient over time: what changed between two scans, if they can be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import cast

from engine.api.comparing import locate_pair, on_both, warnings_of_pair
from engine.api.examining import ScanLike
from engine.api.measuring import Figures, LungMeasures, measure
from engine.api.result import Result, Table
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.method import Kind
from engine.scans.read import read_identity
from engine.scans.series import Identity

# The figures that are followed, with their names for people and their decimals.
FOLLOWED = {
    "volume_ml": ("Volume, mL", 0),
    "ra950": ("RA950, %", 1),
    "pd15": ("PD15, HU", 0),
    "pd15_adjusted": ("Adjusted PD15", 0),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowUp(Result):
    """The later of two chest CTs against the earlier."""

    # The later minus the earlier, by figure. None if the scans are not comparable.
    changes: Mapping[str, float] | None
    # Why not, as sentences.
    reasons: tuple[str, ...]
    earlier: Figures
    later: Figures
    # The scans' letters, the earlier first: "AB" or "BA".
    order: str
    synthetic: bool

    @property
    def headline(self) -> str:
        return "Change since the earlier scan" if self.changes else "Not comparable"

    @property
    def note(self) -> str:
        return (
            f"{self.order[0]} counts as the earlier scan and {self.order[1]} as the later. Figures "
            "are as scanned. Adjusted PD15 is that of the later lungs at the earlier volume."
        )

    def json_fields(self) -> Mapping[str, object]:
        return {name: getattr(self, name) for name in FollowUp.__annotations__}

    def rows(self) -> Table:
        columns = self.earlier, self.later, self.changes or {}
        rows = [[name, *(column.get(name) for column in columns)] for name in FOLLOWED]
        return Table(("figure", "earlier", "later", "change"), rows)

    def readable(self) -> Table:
        """Return `rows` as people read them: named, rounded, and with a sign on each change."""
        rows = []
        for name, *values in self.rows().rows:
            title, decimals = FOLLOWED[str(name)]
            cells = [
                None if value is None else f"{value:{sign}z.{decimals}f}".replace("-", "−")
                for value, sign in zip(values, ("", "", "+"), strict=True)
            ]
            rows.append([title, *cells])
        title = f"SYNTHETIC scans: {self.headline.lower()}" if self.synthetic else self.headline
        return Table(("Figure", "Earlier", "Later", "Change"), rows, title)


def follow_up(
    a: ScanLike,
    b: ScanLike,
    *,
    series: str | Sequence[str] = (),
    masks: Sequence[ScanLike | None] = (None, None),
    kind: Kind | None = None,
    progress: Progress = silent,
) -> FollowUp:
    """Measure the change between two chest CTs of one patient, or say why it cannot be told.

    The study dates tell which is the earlier. Without both, A is.
    """
    if kind == "brain":
        raise InputError("Only chest CTs are followed up. Brains can be compared.", use="compare")
    progress("Reading the scans", 0)
    scans = locate_pair(a, b, series, masks)
    measures = on_both(
        lambda scan, shown: measure(scan.volume(), mask=scan.mask, kind="lung", progress=shown),
        scans,
        part_of(progress, 0.2, 1),
    )
    identities = [read_identity(scan.series) if scan.series else Identity() for scan in scans]
    return follow_measured(cast(list[LungMeasures], measures), identities)


def follow_measured(
    measures: Sequence[LungMeasures], identities: Sequence[Identity], progress: Progress = silent
) -> FollowUp:
    """Follow up two scans that have been measured. Nothing of the `identities` is kept."""
    from engine.lung.density.follow_up import progression

    dates = [who.study_date for who in identities]
    step = -1 if all(dates) and dates[0] > dates[1] else 1
    earlier, later = (each.facts for each in measures[::step])
    found = progression(earlier, later)
    reasons = found.reasons
    if len({who.patient_id for who in identities} - {""}) > 1:
        reasons = ("The files name two different patients.", *reasons)
    return FollowUp(
        changes=asdict(found.change) if found.change and not reasons else None,
        reasons=reasons,
        earlier=earlier.figures,
        later=later.figures,
        order="AB"[::step],
        synthetic=any(facts.traits["synthetic"] for facts in (earlier, later)),
        warnings=warnings_of_pair(*(each.warnings for each in measures)),
    )
