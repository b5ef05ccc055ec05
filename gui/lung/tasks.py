"""What the worker prepares for the lung views. Results are plain, so the window loads no SciPy."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from engine.compute.progress import Progress
from engine.levels import Levels
from engine.method import Analysis, Facts, Matrix, Signature
from engine.planes import AXIAL, CORONAL, IN_PLANE
from engine.scans.volume import Volume
from gui.state.loading import Analysed

if TYPE_CHECKING:
    from engine.lung.matching.comparison import BagComparison, Side
    from engine.lung.measurement import LungMeasurement

Box = tuple[slice, ...]
# Around the lungs, to show the chest wall.
MARGIN_MM = 15.0
PROJECTION_LEVELS = Levels(1500, -200)


@dataclass(frozen=True, eq=False)
class Findings:
    """One scan's densitometry."""

    # By the region's name, and then the figure's.
    regions: Mapping[str, Mapping[str, float | None]]
    export: tuple[Sequence[str], Sequence[Sequence[object]]]
    # By label of the mask, "right" and "left".
    sides: Mapping[int, str]
    # Bin centres in HU and percentages, by "right" and "left", or else "both".
    histograms: Mapping[str, tuple[Matrix, Matrix]]
    emphysema_below_hu: int
    # What the normalised RA950 counts, on the scan's grid, if that is the figure to quote.
    normalised_emphysema: NDArray[np.bool_] | None
    verdict: str
    suitable: bool
    grounds: str
    quote: str
    lungs: Box
    surroundings: Box


@dataclass(frozen=True, eq=False)
class Bag:
    """One scan's ROIs, on its own grid and over a projection of it."""

    # NaN while the scan has not been read.
    centres_zyx: Matrix
    size_zyx: Matrix
    histograms: NDArray[np.float32]
    axis: int
    projection: NDArray[np.uint8]
    # The projection's height and width, and each ROI's (row, column) as fractions of them.
    extent_mm: Matrix
    places: Matrix


@dataclass(frozen=True, eq=False)
class Match:
    bags: tuple[Bag, Bag]
    costs: Matrix
    values: Mapping[str, float]
    # [pair, 2] for each measure, costliest first.
    pairs: Mapping[str, NDArray[np.int64]]
    filter_names: tuple[str, ...]
    # The typical `assignment` of one scan sampled twice, and of two people.
    scale: tuple[float, float] | None


@dataclass(frozen=True)
class Course:
    """The fields of the engine's `Change`, or else the reasons why there is none."""

    change: Mapping[str, float] | None
    reasons: tuple[str, ...]


def findings_of(analysed: Analysed | None) -> Findings | None:
    return analysed.findings if analysed and isinstance(analysed.findings, Findings) else None


def describe(volume: Volume, analysis: Analysis) -> Findings:
    from engine.lung.anatomy.mask import LEFT, RIGHT
    from engine.lung.density.densitometry import EMPHYSEMA_BELOW_HU, REGION_NAMES

    lungs, mask = analysis.lungs, analysis.images["mask"]
    assert lungs
    density, verdict = lungs.densitometry, lungs.verdict
    sides = {RIGHT: "right", LEFT: "left"}
    drawn: dict[str, int | None] = {name: side for side, name in sides.items()}
    margins = np.ceil(MARGIN_MM / mask.grid.spacing_mm).astype(int).tolist()
    return Findings(
        regions={REGION_NAMES[name]: asdict(row) for name, row in density.regions.items()},
        export=lungs.table(),
        sides=sides,
        histograms={
            name: density.histogram(side)
            for name, side in (drawn if mask.sides_known else {"both": None}).items()
        },
        emphysema_below_hu=EMPHYSEMA_BELOW_HU,
        normalised_emphysema=None if verdict.quote == "ra950" else _emphysema(volume, lungs),
        verdict=verdict.sentence,
        suitable=verdict.suitable,
        grounds=", ".join(finding.text for finding in verdict.findings),
        quote=verdict.quote,
        lungs=lungs.mask.box,
        surroundings=tuple(
            slice(max(0, span.start - margin), min(length, span.stop + margin))
            for span, margin, length in zip(lungs.mask.box, margins, mask.grid.shape, strict=True)
        ),
    )


def match(scans: Sequence[tuple[Volume, Analysed]], progress: Progress) -> Match:
    found = _compare(scans[0][1], scans[1][1].signature)
    return _match(found, _bag(*scans[0], found.a), _bag(*scans[1], found.b))


def match_stored(
    first: tuple[Volume, Analysed], folder: Path, member: str, progress: Progress
) -> Match:
    """With a cohort's member that is still being read, and so has no picture yet."""
    from engine.cohort.store import open_cohort

    cohort = open_cohort(folder)
    found = _compare(first[1], cohort.signature(cohort[member]))
    return _match(found, _bag(*first, found.a), _unpictured_bag(found.b))


def _compare(a: Analysed, b: Signature) -> "BagComparison":
    from engine.lung.matching.comparison import BagComparison

    found = a.recipe.method().compare(a.signature, b)
    assert isinstance(found, BagComparison)
    return found


def _unpictured_bag(side: "Side") -> Bag:
    assert side.centres_mm is not None
    assert side.size_mm is not None
    centres_mm = side.centres_mm[:, ::-1]
    axis = CORONAL if np.ptp(centres_mm[:, 0]) else AXIAL
    flat_mm, margin_mm = centres_mm[:, IN_PLANE[axis]], MARGIN_MM + side.size_mm[-1] / 2
    extent_mm = np.ptp(flat_mm, axis=0) + 2 * margin_mm
    places = (flat_mm - flat_mm.min(axis=0) + margin_mm) / extent_mm
    nowhere, black = np.full_like(centres_mm, np.nan), np.zeros((1, 1), np.uint8)
    return Bag(nowhere, side.size_mm, side.histograms, axis, black, extent_mm, places)


def _match(found: "BagComparison", a: Bag, b: Bag) -> Match:
    return Match(
        bags=(a, b),
        costs=found.costs,
        values={name: each.value for name, each in found.matchings.items()},
        pairs={
            name: each.pairs[np.argsort(-each.costs, kind="stable")]
            for name, each in found.matchings.items()
        },
        filter_names=found.filter_names,
        scale=(found.scale.same_scan, found.scale.different_people) if found.scale else None,
    )


def course(earlier: Facts, later: Facts, progress: Progress) -> Course:
    from engine.lung.density.follow_up import follow_up

    found = follow_up(earlier, later)
    return Course(asdict(found.change) if found.change else None, found.reasons)


def _emphysema(volume: Volume, lungs: "LungMeasurement") -> NDArray[np.bool_]:
    from engine.lung.pictures import counted_emphysema

    box, found = lungs.mask.padded_box(lungs.normalisation.reach), np.zeros(volume.grid.shape, bool)
    found[box] = counted_emphysema(volume, lungs, box)
    return found


def _bag(volume: Volume, analysed: Analysed, side: "Side") -> Bag:
    from engine.lung.pictures import projection_hu

    findings, grid = findings_of(analysed), volume.grid
    assert findings is not None
    assert side.centres_mm is not None
    assert side.size_mm is not None
    axis = CORONAL if grid.shape[0] > 1 else AXIAL
    box, plane = list(findings.surroundings), list(IN_PLANE[axis])
    box[axis] = findings.lungs[axis]
    mean_hu = projection_hu(volume, tuple(box), axis)
    centres = grid.patient_mm_to_index(side.centres_mm)
    corner = [box[along].start - 0.5 for along in plane]
    return Bag(
        centres_zyx=centres,
        size_zyx=side.size_mm / grid.spacing_mm,
        histograms=side.histograms,
        axis=axis,
        projection=PROJECTION_LEVELS.grey(mean_hu),
        extent_mm=mean_hu.shape * grid.spacing_mm[plane],
        places=(centres[:, plane] - corner) / mean_hu.shape,
    )
