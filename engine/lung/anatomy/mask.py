"""The lung mask: right and left, aerated and dense, without airways, bowel gas or couch."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.compute.threads import side_by_side, thread_map
from engine.editing.labels import EDITED, is_edited
from engine.errors import ScanError
from engine.kept import scan_key
from engine.lung.anatomy.air import air_in_body, body_of
from engine.lung.anatomy.airway_tree import follow_bronchi
from engine.lung.anatomy.airways import bronchi_in_slice, central_airways
from engine.lung.anatomy.coarse_grid import (
    ALL_AXES,
    IN_PLANE,
    LUNG_BELOW_HU,
    Box,
    Cells,
    Coarse,
    Labels,
    coarsen,
    grow,
    indices_of,
    refine,
)
from engine.lung.anatomy.dense import opened, pleural_gas
from engine.lung.anatomy.edited_mask import Survey, Unedited
from engine.lung.anatomy.few_voxels import FewVoxels, flat_indices
from engine.lung.anatomy.findings import (
    Figures,
    Finding,
    check_is_chest,
    doubts,
    ends_are_cut,
    field_is_narrow,
    findings_on,
)
from engine.lung.anatomy.search import Found, fit_to_mask, no_lungs, search
from engine.lung.anatomy.sides import LEFT, RIGHT, midline_of
from engine.lung.anatomy.users_mask import adopt, check_fit
from engine.scans.geometry import bounding_box
from engine.scans.volume import PADDING_BELOW_HU, Volume

__all__ = ["LEFT", "RIGHT", "LungMask", "lung_mask"]

# Room around the air for dense lung, the ribs, and an atlas that is not yet in place.
CHEST_MARGIN_MM = 25.0
# A central airway's cells include its wall. Its lumen is what reads darker than this.
LUMEN_BELOW_HU = -700

_last_unedited: dict[object, tuple[Unedited, "LungMask | None"]] = {}


@dataclass(frozen=True, eq=False)
class Prior:
    """The fitted atlas, kept for the search for lobes."""

    coarse: Coarse
    parts: Labels  # the atlas's `Part` at each cell
    sides: Labels  # the lungs' outline on the same cells
    whole_height: bool


@dataclass(frozen=True, eq=False)
class LungMask:
    """The lungs on the scan's grid. Labels are RIGHT or LEFT, and 0 on missing slices."""

    labels: Labels  # aerated lung with its small vessels: what density and texture count
    outline: Labels  # that and the dense lung
    airways: FewVoxels  # the lumen; neither it nor its wall is lung
    box: Box  # the smallest that holds the outline
    cut_off: bool  # the lungs go on beyond the scan
    doubt: float  # from 0 to 1: how much the mask deserves a human look
    warnings: tuple[str, ...]
    findings: tuple[Finding, ...]
    prior: Prior | None  # None for separate slices and thin slabs
    user_lobes: Labels | None = None  # 1 to 5, if the user's mask is by lobe
    is_edited: bool = False
    corrects: "LungMask | None" = None  # the automatic mask, if this is an edit of it

    def padded_box(self, margin: int) -> Box:
        """The box, wider by `margin` voxels within the slices."""
        y, x = (slice(max(0, span.start - margin), span.stop + margin) for span in self.box[1:])
        return self.box[0], y, x

    def withheld(self, figures: Figures) -> str | None:
        """The reason why the anatomy allows no such figures, or None if it does."""
        return next((f.sentence for f in self.findings if figures in f.withholds), None)


def lung_mask(volume: Volume, user_mask: NDArray[Any] | None = None) -> LungMask:
    """Find the lungs, or raise ScanError with the reason why there are none.

    A `user_mask` on the scan's grid replaces the search. It may be binary, by side or by lobe.
    Its airway labels are left out, and the sides come from where it lies.
    """
    _check_is_ct(volume)
    if user_mask is not None and is_edited(user_mask):
        return _edited(volume, user_mask)
    coarse, body, air = _survey(volume)
    if user_mask is None:
        found = _search(volume, coarse, air, body)
        return _checked(volume, coarse, found, *_voxels_of(volume, coarse, found))
    outline, airways, lobes = adopt(volume, coarse, body, air, user_mask)
    found = _describe(volume, coarse, air, body, coarse.sampled(outline))
    return replace(_checked(volume, coarse, found, outline, airways, True), user_lobes=lobes)


def _edited(volume: Volume, labels: Labels) -> LungMask:
    before, automatic = _unedited(volume)
    coarse, body, air = before.survey
    outline, airways, lobes = before.voxels_of(labels)
    cells = coarse.sampled(outline)
    if (found := before.corrected(cells)) is None:
        check_fit(coarse, cells > 0, air)
        found, automatic = _describe(volume, coarse, air, body, cells), None
    mask = _checked(volume, coarse, found, outline, airways, True)
    warnings = EDITED, *mask.warnings
    return replace(mask, warnings=warnings, user_lobes=lobes, is_edited=True, corrects=automatic)


def _checked(
    volume: Volume,
    coarse: Coarse,
    found: Found,
    outline: Labels,
    airways: FewVoxels,
    is_users: bool = False,
) -> LungMask:
    """The mask with its aerated part, and with all that its anatomy gives reason to doubt."""
    outline[list(volume.missing_slices)] = 0
    if not outline.max():
        raise no_lungs()
    whole_height = not ends_are_cut(coarse, found.sides > 0)
    cut_off = not whole_height or field_is_narrow(coarse, found.sides)
    findings = findings_on(coarse, found, cut_off)
    if is_users:
        findings = tuple(_trusting_the_user(finding) for finding in findings)
    doubt, warnings = doubts(coarse, found, cut_off)
    return LungMask(
        labels=_aerated(volume, coarse, outline, found.dense),
        outline=outline,
        airways=airways,
        box=bounding_box(outline),
        cut_off=cut_off,
        doubt=doubt,
        warnings=(*(finding.sentence for finding in findings), *warnings),
        findings=findings,
        prior=Prior(coarse, found.fit.parts, found.sides, whole_height) if found.fit else None,
    )


def _survey(volume: Volume) -> Survey:
    coarse = coarsen(volume)
    body = body_of(coarse)
    return coarse, body, air_in_body(coarse, body)


def _unedited(volume: Volume) -> tuple[Unedited, LungMask | None]:
    """Search the scan as if it had no mask. Edits come in a row, so the last scan's is kept."""
    key = scan_key(volume), volume.acquisition, volume.sampling, volume.missing_slices
    if (last := _last_unedited.get(key)) is None:
        coarse, body, air = survey = _survey(volume)
        last = Unedited(survey), None
        with suppress(ScanError):  # The edit may have begun from a mask of the user's.
            found = _search(volume, coarse, air, body)
            outline, airways = _voxels_of(volume, coarse, found)
            automatic = _checked(volume, coarse, found, outline, airways)
            if all(finding.kind != "atlas_fit" for finding in automatic.findings):
                cells = coarse.sampled(outline)
                last = Unedited(survey, found, cells, airways.indices), automatic
        _last_unedited.clear()
        _last_unedited[key] = last
    return last


def _check_is_ct(volume: Volume) -> None:
    modality = volume.acquisition.modality
    if modality not in ("", "CT"):
        raise ScanError(f"This scan's modality is {modality}, not CT. Choose a chest CT.")
    sample = volume.voxels[:: max(1, len(volume.voxels) // 16), ::3, ::3]
    sample = sample[sample >= PADDING_BELOW_HU]
    if not sample.size:
        raise no_lungs()
    low, high = np.percentile(sample, (0.5, 99.5))
    if low > LUNG_BELOW_HU:
        raise ScanError(
            f"This scan holds no air: its values run from {low:.0f} to {high:.0f}, and lung is "
            "near -850. It shows no lungs or is not in Hounsfield units (HU). Choose a chest CT, "
            "exported with its rescale slope and intercept."
        )


def _chest_box(coarse: Coarse, air: Cells) -> Box:
    return bounding_box(air, margin=coarse.cells(CHEST_MARGIN_MM))


def _uncropped(found: Found, box: Box, shape: tuple[int, ...]) -> Found:
    def whole(cells: NDArray[Any]) -> NDArray[Any]:
        out = np.zeros(shape, cells.dtype)
        out[box] = cells
        return out

    fit = found.fit and replace(found.fit, parts=whole(found.fit.parts))
    sides, dense, gas = whole(found.sides), whole(found.dense), whole(found.pleural_gas)
    return Found(sides, dense, whole(found.central_airways), gas, fit, found.border_unseen)


def _search(volume: Volume, coarse: Coarse, air: Cells, body: Cells) -> Found:
    if not air.any():
        raise no_lungs()
    midline, box = midline_of(air, body), _chest_box(coarse, air)
    central = central_airways(volume, coarse, air, midline)
    found = search(coarse.cropped(box), air[box], body[box], central[box], midline - box[2].start)
    found = _uncropped(found, box, air.shape)
    check_is_chest(coarse, found.sides > 0, body)
    return found


def _describe(volume: Volume, coarse: Coarse, air: Cells, body: Cells, sides: Labels) -> Found:
    """The dense lung within a user's mask, the atlas fitted to it, and the trachea beside it."""
    lung, box = sides > 0, _chest_box(coarse, sides > 0)
    chest, midline = coarse.cropped(box), midline_of(lung, body)
    nothing = np.zeros(chest.hu.shape, bool)
    found = Found(sides[box], nothing, nothing, nothing, None)
    if chest.takes_atlas:
        found = replace(
            found,
            dense=opened(chest, lung[box] & (chest.hu >= LUNG_BELOW_HU)),
            pleural_gas=pleural_gas(chest, (lung & air)[box]),
            central_airways=central_airways(volume, coarse, air | lung, midline)[box],
            fit=fit_to_mask(chest, lung[box], midline - box[2].start),
        )
    return _uncropped(found, box, sides.shape)


def _trusting_the_user(finding: Finding) -> Finding:
    """A user may outline any part of a lung, so a failed fit only means that it has no lobes."""
    if finding.kind != "atlas_fit":
        return finding
    sentence = "The mask does not have the shape of lungs, so it cannot be divided into lobes."
    return Finding("atlas_fit", sentence, frozenset(("lobes",)))


def _voxels_of(volume: Volume, coarse: Coarse, found: Found) -> tuple[Labels, FewVoxels]:
    """The lungs' outline and the airways' lumen on the scan's own grid."""
    central, shape = found.central_airways, volume.voxels.shape
    voxels = coarse.voxels_in(central, shape)
    trachea = voxels[volume.voxels.take(voxels) < LUMEN_BELOW_HU + coarse.offset_hu]
    lungs = partial(refine, volume, coarse, found.sides, central | found.pleural_gas)
    if coarse.takes_atlas:
        box = coarse.voxel_box(bounding_box(found.sides), shape)
        lung_hu = float(np.median(coarse.hu[(found.sides > 0) & ~found.dense][::7]))
        tree = partial(follow_bronchi, volume, coarse, box, central, lung_hu)
        outline, bronchi = side_by_side(lungs, tree)
        lumen, with_walls = bronchi
        outline.put(with_walls, 0)
        return outline, FewVoxels.at(shape, trachea, lumen)
    outline, pixel_mm = lungs(), volume.grid.spacing_mm[1:]

    def clear(z: int) -> NDArray[np.intp]:
        box = (slice(z, z + 1), *bounding_box(outline[z : z + 1])[1:])
        lumen, with_walls = bronchi_in_slice(
            volume.voxels[box], outline[box] > 0, pixel_mm, coarse.offset_hu
        )
        outline[box][with_walls] = 0
        return flat_indices(indices_of(lumen), box, shape)

    lumens = thread_map(clear, np.flatnonzero(outline.any(axis=IN_PLANE)).tolist())
    return outline, FewVoxels.at(shape, trachea, *lumens)


def _aerated(volume: Volume, coarse: Coarse, outline: Labels, dense: Cells) -> Labels:
    """The outline without the solid voxels in and around the dense cells."""
    if not dense.any():
        return outline
    labels, voxels = outline.copy(), coarse.voxels_in(grow(dense, ALL_AXES), outline.shape)
    labels.put(voxels[volume.voxels.take(voxels) >= LUNG_BELOW_HU + coarse.offset_hu], 0)
    return labels
