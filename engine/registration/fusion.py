"""Label fusion: each atlas voxel at or beside a place votes, by how alike its patch is there.

After Coupé et al., NeuroImage 54(2), 2011. A voxel tallies only the labels that were voted for,
so neither time nor memory depends on how many labels exist.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import float32, int32, uint64
from numpy.typing import NDArray

from engine.compute.jit import kernel
from engine.compute.lanes import LANES, in_any, lanes_of, load, power, store, where
from engine.compute.threads import thread_map
from engine.registration.imaging import Image
from engine.registration.warping import Labels

# A patch is a voxel and its six neighbours, of which the voxel itself has this share.
CENTRE_SHARE = 0.4
# Patches with a mean squared difference below this are equally good. White matter is at 1.
NOISE_VARIANCE = 3e-3
# Votes come from the 27 nearest voxels, and fade with distance as a Gaussian of this width.
SEARCH_SIGMA_MM = 1.5
# Thin structures have few voters, and a plain vote loses a fifth of the fluid in the sulci. So a
# label's votes are divided by the number of its voters to this power.
MINORITY_POWER = 0.2
# Across thick slices, votes fade to nothing; this keeps them from being divided by nothing.
FEWEST_VOTERS = np.float32(1e-6)
# A search step and a patch together reach this many voxels. The grid's rim is left unlabelled.
REACH = 2
# One job fuses so many planes, from a copy of them and of their rim.
SLAB_PLANES = 12
NO_LABEL = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class Carried:
    """An atlas registered to a scan: on the scan's grid, and at the scan's brightness."""

    image: Image
    labels: Labels


def fuse(
    image: Image, atlases: Sequence[Carried], spacing_mm: NDArray[np.float64]
) -> tuple[Labels, Image]:
    """The winning labels, and the disagreement: the share of the vote that went to others."""
    depth, height, width = image.shape
    steps = np.argwhere(np.ones((3, 3, 3))) - 1
    offsets = steps @ np.array([height * width, width, 1])
    fading = np.exp(-0.5 * ((steps * spacing_mm / SEARCH_SIGMA_MM) ** 2).sum(axis=1))
    fading = np.tile(fading, len(atlases)).astype(np.float32)
    labels, disagreement = np.zeros(image.shape, np.int32), np.zeros_like(image)

    def fuse_slab(start: int) -> None:
        slab = np.s_[start : start + SLAB_PLANES + 2 * REACH]
        # Lanes that hang over the end of the last row read on into the filling.
        images, voted = (
            np.concatenate(
                [*(one[slab].ravel() for one in arrays), np.zeros(LANES, arrays[0].dtype)]
            )
            for arrays in ([image, *(a.image for a in atlases)], [a.labels for a in atlases])
        )
        size = image[slab].size
        voters = (size * np.arange(len(atlases))[:, None] + offsets).ravel()
        weights = np.empty((len(voters), LANES), np.float32)
        _fuse(images, voted, voters, fading, weights, labels[slab], disagreement[slab])

    thread_map(fuse_slab, range(0, depth - 2 * REACH, SLAB_PLANES))
    return labels, disagreement


@kernel(lanes=True, inner=True)
def _patch(images: Any, at: int, shape: Any) -> Any:
    """The voxels from flat index `at` on, and then their six neighbours."""
    row, plane = shape[2], shape[1] * shape[2]
    return (
        load(images, at, LANES),
        (load(images, at - 1, LANES), load(images, at + 1, LANES)),
        (load(images, at - row, LANES), load(images, at + row, LANES)),
        (load(images, at - plane, LANES), load(images, at + plane, LANES)),
    )


@kernel(lanes=True, inner=True)
def _squares(ours: Any, theirs: Any) -> Any:
    before, after = ours[0] - theirs[0], ours[1] - theirs[1]
    return before * before + after * after


@kernel(lanes=True, inner=True)
def _unlike(ours: Any, theirs: Any) -> Any:
    """The weighted mean squared difference of two patches, plus that of noise."""
    rim = _squares(ours[1], theirs[1]) + _squares(ours[2], theirs[2]) + _squares(ours[3], theirs[3])
    centre = ours[0] - theirs[0]
    return centre * centre * CENTRE_SHARE + NOISE_VARIANCE + rim * ((1 - CENTRE_SHARE) / 6)


@kernel(lanes=True, inner=True)
def _count(labels: Any, at: int, voters: Any, fading: Any, weights: Any, lowest: Any) -> Any:
    """The winners and the disagreement. Each lane counts its own labels, from its `lowest` up."""
    zero, none = lanes_of(0, float32), lanes_of(NO_LABEL, int32)
    label, won, most, total = lowest, lowest, zero, zero
    while in_any(label < none):
        votes, turnout, following = zero, zero, none
        for voter in range(uint64(len(voters))):
            theirs = load(labels, at + voters[voter], LANES)
            votes += where(theirs == label, load(weights, voter * LANES, LANES), 0)
            turnout += where(theirs == label, lanes_of(fading[voter], float32), 0)
            following = min(following, where(theirs > label, theirs, none))
        score = votes / power(turnout + FEWEST_VOTERS, MINORITY_POWER)
        won, most, total = where(score > most, label, won), max(score, most), total + score
        label = following
    return won, (total - most) / total


@kernel(lanes=True)
def _fuse(
    images: Any, labels: Any, voters: Any, fading: Any, weights: Any, won: Any, lost: Any
) -> None:
    """Fuse a slab within its rim. `images` holds the scan and the atlases, flat and end to end.

    `voters` are the steps from a voxel to those of `labels` that vote on it.
    """
    depth, height, width = shape = won.shape
    for k in range(REACH, depth - REACH):
        for j in range(REACH, height - REACH):
            for i in range(REACH, width - REACH, LANES):
                at, left = (k * height + j) * width + i, width - REACH - i
                lowest = highest = load(labels, at, LANES)
                for step in voters:
                    theirs = load(labels, at + step, LANES)
                    lowest, highest = min(lowest, theirs), max(highest, theirs)
                if not in_any(lowest < highest):
                    store(won, at, left, lowest)
                    continue
                ours = _patch(images, at, shape)
                for voter in range(uint64(len(voters))):
                    unlike = _unlike(ours, _patch(images, won.size + at + voters[voter], shape))
                    store(weights, voter * LANES, LANES, fading[voter] / (unlike * unlike))
                winners, disagreement = _count(labels, at, voters, fading, weights, lowest)
                store(won, at, left, winners)
                store(lost, at, left, disagreement)
