"""Slices as RGB pictures with square pixels, in radiological orientation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from engine.levels import Levels
from engine.planes import IN_PLANE, edge_letters, screen_signs
from engine.report.colours import rgb_of
from engine.scans.geometry import resample
from engine.scans.volume import Grid, Volume

Rgb = NDArray[np.float32]  # [row, column, channel], from 0 to 1

# Under the strongest tint the anatomy still shows.
MOST_OPACITY = 0.75
SCALE_BARS_MM = (10, 20, 50, 100)


@dataclass(frozen=True)
class LegendEntry:
    """A colour of the legend, or with several a scale from `low` to `high`."""

    name: str
    colours: Sequence[str]
    low: str = ""
    high: str = ""


@dataclass(frozen=True)
class ColourScale:
    """Evenly spaced colours from one value to another."""

    stops: Sequence[str]
    low: float
    high: float

    def colours(self, values: ArrayLike) -> Rgb:
        """Return [..., channel]. Values beyond the scale get the colour of its end."""
        stops = np.linspace(self.low, self.high, len(self.stops))
        channels = [np.interp(np.nan_to_num(values), stops, each) for each in _rgb(*self.stops).T]
        return np.stack(channels, axis=-1, dtype=np.float32)

    def opacities(self, values: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(MOST_OPACITY * np.minimum(np.abs(values) / self.high, 1))

    def legend(self, name: str, low: str, high: str) -> LegendEntry:
        stops = np.rint(255 * self.colours(np.linspace(self.low, self.high, 24))).astype(np.uint8)
        return LegendEntry(name, [f"#{stop.tobytes().hex()}" for stop in stops], low, high)


@dataclass(frozen=True, eq=False)
class SlicePlane:
    """A rectangle in the patient. Its grid is [1, row, column], as it is seen on the page."""

    grid: Grid
    # At the left, top, right and bottom. Empty where the orientation cannot be vouched for.
    letters: Sequence[str]

    @classmethod
    def around(
        cls,
        volume: Volume,
        axis: int,
        centre_mm: ArrayLike,
        size_mm: Sequence[float],
        pixel_mm: float,
    ) -> "SlicePlane":
        """Return the plane across one of the volume's axes, `size_mm` high and wide."""
        directions = volume.grid.affine[:3, :3] / volume.grid.spacing_mm
        rows, columns = (round(mm / pixel_mm) for mm in size_mm)
        affine = np.eye(4)
        affine[:3, 0] = directions[:, axis]
        affine[:3, 1:3] = directions[:, IN_PLANE[axis]] * screen_signs(axis, False) * pixel_mm
        affine[:3, 3] = np.asarray(centre_mm) - affine[:3, 1:3] @ [
            (rows - 1) / 2,
            (columns - 1) / 2,
        ]
        letters = edge_letters(volume, axis, False) if volume.sides_known else ()
        return cls(Grid((1, rows, columns), affine), letters)

    @property
    def width_mm(self) -> float:
        return float(self.grid.shape[2] * self.grid.spacing_mm[2])

    def sample(self, image: Volume, *, smooth: bool = True, outside: float = 0) -> NDArray[Any]:
        """Return the image on this plane: interpolated values, or those of the nearest voxels."""
        found = resample(image.voxels, image.grid, self.grid, linear=smooth, fill=outside)
        return np.asarray(found[0])

    def places(self, points_mm: ArrayLike) -> NDArray[np.float64]:
        """[point, 2]: where points project, as shares of the width and the height."""
        index = self.grid.patient_mm_to_index(points_mm)
        return np.asarray((index[:, :0:-1] + 0.5) / self.grid.shape[:0:-1])

    def picture(self, shades: NDArray[Any], levels: Levels, caption: str) -> "Picture":
        grey = levels.grey(shades) / np.float32(255)
        return Picture(np.repeat(grey[..., None], 3, axis=2), caption, self.width_mm, self.letters)


@dataclass(frozen=True, eq=False)
class Picture:
    rgb: Rgb
    caption: str
    # In the patient. Without it there is no scale bar.
    width_mm: float | None = None
    letters: Sequence[str] = ()

    @property
    def scale_bar(self) -> tuple[str, float]:
        """The label of a bar of a round length, and that length as a share of the width."""
        width_mm = self.width_mm or 1
        bar_mm = min(SCALE_BARS_MM, key=lambda mm: abs(mm / width_mm - 0.18))
        return f"{bar_mm // 10} cm", bar_mm / width_mm

    def tinted(self, colour: str | Rgb, opacity: NDArray[Any]) -> "Picture":
        """Blend in one colour, or one for each pixel, with an `opacity` for each pixel."""
        rgb, shown = self.rgb.copy(), np.nonzero(opacity)
        paint = _rgb(colour) if isinstance(colour, str) else colour[shown]
        rgb[shown] += opacity[shown].astype(np.float32)[:, None] * (paint - rgb[shown])
        return replace(self, rgb=rgb)

    def heated(self, values: NDArray[Any], scale: ColourScale) -> "Picture":
        """Colour each pixel by its value. Values near zero leave the tissue in plain view."""
        return self.tinted(scale.colours(values), scale.opacities(values))

    def outlined(self, colour: str, region: NDArray[np.bool_]) -> "Picture":
        """Draw a line around the region, just outside so that it hides none of it."""
        return self.tinted(colour, ndimage.binary_dilation(region, np.ones((3, 3))) & ~region)


@dataclass(frozen=True, eq=False)
class Links:
    """Points on the first picture, each joined to its partner on the second if there is one."""

    # [picture, point, 2], as `SlicePlane.places` gives them. Later points are drawn on top.
    places: NDArray[np.float64]
    colours: Rgb
    # [point]: those whose lines stand out.
    strong: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Panel:
    """Pictures of one shape that belong together, with their legend."""

    pictures: Sequence[Picture]
    legend: Sequence[LegendEntry] = ()
    links: Links | None = None


def _rgb(*colours: str) -> Rgb:
    """Return [colour, channel] for colours written as #rrggbb."""
    return np.divide(list(map(rgb_of, colours)), 255, dtype=np.float32)
