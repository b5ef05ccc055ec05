"""What a report says of a brain MRI."""

import numpy as np

from engine.api.brain.measures import CURVE_CENTILES, BrainMeasures
from engine.api.brain.segmenting import Segmentation
from engine.api.comparing_result import BrainComparison
from engine.api.picturing import brain_heat
from engine.api.reporting import ScanFindings
from engine.report.colours import FAINT, INK
from engine.report.layout.blocks import Beside, Shrinkable, Text, TextTable, heading
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures.brain import BrainSlices, brain_matching
from engine.report.pictures.slices import LegendEntry
from engine.report.sections.common import KindSections, matching_section, number
from engine.report.sections.score import heat_scale
from engine.words import capitalised

STRUCTURE_METHOD = (
    "Structures come from the CerebrA atlas, with borders drawn by the scan’s own intensities. "
    "A lobe is its cortex. Asymmetry is the sides’ difference as a share of their mean."
)
TISSUE_METHOD = "Three tissues by the ICBM152 template’s maps, with the CSF within the brain’s mask"
NUCLEI = ("hippocampus", "amygdala", "thalamus", "caudate", "putamen", "pallidum")
CHARTED = ("hippocampus", "lateral ventricle", "thalamus")
# A cohort's own labels stand in so many columns.
LABEL_COLUMNS = 2
STRUCTURES_LISTED = 4
MATCHING_METHOD = "The brains are matched in template space, in cells of five sizes."


def brain_sections(findings: ScanFindings) -> KindSections:
    scan, score, comparison = findings.scan, findings.score, findings.comparison
    slices, measures = BrainSlices.of(scan), findings.structures
    heat_map: list[Block] = []
    if slices and score and score.explanation and (scale := heat_scale(score)):
        shown = slices.with_heat(brain_heat(score.explanation.shares, scan), scale)
        heat_map = [Shrinkable([Pictures(shown, 3)], [Pictures(shown, 5)])]
    matching = _matching(comparison, findings) if isinstance(comparison, BrainComparison) else []
    facts = scan.signature.facts
    return KindSections(
        tiles=measures.headline if measures else [],
        about_scan=[
            _key_slices(findings, slices) if slices else [],
            _structures(measures),
            _segmentation(findings.tissues, slices) if findings.tissues and slices else [],
        ],
        protocol=[
            ("Coverage", "the brain alone" if facts.traits.get("stripped") else "the head"),
            ("Template fit", f"correlation {number(facts.figures.get('template_correlation'), 2)}"),
        ],
        heat_map=heat_map,
        matching=matching,
    )


def _key_slices(findings: ScanFindings, slices: BrainSlices) -> list[Block]:
    shown, keys = list(slices.pictures), []
    if measures := findings.structures:
        shown += slices.with_labels(measures.labels, measures.legend)
        for name in (*NUCLEI, "lateral ventricle", *(one.name for one in measures.groups[2:])):
            colour = measures.legend[measures.total(name).labels[0]].colour
            keys.append(LegendEntry(capitalised(name), [colour]))
    view = "Left and right cannot be vouched for, so the edges carry no letters"
    if shown[0].letters:
        view = "Radiological orientation"
    note = f"{view}. Skull and face are removed; the brain is turned upright, at its true size."
    tight = Pictures(shown, len(shown)) if findings.comparison else Pictures(shown[-3:], 3)
    pictures = Shrinkable([Pictures(shown, 3)], [tight])
    return [heading("Key slices"), pictures, Legend(keys), Text(note, NOTE)]


def _structures(measures: BrainMeasures | None) -> list[Block]:
    if measures is None:
        return [heading("Structures"), Text("They need the scan’s own file.")]
    found = measures.by_side([*NUCLEI, *(one.name for one in measures.groups[1:])])
    table = TextTable(found.header, found.rows, numeric=(1, 2, 3, 4))
    notes = Text(f"{measures.centile_sentence} {STRUCTURE_METHOD}", NOTE)
    charts: list[Block] = [chart for name in CHARTED if (chart := _centile_chart(measures, name))]
    if not charts:
        return [heading("Structures"), table, notes]
    bands = f"Centiles {', '.join(map(str, CURVE_CENTILES))}"
    charts.append(Legend([LegendEntry("This scan", [INK]), LegendEntry(bands, [FAINT])]))
    return [heading("Structures"), Beside([[table, notes], charts], (2, 1))]


def _centile_chart(measures: BrainMeasures, name: str) -> Chart | None:
    volume = measures.total(name)
    if (curves := measures.curves(volume)) is None:
        return None
    ages, lines_ml = curves
    marks = [
        Marks("area", np.r_[ages, ages[::-1]], np.r_[low, high[::-1]], FAINT, opacity=0.18)
        for low, high in (lines_ml[[0, -1]], lines_ml[[1, -2]])
    ]
    marks.append(Marks("line", ages, lines_ml[len(lines_ml) // 2], FAINT))
    marks.append(Marks("dots", [measures.age or 0], [volume.ml], INK, 2.4))
    return Chart(26, marks, f"{capitalised(name)}, both sides, by age", "mL")


def _segmentation(found: Segmentation, slices: BrainSlices) -> list[Block]:
    """Return the labels of the cohort's atlases with their slices, or a line on the tissues."""
    rows = [
        (capitalised(one.title), number(found.volumes_ml.get(label, 0), 1 if found.atlases else 0))
        for label, one in found.legend.items()
    ]
    if not found.atlases:
        return [
            Text(f"{TISSUE_METHOD}. {'; '.join(f'{name} {ml} mL' for name, ml in rows)}.", NOTE)
        ]
    length = -(-len(rows) // LABEL_COLUMNS)
    tables: list[list[Block]] = [
        [TextTable(("Label", "Volume, mL"), rows[start : start + length], numeric=(1,))]
        for start in range(0, len(rows), length)
    ]
    keys = [LegendEntry(capitalised(one.title), [one.colour]) for one in found.legend.values()]
    shown = slices.with_labels(found.labels, found.legend)
    return [
        heading(f"Labels from {len(found.atlases)} of the cohort’s atlases"),
        Shrinkable([Pictures(shown, 3)], [Pictures(shown, 5)]),
        Legend(keys),
        Beside(tables, [1] * len(tables)),
    ]


def _matching(comparison: BrainComparison, findings: ScanFindings) -> list[Block]:
    names = "This scan", findings.other_name
    details: list[Block] = []
    if scale := comparison.matching.scale:
        details.append(Text(scale.sentence, NOTE))
    if structures := comparison.leading_structures[:STRUCTURES_LISTED]:
        rows = [
            (capitalised(each.name), each.words(names), number(each.unmatched_percent))
            for each in structures
        ]
        details.append(TextTable(("Differing most", "How", "Unmatched, %"), rows, numeric=(2,)))
    levels = (
        f"{at.unmatched_edges:.0%} at {at.cell_mm:.0f} mm" for at in comparison.matching.levels
    )
    details.append(Text(f"{MATCHING_METHOD} Edges without a match: {', '.join(levels)}.", NOTE))
    panel = brain_matching(comparison, names)
    title, *matching = matching_section(comparison, findings.other_name, panel, details, (1, 1))
    if not comparison.difference:
        return [title, *matching]
    summary = comparison.difference.sentence(("This scan", f"The {findings.other_name.lower()}"))
    return [title, Text(summary, STRONG), *matching]
