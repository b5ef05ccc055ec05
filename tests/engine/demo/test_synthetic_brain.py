import json

import numpy as np
import pytest

from engine.brain.method import BrainMethod
from engine.brain.pyramid.codebook import codebook_name, shipped_codebook
from engine.brain.pyramid.presets import PRESETS, SPM
from engine.demo.brain import synthetic_brain
from engine.method import Settings, Stack
from resources.recipes.brain_codebooks import build_codebooks

METHOD = BrainMethod(Settings("brain"))
PLANTED = {"small": (0, 0.0, 0), "rescan": (0, 0.0, 1), "grown": (0, 1.0, 0), "other": (1, 0.0, 0)}


@pytest.fixture(scope="module")
def brains():
    return {name: synthetic_brain(*planted) for name, planted in PLANTED.items()}


@pytest.fixture(scope="module")
def analyses(brains):
    return {name: METHOD.analyse(brain.volume) for name, brain in brains.items()}


def test_a_brain_is_seeded_and_marked_as_synthetic(brains, analyses):
    assert np.array_equal(synthetic_brain(0).volume.voxels, brains["small"].volume.voxels)
    assert analyses["small"].signature.facts.traits["synthetic"] is True


def test_labels_travel_with_the_anatomy(brains):
    voxels, labels = brains["grown"].volume.voxels, brains["grown"].labels
    outside, fluid, grey, white = (voxels[labels == tissue] for tissue in range(4))
    assert np.percentile(outside, 90) == 0
    assert np.percentile(fluid, 90) < np.percentile(grey, 20)
    assert np.median(grey) < np.percentile(white, 10)


def test_planted_growth_and_size_are_measured(brains, analyses):
    small, grown, other = (analyses[n].signature.facts.figures for n in ("small", "grown", "other"))
    assert brains["grown"].ventricles_ml > 2 * brains["small"].ventricles_ml
    assert grown["ventricle_percent"] > 2 * small["ventricle_percent"]
    sizes = brains["other"].size / brains["small"].size
    assert other["brain_ml"] / small["brain_ml"] == pytest.approx(sizes**3, rel=0.07)


def test_a_rescan_is_nearest_and_growth_shows_in_the_ventricles(analyses):
    stack = Stack.of([analysis.signature.features for analysis in analyses.values()])
    _, rescan, grown, other = METHOD.dissimilarities(stack)[0, 0]
    assert rescan < grown < other
    ventricles = METHOD.pyramid.around_ventricles()
    assert METHOD.within(stack[0], ventricles, stack).argmax() == 2


def test_a_stored_signature_is_small_and_gives_the_pictures_back(analyses):
    signature, images = analyses["small"].signature, analyses["small"].images
    assert signature.features.nbytes < 250_000
    json.dumps([signature.facts.figures, signature.facts.traits, METHOD.parameters])
    assert set(METHOD.terms) <= set(signature.facts.figures)
    assert list(images) == ["original", "aligned", "filtered", "edges", "codes"]
    for name, stage in METHOD.restore(signature, images["original"]).images.items():
        assert np.array_equal(stage.voxels, images[name].voxels)
    assert METHOD.baselines(Stack.of([signature.features]), lambda scan: {}) == {}


def test_a_learnt_vocabulary_of_another_size_is_used(brains):
    sized = BrainMethod(Settings("brain", "paper"), {"codebook": np.zeros((4, 5))})
    vocabulary = sized.learn_vocabulary([sized.sample(brains["small"].volume)])
    features = BrainMethod(sized.settings, vocabulary).analyse(brains["small"].volume).signature
    assert (features.features[0] > 0).tolist() == [True] * 4


def test_a_smaller_rebuild_gives_codebooks_like_the_shipped_ones(monkeypatch):
    monkeypatch.setattr("resources.recipes.brain_codebooks.WARP_COUNT", 1)
    built = build_codebooks()
    for parameters in [*SPM.values(), *PRESETS.values()]:
        shipped, again = shipped_codebook(parameters), built[codebook_name(parameters)]
        assert shipped.shape == again.shape
        assert np.linalg.norm(shipped.mean(axis=0) - again.mean(axis=0)) < 0.25
