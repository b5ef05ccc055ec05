"""Alignment and rescans on every real brain: python -m tests.studies.brain_test_bed"""

import numpy as np

from engine.brain.align.normalisation import Normalised
from engine.brain.method import BrainMethod
from engine.compute.threads import thread_map
from engine.method import Settings, Stack
from engine.scans.read import read_labels, read_scan
from tests.support.brain_rescans import CHANGES, template_overlap
from tests.support.real_data import real_path

METHOD = BrainMethod(Settings("brain"))
RESCANS = (("1003_t1", "1023_t1"), ("1004_t1", "1024_t1"))
CHANGE_EVERY = 4


def signature_of(path, change=lambda volume: volume):
    return METHOD.analyse(change(read_scan(path))).signature


def overlap(path, signature):
    grid = read_scan(path).grid
    labels = read_labels(path.parents[1] / "tissue" / path.name, grid)
    return template_overlap(labels, grid, signature.arrays["affine"])


def mask_dice(path, labels_path, signature):
    volume = read_scan(path)
    ours = Normalised.from_arrays(signature.arrays).native_mask(volume)
    theirs = read_labels(labels_path, volume.grid) > 0
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())


def clinic():
    paths = sorted(real_path("brain/clinic").glob("*-visit?.nii.gz"))
    signatures = thread_map(signature_of, paths)
    for path, signature in zip(paths, signatures, strict=True):
        mask, figures = (
            path.with_name(path.name.replace(".nii", "-brain.nii")),
            signature.facts.figures,
        )
        dice = f", Dice {mask_dice(path, mask, signature):.3f}" if mask.exists() else ""
        print(f"{path.name}: {figures['brain_ml']:.0f} mL of {figures['icv_ml']:.0f}{dice}")
    matrix = METHOD.dissimilarities(Stack.of([signature.features for signature in signatures]))[0]
    print(
        f"Two visits: {matrix[0, 1]:.4f}, {matrix[0, 1] / matrix[:2, 2:].mean():.3f} of strangers"
    )


def report(what, distances, own):
    """`distances` is [query, scan], and `own` each query's right answer."""
    first = np.count_nonzero(distances.argmin(axis=1) == own)
    values = distances[np.arange(len(own)), own]
    print(
        f"{what}: {first} of {len(own)} rank first; "
        f"dissimilarity median {np.median(values):.3f}, worst {values.max():.3f}"
    )


def main():
    clinic()
    patterns = ("ixi/t1/*.nii.gz", "oasis/*_t1.nii.gz", "bids/*/anat/*.nii.gz")
    heads, *stripped = (sorted(real_path("brain").glob(pattern)) for pattern in patterns)
    paths = heads + [path for source in stripped for path in source]
    signatures = thread_map(signature_of, paths)
    fits = [signature.facts.figures["template_correlation"] for signature in signatures]
    print(f"{len(paths)} brains normalised; least correlation with the template {min(fits):.2f}")
    overlaps = list(map(overlap, heads, signatures))
    print(f"IXI on the template, Dice: median {np.median(overlaps):.3f}, worst {min(overlaps):.3f}")
    tissues = [path.parents[1] / "tissue" / path.name for path in heads]
    dice = list(map(mask_dice, heads, tissues, signatures))
    print(f"IXI masks, Dice: median {np.median(dice):.3f}, worst {min(dice):.3f}")

    stack = Stack.of([signature.features for signature in signatures])
    matrix = METHOD.dissimilarities(stack)[0] + np.diag(np.full(len(paths), np.inf))
    people = matrix[np.triu_indices(len(heads), 1)]
    print(f"Different IXI people: median {np.median(people):.3f}, least {people.min():.3f}")
    names = [path.name.split(".")[0] for path in paths]
    pairs = np.array([[names.index(name) for name in pair] for pair in RESCANS])
    report("OASIS rescans, both ways", matrix[pairs.ravel()], pairs[:, ::-1].ravel())
    chosen = np.arange(0, len(paths), CHANGE_EVERY)
    for what, change in CHANGES.items():
        changed = thread_map(lambda i, change=change: signature_of(paths[i], change), chosen)
        queries = Stack.of([signature.features for signature in changed])
        report(what, METHOD.dissimilarities(queries, stack)[0], chosen)


if __name__ == "__main__":
    main()
