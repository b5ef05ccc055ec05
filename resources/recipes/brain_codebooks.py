"""Rebuilds the shipped codebooks from the template and its warps.

python -m resources.recipes.brain_codebooks
"""

from importlib.resources import files
from pathlib import Path

import numpy as np

from engine.brain.align.normalisation import normalise
from engine.brain.align.template import template
from engine.brain.pyramid.codebook import RESOURCE, codebook_name, learn_codebook
from engine.brain.pyramid.features import sample_descriptors
from engine.brain.pyramid.presets import PRESETS, SPM
from engine.demo.brain import synthetic_brain
from engine.files import whole_file
from engine.registration.imaging import Image

WARP_COUNT = 7
EDGES_PER_BRAIN = 8000


def build_codebooks() -> dict[str, Image]:
    growths = np.linspace(0, 1, WARP_COUNT)
    warps = (synthetic_brain(seed, growth).volume for seed, growth in enumerate(growths))
    brains = [template().t1, *(normalise(volume).brain.image for volume in warps)]
    wanted = {codebook_name(one): one for one in [*SPM.values(), *PRESETS.values()]}
    codebooks = {}
    for name, parameters in wanted.items():
        samples = [sample_descriptors(brain, parameters, EDGES_PER_BRAIN, 0) for brain in brains]
        codebooks[name] = learn_codebook(np.concatenate(samples), parameters.codes)
    return codebooks


if __name__ == "__main__":
    with whole_file(Path(str(files("resources") / RESOURCE))) as draft:
        np.savez(draft, allow_pickle=False, **build_codebooks())
