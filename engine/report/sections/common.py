"""The parts of a report that are the same for every kind of scan."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from engine import __version__
from engine.api.scoring import Score
from engine.learn.model import Vector
from engine.learn.statistics import with_interval
from engine.learn.targets import MIN_SUBJECTS, MIN_SUBJECTS_PER_CLASS
from engine.report.anonymity import printable_columns, printable_label
from engine.report.case import Case, Scan
from engine.report.colours import COLOURS, FAINT, INK
from engine.report.layout.blocks import DASH, Beside, Text, TextTable, heading
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures.slices import SIGNED, ColourScale, LegendEntry, Panel

# More would leave no room for their cells.
MOST_LABEL_COLUMNS = 5
# A longer one is left to the score's own section.
LONGEST_TILE_NAME = 50
# The traits that make up a protocol, and how each is written.
TRAITS = {
    "scanner": ("Scanner", "{}"),
    "kernel": ("Kernel", "{}"),
    "kvp": ("Tube voltage", "{:g} kV"),
    "thickness_mm": ("Slice thickness", "{:g} mm"),
}


def score_tile(score: Score) -> Sequence[str]:
    if score.score is None or score.interval is None:
        return "Withheld", "Score", "Too unlike the cohort"
    value, _, interval = with_interval(score.score, score.interval, 2).partition(" ")
    name = f"Resemblance to {score.class_name}" if score.classes else f"Predicted {score.column}"
    return (
        value,
        name if len(name) <= LONGEST_TILE_NAME else "Score",
        f"95%: {interval.strip('()')}",
    )


def how_to_score(case: Case) -> str:
    """For a case with a cohort and no target."""
    if case.targets:
        return f"There is no score. For one, choose a --target: {', '.join(case.targets)}."
    return (
        f"There is no score. It needs a --target with {MIN_SUBJECTS_PER_CLASS} labelled subjects "
        f"in each class, or {MIN_SUBJECTS} with a number. “kinscan relabel” loads labels."
    )


def score_section(case: Case) -> list[Block]:
    if case.cohort is None:
        return []
    if case.score is None:
        return [heading("Score"), Text(how_to_score(case))]
    score = case.score
    chart = _distribution(score)
    keys = [LegendEntry(name, [colour]) for name, colour in _groups(score)]
    if score.score is not None:
        keys.append(LegendEntry("This scan, with its interval", [INK]))
    columns: list[list[Block]] = [list(_score_in_words(score)), [chart, Legend(keys)]]
    return [heading(f"Score: {score.column}"), Beside(columns, (1, 1))]


def _score_in_words(score: Score) -> Iterator[Block]:
    if score.score is None or score.interval is None:
        yield Text("The score is withheld.", STRONG)
        yield from map(Text, score.withheld)
    else:
        yield Text(with_interval(score.score, score.interval, 2), STRONG)
        yield Text(score.meaning)
        if len(score.by_class) > 1:
            each = "; ".join(f"“{name}” {value:.2f}" for name, value in score.by_class.items())
            yield Text(f"By class: {each}.")
    accuracy = score.accuracy
    metric = "AUC" if score.classes else "mean absolute error"
    yield Text(
        f"Cross-validated {metric} in the cohort’s {accuracy.subjects} subjects: "
        f"{with_interval(accuracy.value, accuracy.ci95)}."
    )
    own = " This subject’s own scans were left out of the score’s training." * bool(score.left_out)
    yield Text(f"By {accuracy.scheme}.{own}", NOTE)


def _groups(score: Score) -> list[tuple[str, str]]:
    """The rows of the chart, from the bottom, with their colours."""
    if not score.classes:
        return [("The cohort’s scans", COLOURS[0])]
    others = [name for name in score.classes if name != score.resembles]
    rest = f"“{others[0]}”" if len(others) == 1 else "Other classes"
    return [(rest, COLOURS[0]), (f"“{score.resembles}”", COLOURS[1])]


def _distribution(score: Score) -> Chart:
    """Return the chart of this scan's score above the cohort's held-out ones."""
    colours = [colour for _, colour in _groups(score)]
    rows = np.zeros(len(score.cohort_values), int)
    if score.resembles is not None:
        rows += score.cohort_values == score.classes.index(score.resembles)
    heights = rows + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    marks = [
        Marks("dots", score.cohort_scores[rows == row], heights[rows == row], colour, 1.5, 0.7)
        for row, colour in enumerate(colours)
    ]
    low, high, level = -0.55, len(colours) + 0.15, len(colours) - 0.2
    if score.score is not None and score.interval is not None:
        marks += [
            Marks("area", np.repeat(score.interval, 2), [low, high, high, low], FAINT, opacity=0.2),
            Marks("line", score.interval, [level] * 2, size=1.2),
            Marks("dots", [score.score], [level], size=2.6),
        ]
    name, span = ("Score", (-0.03, 1.03)) if score.classes else ("Predicted value", None)
    return Chart(32, marks, f"{name}, for the cohort when held out", "", span, (low, high))


def matching_blocks(panel: Panel) -> list[Block]:
    """Return the pictures of a matching with their legend, or nothing if there are none."""
    if not panel.pictures:
        return []
    blocks: list[Block] = [Pictures(panel.pictures, 2, panel.links), Legend(panel.legend)]
    if len(panel.pictures) == 1:
        blocks.append(Text("A shared cohort keeps no pictures of its own scans.", NOTE))
    return blocks


def heat_section(
    score: Score | None, draw: Callable[[Vector, ColourScale], Sequence[Block]]
) -> list[Block]:
    """`draw` gets the regions' shares, and a scale for them once they are scaled to a peak of 1."""
    if not (score and score.explanation):
        return []
    parts = score.explanation
    typical = f"typical “{score.classes[0]}”" if score.classes else "typical"
    caption = (
        f"Against a {typical} scan, the regions add {parts.shares.sum():+z.2f} to the raw output"
    )
    if score.terms:
        caption += f", and whole-scan figures, which are not drawn, {parts.terms.sum():+z.2f}"
    totals = Text(f"{caption}.", NOTE)
    if (reach := score.heat_reach) is None:
        return [totals]
    scale = ColourScale(SIGNED, -reach, reach)
    key = Legend([scale.legend("Each region’s share of the score", "lowers", "raises")])
    pictures = draw(parts.shares, scale)
    return [*pictures, key, totals] if pictures else [totals]


def neighbour_section(case: Case) -> list[Block]:
    if case.cohort is None:
        return []
    title = heading("Nearest scans in the cohort")
    if not case.neighbours:
        return [title, Text("The cohort holds no other scan.")]
    columns = printable_columns(case)[:MOST_LABEL_COLUMNS]
    rows = [
        [
            f"{rank}{' (same subject)' * each.same_subject}",
            dissimilarity(each.dissimilarity),
            *(printable_label(case.cohort, each.id, column) or DASH for column in columns),
        ]
        for rank, each in enumerate(case.neighbours, 1)
    ]
    note = "Ids can hold names, so scans are given by rank. “kinscan search” lists their ids."
    if hidden := len(case.cohort.columns) - len(columns):
        note += f" Label columns left out, for room or because they could identify: {hidden}."
    return [title, TextTable(["Rank", "Dissimilarity", *columns], rows), Text(note, NOTE)]


def dissimilarity(value: float) -> str:
    return f"{value:.{4 if value < 1 else 2}f}"


def record_section(case: Case, protocol: Sequence[Sequence[str]]) -> list[Block]:
    """`protocol` holds the rows that the kind of scan adds."""
    settings, cohort = case.method.settings, case.cohort
    member = case.scan.source.member
    own_mask = case.scan.source.mask or (not case.scan.source.series and member and member.mask)
    used = [
        ("Kinscan", f"{__version__}, signature version {case.method.parameters['version']}"),
        ("Preset", f"{settings.preset}, seed {settings.seed}"),
        ("Dissimilarity", case.method.measures[0]),
        ("Mask", "supplied by the user" if own_mask else "automatic"),
        ("Cohort", f"{len(cohort.scans)} scans" if cohort else "none"),
    ]
    made = [*_protocol(case.scan), *protocol]
    columns: list[list[Block]] = [
        [heading("Scan protocol"), TextTable((), made)],
        [heading("Settings"), TextTable((), used)],
    ]
    return [Beside(columns, (1, 1))]


def _protocol(scan: Scan) -> Iterator[tuple[str, str]]:
    traits: Mapping[str, object] = scan.signature.facts.traits
    for trait, (name, form) in TRAITS.items():
        if trait in traits:
            yield name, form.format(traits[trait])
    if series := scan.source.series:
        if series.acquisition.weighting:
            yield "Weighting", series.acquisition.weighting
        spacing = "×".join(f"{mm:.3g}" for mm in series.spacing_mm[::-1])
        yield "Voxels", f"{'×'.join(map(str, series.shape[::-1]))}, of {spacing} mm"
