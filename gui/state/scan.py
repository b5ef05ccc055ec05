"""One scan in the list, on its way from a file to its analysis."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from engine.api.chest.measures import LungMeasures
from engine.api.editing import EDITED_TRAIT, kept_edit
from engine.api.examining import ScanRef
from engine.api.reading import OpenedScan, SeriesList
from engine.compute.progress import Progress
from engine.kept import work_folder
from engine.method import Kind
from engine.scans.volume import Volume
from gui.slices.overlays import Overlay
from gui.state.jobs import Answer, Jobs
from gui.state.loading import Analysed, load, thumbnail


class OpenScan(QObject):
    changed = Signal()

    def __init__(self, source: ScanRef, jobs: Jobs) -> None:
        super().__init__()
        self.source, self._prefix = source, ""
        # What it is called instead while a picture is being saved.
        self.alias = ""
        self.reading: Answer[OpenedScan | SeriesList] = Answer(jobs, "quick")
        self.analysing: Answer[Analysed] = Answer(jobs, "analysis")
        # Known from the first reading, and kept when the voxels are put away.
        self.kind: Kind | None = None
        self.thumbnail: NDArray[np.uint8] | None = None
        self.files: tuple[Path, ...] = ()
        # Age in years and sex, each as far as it is known. A brain's centiles are for these.
        self.person: tuple[float | None, str | None] | None = None
        # While its mask is being edited, a chest is only measured: its analysis is held back.
        self.is_held = False
        self._interim: LungMeasures | None = None
        self._overlays: dict[str, Overlay] = {}
        self.reading.changed.connect(self._note_reading)
        self.analysing.changed.connect(self._note_analysis)

    @property
    def name(self) -> str:
        return self.alias or self._prefix + self.source.title

    def caption_as(self, letter: str) -> str:
        """Return its name as A or B of a pair. An alias has the letter already."""
        return self.alias or f"{letter}: {self.name}"

    def set_apart_from(self, other: "OpenScan") -> None:
        """If both have one name, prefix this one's with the nearest folder that differs."""
        if self.source.title == other.source.title and not self._prefix:
            steps = zip(self.source.path.parts[::-1], other.source.path.parts[::-1], strict=False)
            self._prefix = next((f"{mine}/" for mine, theirs in steps if mine != theirs), "")

    @property
    def loaded(self) -> OpenedScan | None:
        return self.reading.value if isinstance(self.reading.value, OpenedScan) else None

    @property
    def volume(self) -> Volume | None:
        return self.loaded.volume if self.loaded else None

    @property
    def preview(self) -> Volume | None:
        """The middle slice, while the rest is being read."""
        return self.reading.partial if isinstance(self.reading.partial, Volume) else None

    @property
    def analysed(self) -> Analysed | None:
        return self.analysing.value

    @property
    def measures(self) -> LungMeasures | None:
        """A chest's figures: of the whole lungs while it is being analysed, and then all."""
        early = self._interim or self.analysing.partial
        if isinstance(early, LungMeasures):
            return early
        return self.analysed.measures if self.analysed else None

    @property
    def overlays(self) -> tuple[Overlay, ...]:
        return tuple(self._overlays.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        found = self.analysed or self.measures
        of_analysis = found.warnings if found else ()
        return tuple(dict.fromkeys((*(self.volume.warnings if self.volume else ()), *of_analysis)))

    @property
    def obstacle(self) -> Answer[OpenedScan | SeriesList] | Answer[Analysed] | None:
        """The step that stands between this scan and its results, if any."""
        return None if self.analysed else self.analysing if self.loaded else self.reading

    @property
    def kept_edit(self) -> Path | None:
        return kept_edit(self.loaded.key) if self.loaded else None

    @property
    def is_edited(self) -> bool:
        """Whether its mask is the edit that is kept for it, or the one that its cohort has."""
        if self.analysed:
            return EDITED_TRAIT in self.analysed.signature.facts.traits
        return bool(self.source.mask and self.source.mask.parent == work_folder())

    def show_interim(self, measures: LungMeasures | None) -> None:
        """Give these figures until the next analysis has ended."""
        self._interim = measures
        self.changed.emit()

    def set_overlay(self, *overlays: Overlay) -> None:
        """Add overlays or replace their namesakes. Overlays go when the analysis does."""
        self._overlays |= {overlay.name: overlay for overlay in overlays}
        self.changed.emit()

    def remove_overlay(self, name: str) -> None:
        if self._overlays.pop(name, None):
            self.changed.emit()

    def read(self, kind: Kind | None, may_ask: bool) -> None:
        question = self.source.path, self.source.series
        self.reading.ask(
            question, f"Reading {self.name}", partial(load, self.source, kind, may_ask)
        )

    def analyse(self, key: Hashable, task: Callable[[Progress], Analysed]) -> None:
        self.analysing.ask(key, f"Analysing {self.name}", task)

    def unload(self) -> None:
        self.reading.clear()

    def _note_reading(self) -> None:
        if self.loaded:
            self.kind, self.thumbnail = self.loaded.kind, thumbnail(self.loaded.volume)
            self.files = self.loaded.files
            if self.source.mask is None or self.source.mask.parent == work_folder():
                self.source = replace(self.source, mask=self.kept_edit)
        else:
            self.is_held, self._interim = False, None
            self.analysing.clear()
        self.changed.emit()

    def _note_analysis(self) -> None:
        self._overlays = {}
        if self.analysing.state != "busy" and not self.is_held:
            self._interim = None
        self.changed.emit()
