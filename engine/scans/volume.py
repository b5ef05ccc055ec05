"""A scan in memory: voxels that travel with their place in the patient."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.errors import ScanError

# No tissue or noise reaches this low; scanners fill the corners outside their field of view with
# -2000, -2048 or -3024. CT voxels below it belong in no window, filter or statistic.
PADDING_BELOW_HU = -1500
# What the readers put where a CT has no measurement.
PADDING_HU = -2048

# "gapped" is classic HRCT: regular gaps far wider than the slices.
Sampling = Literal["contiguous", "gapped", "single"]

# HRCT is 1 mm every 10 or 20. Where the thickness is not stated: no scanner in use makes
# contiguous slices 10 mm thick.
GAPPED_FROM_THICKNESSES = 2.5
GAPPED_FROM_MM = 4.5
GAPPED_WITHOUT_THICKNESS_FROM_MM = 9.5

BURNED_IN_TEXT = "The scan is marked as having burned-in text, so its pixels may name the patient."


@dataclass(frozen=True, eq=False)
class TwoForms:
    """The qform and sform of a NIfTI file in which they differ: their codes, and their spaces.

    Each matrix takes the LPS in which Kinscan measures to that form's, so one is the identity.
    """

    qform_code: int
    sform_code: int
    to_qform: NDArray[np.float64]
    to_sform: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie. `affine` takes an index (z, y, x, 1) to the patient's LPS (x, y, z, 1)."""

    shape: tuple[int, int, int]
    affine: NDArray[np.float64]
    forms: TwoForms | None = None

    @classmethod
    def upright(
        cls,
        shape: tuple[int, int, int],
        spacing_zyx_mm: ArrayLike,
        origin_lps_mm: ArrayLike = (0.0, 0.0, 0.0),
    ) -> "Grid":
        """A grid whose axes run exactly to superior, posterior and left."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(np.asarray(spacing_zyx_mm, float))[::-1]
        affine[:3, 3] = origin_lps_mm
        return cls(shape, affine)

    @property
    def spacing_mm(self) -> NDArray[np.float64]:
        """Distance between neighbouring voxels along z, y and x."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def index_to_patient_mm(self, index_zyx: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.asarray(index_zyx, float) @ self.affine[:3, :3].T + self.affine[:3, 3])

    def patient_mm_to_index(self, point_lps: ArrayLike) -> NDArray[np.float64]:
        inverse = np.linalg.inv(self.affine)
        return np.asarray(np.asarray(point_lps, float) @ inverse[:3, :3].T + inverse[:3, 3])


@dataclass(frozen=True)
class Acquisition:
    """What the file says of the protocol; empty or None where it is silent. Nothing personal."""

    modality: str = ""
    scanner: str = ""
    kernel: str = ""
    thickness_mm: float | None = None
    kvp: float | None = None
    contrast: bool | None = None
    weighting: str = ""  # MRI: "T1", "T2" or "FLAIR"
    # Some slice is marked as having text in its pixels, which may name the patient.
    burned_in_text: bool = False
    is_lossy: bool = False
    # What the pixels are where they are not ordinary anatomy, such as "phase image".
    content: str = ""
    # Why the scan can be viewed but not measured, in a sentence.
    obstacle: str = ""


def not_measurable(content: str) -> str:
    """Return the `obstacle` of a scan with this `content`."""
    return (
        f"This series is {'an' if content[0] in 'aeiou' else 'a'} {content}. It can be viewed, but "
        "its values are not those of ordinary CT or T1 slices, so it gets no figures. Choose the "
        "study’s conventional series."
    )


@dataclass(frozen=True, eq=False)
class Volume:
    """One scan, however it was stored.

    `voxels` is int16 or float32 in real units (HU for CT), C-ordered, finite and possibly
    read-only. Its axes [z, y, x] are the file's, reordered and flipped to run as nearly as they can
    to superior, posterior and left; any obliquity stays in `grid`.
    """

    voxels: NDArray[Any]
    grid: Grid
    acquisition: Acquisition = field(default_factory=Acquisition)
    sampling: Sampling = "contiguous"
    # The same voxels in the file's own axis order, on which masks and labels are written.
    file_grid: Grid | None = None
    # Slices along z that were not acquired, and that no statistic may count.
    missing_slices: tuple[int, ...] = ()
    # Too much is missing between two slices for a volume or mass to be given.
    has_large_gap: bool = False
    sides_known: bool = True
    synthetic: bool = False
    warnings: tuple[str, ...] = ()
    # A hash of the DICOM frame of reference, which contours of this scan share. Empty if unknown.
    frame_of_reference: str = ""


def measurable(volume: Volume) -> Volume:
    """Return the volume, or raise ScanError with the reason why it can only be viewed."""
    if volume.acquisition.obstacle:
        raise ScanError(volume.acquisition.obstacle)
    return volume


def stand_ins(volume: Volume) -> NDArray[np.intp]:
    """For each slice along z, the one to count for it: itself, or the nearest if it is missing.

    So a part that was scanned more coarsely weighs as much as it fills. A large gap stays empty.
    """
    every = np.arange(len(volume.voxels))
    scanned = np.setdiff1d(every, volume.missing_slices)
    if volume.has_large_gap or not scanned.size:
        return every
    return scanned[np.searchsorted((scanned[1:] + scanned[:-1]) / 2, every)]


def sampling_of(file_grid: Grid, thickness_mm: float | None) -> Sampling:
    if min(file_grid.shape) == 1:
        return "single"
    from_mm = GAPPED_WITHOUT_THICKNESS_FROM_MM
    if thickness_mm:
        from_mm = max(GAPPED_FROM_MM, GAPPED_FROM_THICKNESSES * thickness_mm)
    finest_mm, _, widest_mm = sorted(file_grid.spacing_mm)
    # Voxels that are coarse along every axis were downsampled, and have no gaps between them.
    is_gapped = widest_mm >= max(from_mm, GAPPED_FROM_THICKNESSES * finest_mm)
    return "gapped" if is_gapped else "contiguous"
