"""Which scans are open, which is shown, and which two are compared."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QObject, Signal

from engine import kept
from engine.api.editing import KEPT_MASK
from engine.api.examining import ScanRef
from engine.method import Kind, Preset, Settings
from engine.methods import MethodSpec
from gui.slices.overlays import Overlay
from gui.state.display import Display
from gui.state.jobs import Jobs
from gui.state.loading import Analysed, analyse
from gui.state.scan import OpenScan

Workspace = Literal["view", "compare", "cohort"]
# Compare has a second page.
Page = Workspace | Literal["follow-up"]

# A pair, the scan in view and the one before it. Others are read again when they are wanted.
MOST_SCANS_IN_MEMORY = 4


class Session(QObject):
    """The open scans and what is shown of them. Views redraw what differs on `changed`."""

    changed = Signal()
    # The user has given this OpenScan another mask.
    mask_replaced = Signal(object)
    # The window is about to close, so whatever is still to be saved must be begun.
    ending = Signal()

    def __init__(
        self,
        jobs: Jobs,
        kind: Kind | None = None,
        preset: Preset = "default",
        seed: int = 0,
        *,
        attended: bool = True,
    ) -> None:
        """Start with no scans. Unless `attended`, nobody is there to answer or to see a tour."""
        super().__init__()
        self.jobs, self.display = jobs, Display()
        self.kind, self.preset, self.seed, self.attended = kind, preset, seed, attended
        # What each kind of scan draws over its slices once it is analysed.
        self.overlays_of: dict[Kind, Callable[[OpenScan, Analysed], Sequence[Overlay]]] = {}
        # Whether pictures and reports may name patients. It is never remembered between runs.
        self.identified_exports = False
        self.scans: list[OpenScan] = []
        self.current: OpenScan | None = None
        self.pair: tuple[OpenScan, OpenScan] | None = None
        self.workspace: Workspace = "view"
        self.following_up = False
        self.recipe: MethodSpec | None = None
        # The cohort and id of a member, whose stored signature can be shown before it is read.
        self.stored_as: Callable[[OpenScan], tuple[Path, str] | None] = lambda scan: None
        self._in_memory: list[OpenScan] = []
        self._decorated: dict[OpenScan, Analysed] = {}

    @property
    def page(self) -> Page:
        return "follow-up" if self.workspace == "compare" and self.following_up else self.workspace

    @property
    def shown(self) -> tuple[OpenScan, ...]:
        """The scans on screen."""
        if self.workspace == "compare" and self.pair:
            return self.pair
        return (self.current,) if self.current and self.workspace != "cohort" else ()

    @property
    def current_brain(self) -> OpenScan | None:
        """The current scan, if it is a brain that has been analysed."""
        scan = self.current
        return scan if scan and scan.kind == "brain" and scan.analysed else None

    @property
    def analysed_pair(self) -> tuple[Analysed, Analysed] | None:
        """The pair's analyses, once both are there and of one kind."""
        a, b = (scan.analysed for scan in self.pair) if self.pair else (None, None)
        return (a, b) if a and b and a.recipe.same_as(b.recipe) else None

    @property
    def warnings_of_pair(self) -> list[str]:
        """Each warning once, with the name of its scan."""
        whose: dict[str, str] = {}
        for scan in self.pair or ():
            whose |= {text: "Both scans" if text in whose else scan.name for text in scan.warnings}
        return [f"{name}: {text}" for text, name in whose.items()]

    @property
    def is_pair_synthetic(self) -> bool:
        return any(scan.volume and scan.volume.synthetic for scan in self.pair or ())

    @property
    def notes_on_pair(self) -> list[str]:
        """What an exported table has to say of the two scans."""
        mark = ["Made from synthetic scans."] if self.is_pair_synthetic else []
        return [*self.warnings_of_pair, *mark]

    def add(self, source: ScanRef) -> OpenScan:
        """List a scan, or find it in the list, without reading it."""
        for scan in self.scans:
            if (scan.source.path, scan.source.series) == (source.path, source.series):
                known = scan.source
                mask, name = source.mask or known.mask, source.name or known.name
                scan.source = replace(known, mask=mask, name=name)
                if mask != known.mask:
                    scan.analysing.clear()
                return scan
        scan = OpenScan(source, self.jobs)
        for other in self.scans:
            scan.set_apart_from(other)
            other.set_apart_from(scan)
        scan.changed.connect(self._advance)
        self.scans.append(scan)
        return scan

    def open(self, source: ScanRef) -> OpenScan:
        """Show a scan in View."""
        scan = self.add(source)
        self.workspace = "view"
        self.select(scan)
        return scan

    def open_pair(self, a: ScanRef, b: ScanRef) -> None:
        self.compare(self.add(a), self.add(b))

    def select(self, scan: OpenScan) -> None:
        """Make a scan the current one. In Compare, one from outside the pair becomes B."""
        if self.workspace == "compare" and self.pair and scan not in self.pair:
            self.pair = self.pair[0], scan
        self.current = scan
        self._settle()

    def compare(self, a: OpenScan, b: OpenScan) -> None:
        self.pair, self.current, self.workspace = (a, b), a, "compare"
        self._settle()

    def show(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._settle()

    def shows_overlay(self, scan: OpenScan, name: str) -> bool:
        return self.display.look.shows(name) and any(each.name == name for each in scan.overlays)

    def follow_up(self, on: bool) -> None:
        """Let Compare show the pair's follow-up, or else its matching."""
        self.following_up = on
        self.changed.emit()

    def close(self, scan: OpenScan) -> None:
        place = self.scans.index(scan)
        self.scans.remove(scan)
        if self.pair and scan in self.pair:
            self.pair = None
        if scan is self.current:
            self.current = self.scans[min(place, len(self.scans) - 1)] if self.scans else None
        scan.changed.disconnect(self._advance)
        self._in_memory = [other for other in self._in_memory if other is not scan]
        scan.unload()
        self._settle()

    def replace(self, scan: OpenScan, sources: Sequence[ScanRef]) -> None:
        """Put the chosen series, or none, in the place of a path that holds several."""
        chosen = [self.add(source) for source in sources]
        if len(chosen) == 2:
            self.pair, self.workspace = (chosen[0], chosen[1]), "compare"
        elif chosen and self.pair and chosen[0] not in self.pair:
            a, b = (chosen[0] if each is scan else each for each in self.pair)
            self.pair = a, b
        if chosen and (self.current is scan or len(chosen) == 2):
            self.current = chosen[0]
        self.close(scan)

    def set_mask(self, scan: OpenScan, mask: Path | None) -> None:
        """Analyse a scan again with the mask in this file, or with the automatic one if None."""
        scan.source = replace(scan.source, mask=mask)
        scan.is_held = False
        scan.analysing.clear()
        scan.show_interim(None)
        self.mask_replaced.emit(scan)

    def use_edit(self, scan: OpenScan, mask: Path | None) -> None:
        """Give a scan the mask that its editor has now. A chest keeps its figures for a moment."""
        figures = scan.measures
        scan.source, scan.is_held = replace(scan.source, mask=mask), scan.kind == "lung"
        scan.analysing.clear()
        scan.show_interim(figures)

    def restore(self, scan: OpenScan, mask: Path | None, key: Hashable, analysed: Analysed) -> None:
        """Give a scan a mask that it has had, with the analysis that it then had under `key`."""
        scan.source, scan.is_held = replace(scan.source, mask=mask), False
        scan.analysing.accept(key, analysed)

    def release(self, scan: OpenScan) -> None:
        """Go on with an analysis that was held back."""
        scan.is_held = False
        self._advance()

    def forget_edit(self, scan: OpenScan) -> None:
        """Delete the edit that is kept for a scan, and return to the automatic mask."""
        if scan.loaded:
            kept.forget(scan.loaded.key, KEPT_MASK)
        self.set_mask(scan, None)

    def try_mask(self, scan: OpenScan, mask: Path, refuse: Callable[[str], object]) -> None:
        """Analyse a scan with a mask, and keep its present mask and figures unless that works."""
        self.release(scan)
        loaded, method = scan.loaded, scan.analysing.key
        if loaded is None or not isinstance(method, MethodSpec | Settings):
            self.set_mask(scan, mask)  # There are no figures to keep.
            return
        source = replace(scan.source, mask=mask)

        def adopt(analysed: Analysed) -> None:
            if scan.loaded is loaded and scan.analysing.key == method:
                scan.source = source
                scan.analysing.accept(method, analysed)
                self.mask_replaced.emit(scan)
            elif scan in self.scans:
                self.set_mask(scan, mask)

        task = partial(analyse, loaded.volume, source, loaded.stamp, method)
        self.jobs.submit(f"Analysing {scan.name}", task, done=adopt, failed=refuse)

    def use_preset(self, preset: Preset) -> None:
        self.preset = preset
        self._advance()

    def use_recipe(self, recipe: MethodSpec | None) -> None:
        """Analyse all scans of a cohort's kind as its own were, or stop that with None."""
        if not (recipe and self.recipe and recipe.same_as(self.recipe)):
            self.recipe = recipe
            self._advance()

    def _settle(self) -> None:
        """Read what is on screen, and put away what has been off it longest."""
        unpaired = not self.pair or self.current not in self.pair
        if self.workspace == "compare" and self.current and unpaired:
            recent = [*reversed(self._in_memory), *self.scans]
            others = [scan for scan in recent if scan is not self.current]
            others.sort(key=lambda scan: self.current is None or scan.kind != self.current.kind)
            # A is the one that was opened first, since without dates it counts as the earlier.
            both = sorted([self.current, *others[:1]], key=self.scans.index)
            self.pair = (both[0], both[1]) if others else None
        wanted = self.shown
        used = [scan for scan in self._in_memory if scan not in wanted] + list(wanted)
        self._in_memory = used[-MOST_SCANS_IN_MEMORY:]
        for scan in used[:-MOST_SCANS_IN_MEMORY]:
            scan.unload()
        for scan in set(self._in_memory) - {self.current, *(self.pair or ())}:
            if scan.obstacle and scan.obstacle.state == "busy":
                scan.obstacle.clear()  # The user has moved on, and should not wait behind it.
        for scan in wanted:
            scan.read(self.kind, self.attended)
        self._advance()

    def _advance(self) -> None:
        """Take each scan on screen to its next step."""
        for scan in self.shown:
            if scan.loaded and not scan.is_held:
                self._analyse(scan)
        self._decorated = {s: seen for s, seen in self._decorated.items() if s.analysed is seen}
        for scan in self._in_memory:
            if (analysed := scan.analysed) and scan not in self._decorated:
                self._decorated[scan] = analysed
                if overlays_of := self.overlays_of.get(analysed.recipe.settings.kind):
                    scan.set_overlay(*overlays_of(scan, analysed))
        self.changed.emit()

    def _analyse(self, scan: OpenScan) -> None:
        assert scan.loaded is not None
        kind = scan.loaded.kind
        recipe = self.recipe if self.recipe and self.recipe.settings.kind == kind else None
        if recipe and scan.analysed and recipe.same_as(scan.analysed.recipe):
            return
        method = recipe or Settings(kind, self.preset, self.seed)
        task = partial(analyse, scan.loaded.volume, scan.source, scan.loaded.stamp, method)
        scan.analyse(method, task)
