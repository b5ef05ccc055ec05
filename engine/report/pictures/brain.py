"""Pictures of a brain. All are made from the stripped image, so that none can show a face."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import polar

from engine.brain.align.normalisation import Normalised
from engine.brain.align.template import GRID
from engine.brain.pyramid.cells import Pyramid, counted_voxels
from engine.levels import Levels
from engine.planes import AXIAL, PLANE_NAMES
from engine.registration.atlases import Posed
from engine.registration.imaging import Image, moved
from engine.report.case import Scan
from engine.report.pictures.slices import ColourScale, Picture, SlicePlane
from engine.scans.volume import Volume

# White matter is at 1.
WINDOW = Levels(1.25, 0.65)
# In the template's LPS. The slices through it cut the lateral ventricles and basal ganglia, both
# hippocampi, and the corpus callosum just off the midline.
KEY_POINT_MM = (3.0, 16.0, 12.0)
MIDDLE_MM = GRID.index_to_patient_mm((np.array(GRID.shape) - 1) / 2)
SIDE_MM, PIXEL_MM = 210.0, 0.6
CELL_OPACITY = 0.45


@dataclass(frozen=True, eq=False)
class UprightBrain:
    """A brain that is shown upright: turned like the template, but not stretched to fit it."""

    brain: Posed
    sides_known: bool

    @classmethod
    def of(cls, scan: Scan) -> "UprightBrain | None":
        """None for a member of a shared cohort, which keeps no images."""
        if not scan.signature.arrays:
            return None
        normalised = Normalised.from_arrays(scan.signature.arrays)
        if scan.source.volume:
            brain = normalised.posed(scan.source.volume)
        else:
            brain = Posed(normalised.image, moved(GRID, normalised.affine), normalised.affine)
        return cls(brain, scan.source.sides_known)

    def key_planes(self) -> dict[str, SlicePlane]:
        affine = self.brain.affine
        turn = np.eye(4)
        turn[:3, :3] = polar(affine[:3, :3])[0]
        planes = {}
        for axis, name in enumerate(PLANE_NAMES):
            upright = _template_plane(axis, self.sides_known)
            centre = np.append(_centre_mm(axis), 1)
            turn[:3, 3] = (affine @ centre)[:3] - turn[:3, :3] @ centre[:3]
            planes[name] = SlicePlane(moved(upright.grid, turn), upright.letters)
        return planes

    def sample_template(self, plane: SlicePlane, image: NDArray[Any]) -> NDArray[Any]:
        """An image on the template's grid, at the plane's places."""
        return plane.sample(image, moved(GRID, self.brain.affine))

    def picture(self, plane: SlicePlane, caption: str) -> Picture:
        # A user's own mask may hold more than the brain.
        near_brain = self.sample_template(plane, counted_voxels().astype(np.float32))
        shades = plane.sample(self.brain.image, self.brain.grid) * (near_brain > 0)
        return plane.picture(shades, WINDOW, caption)


def cell_pictures(
    scan: Scan, name: str, pyramid: Pyramid, values: Image, scale: ColourScale
) -> Iterator[Picture]:
    """An axial slice in template space, if the scan has an image, with the finest cells tinted."""
    if not scan.signature.arrays:
        return
    plane = _template_plane(AXIAL, scan.source.sides_known)
    shades = plane.sample(
        Normalised.from_arrays(scan.signature.arrays).image * counted_voxels(), GRID
    )
    cells = plane.sample(pyramid.cell_map(pyramid.depth), GRID, smooth=False, outside=-1)
    tinted = (cells >= 0) & np.isfinite(values[cells]) & (shades > 0)
    borders = (cells != np.roll(cells, 1, 0)) | (cells != np.roll(cells, 1, 1))
    picture = plane.picture(shades, WINDOW, f"{name}: axial, in template space")
    picture = picture.tinted(scale.colours(values[cells]), CELL_OPACITY * tinted)
    # Template space stretches a brain, so a scale bar would not be true.
    yield replace(picture.tinted("#000000", 0.4 * borders), width_mm=None)


def _centre_mm(axis: int) -> NDArray[np.float64]:
    return np.where(np.arange(3) == 2 - axis, KEY_POINT_MM, MIDDLE_MM)


def _template_plane(axis: int, sides_known: bool) -> SlicePlane:
    frame = Volume(counted_voxels(), GRID, sides_known=sides_known)
    return SlicePlane.around(frame, axis, _centre_mm(axis), (SIDE_MM, SIDE_MM), PIXEL_MM)
