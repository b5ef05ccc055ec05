"""The lungs, lobes, airways, dense lung, emphysema and ROIs on the slices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from PySide6.QtGui import QPainter

from engine.api.chest.images import (
    HOLES,
    LOBE,
    SIDE,
    TISSUE,
    Codes,
    LungImages,
    Tissue,
    shade_of,
)
from engine.report import colours
from engine.report.fissures import on_fissure_line
from gui.slices.overlays import (
    Boxes,
    Cut,
    Layers,
    Outline,
    Overlay,
    Tint,
    Voxels,
    palette,
    thin_pen,
)
from gui.state.display import REGIONS
from gui.state.loading import Analysed, lungs_of
from gui.state.scan import OpenScan
from gui.theme import TEXT, faded
from gui.widgets.legend import Key
from gui.widgets.text import signed

EMPHYSEMA = "Emphysema"
# Of 255. A lobe's tint must leave the lung readable, and dense lung its own texture.
LOBE_ALPHA, DENSE_ALPHA = 62, 130


def lung_overlays(
    scan: OpenScan, analysed: Analysed, below_hu: int, has_heat: Callable[[], bool]
) -> list[Overlay]:
    """Return a chest's overlays, in the order in which they are drawn.

    While the scan `has_heat` map on it, its lobes are not tinted.
    """
    images = lungs_of(analysed)
    assert scan.volume
    assert images
    assert images.painted
    codes, grid, arrays = images.painted.codes, scan.volume.grid, analysed.signature.arrays
    centres = grid.patient_mm_to_index(arrays["roi_centres_mm"])
    size = arrays["roi_size_mm"] / grid.spacing_mm
    overlays = [
        _lungs(images, codes),
        _lobes(images, codes, has_heat),
        *density_overlays(images, codes, images.painted.shades, below_hu),
        _tissue("Airways", codes, Tissue.AIRWAY, colours.AIRWAY_COLOUR, 255),
        Boxes(
            REGIONS,
            [Key("Texture region", TEXT, stroke="solid")],
            centres,
            size,
            [TEXT] * len(centres),
        ),
    ]
    return [overlay for overlay in overlays if overlay]


def density_overlays(
    images: LungImages, codes: Voxels, shades: Voxels, below_hu: int
) -> list[Overlay]:
    """Return the emphysema, unless the figures are withheld, and the dense lung."""
    dense = _tissue("Dense lung", codes, Tissue.DENSE, colours.DENSE_COLOUR, DENSE_ALPHA)
    return [_emphysema(images, codes, shades, below_hu), dense] if images.counted_as else [dense]


def _emphysema(images: LungImages, codes: Voxels, shades: Voxels, below_hu: int) -> Tint:
    """The lung below a threshold. At the usual one it is coloured by the size of its holes."""
    below = signed(f"Below {below_hu} HU {images.counted_as}")
    if below_hu != images.emphysema_below_hu:
        rgba = palette(dict.fromkeys(range(shade_of(below_hu)), colours.THRESHOLD_COLOUR))
        return Tint(EMPHYSEMA, [Key(below, colours.THRESHOLD_COLOUR)], _slices_of(shades), rgba)
    first, *larger = images.hole_names
    keys = list(map(Key, [f"{below}: holes {first}", *larger], colours.HOLE_COLOURS))
    rgba = palette(dict(zip(HOLES, colours.HOLE_COLOURS, strict=True)))[TISSUE]
    return Tint(EMPHYSEMA, keys, _slices_of(codes), rgba)


def _lungs(images: LungImages, codes: Codes) -> Overlay:
    sides = {label: colours.SIDE_COLOURS[side] for label, side in images.sides.items()}
    keys = {Key(images.side_names[s], sides[n], stroke="solid"): n for n, s in images.sides.items()}
    outline = Outline("", list(keys), codes, sides, SIDE)
    return Layers("Lung mask", [outline], lambda index_zyx: images.name_of(codes[index_zyx]))


def _lobes(images: LungImages, codes: Codes, has_heat: Callable[[], bool]) -> Overlay | None:
    if not images.lobe_names:
        return None
    shown = {label: colours.LOBE_COLOURS[label - 1] for label in images.lobe_names}
    rgba = palette(shown)
    rgba[list(shown), 3] = LOBE_ALPHA
    keys = [Key(name.removesuffix(" lobe"), shown[n]) for n, name in images.lobe_names.items()]
    if images.has_users_lobes:
        lines = [Key("Border, from your mask", colours.FISSURE_COLOUR, stroke="solid")]
    else:
        lines = [
            Key("Fissure seen", colours.FISSURE_COLOUR, stroke="solid"),
            Key("Fissure estimated", colours.FISSURE_COLOUR, stroke="dashed"),
        ]
    tint = _Unless(has_heat, Tint("", keys, _slices_of(codes), rgba[LOBE]))
    return Layers("Lobes", [tint, _Fissures(lines, codes)])


def _tissue(name: str, codes: Voxels, tissue: Tissue, colour: str, alpha: int) -> Overlay:
    rgba = palette({tissue: colour})
    rgba[tissue, 3] = alpha
    return Tint(name, [Key(name, colour)], _slices_of(codes), rgba[TISSUE])


def _slices_of(voxels: Voxels) -> partial[Codes]:
    return partial(Cut.of, voxels=voxels)


@dataclass(frozen=True, eq=False)
class _Unless:
    """An overlay that leaves the slices and the legend for as long as it `is_covered`."""

    is_covered: Callable[[], bool]
    overlay: Overlay
    name: str = ""

    @property
    def keys(self) -> Sequence[Key]:
        return () if self.is_covered() else self.overlay.keys

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        if not self.is_covered():
            self.overlay.paint(painter, cut, opacity)


@dataclass(frozen=True, eq=False)
class _Fissures:
    """Lines where two lobes of one lung meet, dashed where the image shows no fissure."""

    keys: Sequence[Key]
    codes: Codes
    name: str = ""

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        borders = cut.borders_of(self.codes)
        ones, others = borders.sides
        pen = thin_pen(faded(colours.FISSURE_COLOUR, min(1, 1.3 * opacity)))
        borders.draw(painter, on_fissure_line(ones, others, borders.rows, borders.columns), pen)
