"""What a report is asked for, and the scans, neighbours and score that it then rests on."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from engine.api.scoring import Score, score
from engine.api.searching import AnalysedFile, Neighbour, search
from engine.cohort.columns import plain_columns
from engine.cohort.originals import member_series, recognise
from engine.cohort.prediction.evaluation_data import Goal, Labelled
from engine.cohort.records import Entry
from engine.cohort.store import Cohort, open_cohort
from engine.compute.progress import Progress, part_of, silent
from engine.errors import CohortError, InputError, ScanError
from engine.files import check_output
from engine.method import Analysis, Kind, Method, Preset, Settings, Signature
from engine.methods import analyse_as, kind_of, make_method
from engine.scans.read import Series, find_series, fingerprint, read_labels, read_series
from engine.scans.volume import Volume


@dataclass(frozen=True)
class Request:
    """A scan is a path or, as a `str`, either that or the id of a member of the cohort."""

    scan: Path | str
    series: str | None = None
    mask: Path | None = None
    cohort: Path | None = None
    # Without one, the cohort's only usable target.
    goal: Goal | None = None
    subject: str | None = None
    # The scan to match with, instead of the nearest.
    against: Path | str | None = None
    against_series: str | None = None
    against_mask: Path | None = None
    # A cohort keeps its own.
    kind: Kind | None = None
    preset: Preset | None = None
    seed: int | None = None


@dataclass(frozen=True, eq=False)
class Source:
    """Where a scan is found. A member whose file is gone or has changed has no `series`."""

    series: Series | None
    fingerprint: str
    member: Entry | None = None
    mask: Path | None = None
    warnings: tuple[str, ...] = ()

    @cached_property
    def volume(self) -> Volume | None:
        return read_series(self.series) if self.series else None

    @property
    def files(self) -> list[Path]:
        return [*(self.series.files if self.series else ()), *filter(None, [self.mask])]

    @property
    def sides_known(self) -> bool:
        return self.series is not None and self.series.outline.sides_known


@dataclass(frozen=True, eq=False)
class Scan:
    """It has no `analysis` where the cohort's stored signature stands in for one."""

    source: Source
    signature: Signature
    analysis: Analysis | None = None

    @property
    def synthetic(self) -> bool:
        return bool(self.signature.facts.traits.get("synthetic"))


@dataclass(frozen=True, eq=False)
class Case:
    method: Method
    scan: Scan
    # The scan that it is matched with, and what the report calls it.
    other: Scan | None = None
    other_name: str = "Second scan"
    cohort: Cohort | None = None
    neighbours: tuple[Neighbour, ...] = ()
    score: Score | None = None
    # The columns that could be scored, where none was asked for.
    targets: tuple[str, ...] = ()


def gather(request: Request, out: Path, progress: Progress = silent) -> Case:
    """Whatever can be refused without reading voxels is refused first, an unsafe `out` too."""
    cohort = _cohort_of(request)
    targets = _usable_targets(cohort) if cohort and not request.goal else ()
    goal = request.goal or (Goal(targets[0]) if len(targets) == 1 else None)
    if cohort and goal:
        Labelled.of(cohort, goal)
    progress("Reading the scan", 0)
    source = _find(cohort, request.scan, request.series, request.mask)
    second = None
    if request.against is not None:
        second = _find(cohort, request.against, request.against_series, request.against_mask)
    inputs = [*source.files, *(second.files if second else ()), *(cohort.inputs if cohort else ())]
    check_output(out, inputs)

    method = cohort.method if cohort else _method_for(request, source)
    scan = _examine(method, cohort, source, part_of(progress, 0.2, 0.6))
    case = Case(method, scan, cohort=cohort, targets=targets)
    if second:
        try:
            other = _examine(method, cohort, second, part_of(progress, 0.6, 0.8))
        except ScanError as error:
            raise ScanError(f"The second scan: {error}") from error
        case = replace(case, other=other)
    if cohort is None:
        return case

    query, subject = _query(scan, request), request.subject
    nearest = search(cohort, query, others_only=True, subject=subject).neighbours
    if nearest and not second:
        entry = cohort[nearest[0].id]
        other = Scan(_reopen(entry), cohort.signature(entry))
        case = replace(case, other=other, other_name="Nearest scan")
    if goal is None:
        return replace(case, neighbours=nearest)
    found = score(
        cohort,
        query,
        goal.column,
        positive=goal.positive,
        as_classes=goal.as_classes,
        subject=subject,
    )
    return replace(case, neighbours=nearest, score=found)


def _cohort_of(request: Request) -> Cohort | None:
    if request.cohort is None:
        if request.goal or request.subject:
            raise InputError("--target and --subject refer to a cohort. Name one with --cohort.")
        return None
    cohort = open_cohort(request.cohort)
    if cohort.settings.kind == "bags":
        raise CohortError("This cohort is a feature table, with no scans. Use `kinscan score`.")
    cohort.require_settings(kind=request.kind, preset=request.preset, seed=request.seed)
    return cohort


def _usable_targets(cohort: Cohort) -> tuple[str, ...]:
    usable = []
    for column in plain_columns(cohort.entries):
        with suppress(CohortError):
            usable.append(Labelled.of(cohort, Goal(column)).goal.column)
    return tuple(usable)


def _find(
    cohort: Cohort | None, scan: Path | str, series_id: str | None, mask: Path | None
) -> Source:
    if cohort and isinstance(scan, str) and scan in cohort and not series_id:
        source = _reopen(cohort[scan])
        if source.series is None:
            if mask:
                raise CohortError(f"The file of {scan} is missing, so a mask cannot be applied.")
            gone = (
                "The scan’s file is not at hand, so the report shows what the cohort keeps of it. "
                "Report on the file itself for the slices and all figures."
            )
            return replace(source, warnings=(gone,))
    elif cohort:
        source = Source(*recognise(cohort, scan, series_id))
    else:
        series = find_series(Path(scan), series_id)
        source = Source(series, fingerprint(series))
    if mask or not (source.member and source.member.mask):
        return replace(source, mask=mask)
    if Path(source.member.mask).exists():
        return replace(source, mask=Path(source.member.mask))
    lost = "The mask that the cohort keeps for this scan is missing, so the automatic one is used."
    return replace(source, warnings=(lost,))


def _reopen(member: Entry) -> Source:
    with suppress(InputError):
        return Source(member_series(member), member.fingerprint, member)
    return Source(None, member.fingerprint, member)


def _method_for(request: Request, source: Source) -> Method:
    assert source.volume  # Only a cohort's member can be without one.
    kind = request.kind or kind_of(source.volume)
    return make_method(Settings(kind, request.preset or "default", request.seed or 0))


def _examine(method: Method, cohort: Cohort | None, source: Source, progress: Progress) -> Scan:
    member = source.member
    # A mask may have been edited since the cohort analysed the scan with it.
    if cohort and member and not (source.series and (source.mask or member.mask)):
        return Scan(source, cohort.signature(member))
    assert source.volume
    mask = read_labels(source.mask, source.volume.grid) if source.mask else None
    analysis = analyse_as(method, source.volume, mask, progress)
    return Scan(source, analysis.signature, analysis)


def _query(scan: Scan, request: Request) -> AnalysedFile | str:
    series, member = scan.source.series, scan.source.member
    if member and not scan.analysis:
        return member.id
    assert series
    return AnalysedFile(series.path, series.id, request.subject, str(id(scan)), scan.signature)
