"""What a report says of a chest CT."""

import numpy as np

from engine.api.chest import tables as chest_tables
from engine.api.chest.images import LungImages
from engine.api.chest.measures import LungMeasures
from engine.api.comparing_result import LungComparison
from engine.api.reporting import ScanFindings
from engine.levels import LUNG
from engine.report.colours import FAINT, SIDE_COLOURS
from engine.report.layout.blocks import Beside, Shrinkable, Text, TextTable, heading
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures.lung import LungSlices
from engine.report.pictures.lung_pair import lung_findings, lung_matching
from engine.report.pictures.slices import Picture
from engine.report.sections.common import KindSections, matching_section, number
from engine.report.sections.score import heat_scale

COLUMNS = (
    *("volume_ml", "mass_g", "mean_hu", "ra950", "ra910", "ra856", "pd15"),
    *("haa_percent", "dense_percent"),
)
# The costliest of the flows between kinds of tissue.
FLOWS_SHOWN = 5


def lung_sections(findings: ScanFindings, measures: LungMeasures) -> KindSections:
    slices, score, comparison = LungSlices.of(measures), findings.score, findings.comparison
    heat_map: list[Block] = []
    if slices and score and score.explanation and (scale := heat_scale(score)):
        heat = slices.chest.heat(score.explanation.shares, findings.scan.signature)
        heat_map = [Pictures(slices.with_heat(heat, scale), max(3, len(slices.planes)))]
    matching, summary = [], ""
    if isinstance(comparison, LungComparison):
        matching, summary = _matching(comparison, findings), _summary(comparison, findings)
    contrast = measures.facts.traits.get("contrast")
    doubt = chest_tables.doubt_sentence(measures)
    return KindSections(
        answer=[*measures.answer, *filter(None, [summary])],
        tiles=_tiles(measures),
        about_scan=[
            _key_slices(measures, slices) if slices else _thumbnail(findings),
            _densitometry(measures),
            _suitability(measures),
        ],
        protocol=[
            ("Contrast agent", "unknown" if contrast is None else "yes" if contrast else "no")
        ],
        cautions=[doubt] if chest_tables.is_doubtful(measures) else [],
        sources=list(measures.citations.values()),
        heat_map=heat_map,
        matching=matching,
    )


def _tiles(measures: LungMeasures) -> list[list[str]]:
    figures = *measures.headline, *chest_tables.dense_figures(measures)
    tiles = [[figure.text, figure.name] for figure in figures]
    if measures.verdict.quote and not measures.verdict.suitable:
        tiles[0].append("See the verdict below")
    for tile, figure in zip(tiles, figures, strict=True):
        if figure.value is None:
            tile.append("Not available" if measures.verdict.quote else "Withheld")
    return tiles


def _key_slices(measures: LungMeasures, slices: LungSlices) -> list[Block]:
    assert measures.images
    view = "The orientation is uncertain, so the edges carry no letters"
    if slices.chest.volume.sides_known:
        view = "Radiological orientation, with slices counted from the feet"
    window = f"window {LUNG.width:g}, level {number(LUNG.level)} HU"
    images, shown = measures.images, slices.marked.pictures
    words = [f"{view}; {window}."]
    if images.counted_as:
        words.append(
            f"Holes are lung below {number(images.emphysema_below_hu)} HU, {images.counted_as}."
        )
    if images.lobe_names and not images.has_users_lobes:
        words.append("Fissures are white: solid where they show, and dashed where estimated.")
    notes: list[Block] = [Legend(slices.marked.legend), Text(" ".join(words), NOTE)]
    histogram = [_histogram(images)] if images.histograms else []
    roomy = Beside([[Pictures(shown, min(2, len(shown)))], [*notes, *histogram]], (11, 4))
    return [heading("Key slices"), Shrinkable([roomy], [Pictures(shown, 4), *notes])]


def _thumbnail(findings: ScanFindings) -> list[Block]:
    if (pixels := findings.scan.signature.arrays.get("thumbnail")) is None:
        return []
    rgb = np.divide(pixels, 255, dtype=np.float32)
    kept = Picture(rgb, "The cohort’s thumbnail, with the lung mask tinted")
    return [heading("Key slices"), Pictures([kept], 3)]


def _histogram(images: LungImages) -> Chart:
    peak = max((percent.max() for _, percent in images.histograms.values()), default=0)
    span = 0, 1.05 * peak or 1
    threshold = images.emphysema_below_hu
    marks = [Marks("dotted", [threshold] * 2, span, FAINT)] + [
        Marks("dashed" if side == "left" else "line", *curve, SIDE_COLOURS[side])
        for side, curve in images.histograms.items()
    ]
    return Chart(45, marks, f"HU, {images.counted_as}", "% of lung per 10 HU", y_range=span)


def _densitometry(measures: LungMeasures) -> list[Block]:
    table = chest_tables.region_table(measures, COLUMNS)
    if not table.headings:
        return []
    header = [table.form, *(f"{each.name}, {each.unit}" for each in table.headings)]
    rows = table.texts()
    terms = (each for each in table.headings if each.name in ("RA950", "PD15", "HAA", "Dense"))
    notes = [
        *(f"{each.name}: {each.meaning}." for each in terms),
        chest_tables.lobes_sentence(measures),
    ]
    return [
        heading(measures.title),
        TextTable(header, rows, numeric=range(1, len(header))),
        Text(" ".join(notes), NOTE),
    ]


def _suitability(measures: LungMeasures) -> list[Block]:
    aspects = measures.verdict.rows()
    found = TextTable(
        (aspects.title, *aspects.header[1:]),
        [[str(aspect).capitalize(), *map(str, rest)] for aspect, *rest in aspects.rows],
    )
    words = [Text(measures.verdict.sentence, STRONG)]
    if other_form := chest_tables.other_form_sentence(measures):
        words.append(Text(other_form))
    if measures.images and (percents := chest_tables.hole_percents(measures)):
        sizes = zip(measures.images.hole_names, percents, strict=True)
        words.append(Text(f"Lung in holes {', '.join(f'{s}: {p:.1f}%' for s, p in sizes)}."))
    if not chest_tables.is_doubtful(measures):
        words.append(Text(chest_tables.doubt_sentence(measures)))
    return [Beside([[found], words], (6, 5))]


def _matching(comparison: LungComparison, findings: ScanFindings) -> list[Block]:
    how = (
        f"The {len(comparison.matching.matchings['assignment'].pairs)} regions of each scan are "
        "paired one to one at the least total cost. A pair has like texture, not a like place."
    )
    names = "This scan", findings.other_name
    details: list[Block] = [Text(how, NOTE)]
    if comparison.breath_sentence:
        details.insert(0, Text(comparison.breath_sentence))
    panel = lung_matching(comparison, names)
    title, *matching = matching_section(comparison, findings.other_name, panel, details, (5, 2))
    if not comparison.difference:
        return [title, *matching]
    flows = [
        [str(a).capitalize(), str(b).capitalize(), str(pairs), number(percent)]
        for a, b, pairs, percent in comparison.flows().rows[:FLOWS_SHOWN]
    ]
    slices = lung_findings(comparison, names).pictures
    return [
        title,
        Text(_summary(comparison, findings), STRONG),
        *([Pictures(slices, max(3, len(slices)))] if slices else []),
        *matching,
        TextTable([*names, "Pairs", "Share of the cost, %"], flows, numeric=(2, 3)),
    ]


def _summary(comparison: LungComparison, findings: ScanFindings) -> str:
    names = "this scan", f"the {findings.other_name.lower()}"
    return comparison.difference.sentence(names) if comparison.difference else ""
