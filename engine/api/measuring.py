"""Measure one scan: the lungs' volume and density, and which figure to quote."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from engine.api.examining import ExaminedScan, ScanLike, locate
from engine.api.picturing import MeasuredChest
from engine.api.result import Result, Table
from engine.compute.progress import Progress, part_of, silent
from engine.errors import InputError
from engine.files import check_output, write_csv
from engine.method import Facts, Kind, Matrix
from engine.scans.volume import Volume

if TYPE_CHECKING:
    from engine.lung.measurement import LungMeasurement

Box = tuple[slice, ...]
Figures = Mapping[str, float | None]

# Around the lungs, to show the chest wall.
MARGIN_MM = 15.0
NORMALISED = ("ra950_normalised", "pd15_normalised")
SUITABILITY_WORDS = {True: "suitable", False: "unsuitable", None: "unknown"}


@dataclass(frozen=True)
class Figure:
    """A number as people read it."""

    name: str
    value: float | None
    # Written straight after the number.
    unit: str
    decimals: int = 0

    @property
    def number(self) -> str:
        if self.value is None:
            return "–"
        return f"{self.value:,.{self.decimals}f}".replace("-", "−")

    @property
    def text(self) -> str:
        return self.number if self.value is None else self.number + self.unit


@dataclass(frozen=True)
class Suitability:
    """Whether a scan suits densitometry, and the name of the figure to `quote`."""

    suitable: bool
    # Each has an "aspect", whether it is "suitable", and the "text" of what was found.
    findings: tuple[Mapping[str, object], ...]
    quote: str
    sentence: str

    def rows(self) -> Table:
        rows = [
            (each["aspect"], each["text"], word)
            for each in self.findings
            for suitable, word in SUITABILITY_WORDS.items()
            if each["suitable"] is suitable
        ]
        return Table(("Aspect", "Found", "Verdict"), rows, "Suitability")


@dataclass(frozen=True, eq=False)
class LungImages:
    """Where the lungs are on the scan's grid, and the distribution of their density."""

    mask: Volume
    # "right" and "left", by their labels in the mask.
    sides: Mapping[int, str]
    box: Box
    # Bin centres in HU and percentages, by "right" and "left", or else "both".
    histograms: Mapping[str, tuple[Matrix, Matrix]]
    emphysema_below_hu: int
    # What the normalised RA950 counts, if that is the figure to quote and it was asked for.
    normalised_emphysema: NDArray[np.bool_] | None = None
    # To draw slices from. Left out if `painted`, since a viewer has the voxels already.
    chest: MeasuredChest | None = None

    @property
    def surroundings(self) -> Box:
        """The lungs' box with the chest wall around it."""
        margins = np.ceil(MARGIN_MM / self.mask.grid.spacing_mm).astype(int).tolist()
        return tuple(
            slice(max(0, span.start - margin), min(length, span.stop + margin))
            for span, margin, length in zip(self.box, margins, self.mask.grid.shape, strict=True)
        )

    def projection_hu(self, volume: Volume, axis: int) -> NDArray[np.float32]:
        """Return the `surroundings` as in a radiograph: the mean through the lungs along `axis`."""
        from engine.lung.pictures import projection_hu

        box = list(self.surroundings)
        box[axis] = self.box[axis]
        return projection_hu(volume, tuple(box), axis)


@dataclass(frozen=True, eq=False, kw_only=True)
class LungMeasures(Result):
    """A chest CT's densitometry. Each figure of both lungs is an attribute too: `.ra950`."""

    facts: Facts
    # By region and then figure. None for a region that the scan cannot give.
    regions: Mapping[str, Figures | None]
    region_names: Mapping[str, str] = field(repr=False)
    verdict: Suitability
    title: str
    # None where only a cohort's stored figures are at hand.
    images: LungImages | None = field(default=None, repr=False)

    if not TYPE_CHECKING:  # Or no misspelt attribute would be found out.

        def __getattr__(self, name):
            if "facts" in vars(self) and name in (own := self.json_fields()):
                return own[name]
            raise AttributeError(name)

    @property
    def headline(self) -> tuple[Figure, Figure, Figure]:
        """RA950 and PD15, both in the form that the verdict says to quote, and the volume."""
        figures = self.facts.figures
        ra950, pd15, form = "ra950", "pd15", ""
        if self.verdict.quote in NORMALISED:
            (ra950, pd15), form = NORMALISED, ", normalised"
        return (
            Figure(f"RA950{form}", figures[ra950], "%", 1),
            Figure(f"PD15{form}", figures[pd15], " HU"),
            Figure("Lung volume", figures["volume_ml"], " mL"),
        )

    @property
    def normalised_sentence(self) -> str:
        ra950, pd15 = (self.facts.figures[name] for name in NORMALISED)
        return (
            f"Normalised to a standard kernel and dose: RA950 {Figure('', ra950, '%', 1).text}, "
            f"PD15 {Figure('', pd15, ' HU').text}."
        )

    def by_region(self, *names: str) -> list[list[Any]]:
        """Return a row for each region that has figures: its name for people, then those named."""
        return [
            [self.region_names[region], *(figures[name] for name in names)]
            for region, figures in self.regions.items()
            if figures
        ]

    def json_fields(self) -> Mapping[str, object]:
        return {
            **self.facts.figures,
            "regions": self.regions,
            "coverage": self.facts.traits["coverage"],
            "synthetic": self.facts.traits["synthetic"],
            "verdict": self.verdict,
            "protocol": self.facts.traits,
            "mask_doubt": self.facts.doubt,
        }

    def rows(self) -> Table:
        """Return one row a region. Each row says how far it can be trusted."""
        notes = {
            "coverage": self.facts.traits["coverage"],
            "synthetic": self.facts.traits["synthetic"],
            "quote": self.verdict.quote,
            "verdict": self.verdict.sentence,
            "warnings": " ".join(self.warnings),
        }
        names = list(dict.fromkeys([*(self.regions["both"] or ()), *NORMALISED]))
        rows = [
            [region, *map(figures.get, names), *notes.values()]
            for region, figures in {**self.regions, "both": self.facts.figures}.items()
            if figures
        ]
        return Table(["region", *names, *notes], rows, self.title)


def measure(
    scan: ScanLike,
    *,
    series: str | None = None,
    mask: ScanLike | None = None,
    kind: Kind | None = None,
    out: str | Path | None = None,
    mask_out: str | Path | None = None,
    progress: Progress = silent,
) -> LungMeasures:
    """Measure lung volume and density in a chest CT, and say which figure to quote.

    A `mask` replaces the automatic one. `out` gets the figures as CSV, and `mask_out` the mask.
    """
    from engine.lung.measurement import measure_lungs
    from engine.scans.write import check_volume_output, write_volume

    if kind == "brain":
        raise InputError("Only a chest CT is measured. A brain is segmented.", use="segment")
    found = locate(scan, series=series, mask=mask, progress=part_of(progress, 0, 0.2))
    out, mask_out = (Path(path) if path else None for path in (out, mask_out))
    if mask_out:
        check_volume_output(mask_out, found.files)
    if out:
        check_output(out, found.files)
    if out and mask_out and out.resolve() == mask_out.resolve():
        raise InputError(f"The figures and the mask would both be {out}. Give each its own file.")
    volume = found.volume(part_of(progress, 0.2, 0.6))
    lungs = measure_lungs(volume, found.mask_labels(), part_of(progress, 0.6, 1))
    measures = replace(
        _lung_measures(lungs.facts, lungs, _images(volume, lungs, painted=False)),
        settings={"mask": "user" if mask else "automatic", "series": found.series_id},
    )
    if mask_out:
        write_volume(mask_out, lungs.mask.labels, volume, found.files)
    if out:
        table = measures.rows()
        write_csv(out, table.header, table.rows, found.files)
    return measures


def measures_of(scan: ExaminedScan, *, painted: bool = False) -> LungMeasures | None:
    """Return what `measure` gives for a scan that has been examined, or None if it is no chest.

    Without an analysis there are only both lungs' stored figures. If `painted`, the images hold
    the normalised emphysema.
    """
    if scan.spec.settings.kind != "lung":
        return None
    if scan.analysis and (lungs := scan.analysis.lungs):
        images = _images(scan.located.volume(), lungs, painted=painted)
        return replace(_lung_measures(lungs.facts, lungs, images), warnings=scan.warnings)
    return replace(_lung_measures(scan.signature.facts), warnings=scan.warnings)


def _lung_measures(
    facts: Facts, lungs: "LungMeasurement | None" = None, images: LungImages | None = None
) -> LungMeasures:
    from engine.lung.density import densitometry
    from engine.lung.density.suitability import verdict_on

    found = {"both": {f.name: facts.figures.get(f.name) for f in fields(densitometry.Figures)}}
    if lungs:
        found = {name: asdict(row) for name, row in lungs.densitometry.regions.items()}
    verdict = verdict_on(facts)
    title = "SYNTHETIC scan: densitometry" if facts.traits["synthetic"] else "Densitometry"
    return LungMeasures(
        facts=facts,
        regions={name: found.get(name) for name in densitometry.REGION_NAMES},
        region_names=densitometry.REGION_NAMES,
        verdict=Suitability(suitable=verdict.suitable, **asdict(verdict)),
        title=f"{title} of {densitometry.COVERAGE_NAMES[str(facts.traits['coverage'])]}",
        images=images,
        warnings=facts.warnings,
    )


def _images(volume: Volume, lungs: "LungMeasurement", *, painted: bool) -> LungImages:
    from engine.lung.anatomy.mask import LEFT, RIGHT
    from engine.lung.density.densitometry import EMPHYSEMA_BELOW_HU
    from engine.lung.pictures import counted_emphysema

    emphysema = None
    if painted and lungs.verdict.quote in NORMALISED:
        box = lungs.mask.padded_box(lungs.normalisation.reach)
        emphysema = np.zeros(volume.grid.shape, bool)
        emphysema[box] = counted_emphysema(volume, lungs, box)
    sides = {RIGHT: "right", LEFT: "left"}
    drawn = [*sides.items()] if volume.sides_known else [(None, "both")]
    return LungImages(
        mask=replace(volume, voxels=lungs.mask.labels),
        sides=sides,
        box=lungs.mask.box,
        histograms={name: lungs.densitometry.histogram(side) for side, name in drawn},
        emphysema_below_hu=EMPHYSEMA_BELOW_HU,
        normalised_emphysema=emphysema,
        chest=None if painted else MeasuredChest(volume, lungs),
    )
