"""L-BFGS in float32. SciPy's bookkeeping alone takes longer than a step of registration."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

MEMORY = 6
MOST_STEPS = 300
MOST_HALVINGS = 8
# Converged when this many steps together lower the energy by less than `tolerance` of it.
PATIENCE = 4
ARMIJO_SHARE = 1e-4


def minimise(
    energy: Callable[[Vector], tuple[float, Vector]], size: int, tolerance: float
) -> Vector:
    """Descend from zero. `energy` gives value and gradient, scaled to a curvature of about 1."""
    point = np.zeros(size, np.float32)
    value, gradient = energy(point)
    values = [value]
    history: deque[tuple[Vector, Vector, float]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        step = _newton_step(gradient, history)
        for _ in range(MOST_HALVINGS):
            value, new_gradient = energy(point + step)
            if value < values[-1] + ARMIJO_SHARE * float(gradient @ step):
                break
            step /= 2
        else:
            if not history:
                break
            history.clear()
            continue
        change = new_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            history.append((step, change, curvature))
        point, gradient = point + step, new_gradient
        values.append(value)
        if len(values) > PATIENCE and values[-1 - PATIENCE] - value < tolerance * value:
            break
    return point


def _newton_step(gradient: Vector, history: deque[tuple[Vector, Vector, float]]) -> Vector:
    """The two-loop recursion (Nocedal 1980)."""
    direction, shares = -gradient, []
    for step, change, curvature in reversed(history):
        shares.append(float(step @ direction) / curvature)
        direction -= shares[-1] * change
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / float(change @ change)
    for (step, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(change @ direction) / curvature) * step
    return direction
