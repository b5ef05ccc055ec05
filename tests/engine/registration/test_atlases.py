from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from engine.registration import fusion
from engine.registration.atlases import Atlas, Posed, carry, dice, unboxed
from engine.registration.deformable import register
from engine.registration.fusion import Carried, fuse
from engine.scans.volume import Grid
from tests.engine.registration.warp_phantoms import jacobians, textured_ball, wave, waved

SHAPE = (44, 52, 48)
BALL = textured_ball(SHAPE, grain=2)
LABELS = np.array([0, 4, 300, 70_000], np.int32)[np.digitize(BALL, [0.1, 0.6, 0.8])]


@pytest.mark.parametrize("spacing_mm", [(2.0, 2.0, 2.0), (2.0, 1.0, 1.2)])
def test_registration_recovers_a_known_warp_under_a_bias_field(spacing_mm):
    bias = np.linspace(0.6, 1.4, SHAPE[2], dtype=np.float32)
    field = register(waved(BALL, 3) * bias, BALL, np.array(spacing_mm)).full()
    truth, inside = wave(np.indices(SHAPE), SHAPE, 3), waved(BALL, 3) > 0.3
    assert np.linalg.norm(truth, axis=0)[inside].mean() > 2.5
    assert np.linalg.norm(field - truth, axis=0)[inside].mean() < 0.6
    assert jacobians(field).min() > 0


def test_registration_leaves_identical_images_alone():
    assert np.abs(register(BALL, BALL, np.full(3, 4.0)).full()).max() < 0.01


def test_fusion_equals_a_vote_with_one_map_for_each_label():
    rng, shape, spacing_mm = np.random.default_rng(0), (8, 9, 21), np.array([2.0, 1.0, 1.5])
    numbers = rng.choice(2**24, 40, replace=False).astype(np.int32)
    image = rng.random(shape, np.float32)
    atlases = [Carried(rng.random(shape, np.float32), rng.choice(numbers, shape)) for _ in range(3)]
    patch = ndimage.generate_binary_structure(3, 1) * (1 - fusion.CENTRE_SHARE) / 6
    patch[1, 1, 1] = fusion.CENTRE_SHARE
    votes, voters = np.zeros((2, len(numbers), *shape))
    for atlas, step in product(atlases, product((-1, 0, 1), repeat=3)):
        unlike = ndimage.convolve((image - np.roll(atlas.image, step, (0, 1, 2))) ** 2, patch)
        fading = np.exp(-np.sum((step * spacing_mm) ** 2) / 2 / fusion.SEARCH_SIGMA_MM**2)
        voted = np.roll(atlas.labels, step, (0, 1, 2)) == numbers[:, None, None, None]
        votes += voted * fading / (unlike + fusion.NOISE_VARIANCE) ** 2
        voters += voted * fading
    votes /= (voters + 1e-12) ** fusion.MINORITY_POWER

    labels, disagreement = fuse(image, atlases, spacing_mm)
    core = np.s_[2:-2, 2:-2, 2:-2]
    assert np.array_equal(labels[core], numbers[votes.argmax(axis=0)][core])
    np.testing.assert_allclose(disagreement[core], (1 - votes.max(0) / votes.sum(0))[core], 1e-4)


def test_one_atlas_that_looks_right_outvotes_two_that_do_not():
    wrong = Carried(np.roll(BALL, 5, axis=1), np.roll(LABELS, 5, axis=1))
    labels, _ = fuse(BALL, [wrong, Carried(BALL, LABELS), wrong], np.full(3, 2.0))
    assert min(dice(labels, LABELS).values()) > 0.85 > max(dice(wrong.labels, LABELS).values())


@pytest.mark.parametrize("spacing_mm", [(2, 2, 2), (2.5, 0.7, 0.7)])
def test_labels_arrive_on_the_scans_grid_from_an_atlas_that_lies_elsewhere(spacing_mm):
    scan = Posed(
        np.pad(waved(BALL, 2), 3).clip(0), Grid.upright((50, 58, 54), spacing_mm), np.eye(4)
    )
    pose = np.array([[0, 1.1, 0, 30], [-1, 0, 0, -8], [0, 0, 0.9, 5], [0, 0, 0, 1]])
    unpadded = Grid.upright(SHAPE, spacing_mm, 3 * np.array(spacing_mm)[::-1])
    atlas = Posed(0.8 * BALL, Grid(SHAPE, pose @ unpadded.affine), pose)
    box = scan.boxed()
    fused = fuse(box.image, [carry(Atlas(atlas, LABELS), box)], box.grid.spacing_mm)
    labels, _ = unboxed(*fused, box.grid, scan.grid)
    assert set(np.unique(labels)) == {0, 4, 300, 70_000}
    assert min(dice(labels, np.pad(waved(LABELS, 2, order=0), 3)).values()) > 0.8


def test_dice_of_a_planted_overlap():
    found, truth = np.array([0, 1, 1, 1, 9, 0, 0]), np.array([1, 1, 1, 0, 0, 2, 0])
    assert dice(found, truth) == {1: pytest.approx(2 / 3), 2: 0}
