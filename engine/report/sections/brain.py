"""What a report says of a brain MRI."""

from engine.api.comparing import BrainComparison
from engine.api.picturing import brain_heat, template_brain
from engine.api.reporting import ScanFindings
from engine.api.segmenting import Segmentation
from engine.report.layout.blocks import Beside, Shrinkable, Text, TextTable, heading
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE
from engine.report.pictures.brain import BrainSlices, brain_matching, tissue_name
from engine.report.pictures.slices import Panel
from engine.report.sections.common import KindSections, matching_section, number
from engine.report.sections.score import heat_scale

TISSUE_METHOD = (
    "Tissues are classified with the ICBM152 template’s maps, as in a segmentation without "
    "labelled scans. CSF is that within the stripped brain, so the total is less than the "
    "intracranial volume. Compare only scans of one protocol."
)
MATCHING_METHOD = (
    "The brains are matched cell by cell in template space, from fine cells to coarse."
)


def brain_sections(findings: ScanFindings) -> KindSections:
    scan, score, comparison = findings.scan, findings.score, findings.comparison
    slices, volumes_ml = BrainSlices.of(scan), _volumes_ml(findings.tissues)
    heat_map: list[Block] = []
    if slices and score and score.explanation and (scale := heat_scale(score)):
        shown = slices.with_heat(brain_heat(score.explanation.shares, scan), scale)
        heat_map = [Shrinkable([Pictures(shown, 3)], [Pictures(shown, 5)])]
    matching = _matching(comparison, findings) if isinstance(comparison, BrainComparison) else []
    facts = scan.signature.facts
    return KindSections(
        tiles=[(number(ml, 0, " mL"), name) for name, ml in volumes_ml.items()],
        about_scan=[_key_slices(findings, slices) if slices else [], _tissue_volumes(volumes_ml)],
        protocol=[
            ("Coverage", "the brain alone" if facts.traits.get("stripped") else "the head"),
            ("Template fit", f"correlation {number(facts.figures.get('template_correlation'), 2)}"),
        ],
        heat_map=heat_map,
        matching=matching,
    )


def _volumes_ml(tissues: Segmentation | None) -> dict[str, float]:
    """Return the volumes by name, CSF last."""
    if tissues is None:
        return {}
    csf, *others = sorted(tissues.label_names)
    return {tissue_name(tissues, n): tissues.volumes_ml.get(n, 0) for n in (*others, csf)}


def _key_slices(findings: ScanFindings, slices: BrainSlices) -> list[Block]:
    tinted = slices.with_tissues(findings.tissues) if findings.tissues else Panel([])
    shown = [*slices.pictures, *tinted.pictures]
    view = "Left and right cannot be vouched for, so the edges carry no letters"
    if shown[0].letters:
        view = "Radiological orientation"
    note = f"{view}. Skull and face are removed; the brain is turned upright, at its true size."
    pictures = Shrinkable([Pictures(shown, 3)], [Pictures(shown, len(shown))])
    return [heading("Key slices"), pictures, Legend(tinted.legend), Text(note, NOTE)]


def _tissue_volumes(volumes_ml: dict[str, float]) -> list[Block]:
    if not volumes_ml:
        return [heading("Tissue volumes"), Text("They need the scan’s own file.")]
    total_ml = sum(volumes_ml.values())
    rows = [
        (name, number(ml), number(100 * ml / total_ml, 1))
        for name, ml in (*volumes_ml.items(), ("Total", total_ml))
    ]
    table = TextTable(("Tissue", "Volume, mL", "Share, %"), rows, numeric=(1, 2))
    return [heading("Tissue volumes"), Beside([[table], [Text(TISSUE_METHOD, NOTE)]], (1, 1))]


def _matching(comparison: BrainComparison, findings: ScanFindings) -> list[Block]:
    grid = template_brain().grid
    width_mm = float(grid.shape[0] * grid.spacing_mm[0])
    rows = [
        (str(each.level), number(width_mm / 2**each.level), number(each.similarity, 3))
        for each in reversed(comparison.matching.levels)
    ]
    levels = TextTable(("Level", "Cell, mm", "Similarity"), rows, numeric=(1, 2))
    panel = brain_matching(comparison, ("This scan", findings.other_name))
    details: list[Block] = [levels, Text(MATCHING_METHOD, NOTE)]
    return matching_section(comparison, findings.other_name, panel, details, (3, 2))
