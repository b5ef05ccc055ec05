"""Judge a brain cohort's pyramid search against elastic and LDDMM registration."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from engine.api.brain.agreement_result import Agreement
from engine.api.result import Result, Table, settings_of
from engine.cohort.atlases.agreement_scores import CHANCE, neighbour_scores
from engine.cohort.storage.store import open_cohort
from engine.compute.executor import Compute
from engine.compute.progress import Progress, silent
from engine.editing.labels import edited_scans_warning


@dataclass(frozen=True, eq=False)
class PendingWork(Result):
    """The work that the cohort's cache does not hold yet."""

    registrations: int
    segmented_scans: int
    seconds: float
    # The cohort's files, which no output may replace.
    inputs: Sequence[Path] = field(repr=False)

    @property
    def sentence(self) -> str:
        if not self.registrations and not self.segmented_scans:
            return "All registrations are cached."
        minutes = max(1, round(self.seconds / 60))
        duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.0f} hours"
        return (
            f"{self.registrations:,} pairs to register and {self.segmented_scans} scans to "
            f"segment: about {duration}. A stopped run resumes."
        )

    def json_fields(self) -> Mapping[str, object]:
        return {key: getattr(self, key) for key in ("registrations", "segmented_scans", "seconds")}

    def rows(self) -> Table:
        return Table.of_one(self.json_fields())


def estimate_agreement(
    folder: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **choices: Any,
) -> PendingWork:
    """Estimate the time that `agreement` would take with the same arguments."""
    from engine.cohort.atlases.agreement import missing_work, study_of

    cohort = open_cohort(Path(folder))
    study = study_of(cohort, **choices)
    progress("Timing a registration", 0)
    work = missing_work(cohort, study, Compute(jobs, scheduler))
    return PendingWork(*work, cohort.inputs, settings=settings_of(cohort.recipe, **asdict(study)))


def agreement(
    folder: str | Path,
    *,
    k: int = 5,
    references: str | Sequence[str] = "all",
    queries: Literal["all", "odd", "even"] = "all",
    dice: bool = True,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Agreement:
    """Measure how many of each scan's `k` nearest by registration the fast methods find.

    `references` are names or parts of them, such as "smooth". With `dice` and label maps, atlases
    chosen in each way are tried too. The cohort keeps all that is slow, so a stopped run resumes.
    """
    from engine.cohort.atlases.agreement import candidates_in, run_study, study_of

    cohort = open_cohort(Path(folder))
    study = study_of(cohort, k, references, queries, dice, seed)
    candidates = candidates_in(cohort, study)
    matrices, curves, failed = run_study(cohort, study, Compute(jobs, scheduler), progress)
    scores = {
        row: {
            column: neighbour_scores(matrices[row], matrices.get(column), candidates, k)
            for column in (*matrices, CHANCE)
        }
        for row in matrices
    }
    return Agreement(
        k,
        tuple(scan.id for scan in cohort.scans),
        candidates,
        study.references,
        matrices,
        {row: {name: pair[0] for name, pair in scores[row].items()} for row in matrices},
        {row: {name: pair[1] for name, pair in scores[row].items()} for row in study.references},
        curves,
        any(scan.facts.traits.get("synthetic") for scan in cohort.scans),
        failed,
        warnings=(
            *edited_scans_warning(scan.facts for scan in cohort.scans),
            *(f"Dice leaves out {one}. {why}" for one, why in failed.items()),
        ),
        settings=settings_of(cohort.recipe, **asdict(study)),
    )
