"""The commands that serve every kind of scan."""

from functools import partial

from PySide6.QtWidgets import QMenu

from engine.levels import PRESETS
from engine.method import Preset
from gui.shell.dialogs.help import show_about, show_shortcuts
from gui.shell.dialogs.mask_loading import load_mask
from gui.shell.slice_tools import TOOLS
from gui.shell.window import WORKSPACE_TIPS, WORKSPACES, MainWindow
from gui.widgets.text import as_caption

PRESET_TIPS: dict[Preset, str] = {
    "default": "Analyse scans in the way that measures best",
    "paper": "Analyse scans exactly as the papers do",
}


def add_menus(window: MainWindow) -> None:
    _add_file(window)
    _add_view(window)
    _add_tools(window)
    add = window.commands.add
    add("Help", "Mouse and keys", "List every shortcut", partial(show_shortcuts, window), "F1")
    add("Help", "About Kinscan", "Version, purpose and credits", partial(show_about, window))


def _add_file(window: MainWindow) -> None:
    session, add = window.session, partial(window.commands.add, "File")
    add("Open folder…", "A DICOM folder or a cohort", window.ask_for_folder, "Ctrl+O")
    add("Open files…", "NIfTI, NRRD, MetaImage, DICOM or ZIP", window.ask_for_files, "Ctrl+Shift+O")
    recent = window.commands.menus["File"].addMenu("Open recent")
    recent.aboutToShow.connect(partial(_list_recent, window, recent))
    add(
        "Load mask…",
        "Replace the automatic mask with a label map, RTSTRUCT or DICOM SEG",
        partial(load_mask, window),
        "Ctrl+M",
        enabled=lambda: session.current and session.current.volume,
    )
    window.commands.separate("File")
    for text, rows, key in (("Next case", 1, "]"), ("Previous case", -1, "[")):
        add(text, "Move through the list on the left", partial(window.step_case, rows), key)
    add(
        "Close scan",
        "Take the current scan off the list",
        lambda: session.close(session.current) if session.current else None,
        "Ctrl+W",
        enabled=lambda: session.current,
    )
    window.commands.separate("File")
    add("Quit", "Finish saving, stop all other work and close Kinscan", window.close, "Ctrl+Q")


def _add_view(window: MainWindow) -> None:
    session, display = window.session, window.session.display
    add = partial(window.commands.add, "View")
    for number, (workspace, tip) in enumerate(zip(WORKSPACES, WORKSPACE_TIPS, strict=True), 1):
        add(workspace.capitalize(), tip, partial(session.show, workspace), f"Ctrl+{number}")
    window.commands.separate("View")
    for number, (name, levels) in enumerate(PRESETS.items(), 1):
        tip = f"W {levels.width:g}, L {levels.level:g}" if levels else "From the scan's own values"
        add(f"{name} window", tip, partial(window.tools.use_preset, name), str(number))
    add("Next slab mode", "Slice, minimum or maximum intensity", window.tools.next_slab, "S")
    add("Reset", "Reset zoom, window and slab", window.tools.reset, "0")
    window.commands.separate("View")

    def add_switch(text: str, tip: str, name: str, key: str) -> None:
        def is_on() -> bool:
            return bool(getattr(display.look, name))

        add(text, tip, lambda: display.change(**{name: not is_on()}), key, checked=is_on)

    add_switch("Overlays", "Show masks, regions and heat maps", "overlays", "O")
    add_switch("Crosshair lines", "Show where the three planes meet", "crosshair", "X")
    add_switch("Patient identity", "Show the name in the file. It is never saved.", "identity", "I")
    add_switch("Neurological convention", "Show the patient's left on the left", "neurological", "")
    add(
        "Side panels",
        "Hide or show the list and the results",
        partial(_toggle_panels, window),
        "F9",
    )


def _add_tools(window: MainWindow) -> None:
    session, display = window.session, window.session.display
    add = partial(window.commands.add, "Tools")

    def is_in_force(preset: Preset) -> bool:
        return preset == (session.recipe.settings.preset if session.recipe else session.preset)

    for tool, (name, key) in TOOLS.items():
        in_use = partial(lambda tool: display.tool == tool, tool)
        add(name, "What a drag on a slice does", partial(display.use, tool), key, checked=in_use)
    add(
        "Clear measurements", "Remove all rulers and circles", window.tools.clear_marks, "Shift+Del"
    )
    window.commands.separate("Tools")
    for preset, tip in PRESET_TIPS.items():
        add(
            f"{preset.capitalize()} preset",
            f"{tip}. An open cohort sets its own.",
            partial(session.use_preset, preset),
            enabled=lambda: session.recipe is None,
            checked=partial(is_in_force, preset),
        )
    window.commands.separate("Tools")
    stop = partial(window.status.cancel, batches=False)
    add("Cancel work", "Stop reading and analysing. A cohort's batch goes on.", stop, "Esc")


def _list_recent(window: MainWindow, menu: QMenu) -> None:
    menu.clear()
    for path in window.preferences.recent:
        menu.addAction(as_caption(str(path)), partial(window.open_paths, [path]))
    menu.addSeparator()
    menu.addAction("Clear this list", lambda: window.preferences.set_recent([]))


def _toggle_panels(window: MainWindow) -> None:
    shown = window.results.isHidden()
    window.show_list(shown)
    window.results.setVisible(shown)
