"""The figures of an evaluation. Call inside `style.styled`."""

from collections.abc import Iterator
from itertools import cycle
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from engine.api.cohorts.evaluation_result import Evaluation
from engine.report.colours import COLOURS, FAINT, INK
from engine.report.style import new_figure
from engine.words import shortened

TITLE_LETTERS_PER_INCH = 11
# The default classifier weighs it, but it is also the densitometry that a reader would quote.
QUOTED_FIGURE = "ra950_normalised"


def evaluation_figures(evaluation: Evaluation) -> Iterator[tuple[str, Figure]]:
    """Each figure, with a name for its file."""
    yield "results", _all_rows(evaluation)
    if evaluation.classes:
        yield "roc", _roc_curves(evaluation)
    yield "predictions", (_outputs_by_class if evaluation.classes else _predicted)(evaluation)
    if evaluation.operation:
        yield "calibration", _reliability(evaluation)


def _start(
    evaluation: Evaluation, title: str, width_in: float, height_in: float
) -> tuple[Figure, Axes]:
    figure = new_figure(width_in, height_in)
    heading = f"{shortened(evaluation.column)}: {title}"
    if evaluation.synthetic:
        heading += " (SYNTHETIC)"
    # Matplotlib's own wrapping parses mathtext, even where that is switched off.
    figure.suptitle(fill(heading, int(width_in * TITLE_LETTERS_PER_INCH)), x=0.02, ha="left")
    return figure, figure.add_subplot()


def _all_rows(evaluation: Evaluation) -> Figure:
    rows = evaluation.results
    figure, axes = _start(evaluation, "all methods", 7, 1.1 + 0.2 * len(rows))
    for place, row in enumerate(rows):
        colour = COLOURS[0] if row is evaluation.default else INK
        axes.plot(row.estimate.ci95, [place, place], color=colour, linewidth=1)
        axes.plot(row.estimate.value, place, "o", color=colour, markersize=4)
    axes.set_yticks(range(len(rows)), list(map(shortened, evaluation.titles)))
    axes.get_yticklabels()[0].set_color(COLOURS[0])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.grid(axis="x", color=FAINT, alpha=0.25)
    if evaluation.classes:
        axes.axvline(0.5, color=FAINT, linestyle=":")
    axes.set_xlabel(f"{'AUC' if evaluation.classes else 'Mean absolute error'}, with 95% interval")
    return figure


def _roc_curves(evaluation: Evaluation) -> Figure:
    """Draw the default beside the baselines, which are fixed beforehand and not by results."""
    classes = evaluation.classes
    which = (
        f"“{shortened(classes[1])}”"
        if len(classes) == 2
        else "each class against the rest, averaged"
    )
    figure, axes = _start(evaluation, f"ROC of {which}", 5, 5.6)
    shown = [("Default classifier", evaluation.default)] + [
        (title, row)
        for title, row in zip(evaluation.titles, evaluation.results, strict=True)
        if row.family == "baseline" or row.method == QUOTED_FIGURE
    ]
    for (title, row), colour in zip(shown, cycle(COLOURS)):
        first, label = row is evaluation.default, f"{title}, AUC {row.estimate.describe(2)}"
        curve = evaluation.roc(row.method).T
        axes.plot(*curve, color=colour, linewidth=2 if first else 1, zorder=2 + first, label=label)
    _unit_square(axes, "1 − specificity", "Sensitivity")
    figure.legend(loc="outside lower left")
    return figure


def _outputs_by_class(evaluation: Evaluation) -> Figure:
    classes, frozen = evaluation.classes, evaluation.test_scores
    outputs = evaluation.predictions(evaluation.default.method) if frozen is None else frozen
    figure, axes = _start(
        evaluation, "each held-out scan", 6.5, 1.2 + 0.6 * len(classes) * outputs.shape[1] ** 0.5
    )
    jitter = np.random.default_rng(0).uniform(-0.35, 0.35, len(outputs))
    names = evaluation.target.output_classes
    for index, (name, colour) in enumerate(zip(names, cycle(COLOURS))):
        places = evaluation.values + (jitter + 0.85 * (index - (len(names) - 1) / 2)) / len(names)
        axes.scatter(
            outputs[:, index],
            places,
            12,
            colour,
            alpha=0.7,
            linewidths=0,
            label=f"for “{shortened(name)}”",
        )
    axes.set_yticks(range(len(classes)), map(shortened, classes))
    axes.set_ylabel("Labelled as")
    axes.set_xlabel("Raw output of the default classifier" if frozen is None else "Score")
    figure.legend(loc="outside lower right", ncols=min(3, len(names)))
    return figure


def _predicted(evaluation: Evaluation) -> Figure:
    error = evaluation.default.estimate.describe(2)
    title = f"mean error {error}"
    if r := evaluation.correlation:
        title += f", r = {r.value:.2f}"
    figure, axes = _start(evaluation, title, 5, 5)
    predicted, values = evaluation.predictions(evaluation.default.method), evaluation.values
    axes.scatter(values, predicted, 14, COLOURS[0], alpha=0.7, linewidths=0)
    middle = values.mean()
    axes.axline((middle, middle), slope=1, color=FAINT, linestyle=":", label="No error")
    if trend := evaluation.trend:
        point, label = (middle, trend.intercept + trend.slope * middle), "No corrected gap"
        axes.axline(point, slope=trend.slope, color=INK, linewidth=1, label=label)
    axes.legend(loc="upper left")
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel="Labelled", ylabel="Predicted when held out")
    return figure


def _reliability(evaluation: Evaluation) -> Figure:
    figure, axes = _start(evaluation, "calibration on the test cohort", 5, 5.3)
    for found, colour in zip(evaluation.operation, cycle(COLOURS)):
        points = np.array([(bin.mean_score, bin.observed) for bin in found.reliability])
        name = shortened(found.positive)
        label = f"“{name}”, Brier score {found.brier:.3f}; subjects beside each point"
        axes.plot(*points.T, "o-", color=colour, label=label)
        for point, counted in zip(points, found.reliability, strict=True):
            axes.annotate(
                str(counted.subjects), point, (5, -10), textcoords="offset points", color=colour
            )
    _unit_square(axes, "Mean score", "Observed share, classes weighted equally")
    figure.legend(loc="outside lower left")
    return figure


def _unit_square(axes: Axes, across: str, up: str) -> None:
    axes.plot([0, 1], [0, 1], color=FAINT, linestyle=":", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up, aspect="equal")
