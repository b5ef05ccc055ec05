"""What is drawn over a slice. An overlay lies on the grid of the volume that it is shown with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QImage, QPainter, QPen

from engine.planes import AXIAL, CORONAL, IN_PLANE, cut
from gui.theme import CHOSEN, faded
from gui.widgets.legend import Key

# So many boxes on one slice would hide it, and are drawn fainter.
CROWDED_ABOVE = 30
# [line, end, (x, y)]: two short strokes at each corner of a unit box around the origin.
CORNERS = np.array(
    [
        [(x, y), (x * along_x, y * along_y)]
        for x in (-0.5, 0.5)
        for y in (-0.5, 0.5)
        for along_x, along_y in ((0.5, 1), (1, 0.5))
    ]
)


# A volume, or the list of its axial slices.
Voxels = NDArray[Any] | list[NDArray[Any]]


class Borders:
    """The edges between neighbouring voxels of a slice that differ, its outside being zero."""

    def __init__(self, labels: NDArray[Any]) -> None:
        framed = np.pad(labels, 1)
        width, flat = framed.shape[1], framed.ravel()
        # An edge lies between a voxel and its neighbour to the right, or the one below.
        right, below = (np.flatnonzero(flat[:-step] != flat[step:]) for step in (1, width))
        first = np.concatenate([right, below])
        self._is_level = np.arange(len(first)) >= len(right)
        self.rows, self.columns = np.divmod(first, width)
        # [2, edge]: the values on either side.
        self.sides = flat[np.stack([first, np.concatenate([right + 1, below + width])])]

    def draw(self, painter: QPainter, chosen: NDArray[np.bool_], pen: QPen) -> None:
        rows, columns, level = self.rows[chosen], self.columns[chosen], self._is_level[chosen]
        if len(rows):
            x = np.stack([columns - level, columns], 1).ravel() - 0.5
            y = np.stack([rows - ~level, rows], 1).ravel() - 0.5
            painter.setPen(pen)
            painter.drawPath(pg.arrayToQPath(x, y, "pairs", finiteCheck=False))


class Cut:
    """The slice being drawn. It cuts each array once, however many overlays ask."""

    def __init__(self, axis: int, index: int) -> None:
        self.axis, self.index = axis, index
        self._slices: dict[int, NDArray[Any]] = {}
        self._borders: dict[int, Borders] = {}

    def of(self, voxels: Voxels) -> NDArray[Any]:
        if id(voxels) not in self._slices:
            self._slices[id(voxels)] = self._cut(voxels)
        return self._slices[id(voxels)]

    def borders_of(self, labels: NDArray[Any]) -> Borders:
        if id(labels) not in self._borders:
            self._borders[id(labels)] = Borders(self.of(labels))
        return self._borders[id(labels)]

    def _cut(self, voxels: Voxels) -> NDArray[Any]:
        if isinstance(voxels, np.ndarray):
            return cut(voxels, self.axis, self.index)
        if self.axis == AXIAL:
            return voxels[self.index]
        line = (self.index,) if self.axis == CORONAL else np.s_[:, self.index]
        return np.array([plane[line] for plane in voxels])


class Overlay(Protocol):
    @property
    def name(self) -> str:
        """The label of its switch. Overlays of one name are hidden together."""

    @property
    def keys(self) -> Sequence[Key]: ...

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        """Draw on a slice. x and y are its column and row, with voxel centres at integers."""


@runtime_checkable
class Naming(Protocol):
    """An overlay that can say what lies at a voxel."""

    def name_at(self, index_zyx: tuple[int, ...]) -> str: ...


def thin_pen(colour: QColor | str, width_px: float = 1) -> QPen:
    """A pen that keeps its width at any zoom. Qt counts that in the screen's own pixels."""
    pen = QPen(QColor(colour), width_px * QGuiApplication.primaryScreen().devicePixelRatio())
    pen.setCosmetic(True)
    return pen


def palette(colours: Mapping[int, str]) -> NDArray[np.uint8]:
    """[code, RGBA] for a Tint. Codes that are not named stay clear."""
    table = np.zeros((256, 4), np.uint8)
    for code, colour in colours.items():
        table[code] = pg.colorTuple(QColor(colour))
    return table


@dataclass(frozen=True, eq=False)
class Tint:
    """Colours each voxel by a uint8 code, such as `lambda cut: cut.of(labels)`."""

    name: str
    keys: Sequence[Key]
    codes: Callable[[Cut], NDArray[Any]]
    rgba_of_code: NDArray[np.uint8]

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        codes = np.asarray(self.codes(cut), np.uint8)
        # Only the part that holds any is drawn: most of a slice is code 0, which is often clear.
        top = left = 0
        if not self.rgba_of_code[0, 3]:
            down, across = (np.flatnonzero(codes.max(axis=axis)) for axis in (1, 0))
            if not len(down):
                return
            top, left = int(down[0]), int(across[0])
            codes = codes[top : down[-1] + 1, left : across[-1] + 1]
        codes = np.ascontiguousarray(codes)
        rows, columns = codes.shape
        image = QImage(codes.data, columns, rows, columns, QImage.Format.Format_Indexed8)
        red, green, blue, alpha = self.rgba_of_code.astype(np.uint32).T
        alpha = (alpha * opacity).astype(np.uint32)
        image.setColorTable((alpha << 24 | red << 16 | green << 8 | blue).tolist())
        ready = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
        painter.drawImage(QRectF(left - 0.5, top - 0.5, columns, rows), ready)


@dataclass(frozen=True, eq=False)
class Outline:
    """The borders of a few labels, which leave the tissue within them in plain view."""

    name: str
    keys: Sequence[Key]
    labels: NDArray[Any]
    colours: Mapping[int, str]
    # The label of each value of `labels`, where those are packed codes.
    label_of: NDArray[np.uint8] | None = None

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        borders = cut.borders_of(self.labels)
        ones, others = borders.sides if self.label_of is None else self.label_of[borders.sides]
        for label, colour in self.colours.items():
            pen = thin_pen(faded(colour, min(1, 1.6 * opacity)))
            borders.draw(painter, (ones == label) != (others == label), pen)


@dataclass(frozen=True, eq=False)
class Layers:
    """Several overlays under one switch, drawn in their order."""

    name: str
    layers: Sequence[Overlay]
    name_at: Callable[[tuple[int, ...]], str] = lambda index_zyx: ""

    @property
    def keys(self) -> Sequence[Key]:
        return [key for layer in self.layers for key in layer.keys]

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        for layer in self.layers:
            layer.paint(painter, cut, opacity)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Regions such as ROIs, drawn where they cross the slice."""

    name: str
    keys: Sequence[Key]
    centres_zyx: NDArray[np.float64]
    size_zyx: NDArray[np.float64]
    colours: Sequence[QColor | str]
    chosen: int | None = None

    def crossing(self, axis: int, index: int) -> NDArray[np.intp]:
        reach = max(self.size_zyx[axis] / 2, 0.5)
        return np.flatnonzero(np.abs(self.centres_zyx[:, axis] - index) <= reach)

    def at(self, axis: int, index_zyx: Sequence[float]) -> int | None:
        """Of the boxes on this slice that hold the point, the one centred nearest to it."""
        boxes, plane = self.crossing(axis, round(index_zyx[axis])), list(IN_PLANE[axis])
        offsets = np.abs(self.centres_zyx[boxes] - index_zyx)[:, plane] / self.size_zyx[plane]
        reach = offsets.max(axis=1)
        return int(boxes[reach.argmin()]) if (reach <= 0.5).any() else None

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        plane = list(IN_PLANE[cut.axis])[::-1]
        size = self.size_zyx[plane]
        painter.setBrush(Qt.BrushStyle.NoBrush)
        crossing = self.crossing(cut.axis, cut.index).tolist()
        # Whole boxes overlap into a thicket, so all but the chosen show only their corners.
        lines = (CORNERS * size).reshape(-1, 4).tolist()
        corners, to_screen = [QLineF(*line) for line in lines], painter.transform()
        strength = min(1, 1.7 * opacity) * (0.55 if len(crossing) > CROWDED_ABOVE else 1)
        for box in crossing:
            colour = QColor(self.colours[box])
            painter.setPen(thin_pen(faded(colour, strength * colour.alphaF()), 1.5))
            painter.translate(*self.centres_zyx[box, plane])
            painter.drawLines(corners)
            painter.setTransform(to_screen)
        if self.chosen in crossing:
            # A dark rim keeps it in sight over the bright chest wall.
            for pen in (thin_pen(faded("black", 0.7), 4), thin_pen(CHOSEN, 2)):
                painter.setPen(pen)
                painter.drawRect(QRectF(*self.centres_zyx[self.chosen, plane] - size / 2, *size))
