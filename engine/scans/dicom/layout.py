"""From slices at their stated positions to a regular grid on which each lies where it should."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.scans.dicom.frames import DicomHeader, Frame
from engine.scans.geometry import check_grid, is_axial, upright_grid
from engine.scans.limits import MAX_AXIS_VOXELS, check_shape
from engine.scans.series import Outline, frame_of_reference
from engine.scans.volume import GAPPED_WITHOUT_THICKNESS_FROM_MM, Acquisition, Grid, sampling_of
from engine.scans.volume_files.notes import with_unknown_sides

# Some exporters round positions to 0.1 mm, which is a sixth of the thinnest common slice.
ON_PLANE_TOLERANCE_STEPS = 0.2
# To give every slice a plane of its own, the grid is made up to this many times finer.
MOST_REFINEMENT = 4
# Up to here, interpolating across missing slices changes a lung's volume by well under 1%.
LARGE_GAP_MM = 5.0
MAX_GAPS_NAMED = 3
AXIAL_COSINES = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)


class Plane(NamedTuple):
    """A plane of the grid is frame `below` as it is, or has `weight` of the next frame mixed in."""

    below: int
    weight: float = 0.0
    is_blank: bool = False


@dataclass(frozen=True, eq=False)
class Layout:
    outline: Outline
    planes: tuple[Plane, ...]
    # For each frame, the row and column of the grid at which its first pixel lies.
    corners: NDArray[np.int64]


def axes_of(header: DicomHeader) -> NDArray[np.float64]:
    """Unit vectors, as rows: along the slices' normal, down a column and along a row."""
    along_row, down_column = np.reshape(header.cosines or AXIAL_COSINES, (2, 3))
    with np.errstate(all="ignore"):
        axes = np.array([np.cross(along_row, down_column), down_column, along_row])
        return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))


def positions_mm(frames: Sequence[Frame]) -> NDArray[np.float64]:
    """Where each frame's first pixel lies; for frames that do not say, by location or number."""
    if frames[0].position_mm:
        return np.array([frame.position_mm for frame in frames])
    heights_mm = [frame.location_mm for frame in frames]
    if None in heights_mm or len(set(heights_mm)) == 1:
        # Scanners number a chest from the top down.
        heights_mm = [-frame.instance_number * frame.header.step_mm for frame in frames]
    return np.outer(np.array(heights_mm, float), axes_of(frames[0].header)[0])


def lay_out(frames: Sequence[Frame], name: str) -> Layout:
    """Place frames that are sorted along their normal, no two at the same height."""
    header = frames[0].header
    axes, positions = axes_of(header), positions_mm(frames)
    affine = np.eye(4)
    affine[:3, :3] = axes.T * (1.0, *header.pixel_mm)
    for position in (positions[-1], positions[0]):
        affine[:3, 3] = position
        check_grid(Grid((1, 1, 1), affine), name)
    places = Grid((1, 1, 1), affine).patient_mm_to_index(positions)
    heights_mm = places[:, 0]
    depth, step_mm = _regular_steps(heights_mm, header)
    own_planes, plane_mm = _own_planes(heights_mm, depth - 1, step_mm)
    depth, acquisition = int(own_planes[-1]) + 1, _acquisition(frames)

    # A tilted gantry slides each slice along its own plane. Moving them back by whole pixels is
    # right to half a pixel, and keeps the noise that interpolation would smooth away.
    corners = np.rint(places[:, 1:].clip(-(2**30), 2**30)).astype(np.int64)
    affine[:3, 3] += affine[:3, 1:3] @ corners.min(axis=0)
    as_scanned = affine @ np.diag([step_mm, 1, 1, 1])
    affine[:3, 0] *= plane_mm
    corners -= corners.min(axis=0)
    rows, columns = (corners.max(axis=0) + np.array([header.rows, header.columns])).tolist()
    check_shape((columns, rows, depth), name)
    grid = Grid((depth, rows, columns), affine)
    check_grid(grid, name)

    gaps_mm = np.diff(heights_mm)
    thickness_mm = max(step_mm, acquisition.thickness_mm or 0)
    uncovered_mm = gaps_mm - thickness_mm
    is_large = (uncovered_mm > LARGE_GAP_MM + 0.01) & (gaps_mm > 1.5 * step_mm)
    planes = _planes(own_planes, is_large)
    missing = [index for index, plane in enumerate(planes) if plane.weight or plane.is_blank]
    if header.acquisition.modality == "CT" and not is_axial(grid):
        # Statistics can only leave out axial slices, and a mix of two has less noise than either.
        planes = tuple(Plane(p.below + round(p.weight), 0.0, p.is_blank) for p in planes)
    if upright_grid(grid).affine[:3, 0] @ axes[0] < 0:
        missing = [depth - 1 - index for index in reversed(missing)]
    warnings = _gap_warnings(gaps_mm, step_mm, is_large) if missing else []
    if acquisition.content and not acquisition.obstacle:
        warnings.append(f"This is a {acquisition.content}, not a conventional CT.")
    if acquisition.is_lossy:
        warnings.append("The images were compressed with loss, which alters density and texture.")
    if corners.any():
        warnings.append(_tilt_warning(places, header))
    outline = Outline(
        grid,
        acquisition,
        sampling_of(Grid(grid.shape, as_scanned), acquisition.thickness_mm),
        missing_slices=tuple(missing) if is_axial(grid) else (),
        has_large_gap=bool(is_large.any()),
        warnings=tuple(warnings),
        frame_of_reference=frame_of_reference(header.frame_uid),
    )
    if not frames[0].position_mm:
        outline = with_unknown_sides(outline, "The slices do not say where in the patient they lie")
    return Layout(outline, planes, corners)


def _acquisition(frames: Sequence[Frame]) -> Acquisition:
    """Return the slices' protocol. What holds of any one of them holds of the scan."""
    scans = [header.acquisition for header in {frame.header for frame in frames}]
    first = frames[0].header.acquisition
    return replace(
        first,
        thickness_mm=max(scan.thickness_mm or 0 for scan in scans) or None,
        contrast=any(scan.contrast for scan in scans) or first.contrast,
        burned_in_text=any(scan.burned_in_text for scan in scans),
        is_lossy=any(scan.is_lossy for scan in scans),
    )


def _regular_steps(heights_mm: NDArray[np.float64], header: DicomHeader) -> tuple[int, float]:
    """The number of planes and their distance, which is the finest that is common in the scan."""
    if len(heights_mm) == 1:
        return 1, header.acquisition.thickness_mm or header.step_mm
    gaps_mm = np.diff(heights_mm)
    fine_mm = np.sort(gaps_mm)[(len(gaps_mm) - 1) // 10]
    usual_mm = gaps_mm[np.abs(gaps_mm - fine_mm) < 0.25 * fine_mm].mean()
    steps = max(1, round(heights_mm[-1] / usual_mm))
    # A few HRCT slices at chosen levels cannot be interpolated, so each needs a plane of its own.
    most = min(MAX_AXIS_VOXELS, int(heights_mm[-1] / GAPPED_WITHOUT_THICKNESS_FROM_MM))
    for finer in range(steps, most + 1):
        places = heights_mm * finer / heights_mm[-1]
        if np.abs(places - np.rint(places)).max() < ON_PLANE_TOLERANCE_STEPS:
            steps = finer
            break
    return steps + 1, float(heights_mm[-1] / steps)


def _own_planes(
    heights_mm: NDArray[np.float64], steps: int, step_mm: float
) -> tuple[NDArray[np.int64], float]:
    """Give each frame a plane of its own near its place. Return those, and the planes' distance.

    Where the usual `steps` cannot do that, as in a scan of two thicknesses, more are taken.
    """
    order = np.arange(len(heights_mm))
    planes, plane_mm = order, step_mm
    for finer in range(
        max(steps, 1), max(steps, min(MOST_REFINEMENT * steps, MAX_AXIS_VOXELS - 1)) + 1
    ):
        plane_mm = step_mm * steps / finer
        nearest = np.rint(heights_mm / plane_mm).astype(np.int64)
        # Of two frames that want one plane, the second takes the next.
        planes = np.maximum.accumulate(nearest - order) + order
        if np.abs(planes * plane_mm - heights_mm).max() <= ON_PLANE_TOLERANCE_STEPS * step_mm:
            break
    return planes, plane_mm


def _planes(own_planes: NDArray[np.int64], is_large: NDArray[np.bool_]) -> tuple[Plane, ...]:
    """Return the frames on their `own_planes`, and a mix of two on each plane between."""
    places = np.interp(range(own_planes[-1] + 1), own_planes, range(len(own_planes))).tolist()
    return tuple(
        Plane(int(place), place % 1, bool(place % 1 and is_large[int(place)])) for place in places
    )


def _gap_warnings(
    gaps_mm: NDArray[np.float64], step_mm: float, is_large: NDArray[np.bool_]
) -> list[str]:
    wide = np.flatnonzero(gaps_mm > 1.5 * step_mm)
    warnings = []
    if 0 < len(wide) <= MAX_GAPS_NAMED:
        named = ", ".join(f"a {gaps_mm[n]:.3g} mm gap after slice {n + 1}" for n in wide)
        found = f"Slices are missing: there is {named}, where {step_mm:.3g} mm is usual."
    else:
        found = (
            f"The slices are unevenly spaced, with gaps from {gaps_mm.min():.3g} to "
            f"{gaps_mm.max():.3g} mm (the widest after slice {gaps_mm.argmax() + 1})."
        )
    warnings.append(f"{found} The scanned slices are shown at their true positions.")
    if is_large.any():
        warnings.append(
            f"The {gaps_mm.max():.3g} mm gap is too wide to bridge, so it is left blank and no "
            "volume or mass is given. Export the whole series again."
        )
    return warnings


def _tilt_warning(places: NDArray[np.float64], header: DicomHeader) -> str:
    slid_mm = np.linalg.norm(places[-1, 1:] * header.pixel_mm)
    degrees = np.degrees(np.arctan2(slid_mm, places[-1, 0]))
    cause = f"The gantry was tilted by {degrees:.0f}°" if degrees >= 1 else "The slices are offset"
    return f"{cause}. Each slice has been moved to its true position."
