"""What a report says of a score: its figure, its place in the cohort and its heat map."""

from collections.abc import Sequence

import numpy as np

from engine.api.queries.score_result import Score
from engine.api.reporting import ScanFindings
from engine.report.colours import CLASS_COLOURS, FAINT, INK, SIGNED_COLOURS
from engine.report.layout.blocks import Beside, Text, TextTable, heading
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures.slices import ColourScale, LegendEntry

# A longer one is left to the score's own section.
LONGEST_TILE_NAME = 50


def score_tile(score: Score) -> Sequence[str]:
    if score.withheld:
        return "Withheld", "Score", "Too unlike the cohort"
    value, interval = score.figure_apart
    name = score.title if len(score.title) <= LONGEST_TILE_NAME else "Score"
    return value, name, interval


def score_section(findings: ScanFindings, heat_map: Sequence[Block]) -> list[Block]:
    """Return the score with its `heat_map`, or why the cohort gave none, or nothing."""
    if (score := findings.score) is None:
        return [heading("Score"), *map(Text, findings.withheld)] if findings.withheld else []
    chart = _distribution(score)
    keys = [LegendEntry(name, [colour]) for name, colour in _groups(score)]
    if score.score is not None:
        keys.append(LegendEntry("This scan, with its interval", [INK]))
    words: list[Block] = [
        Text(score.figure or "The score is withheld.", STRONG),
        *map(Text, (*score.withheld, *score.captions)),
        Text(f"By {score.accuracy.scheme}.", NOTE),
    ]
    columns: list[list[Block]] = [words, [chart, Legend(keys)]]
    if reasons := [(each.text, score.amount_of(each)) for each in score.leading_reasons()]:
        table = TextTable((score.typical_sentence, ""), reasons, numeric=(1,))
        columns.append([Text("Why this score", STRONG), table])
    beside = Beside(columns, (6, 5, 6)[: len(columns)])
    return [heading(f"Score: {score.column}"), beside, *_heat(score, heat_map)]


def _groups(score: Score) -> list[tuple[str, str]]:
    """Return the rows of the chart, from the bottom, with their colours."""
    if not score.classes:
        return [("The cohort’s scans", CLASS_COLOURS[0])]
    others = [name for name in score.classes if name != score.resembles]
    rest = f"“{others[0]}”" if len(others) == 1 else "Other classes"
    return [(rest, CLASS_COLOURS[0]), (f"“{score.resembles}”", CLASS_COLOURS[1])]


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


def heat_scale(score: Score) -> ColourScale | None:
    """Return the colours for shares with a peak of 1, or None if the shares explain nothing."""
    reach = score.heat_reach
    return ColourScale(SIGNED_COLOURS, -reach, reach) if reach else None


def _heat(score: Score, pictures: Sequence[Block]) -> list[Block]:
    if not (pictures and (scale := heat_scale(score))):
        return []
    legend = Legend([scale.legend("Each region’s share of the score", "lowers", "raises")])
    return [*pictures, legend]
