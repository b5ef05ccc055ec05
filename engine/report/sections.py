"""The parts of a report that are the same for every kind of scan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from engine import __version__
from engine.cohort.prediction.scoring import Score
from engine.learn.model import Vector
from engine.learn.statistics import with_interval
from engine.learn.targets import MIN_SUBJECTS, MIN_SUBJECTS_PER_CLASS
from engine.report.anonymity import printable_columns, printable_label
from engine.report.blocks import DASH, Beside, Chart, Heading, Table, Text
from engine.report.case import Case, Scan
from engine.report.lettering import NOTE, STRONG
from engine.report.page import Block
from engine.report.picture_blocks import Legend
from engine.report.pictures import SIGNED, Key, Ramp
from engine.report.style import COLOURS, FAINT, INK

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
        return [Heading("Score"), Text(how_to_score(case))]
    score = case.score
    across = "Score" if score.classes else "Predicted value"
    chart = Chart(32, partial(_plot_distribution, score), f"{across}, for the cohort when held out")
    keys = [Key(name, [colour]) for name, colour in _groups(score)]
    if score.score is not None:
        keys.append(Key("This scan, with its interval", [INK]))
    columns: list[list[Block]] = [list(_score_in_words(score)), [chart, Legend(keys)]]
    return [Heading(f"Score: {score.column}"), Beside(columns, (1, 1))]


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


def _plot_distribution(score: Score, axes: Axes) -> None:
    colours = [colour for _, colour in _groups(score)]
    rows = np.zeros(len(score.cohort_values), int)
    if score.resembles is not None:
        rows += score.cohort_values == score.classes.index(score.resembles)
        axes.set_xlim(-0.03, 1.03)
    heights = rows + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
    axes.scatter(score.cohort_scores, heights, 9, np.take(colours, rows), alpha=0.7, lw=0)
    if score.score is not None and score.interval is not None:
        axes.axvspan(*score.interval, color=FAINT, alpha=0.2, lw=0, zorder=0)
        axes.plot(score.interval, [len(colours) - 0.2] * 2, color=INK, marker="|", lw=1.2)
        axes.plot(score.score, len(colours) - 0.2, "D", color=INK, markersize=4.5)
    axes.set_ylim(-0.55, len(colours) + 0.15)


def heat_section(
    score: Score | None, draw: Callable[[Vector, Ramp], Sequence[Block]]
) -> list[Block]:
    """`draw` gets the regions' shares, and a ramp for them once they are scaled to a peak of 1."""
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
    ramp = Ramp(SIGNED, -reach, reach)
    key = Legend([ramp.key("Each region’s share of the score", "lowers", "raises")])
    pictures = draw(parts.shares, ramp)
    return [*pictures, key, totals] if pictures else [totals]


def neighbour_section(case: Case) -> list[Block]:
    if case.cohort is None:
        return []
    heading = Heading("Nearest scans in the cohort")
    if not case.neighbours:
        return [heading, Text("The cohort holds no other scan.")]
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
    return [heading, Table(["Rank", "Dissimilarity", *columns], rows), Text(note, NOTE)]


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
        [Heading("Scan protocol"), Table((), made)],
        [Heading("Settings"), Table((), used)],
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
