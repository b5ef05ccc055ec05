"""What a report says of a chest CT."""

from collections.abc import Sequence

import numpy as np

from engine.api.comparing import LungComparison
from engine.api.measuring import LungImages, LungMeasures
from engine.api.reporting import ScanFindings
from engine.levels import LUNG
from engine.report.colours import FAINT
from engine.report.layout.blocks import Beside, Shrinkable, Text, TextTable, heading
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures.lung import REGION_COLOURS, LungSlices, lung_matching
from engine.report.pictures.slices import Picture
from engine.report.sections.common import KindSections, matching_section, number
from engine.report.sections.score import heat_scale

# Each figure's heading and decimals.
COLUMNS = {
    "volume_ml": ("Volume, mL", 0),
    "mass_g": ("Mass, g", 0),
    "mean_hu": ("Mean, HU", 0),
    "ra950": ("RA950, %", 1),
    "ra910": ("RA910, %", 1),
    "ra856": ("RA856, %", 1),
    "pd15": ("PD15, HU", 0),
}
GLOSSARY = (
    "RA950, RA910, RA856: the share of lung below -950, -910 and -856 HU. "
    "PD15: the 15th percentile of density."
)


def lung_sections(findings: ScanFindings, measures: LungMeasures) -> KindSections:
    slices, score, comparison = LungSlices.of(measures), findings.score, findings.comparison
    heat_map: list[Block] = []
    if slices and score and score.explanation and (scale := heat_scale(score)):
        heat = slices.chest.heat(score.explanation.shares, findings.scan.signature)
        heat_map = [Pictures(slices.with_heat(heat, scale), max(3, len(slices.planes)))]
    matching = _matching(comparison, findings) if isinstance(comparison, LungComparison) else []
    contrast = measures.facts.traits.get("contrast")
    return KindSections(
        tiles=_tiles(measures),
        about_scan=[
            _key_slices(measures, slices) if slices else _thumbnail(findings),
            _densitometry(measures),
        ],
        protocol=[
            ("Contrast agent", "unknown" if contrast is None else "yes" if contrast else "no")
        ],
        heat_map=heat_map,
        matching=matching,
    )


def _tiles(measures: LungMeasures) -> list[Sequence[str]]:
    ra950, pd15, volume = ([figure.text, figure.name] for figure in measures.headline)
    if not measures.verdict.suitable:
        ra950.append("See the verdict below")
    if not measures.facts.figures["volume_ml"]:
        volume.append("Needs the whole lungs")
    return [ra950, pd15, volume]


def _key_slices(measures: LungMeasures, slices: LungSlices) -> list[Block]:
    assert measures.images
    view = "The orientation is uncertain, so the edges carry no letters"
    if slices.chest.volume.sides_known:
        view = "Radiological orientation, with slices counted from the feet"
    window = f"window {LUNG.width:g}, level {number(LUNG.level)} HU"
    shown = slices.marked.pictures
    notes: list[Block] = [Legend(slices.marked.legend), Text(f"{view}; {window}.", NOTE)]
    grid = Pictures(shown, min(2, len(shown)))
    roomy = Beside([[grid], [*notes, _histogram(measures.images)]], (11, 4))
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
        Marks("dashed" if side == "left" else "line", *curve, REGION_COLOURS[side])
        for side, curve in images.histograms.items()
    ]
    return Chart(45, marks, f"HU (dotted: {threshold})", "% of lung per 10 HU", y_range=span)


def _densitometry(measures: LungMeasures) -> list[Block]:
    shown = [name for name in COLUMNS if measures.facts.figures[name] is not None]
    header = ["As scanned", *(COLUMNS[name][0] for name in shown)]
    rows = [
        [measures.region_names[region], *(number(row[name], COLUMNS[name][1]) for name in shown)]
        for region, row in measures.regions.items()
        if row
    ]
    aspects = measures.verdict.rows()
    suitability = TextTable(
        (aspects.title, *aspects.header[1:]),
        [[str(aspect).capitalize(), *map(str, rest)] for aspect, *rest in aspects.rows],
    )
    verdict = [Text(measures.verdict.sentence, STRONG), Text(measures.normalised_sentence)]
    return [
        heading(measures.title),
        TextTable(header, rows, numeric=range(1, len(header))),
        Text(GLOSSARY, NOTE),
        Beside([[suitability], verdict], (5, 3)),
    ]


def _matching(comparison: LungComparison, findings: ScanFindings) -> list[Block]:
    how = (
        f"The {len(comparison.matching.matchings['assignment'].pairs)} regions of each scan are "
        "paired one to one at the least total cost. A pair has like texture, not a like place."
    )
    panel = lung_matching(comparison, ("This scan", findings.other_name))
    return matching_section(comparison, findings.other_name, panel, [Text(how, NOTE)], (5, 2))
