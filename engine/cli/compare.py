"""`kinscan compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from engine.api.result import Table
from engine.cli.options import (
    JsonOption,
    KindOption,
    MaskAOption,
    MaskBOption,
    PresetOption,
    SeedOption,
    SeriesPairOption,
)
from engine.cli.output import progress_bar, show

if TYPE_CHECKING:
    from engine.api.comparing_result import BrainComparison, LungComparison

# The JSON has them all.
MOST_ROWS_PRINTED = 12


def compare(
    a: Annotated[Path, Argument(metavar="A", help="The first scan.")],
    b: Annotated[Path, Argument(metavar="B", help="The second scan.")],
    maps: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="Save a.nii.gz and b.nii.gz, higher where the other scan has nothing alike.",
        ),
    ] = None,
    mask_a: MaskAOption = None,
    mask_b: MaskBOption = None,
    series: SeriesPairOption = None,
    kind: KindOption = None,
    preset: PresetOption = None,
    seed: SeedOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how two scans differ and how unlike they are, and list the matching that explains it.

    Example: kinscan compare first/ second.nii.gz --maps differences/
    """
    from engine.api import comparing
    from engine.api.comparing_result import LungComparison

    with progress_bar() as progress:
        found = comparing.compare(
            a,
            b,
            series=series or (),
            masks=(mask_a, mask_b),
            kind=kind,
            preset=preset,
            seed=seed,
            maps=maps,
            progress=progress,
        )
    if isinstance(found, LungComparison):
        readable, table = _readable_chests(found), _named_matches(found)
    else:
        readable, table = _readable_brains(found), _named_levels(found)
    if len(table.rows) > MOST_ROWS_PRINTED:
        title = f"{table.title} ({MOST_ROWS_PRINTED} of {len(table.rows)}; --json gives all)"
        table = Table(table.header, table.rows[:MOST_ROWS_PRINTED], title)
    show(found, as_json, [*readable, table])


def _readable_brains(found: "BrainComparison") -> list[Table | str]:
    words = f"Dissimilarity: {found.dissimilarity:.4g}. {found.sentence}"
    if scale := found.matching.scale:
        words += f" {scale.sentence}"
    readable: list[Table | str] = [f"{found.summary}\n", f"{words}\n"]
    rows = [(s.name, s.words(), round(s.unmatched_percent, 1)) for s in found.leading_structures]
    if rows:
        readable.append(Table(("Structure", "Difference", "Unmatched %"), rows, "Differing most"))
    return readable


def _named_levels(found: "BrainComparison") -> Table:
    rows = [
        (at.level, at.cell_mm, at.weight, round(100 * at.unmatched_edges, 1), at.dissimilarity)
        for at in found.matching.levels
    ]
    header = "Level", "Cell, mm", "Weight", "Unmatched edges %", "Adds to the dissimilarity"
    return Table(header, rows, "Levels")


def _readable_chests(found: "LungComparison") -> list[Table | str]:
    words = f"Dissimilarity: {found.dissimilarity:.4g}.", found.sentence, found.breath_sentence
    flows = found.flows()
    return [
        f"{found.summary}\n",
        " ".join(filter(None, words)) + "\n",
        Table(list(found.measures), [list(found.measures.values())], "Measures"),
        Table(("In A", "In B", "Pairs", "% of the cost"), flows.rows, flows.title),
    ]


def _named_matches(found: "LungComparison") -> Table:
    table = found.rows()
    rows = [
        (a, b, found.name_of(0, a - 1), found.name_of(1, b - 1), cost)
        for a, b, cost, *_ in table.rows
    ]
    return Table(("A", "B", "Region of A", "Region of B", "Cost"), rows, table.title)
