"""A result's figures for a notebook, as matplotlib Figures that pyplot does not know."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from textwrap import fill

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch, Patch

from engine.api.anonymity import refuse_burned_in_text
from engine.api.brain.agreement_result import Agreement
from engine.api.chest.measures import LungMeasures
from engine.api.chest.tables import region_table
from engine.api.cohorts.evaluation_result import Evaluation
from engine.api.comparing_result import BrainComparison, LungComparison
from engine.api.result import Result
from engine.errors import InputError
from engine.report.agreement_figures import agreement_figures
from engine.report.colours import FAINT, SIDE_COLOURS
from engine.report.evaluation_figures import evaluation_figures
from engine.report.pictures.brain import brain_matching
from engine.report.pictures.lung import LungSlices
from engine.report.pictures.lung_pair import lung_findings, lung_matching
from engine.report.pictures.slices import LegendEntry, Panel, Picture
from engine.report.solid.scene import VIEWS, Camera, Scene, Shot
from engine.report.style import new_figure, styled, with_note

PICTURE_WIDTH_IN, LINE_IN = 3.4, 0.17
TITLE_CHARACTERS, LEGEND_COLUMNS = 100, 5
# Across a 3-D figure: more than it is saved with, which smooths the edges.
SOLID_PX = 2200
EDGES = ((0.04, 0.5), (0.5, 0.95), (0.96, 0.5), (0.5, 0.05))


def figures_of(result: Result, *, identified: bool = False) -> dict[str, Figure]:
    """Return the figures of a measurement, comparison, evaluation or agreement, by name.

    The main figure comes first. Other results have none. A scan that is marked as having burned-in
    text is drawn only if the figures may be `identified`.
    """
    if not identified:
        refuse_burned_in_text(_shows_burned_in_text(result))
    with styled():
        return {name: with_note(each, result.edits) for name, each in _figures(result).items()}


def _figures(result: Result) -> dict[str, Figure]:
    if isinstance(result, Evaluation):
        return dict(evaluation_figures(result))
    if isinstance(result, Agreement):
        return dict(agreement_figures(result))
    if isinstance(result, LungMeasures) and (slices := LungSlices.of(result)):
        headline = "; ".join(f"{each.name} {each.text}" for each in result.headline)
        answer = fill(" ".join(result.answer), TITLE_CHARACTERS)
        drawn = {"slices": _drawn(slices.marked, f"{answer}\n\n{result.title}\n{headline}")}
        if result.verdict.quote:
            drawn |= {"histogram": _histogram(result), "regions": _regions(result)}
        return drawn
    if isinstance(result, LungComparison | BrainComparison) and result.scans:
        panel = (
            lung_matching(result, ("A", "B"))
            if isinstance(result, LungComparison)
            else brain_matching(result, ("A", "B"))
        )
        mark = " (SYNTHETIC)" if any(scan.synthetic for scan in result.scans) else ""
        title = f"Dissimilarity {result.dissimilarity:.4g}{mark}"
        title = f"{fill(result.summary, TITLE_CHARACTERS)}\n{title}"
        if not isinstance(result, LungComparison):
            return {"matching": _drawn(panel, title)}
        panels = {"matching": panel, "findings": lung_findings(result, ("A", "B"))}
        return {name: _drawn(each, title) for name, each in panels.items() if each.pictures}
    return {}


def figure_of(result: Result, name: str | None = None, *, identified: bool = False) -> Figure:
    """Return the result's main figure, or the one of `figures_of` with this name."""
    figures = figures_of(result, identified=identified)
    if not figures:
        raise InputError("This result has no figure. Its table can be plotted.")
    if name and name not in figures:
        raise InputError(f"There is no figure {name!r}. Choose from: {', '.join(figures)}.")
    return figures[name or next(iter(figures))]


def chest_in_3d(
    result: Result, views: Sequence[str | tuple[float, float]], hidden: Collection[str] = ()
) -> Figure:
    """Draw a measured chest from each of some `VIEWS`, or azimuths and elevations in degrees."""
    from engine.report.solid.chest import PARTS, chest_scene

    if not (isinstance(result, LungMeasures) and (images := result.images)):
        raise InputError("Only the measurement of a chest CT can be drawn in 3-D.")
    if any(isinstance(view, str) and view not in VIEWS for view in views):
        raise InputError(f"Choose views from: {', '.join(VIEWS)}.")
    scene = chest_scene(images, result.threshold_hu or images.emphysema_below_hu)
    if unknown := set(hidden) - set(PARTS):
        raise InputError(f"There is no part {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    parts, shots = scene.shown(lambda name: name not in hidden), {}
    for view in views:
        caption = view if isinstance(view, str) else "Azimuth {:g}°, elevation {:g}°".format(*view)
        camera = Camera(*VIEWS[view]) if isinstance(view, str) else Camera(*view)
        shots[caption.capitalize()] = Shot(camera, (1, 1), parts)
    return solid_figure(scene, shots, is_edited=bool(result.json_fields()["mask_edited"]))


def solid_figure(scene: Scene, shots: Mapping[str, Shot], *, is_edited: bool) -> Figure:
    """Draw shots of the same parts under their captions, each in its shape but sharp in print."""
    from engine.report.solid.rendering import render

    pictures = []
    for caption, shot in shots.items():
        scale = SOLID_PX / min(2, len(shots)) / max(shot.size_px)
        width, height = (round(scale * length) for length in shot.size_px)
        pixels = render(scene, replace(shot, size_px=(width, height))).pixels
        rgb = np.divide(pixels[..., :3], 255, dtype=np.float32)
        letters = shot.camera.edge_letters(sides_known=scene.sides_known)
        pictures.append(Picture(rgb, caption, letters=letters))
    named = (each for part in shot.parts for each in scene.legends[part].items())
    panel = Panel(pictures, [LegendEntry(name, [colour]) for name, colour in named])
    title = "SYNTHETIC scan in 3-D" if scene.synthetic else "The lungs in 3-D"
    with styled():
        return _drawn(panel, f"{title}, with an edited mask" if is_edited else title)


def _shows_burned_in_text(result: Result) -> bool:
    if isinstance(result, LungComparison | BrainComparison):
        return any(scan.has_burned_in_text for scan in result.scans)
    images = result.images if isinstance(result, LungMeasures) else None
    return images is not None and images.mask.acquisition.burned_in_text


def _drawn(panel: Panel, title: str) -> Figure:
    """Draw the pictures two abreast, with their edge letters, links and legend."""
    columns, (height, width, _) = min(2, len(panel.pictures)), panel.pictures[0].rgb.shape
    rows = -(-len(panel.pictures) // columns)
    words_in = 0.8 + LINE_IN * (title.count("\n") + len(panel.legend) // LEGEND_COLUMNS)
    pictures_in = rows * (0.3 + 2 / columns * PICTURE_WIDTH_IN * height / width)
    figure = new_figure(2 * PICTURE_WIDTH_IN, words_in + pictures_in)
    figure.suptitle(title, x=0.01, ha="left", size=9)
    patch = {"color": "black", "alpha": 0.7, "pad": 1.5, "linewidth": 0}
    for place, picture in enumerate(panel.pictures, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(picture.rgb.clip(0, 1), extent=(0, 1, 1, 0), aspect=height / width)
        axes.set_title(picture.caption, size=8)
        axes.set_axis_off()
        for letter, (x, y) in zip(picture.letters, EDGES, strict=False):
            axes.text(x, 1 - y, letter, color="white", ha="center", va="center", bbox=patch)
    shown = figure.axes
    if links := panel.links:
        for axes, (x, y) in zip(shown, links.places.mT, strict=True):
            axes.scatter(x, y, s=16, c=links.colours, edgecolors="black", linewidths=0.3)
        for a, b, colour, strong in zip(*links.places, links.colours, links.strong, strict=True):
            look = {"color": colour, "alpha": 1 if strong else 0.25, "lw": 1.2 if strong else 0.4}
            link = ConnectionPatch(a, b, shown[0].transData, shown[1].transData, **look)
            figure.add_artist(link).set_in_layout(False)
    for entry in (each for each in panel.legend if len(each.colours) > 1):
        scale = ScalarMappable(cmap=ListedColormap(entry.colours))
        bar = figure.colorbar(scale, ax=shown, location="bottom", shrink=0.4, label=entry.name)
        bar.set_ticks([0, 1], labels=[entry.low, entry.high])
    swatches = [Patch(color=e.colours[0], label=e.name) for e in panel.legend if not e.colours[1:]]
    if swatches:
        figure.legend(handles=swatches, loc="outside lower left", ncols=LEGEND_COLUMNS)
    return figure


def _regions(measures: LungMeasures) -> Figure:
    table = region_table(measures, ["ra950"])
    percents = {name: percent for name, (percent,) in table.rows.items() if percent is not None}
    figure = new_figure(5, 1 + 0.25 * len(percents))
    axes = figure.add_subplot(title=measures.title, xlabel=f"{measures.headline[0].name} (%)")
    bars = axes.barh(list(percents), list(percents.values()), color=FAINT)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.invert_yaxis()
    return figure


def _histogram(measures: LungMeasures) -> Figure:
    assert measures.images
    figure = new_figure(5, 3.2)
    density = f"HU, {measures.images.counted_as}"
    axes = figure.add_subplot(title=measures.title, xlabel=density, ylabel="% of lung per 10 HU")
    for side, curve in measures.images.histograms.items():
        axes.plot(*curve, color=SIDE_COLOURS[side], label=measures.images.side_names[side])
    axes.axvline(measures.images.emphysema_below_hu, color=FAINT, linestyle=":")
    axes.legend()
    return figure
