"""What a report says of a chest CT."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from engine.learn.model import Vector
from engine.levels import LUNG
from engine.lung.anatomy.mask import LEFT, RIGHT
from engine.lung.density.densitometry import COVERAGE_NAMES, EMPHYSEMA_BELOW_HU, REGION_NAMES
from engine.lung.density.suitability import verdict_on
from engine.lung.matching.comparison import BagComparison
from engine.lung.measurement import LungMeasurement, measure_lungs
from engine.lung.texture.heat_map import paint_shares
from engine.report.case import Case, Scan
from engine.report.colours import FAINT
from engine.report.layout.blocks import Beside, Shrinkable, Text, TextTable, heading, number
from engine.report.layout.charts import Chart, Marks
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures import lung as pictures
from engine.report.pictures.slices import ColourScale, LegendEntry, Picture
from engine.report.sections.common import dissimilarity, matching_blocks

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
VERDICTS = {True: "suitable", False: "unsuitable", None: "unknown"}


class Content:
    """See `engine.report.pdf.Content`."""

    def __init__(self, case: Case) -> None:
        self._case, self._facts = case, case.scan.signature.facts
        self._verdict = verdict_on(self._facts)
        self._coverage = COVERAGE_NAMES[str(self._facts.traits["coverage"])]
        self._lungs = _measurement(case.scan)

    @cached_property
    def _slices(self) -> pictures.KeySlices | None:
        volume = self._case.scan.source.volume
        return pictures.KeySlices.of(volume, self._lungs) if volume and self._lungs else None

    def tiles(self) -> list[Sequence[str]]:
        figures, quote = self._facts.figures, self._verdict.quote
        kind, pd15 = ("standard", "pd15") if quote == "ra950" else ("normalised", "pd15_normalised")
        caveat = [] if self._verdict.suitable else ["See the verdict below"]
        volume_ml = figures["volume_ml"]
        lacking = [] if volume_ml else ["Needs the whole lungs"]
        return [
            (number(figures[quote], 1, "%"), f"RA950, {kind}", *caveat),
            (number(figures[pd15], 0, " HU"), f"PD15, {kind}"),
            (number(volume_ml, 0, " mL"), "Lung volume", *lacking),
        ]

    def slices(self) -> list[Block]:
        title = heading("Key slices")
        if self._slices is None:
            thumbnail = self._case.scan.signature.arrays.get("thumbnail")
            if thumbnail is None:
                return []
            kept = Picture(
                np.divide(thumbnail, 255, dtype=np.float32),
                "The cohort’s thumbnail, with the lung mask tinted",
            )
            return [title, Pictures([kept], 3)]
        keys = [LegendEntry(name, [colour]) for name, colour in self._slices.outlines]
        counted = "as scanned" if self._verdict.quote == "ra950" else "after normalisation"
        keys.append(LegendEntry(f"Below -950 HU {counted}", [pictures.EMPHYSEMA_COLOUR]))
        view = (
            "Radiological orientation, with slices counted from the feet"
            if self._case.scan.source.sides_known
            else "The orientation is uncertain, so the edges carry no letters"
        )
        window = f"window {LUNG.width:g}, level {number(LUNG.level)} HU"
        shown = self._slices.with_emphysema()
        notes: list[Block] = [
            Legend(keys),
            Text(f"{view}; {window}.", NOTE),
        ]
        histogram = self._histogram()
        grid = Pictures(shown, min(2, len(shown)))
        roomy = Beside([[grid], [*notes, histogram]], (11, 4))
        return [title, Shrinkable([roomy], [Pictures(shown, 4), *notes])]

    def measurements(self) -> list[Block]:
        figures = self._facts.figures
        regions: Mapping[str, Mapping[str, float | None]] = {"both": figures}
        if self._lungs:
            regions = {name: vars(row) for name, row in self._lungs.densitometry.regions.items()}
        shown = {name: column for name, column in COLUMNS.items() if figures[name] is not None}
        rows = [
            [REGION_NAMES[region], *(number(row[name], shown[name][1]) for name in shown)]
            for region, row in regions.items()
        ]
        header = ["As scanned", *(title for title, _ in shown.values())]
        findings = [
            (each.aspect.capitalize(), each.text, VERDICTS[each.suitable])
            for each in self._verdict.findings
        ]
        normalised = (
            "Normalised to a standard kernel and dose: "
            f"RA950 {number(figures['ra950_normalised'], 1, '%')}, "
            f"PD15 {number(figures['pd15_normalised'], 0, ' HU')}."
        )
        suitability = TextTable(("Suitability", "Found", "Verdict"), findings)
        verdict = [Text(self._verdict.sentence, STRONG), Text(normalised)]
        return [
            heading(f"Densitometry of {self._coverage}"),
            TextTable(header, rows, numeric=range(1, len(header))),
            Text(GLOSSARY, NOTE),
            Beside([[suitability], verdict], (5, 3)),
        ]

    def _histogram(self) -> Chart:
        assert self._lungs
        density = self._lungs.densitometry
        sides, curves = {"right": RIGHT, "left": LEFT}, []
        for name in [name for name in sides if name in density.regions] or ["both"]:
            hu, percent = density.histogram(sides.get(name))
            colour = pictures.REGION_COLOURS[name]
            curves.append(Marks("dashed" if name == "left" else "line", hu, percent, colour))
        span = 0, 1.05 * max(float(np.max(curve.y)) for curve in curves) or 1
        marks = [Marks("dotted", [EMPHYSEMA_BELOW_HU] * 2, span, FAINT), *curves]
        return Chart(45, marks, "HU (dotted: -950)", "% of lung per 10 HU", y_range=span)

    def heat_map(self, shares: Vector, scale: ColourScale) -> list[Block]:
        if self._slices is None:
            return []
        arrays = self._case.scan.signature.arrays
        heat = paint_shares(shares / abs(shares).max(), arrays, self._slices.mask)
        shown = self._slices.with_heat(heat, scale)
        return [Pictures(shown, max(3, len(shown)))]

    def matching(self, other: Scan) -> list[Block]:
        comparison = self._case.method.compare(self._case.scan.signature, other.signature)
        assert isinstance(comparison, BagComparison)
        name = self._case.other_name
        title = heading(f"Matching with the {name.lower()}")
        words = list(_matching_in_words(comparison))
        drawn = matching_blocks(pictures.matching(comparison, self._case.scan, other, name))
        if not drawn:
            return [title, *words]
        return [
            title,
            Shrinkable([Beside([drawn, words], (5, 2))], [Beside([drawn, words], (1, 1))]),
        ]

    def protocol(self) -> list[tuple[str, str]]:
        contrast = self._facts.traits.get("contrast")
        agent = "unknown" if contrast is None else "yes" if contrast else "no"
        return [("Contrast agent", agent)]


def _measurement(scan: Scan) -> LungMeasurement | None:
    if scan.analysis and scan.analysis.lungs:
        return scan.analysis.lungs
    return measure_lungs(scan.source.volume) if scan.source.volume else None


def _matching_in_words(comparison: BagComparison) -> Iterator[Block]:
    yield Text(f"Dissimilarity {dissimilarity(comparison.dissimilarity)}", STRONG)
    if scale := comparison.scale:
        yield Text(
            f"One real scan sampled twice gives about {scale.same_scan:.0f}, and two "
            f"real people about {scale.different_people:.0f}."
        )
    yield Text(
        f"The {len(comparison.matchings['assignment'].pairs)} regions of each scan are paired one "
        "to one at the least total cost. A pair has like texture, not a like place.",
        NOTE,
    )
