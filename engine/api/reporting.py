"""Gather all that a report says of one scan, from the other use cases, examining it once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from engine.api.anonymity import refuse_burned_in_text, without_names
from engine.api.brain.measures import BrainMeasures, checked_age, checked_sex, person_in
from engine.api.brain.measuring import measure_brain
from engine.api.brain.segmenting import Segmentation, segment_examined
from engine.api.chest.measures import LungMeasures
from engine.api.comparing import compare_examined
from engine.api.comparing_result import BrainComparison, LungComparison
from engine.api.examining import (
    ExaminedScan,
    LocatedScan,
    ScanLike,
    examine,
    locate,
    method_for,
    volumes_of,
)
from engine.api.following import follow_scans, identities_of
from engine.api.following_result import FollowUp
from engine.api.measuring import measures_of
from engine.api.queries.score_result import Score
from engine.api.queries.scoring import score
from engine.api.queries.searching import Neighbour, search
from engine.api.result import Result, Table, settings_of
from engine.cohort.columns import target_columns
from engine.cohort.prediction.evaluation_data import Labelled
from engine.cohort.prediction.goal import Goal
from engine.cohort.storage.store import Cohort, open_cohort
from engine.compute.progress import Progress, part_of, silent
from engine.compute.threads import side_by_side
from engine.errors import CohortError, InputError, ScanError
from engine.files import check_output
from engine.learn.targets import MIN_SUBJECTS, MIN_SUBJECTS_PER_CLASS
from engine.method import Kind, Preset
from engine.methods import KIND_NAMES

REFERENCE_DIGITS = 8
NO_FILE = (
    "The scan’s file is not at hand, so the report shows what the cohort keeps of it. "
    "Report on the file itself for the slices and all figures."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanFindings(Result):
    """The results that a report lays out, each as its own use case gives it."""

    scan: ExaminedScan = field(repr=False)
    # A chest has `measures`; a brain whose file is at hand has `structures`, and `tissues`
    # from the cohort's atlases or else from the template.
    structures: BrainMeasures | None = field(repr=False)
    measures: LungMeasures | None = field(repr=False)
    tissues: Segmentation | None = field(repr=False)
    # With the second scan or else the nearest, which the report calls `other_name`.
    comparison: LungComparison | BrainComparison | None = field(repr=False)
    other_name: str = field(repr=False)
    # With the second scan, if the two register as one person's.
    follow_up: FollowUp | None = field(repr=False)
    neighbours: tuple[Neighbour, ...] = field(repr=False)
    score: Score | None = field(repr=False)
    # Why a cohort gave no score.
    withheld: tuple[str, ...]
    # The label columns to show of the neighbours: the target, and those that were named.
    columns: tuple[str, ...]

    @property
    def reference(self) -> str | None:
        """What stands for the scan in place of a name: the start of a hash of its files."""
        return self.scan.located.fingerprint[:REFERENCE_DIGITS] or None

    @property
    def kind_name(self) -> str:
        return KIND_NAMES[self.scan.spec.settings.kind]

    @property
    def scans(self) -> tuple[ExaminedScan, ...]:
        """The scan, and the one that it is compared with."""
        return self.comparison.scans if self.comparison else (self.scan,)

    def printable_warnings(self) -> list[str]:
        """Return the warnings without the names of the scans' files, folders and ids."""
        return without_names(self.warnings, [scan.located for scan in self.scans])

    def json_fields(self) -> Mapping[str, object]:
        return {
            "reference": self.reference,
            "neighbours": [each.id for each in self.neighbours],
            "target": self.score and self.score.column,
            "score": self.score and self.score.score,
            "interval": self.score and self.score.interval,
            "withheld": self.withheld,
            "follow_up": self.follow_up and self.follow_up.summary,
        }

    def rows(self) -> Table:
        ranks = [(rank, each.id) for rank, each in enumerate(self.neighbours, 1)]
        return Table(("rank", "id"), ranks, "The scans behind the report's ranks")


def gather_findings(
    scan: ScanLike,
    out: Path | None,
    *,
    series: str | None = None,
    mask: ScanLike | None = None,
    cohort: str | Path | None = None,
    target: str | None = None,
    positive: str | None = None,
    as_classes: bool = False,
    columns: str | Sequence[str] = (),
    identified: bool = False,
    subject: str | None = None,
    against: ScanLike | None = None,
    against_series: str | None = None,
    against_mask: ScanLike | None = None,
    age: float | None = None,
    sex: str | None = None,
    kind: Kind | None = None,
    preset: Preset | None = None,
    seed: int | None = None,
    progress: Progress = silent,
) -> ScanFindings:
    """Measure a scan, set it `against` another, and search and score it in a `cohort`.

    Without a `target`, the cohort's only one is scored, if it holds classes. No other label is
    shown but those in `columns`, and no scan with burned-in text unless the report is `identified`.
    Whatever can be refused without reading voxels is refused first, and so is an `out` that would
    replace an input.
    """
    if (positive or as_classes) and not target:
        raise InputError("A choice of classes needs a target. Name one.", argument="target")
    if against_series and against is None:
        raise InputError("A second series needs a second scan. Name one.", argument="against")
    if (target or subject or columns) and not cohort:
        raise InputError("A target, column or subject needs a cohort. Name one.", argument="cohort")
    age, sex = checked_age(age), checked_sex(sex)
    opened = open_cohort(Path(cohort).expanduser()) if cohort else None
    withheld: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    if opened:
        if opened.settings.kind == "bags":
            raise CohortError("This cohort is a feature table, with no scans.", use="score")
        opened.require_settings(kind=kind, preset=preset, seed=seed)
        if target:
            Labelled.of(opened, Goal(target, positive, as_classes))
        else:
            target, withheld = _only_target(opened)
        named = [target, *([columns] if isinstance(columns, str) else columns)]
        shown = tuple(dict.fromkeys(opened.column(name) for name in named if name))
    progress("Reading the scan", 0)
    located = [locate(scan, series=series, mask=mask, subject=subject, cohort=opened)]
    if against is not None:
        located.append(locate(against, series=against_series, mask=against_mask, cohort=opened))
    inputs = [path for each in located for path in each.files]
    if out:
        check_output(out, [*inputs, *(opened.inputs if opened else ())])

    method = None if opened else method_for(volumes_of(located[:1])[0], kind, preset, seed)
    # A chest's figures by region are not stored; a brain's signature holds all that is shown.
    full = opened is None or opened.settings.kind == "lung"
    if method and method.settings.kind == "lung" and against is None:
        from engine.lung.method import WithoutTexture

        method = WithoutTexture(method.settings)
    first = examine(located[0], method, full=full, progress=part_of(progress, 0.1, 0.5))
    try:
        later = part_of(progress, 0.5, 0.7)
        others = [examine(one, method, full=full, progress=later) for one in located[1:]]
    except ScanError as error:
        raise ScanError(f"The second scan: {error}") from error
    if not identified:
        refuse_burned_in_text(any(each.has_burned_in_text for each in (first, *others)))
    scored, comparison, other_name = None, None, "Second scan"
    nearest = search(opened, first, others_only=True).neighbours if opened else ()
    if opened and nearest and not others:
        others, other_name = [_as_stored(opened, nearest[0].id)], "Nearest scan"
    if opened and target:
        late = part_of(progress, 0.7, 0.9)
        scored = score(
            opened, first, target, positive=positive, as_classes=as_classes, progress=late
        )
    warnings = [*(() if first.located.has_voxels else (NO_FILE,)), *first.warnings]
    warnings += scored.caveats if scored else ()
    if not identified and any(other.has_burned_in_text for other in others):
        others = []
        warnings.append("The nearest scan is marked as having burned-in text, and is not shown.")
    for other in others:
        comparison = compare_examined(first, other)
        warnings += [f"{other_name}: {sentence}" for sentence in other.warnings]
    measures = measures_of(first)
    structures = tissues = None
    if first.located.has_voxels and not measures:
        first.located.volume()  # Or both would read it.
        structures, tissues = side_by_side(
            lambda: _structures(first, age, sex), lambda: _tissues(first)
        )
        warnings += [*structures.warnings, *tissues.warnings]
    return ScanFindings(
        scan=first,
        measures=measures,
        structures=structures,
        tissues=tissues,
        comparison=comparison,
        other_name=other_name,
        follow_up=_follow_up(first, others[0]) if against is not None else None,
        neighbours=nearest,
        score=scored,
        withheld=scored.withheld if scored else withheld,
        columns=shown,
        warnings=tuple(warnings),
        settings=settings_of(first.spec),
    )


def _follow_up(first: ExaminedScan, second: ExaminedScan) -> FollowUp | None:
    located = first.located, second.located
    if not all(each.has_voxels for each in located):
        return None
    found = follow_scans((first, second), first.spec.settings.kind, identities_of(located))
    return found if found.maps else None


def _only_target(cohort: Cohort) -> tuple[str | None, tuple[str, ...]]:
    """Return the cohort's only target, or else a sentence on how to get a score.

    A number is never taken unasked: it could as well be a case number.
    """
    targets = target_columns(cohort.scans, cohort.subject_of)
    if len(targets) == 1 and Labelled.of(cohort, Goal(targets[0])).target.classes:
        return targets[0], ()
    if targets:
        return None, ("There is no score. For one, choose a target among the cohort’s labels.",)
    return None, (
        f"There is no score. It needs a label with {MIN_SUBJECTS_PER_CLASS} subjects in each "
        f"class, or {MIN_SUBJECTS} with a number.",
    )


def _as_stored(cohort: Cohort, scan_id: str) -> ExaminedScan:
    """Return a member as it was ranked, so without its files if those have changed since."""
    located = locate(scan_id, cohort=cohort)
    if not located.is_stored:
        located = LocatedScan(scan_id, cohort=cohort, member=located.member, is_stored=True)
    return examine(located)


def _structures(scan: ExaminedScan, age: float | None, sex: str | None) -> BrainMeasures:
    """Measure a brain. A member's age and sex are in the cohort's labels, unless they are given."""
    located = scan.located
    if located.cohort and located.cohort.is_outdated:
        alone = locate(located.volume(), mask=located.mask)
        scan = examine(alone, method_for(located.volume(), "brain"))
    known = person_in(located.member.labels if located.member else {})
    return measure_brain(scan).for_person(known[0] if age is None else age, sex or known[1])


def _tissues(scan: ExaminedScan) -> Segmentation:
    """Segment a brain by the cohort's atlases if they have names, and else by the template.

    Its warnings are only those that a report adds to the scan's.
    """
    from engine.cohort.atlases.label_tables import cohort_label_names

    cohort, warnings = scan.located.cohort, []
    atlases = [one.id for one in cohort.scans if one.labelmap] if cohort else []
    try:
        if cohort and cohort_label_names(cohort, atlases):
            return segment_examined(scan)
    except InputError:
        # The reason would name other people's scans.
        warnings.append("The cohort’s atlases could not be used. Segment the scan to see why.")
    alone = LocatedScan(scan.located.name, known_volume=scan.located.volume())
    return replace(segment_examined(replace(scan, located=alone)), warnings=tuple(warnings))
