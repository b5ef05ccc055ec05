"""The editor's tools and their options, above the slices."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSpinBox, QWidget

from gui.editing.hand import EditingHand, EditTool
from gui.editing.overlays import PART_NAMES
from gui.editing.state import Editing
from gui.widgets.controls import Choice, button, column, fill, icon_button, row
from gui.widgets.text import Line, set_tip

# Each tool's name, key and use.
EDIT_TOOLS: dict[EditTool, tuple[str, str, str]] = {
    "piece": ("Piece", "K", "Click a piece in the mask to remove it, or one outside to add it."),
    "brush": ("Brush", "B", "Drag to add to the mask."),
    "eraser": ("Eraser", "Shift+B", "Drag to take out of the mask."),
    "fissure": ("Fissure", "F", "Click where a fissure should run, on any slices."),
}
DIAMETERS_MM = (1, 60)
LUNG_HU = (-1100, -400)
MOST_VALUE = 999_999


class EditBar(QWidget):
    def __init__(self, editing: Editing, hand: EditingHand) -> None:
        super().__init__()
        self._editing, self._hand = editing, hand
        self._parts: tuple[str, ...] = ()
        self.tools = {
            tool: button(name, f"{use} ({key})", partial(hand.set, tool=tool))
            for tool, (name, key, use) in EDIT_TOOLS.items()
        }
        for tool_button in self.tools.values():
            tool_button.setCheckable(True)
        self.undo = icon_button("undo", "Undo (Ctrl+Z)", editing.undo)
        self.redo = icon_button("redo", "Redo (Ctrl+Shift+Z)", editing.redo)
        self.revert = button(
            "Revert", "Return to the automatic mask. It can be undone.", editing.revert
        )
        self.done = button("Done", "Close the editor. All is kept (M)", editing.close, "primary")
        self.volume = Line(role="muted")
        self.volume.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._build_options()
        steps = self.undo, self.redo, self.revert, self.done
        top = row(*self.tools.values(), (self.volume, 1), *steps, spacing=3)
        brushing = self.diameter, self.ball, self.part, self.limited, self.lowest, self.highest
        self._options = row((self.hint, 1), *brushing, self.apply, self.drop, None, spacing=8)
        # The slices must not move under the pointer when a button comes or goes.
        self._options.setFixedHeight(self.done.sizeHint().height() + 2)
        fill(
            self,
            column(top, self._options, margins=(8, 4, 8, 4), spacing=4, role="bar"),
        )
        for signal in (editing.changed, hand.changed, editing.session.display.changed):
            signal.connect(self._reflect)
        self._reflect()

    def _build_options(self) -> None:
        hand = self._hand
        self.hint = Line(role="muted")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.apply = button("Apply", "Make the proposed change (Enter)", hand.apply)
        self.drop = button("Cancel", "Drop the proposal (Backspace)", self._editing.proposal.clear)
        self.diameter = _number("The brush’s diameter", *DIAMETERS_MM, hand.settings.diameter_mm)
        self.diameter.setSuffix(" mm")
        self.diameter.valueChanged.connect(lambda mm: hand.set(diameter_mm=mm))
        self.ball = _switch("3-D", "A ball that reaches the slices around, instead of a disc")
        self.ball.toggled.connect(lambda on: hand.set(is_ball=on))
        self.part = Choice(
            "What the brush paints. The nearest part fills only what is outside the mask.",
            lambda index: hand.set(part=(None, *self._parts)[index]),
        )
        self.part.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        self.limited = _switch("Range", "Touch only voxels within a range of values (HU in a CT)")
        self.lowest = _number("The lowest value to touch", -MOST_VALUE, MOST_VALUE, LUNG_HU[0])
        self.highest = _number("The highest value to touch", -MOST_VALUE, MOST_VALUE, LUNG_HU[1])
        for changed in (self.limited.toggled, self.lowest.valueChanged, self.highest.valueChanged):
            changed.connect(self._set_range)

    def _set_range(self) -> None:
        values = tuple(sorted((self.lowest.value(), self.highest.value())))
        self._hand.set(values=values if self.limited.isChecked() else None)

    def _reflect(self) -> None:
        editing, settings, editor = self._editing, self._hand.settings, self._editing.editor
        self.setVisible(editing.scan is not None)
        if editing.scan is None:
            return
        is_ready, proposal = editing.is_ready, editing.proposal
        if editor and editor.state.parts != self._parts:
            self._offer(editor.state.parts)
        has_lobes = bool(editor and editor.has_lobes)
        for tool, tool_button in self.tools.items():
            tool_button.setChecked(tool == settings.tool and editing.session.display.tool == "mask")
            tool_button.setEnabled(is_ready and (has_lobes or tool != "fissure"))
        self.undo.setEnabled(bool(editor and (editor.can_undo or not is_ready)))
        self.redo.setEnabled(bool(editor and is_ready and editor.can_redo))
        self.revert.setEnabled(is_ready and editing.scan.source.mask is not None)
        self.volume.setText(f"Mask: {editor.size}" if editor and is_ready else "")

        is_brush = is_ready and settings.tool in ("brush", "eraser")
        has_range = is_brush or (
            is_ready and settings.tool == "piece" and proposal.state == "empty"
        )
        for widget, shown in (
            (self.hint, not is_brush),
            (self.diameter, is_brush),
            (self.ball, is_brush),
            (self.part, is_brush and settings.tool == "brush" and len(self._parts) > 1),
            (self.limited, has_range),
            (self.lowest, has_range and settings.values),
            (self.highest, has_range and settings.values),
            (self.apply, proposal.state != "empty"),
            (self.drop, proposal.state != "empty"),
        ):
            widget.setVisible(bool(shown))
        self._options.box.setStretch(self._options.box.count() - 1, int(is_brush))
        self.apply.setEnabled(proposal.value is not None)
        self.hint.setText(self._hint())
        set_tip(self.hint, self.hint.text())

    def _offer(self, parts: tuple[str, ...]) -> None:
        """List a mask's parts, and suggest the range of values that suits its kind."""
        was_brain, self._parts = self._parts == ("brain",), parts
        self.part.reflect(0, ["Nearest part", *(PART_NAMES[part] for part in parts)])
        self._hand.set(part=None, tool="piece")
        editor = self._editing.editor
        if editor and (was_brain or parts == ("brain",)):
            self.limited.setChecked(False)
            lowest, highest = editor.usual_values() if parts == ("brain",) else LUNG_HU
            self.lowest.setValue(round(lowest))
            self.highest.setValue(round(highest))

    def _hint(self) -> str:
        proposal, tool = self._editing.proposal, self._hand.settings.tool
        if not self._editing.is_ready:
            return "Preparing the mask…"
        if proposal.value:
            then = "Click it again to confirm." if tool == "piece" else "Add points, or apply."
            return f"{proposal.value.summary}? {then}"
        if proposal.state == "empty":
            return EDIT_TOOLS[tool][2]
        return proposal.message + ("…" if proposal.state == "busy" else "")


def _number(tip: str, lowest: int, highest: int, value: int) -> QSpinBox:
    box = QSpinBox(minimum=lowest, maximum=highest, value=value)
    box.setKeyboardTracking(False)
    box.setFixedWidth(box.fontMetrics().horizontalAdvance("−00000") + 28)
    set_tip(box, tip)
    return box


def _switch(text: str, tip: str) -> QCheckBox:
    switch = QCheckBox(text)
    switch.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    set_tip(switch, tip)
    return switch
