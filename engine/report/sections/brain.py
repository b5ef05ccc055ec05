"""What a report says of a brain MRI."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from engine.brain.align.template import CSF, GREY, GRID, WHITE, template
from engine.brain.method import BrainMethod
from engine.brain.pyramid.comparison import PyramidComparison
from engine.brain.pyramid.heat_map import paint_cell_shares
from engine.brain.segment.tissues import TISSUE_NAMES, classify_tissues
from engine.learn.model import Vector
from engine.registration.atlases import unboxed, voxel_counts
from engine.report.case import Case, Scan
from engine.report.colours import COLOURS
from engine.report.layout.blocks import Beside, Shrinkable, Text, TextTable, heading, number
from engine.report.layout.drawings import Legend, Pictures
from engine.report.layout.page import Block
from engine.report.layout.text import NOTE, STRONG
from engine.report.pictures.brain import UprightBrain, cell_pictures
from engine.report.pictures.slices import RISING, ColourScale, LegendEntry
from engine.report.sections.common import dissimilarity
from engine.scans.volume import Volume

TISSUE_COLOURS = {CSF: COLOURS[5], GREY: COLOURS[1], WHITE: "#f0e442"}
TISSUE_OPACITY = 0.45
# Cells of two people's brains differ by about this much at most. A scale that ended sooner would
# show a rescan's noise in full colour.
TELLING_MISMATCH = 0.25


class Content:
    """See `engine.report.pdf.Content`."""

    def __init__(self, case: Case) -> None:
        self._case, self._facts = case, case.scan.signature.facts
        self._head = UprightBrain.of(case.scan)

    @cached_property
    def _tissues(self) -> Volume | None:
        """From the template's maps, so that the volumes do not depend on the cohort."""
        if not (self._head and self._case.scan.source.volume):
            return None
        brain = self._head.brain
        box = brain.boxed()
        return Volume(unboxed(*classify_tissues(box), box.grid, brain.grid)[0], brain.grid)

    @cached_property
    def _volumes_ml(self) -> dict[int, float]:
        if self._tissues is None:
            return {}
        counts = voxel_counts(self._tissues.voxels)
        return {
            tissue: counts.get(tissue, 0) * self._tissues.grid.voxel_ml for tissue in TISSUE_NAMES
        }

    def tiles(self) -> list[tuple[str, str]]:
        return [
            (number(self._volumes_ml.get(tissue), 0, " mL"), _name(tissue))
            for tissue in (GREY, WHITE, CSF)
        ]

    def slices(self) -> list[Block]:
        head = self._head
        if head is None:
            return []
        planes = head.key_planes()
        shown, keys = [head.picture(plane, name) for name, plane in planes.items()], []
        if tissues := self._tissues:
            keys = [
                LegendEntry(_name(tissue), [colour]) for tissue, colour in TISSUE_COLOURS.items()
            ]
            for name, plane in planes.items():
                labels = plane.sample(tissues.voxels, tissues.grid, smooth=False)
                picture = head.picture(plane, f"{name}, with tissues")
                for tissue, colour in TISSUE_COLOURS.items():
                    picture = picture.tinted(colour, TISSUE_OPACITY * (labels == tissue))
                shown.append(picture)
        view = (
            "Radiological orientation"
            if self._case.scan.source.sides_known
            else "Left and right cannot be vouched for, so the edges carry no letters"
        )
        note = f"{view}. Skull and face are removed; the brain is turned upright, at its true size."
        pictures = Shrinkable([Pictures(shown, 3)], [Pictures(shown, len(shown))])
        return [heading("Key slices"), pictures, Legend(keys), Text(note, NOTE)]

    def measurements(self) -> list[Block]:
        title = heading("Tissue volumes")
        if not self._volumes_ml:
            return [title, Text("They need the scan’s own file.")]
        total_ml = sum(self._volumes_ml.values())
        volumes = [(_name(tissue), self._volumes_ml[tissue]) for tissue in (GREY, WHITE, CSF)]
        rows = [
            (name, number(ml), number(100 * ml / total_ml, 1))
            for name, ml in (*volumes, ("Total", total_ml))
        ]
        note = (
            "Tissues are classified with the ICBM152 template’s maps, as “kinscan segment” does "
            "without labelled scans. CSF is that within the stripped brain, so the total is less "
            "than the intracranial volume. Compare only scans of one protocol."
        )
        table = TextTable(("Tissue", "Volume, mL", "Share, %"), rows, numeric=(1, 2))
        return [title, Beside([[table], [Text(note, NOTE)]], (1, 1))]

    def heat_map(self, shares: Vector, scale: ColourScale) -> list[Block]:
        head, method = self._head, self._case.method
        if head is None:
            return []
        assert isinstance(method, BrainMethod)
        heat = paint_cell_shares(shares, method.pyramid) * template().mask
        heat /= abs(heat).max()
        shown = [
            head.picture(plane, name).heated(head.sample_template(plane, heat), scale)
            for name, plane in head.key_planes().items()
        ]
        return [Shrinkable([Pictures(shown, 3)], [Pictures(shown, 5)])]

    def matching(self, other: Scan) -> list[Block]:
        case = self._case
        comparison = case.method.compare(case.scan.signature, other.signature)
        assert isinstance(comparison, PyramidComparison)
        title = heading(f"Matching with the {case.other_name.lower()}")
        words = list(_matching_in_words(comparison))
        # Cells at the rim hold so little that their share is mostly chance.
        inner = np.unique(comparison.pyramid.cell_map(comparison.pyramid.depth)[template().mask])
        mismatch = 1 - comparison.agreement
        scale = ColourScale(
            RISING, 0, max(TELLING_MISMATCH, float(np.nanpercentile(mismatch[inner], 95)))
        )
        shown = [
            picture
            for scan, name in ((case.scan, "This scan"), (other, case.other_name))
            for picture in cell_pictures(scan, name, comparison.pyramid, mismatch, scale)
        ]
        if not shown:
            return [title, *words]
        key = scale.legend("Unmatched share of a cell", "0", f"{scale.high:.0%} or more")
        drawn: list[Block] = [Pictures(shown, 2), Legend([key])]
        if len(shown) == 1:
            drawn.append(Text("A shared cohort keeps no pictures of its own scans.", NOTE))
        return [title, Beside([drawn, words], (3, 2))]

    def protocol(self) -> list[tuple[str, str]]:
        fit = number(self._facts.figures.get("template_correlation"), 2)
        stripped = self._facts.traits.get("stripped")
        return [
            ("Coverage", "the brain alone" if stripped else "the head"),
            ("Template fit", f"correlation {fit}"),
        ]


def _name(tissue: int) -> str:
    name = TISSUE_NAMES[tissue]
    return name[0].upper() + name[1:]


def _matching_in_words(comparison: PyramidComparison) -> Iterator[Block]:
    yield Text(f"Dissimilarity {dissimilarity(comparison.dissimilarity)}", STRONG)
    width_mm = float(GRID.shape[0] * GRID.spacing_mm[0])
    rows = [
        (str(each.level), number(width_mm / 2**each.level), number(each.similarity, 3))
        for each in reversed(comparison.levels)
    ]
    yield TextTable(("Level", "Cell, mm", "Similarity"), rows, numeric=(1, 2))
    yield Text(
        "The brains are matched cell by cell in template space, from fine cells to coarse. The "
        "dissimilarity is 1 minus the similarity that the levels gain.",
        NOTE,
    )
