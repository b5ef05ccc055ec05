"""The comparison with registration, as tasks. No Qt: the worker runs these."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from engine.cohort.atlases.agreement_results import Agreement
from engine.cohort.store import open_cohort
from engine.compute.progress import Progress
from gui.brain.segment_tasks import Rows

if TYPE_CHECKING:
    from engine.cohort.atlases.agreement import Study


@dataclass(frozen=True)
class AgreementChoices:
    # A name, or a part of one such as "smooth".
    references: str
    k: int
    dice: bool

    def study(self) -> "Study":
        from engine.cohort.atlases.agreement import Study, named_references

        return Study(self.k, named_references([self.references]), dice=self.dice)


def estimate(folder: Path, design: AgreementChoices, progress: Progress) -> str:
    from engine.cohort.atlases.agreement import estimate_agreement

    return estimate_agreement(open_cohort(folder), design.study()).describe()


def measure(
    folder: Path, design: AgreementChoices, progress: Progress
) -> tuple[Agreement, dict[str, tuple[list[str], Rows]]]:
    """With its tables, whose intervals need SciPy."""
    from engine.cohort.atlases.agreement import measure_agreement

    found = measure_agreement(open_cohort(folder), design.study(), progress=progress)
    return found, dict(found.tables())


def save(agreement: Agreement, out: Path, inputs: Sequence[Path], progress: Progress) -> None:
    from engine.report.agreement_figures import write_agreement

    write_agreement(agreement, out, inputs)
