from functools import cache
from itertools import product

import numpy as np

from engine.lung.anatomy.sheet_kernels import cheapest_paths


def test_the_cheapest_paths_are_those_of_the_plain_recursion():
    rng, shape, bend = np.random.default_rng(0), (4, 5, 9), 0.08
    cost, rises = rng.random(shape, np.float32), rng.integers(-2, 3, (2, *shape), np.int8)
    layers = np.arange(shape[2])

    @cache
    def path(row, column, down, across):
        if not (0 <= row - down < shape[0] and 0 <= column - across < shape[1]):
            return cost[row, column]
        before = path(row - down, column - across, down, across)
        sources = (layers - [down, across] @ rises[:, row, column]).clip(0, layers[-1])
        bends = bend / np.hypot(down, across) * abs(sources[:, None] - layers)
        return cost[row, column] + (before + bends).min(axis=1) - before.min()

    steps = [step for step in product((-1, 0, 1), repeat=2) if any(step)]
    expected = [sum(path(*node, *step) for step in steps) for node in np.ndindex(shape[:2])]
    found = cheapest_paths(cost, rises, bend)
    np.testing.assert_allclose(found, np.reshape(expected, shape), rtol=1e-5)
