"""What each voxel of a chest is, kept up to date while its mask is edited."""

from engine.api.chest.images import LungImages
from engine.api.editing import MaskState
from gui.editing.tasks import Repainted


class RepaintedChest:
    """A chest's painted slices. An edit replaces only those that it touched."""

    def __init__(self, images: LungImages, state: MaskState) -> None:
        assert images.painted
        self.images, self.state = images, state
        self.codes, self.shades = list(images.painted.codes), list(images.painted.shades)

    def take(self, found: Repainted, state: MaskState) -> None:
        assert found.measures.images
        self.images, self.state = found.measures.images, state
        self.codes[found.slices] = found.painted.codes
        self.shades[found.slices] = found.painted.shades
