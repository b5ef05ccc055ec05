"""Two scans of one patient side by side, with linked scrolling."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QCheckBox, QWidget

from engine.api.chest_images import LungImages
from engine.planes import PLANE_NAMES
from gui.lung.comparing import Comparing
from gui.lung.tasks import lungs_of
from gui.slices.overlay_bar import OverlayBar
from gui.slices.view import SliceView
from gui.slices.viewpoint import Viewpoint
from gui.state.display import REGIONS
from gui.widgets.controls import Choice, fill, row
from gui.widgets.text import set_tip


class FollowUpPage(QWidget):
    """Two slice views, linked by the place within the lungs: the couch differs between visits."""

    def __init__(self, comparing: Comparing) -> None:
        super().__init__()
        self._comparing, display = comparing, comparing.session.display
        self._lungs: list[LungImages | None] = [None, None]
        # What the user adds to B's place by scrolling it while unlinked, as a share of the lungs.
        self._offset = np.zeros(3)
        self._following = False
        self.views = [SliceView(Viewpoint(), display, crosshair=True) for _ in range(2)]
        self.plane = Choice("The plane of both views", self._use_plane, PLANE_NAMES)
        self.link = QCheckBox("Scroll together")
        self.link.setChecked(True)
        set_tip(self.link, "Switch off, line the two scans up by hand, and switch on again")
        self.link.toggled.connect(self._keep_offset)
        self.controls = row(self.link, self.plane, spacing=12)
        for side, view in enumerate(self.views):
            view.viewpoint.moved.connect(partial(self._follow, side))
            view.double_clicked.connect(partial(self._toggle_maximised, side))
        views = row(*((view, 1) for view in self.views), spacing=1)
        bars = row(*((OverlayBar(view.viewpoint, display), 1) for view in self.views), spacing=1)
        fill(self, (views, 1), bars)
        comparing.changed.connect(self._reflect)

    def _reflect(self) -> None:
        scans = self._comparing.scans if self._comparing.following_up else ()
        lungs = [lungs_of(scan.analysed) for scan in scans] or [None, None]
        for side, view in enumerate(self.views):
            if not scans:
                view.viewpoint.show(None)
                continue
            scan, found = scans[side], lungs[side]
            overlays = [overlay for overlay in scan.overlays if overlay.name != REGIONS]
            frame = found.surroundings if found else None
            view.viewpoint.show(scan.volume or scan.preview, overlays, scan.name, frame)
        if lungs != self._lungs:
            self._lungs, self._offset = lungs, np.zeros(3)
            self._follow(0)

    def _extent(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """The first voxel and the size of the lungs or, until both are found, of the scan."""
        volume, found = self.views[side].viewpoint.volume, self._lungs[side]
        assert volume is not None
        if not (found and all(self._lungs)):
            return np.zeros(3), np.array(volume.grid.shape)
        starts, stops = np.transpose([(span.start, span.stop) for span in found.box])
        return starts, stops - starts

    def _place(self, side: int) -> np.ndarray:
        start, size = self._extent(side)
        return np.asarray((self.views[side].viewpoint.cursor - start + 0.5) / size)

    def _follow(self, leader: int) -> None:
        if self.link.isChecked() and not self._following and self._both_shown():
            self._following = True
            start, size = self._extent(1 - leader)
            place = self._place(leader) + (-self._offset if leader else self._offset)
            self.views[1 - leader].viewpoint.move_to(start + place * size - 0.5)
            self._following = False

    def _keep_offset(self) -> None:
        if self._both_shown():
            self._offset = self._place(1) - self._place(0)

    def _both_shown(self) -> bool:
        return all(view.viewpoint.volume for view in self.views)

    def _use_plane(self, axis: int) -> None:
        for view in self.views:
            view.set_axis(axis)

    def _toggle_maximised(self, side: int) -> None:
        other = self.views[1 - side]
        other.setVisible(other.isHidden())
