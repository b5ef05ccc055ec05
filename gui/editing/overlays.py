"""The mask that is being edited, and a change that is proposed, on the slices."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PySide6.QtGui import QPainter

from engine.api.editing import LABELS, Change, MaskEditor
from engine.planes import IN_PLANE
from engine.report.colours import BRAIN_COLOUR, LOBE_COLOURS, SIDE_COLOURS
from gui.slices.overlays import Borders, Cut, Layers, Outline, Overlay, Tint, palette, thin_pen
from gui.theme import MARK
from gui.widgets.legend import Key

PART_NAMES = {
    **{part: f"{part.replace('_', ' ').capitalize()} lobe" for part in list(LABELS)[:5]},
    "right": "Right lung",
    "left": "Left lung",
    "brain": "Brain",
}
COLOURS = (*LOBE_COLOURS, SIDE_COLOURS["right"], SIDE_COLOURS["left"], BRAIN_COLOUR)
PART_COLOURS = dict(zip(LABELS, COLOURS, strict=True))
# Of 255. The tissue must stay readable under both.
MASK_ALPHA, PROPOSAL_ALPHA = 120, 255


def mask_overlay(editor: MaskEditor) -> Overlay:
    parts, labels = editor.state.parts, editor.labels
    colours = {LABELS[part]: PART_COLOURS[part] for part in parts}
    names = {LABELS[part]: PART_NAMES[part] for part in parts}
    if not editor.scan.sides_known and "right" in parts:
        colours, names = dict.fromkeys(colours, SIDE_COLOURS["both"]), dict.fromkeys(names, "Lung")
    keys = dict.fromkeys(Key(names[n].removesuffix(" lobe"), colours[n]) for n in names)
    rgba = palette(colours)
    rgba[list(colours), 3] = MASK_ALPHA
    tint = Tint("", list(keys), partial(Cut.of, voxels=labels), rgba)
    layers: list[Overlay] = [tint, Outline("", (), labels, colours)]
    return Layers("Mask", layers, lambda index_zyx: names.get(labels[index_zyx], ""))


@dataclass(frozen=True)
class ProposalOverlay:
    """It is there even without a change, or its legend would move the slices under the pointer."""

    change: Change | None
    name: str = "Proposal"
    keys: tuple[Key, ...] = (Key("Proposed change", MARK),)

    def paint(self, painter: QPainter, cut: Cut, opacity: float) -> None:
        if self.change is None:
            return
        box = self.change.box
        if box[cut.axis].start <= cut.index < box[cut.axis].stop:
            plane = self.change.changed.take(cut.index - box[cut.axis].start, cut.axis)
            rgba = palette({1: MARK})
            rgba[1, 3] = PROPOSAL_ALPHA
            painter.save()
            painter.translate(*(box[along].start for along in IN_PLANE[cut.axis][::-1]))
            Tint("", (), lambda _: plane, rgba).paint(painter, cut, opacity)
            borders = Borders(plane)
            # A dark rim keeps it in sight over the bright chest wall.
            for pen in (thin_pen("black", 3), thin_pen(MARK)):
                borders.draw(painter, np.ones(len(borders.rows), bool), pen)
            painter.restore()
