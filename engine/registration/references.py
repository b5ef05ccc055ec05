"""The registration distances that pyramid search is judged against: elastic and LDDMM.

Both move the two images to meet halfway, so a pair has one distance whichever comes first. Both
minimise squared intensity difference + stiffness × squared length, and return the length.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engine.compute.gaussian import separable
from engine.registration.descent import Vector, minimise
from engine.registration.gradients import compose_gradients, mismatch
from engine.registration.imaging import Image
from engine.registration.warping import Field, compose, tents

# Cached distances are kept under this number. Raise it with any change to their values.
VERSION = 1
# Displacements and velocities are linear between nodes this many voxels apart.
NODE_STEP = 2
# Cosines with fewer than three nodes a wavelength are left out: they would follow noise.
MODE_SHARE = 2 / 3
# LDDMM's velocity changes this many times on the way from one image to the other.
TIME_STEPS = 4
# LDDMM's operator is L = 1 − (this)²∇² (Beg et al. 2005).
VELOCITY_SCALE_MM = 10.0
# Lengths at this tolerance are within 1% of those at one a hundred times tighter.
TOLERANCE = 5e-4
# Voxels darker than this in both images are empty space, which is skipped. White matter is 1.
EMPTY_BELOW = 1e-3


@dataclass(frozen=True)
class Reference:
    model: Literal["elastic", "lddmm"]
    stiffness: float


# Between two adults the smooth ones remove about 60% of the squared difference, the fine ones 80%.
REFERENCES = {
    "lddmm_fine": Reference("lddmm", 3e-5),
    "lddmm_smooth": Reference("lddmm", 2e-4),
    "elastic_fine": Reference("elastic", 0.02),
    "elastic_smooth": Reference("elastic", 0.1),
}


@dataclass(frozen=True, eq=False)
class Meeting:
    """Where two images meet: x + halves[0](x) in the first is x + halves[1](x) in the second."""

    # Elastic: root mean square of the displacement's derivatives. LDDMM: ∫‖Lv‖dt, in mm.
    length: float
    halves: Field


def meet(a: Image, b: Image, spacing_mm: float, reference: Reference) -> Meeting:
    """Register two images that share an isotropic grid and an intensity scale."""
    problem = _Problem(np.stack([a, b]), spacing_mm, reference)
    point = minimise(problem.energy, problem.steps * 3 * problem.scale.size, TOLERANCE)
    modes = problem.modes(point)
    lengths = np.sqrt((modes**2 * problem.operator).sum(axis=(1, 2, 3, 4), dtype=float))
    ends = np.stack([path[-1] for path in _paths(problem.moves(modes))])
    return Meeting(float(lengths.mean()), separable(ends, problem.to_voxels) * NODE_STEP)


class _Problem:
    """The energy of a deformation given by cosine modes in mm, in which both norms are diagonal."""

    def __init__(self, images: Image, spacing_mm: float, reference: Reference) -> None:
        self.images, self.stiffness = images, reference.stiffness
        self.where = images.max(axis=0) > EMPTY_BELOW
        self.node_mm = NODE_STEP * spacing_mm
        nodes = [size // NODE_STEP + 1 for size in self.where.shape]
        self.to_nodes = [_cosines(count) for count in nodes]
        self.to_voxels = [
            tents(*sizes, NODE_STEP) for sizes in zip(self.where.shape, nodes, strict=True)
        ]
        z, y, x = (
            2 - 2 * np.cos(np.pi * np.arange(basis.shape[1]) / len(basis))
            for basis in self.to_nodes
        )
        laplacian = (z[:, None, None] + y[:, None] + x) / self.node_mm**2
        elastic = reference.model == "elastic"
        self.steps = 1 if elastic else TIME_STEPS
        operator = laplacian if elastic else (1 + VELOCITY_SCALE_MM**2 * laplacian) ** 2
        self.operator = operator.astype(np.float32)
        # Dividing by the energy's typical curvature makes every mode converge at one rate.
        slope_squared = float(np.mean(np.diff(images, axis=2) ** 2)) / spacing_mm**2
        curvature = (self.stiffness * operator + slope_squared + 1e-12) / self.steps
        self.scale = (curvature**-0.5).astype(np.float32)

    def modes(self, point: Vector) -> Field:
        return np.asarray(point.reshape(self.steps, 3, *self.scale.shape) * self.scale)

    def moves(self, modes: Field) -> Field:
        """[side, step]: the small displacements, in nodes, from halfway out to each image."""
        fields = separable(modes, self.to_nodes) / (self.node_mm * max(self.steps, 2))
        half = self.steps // 2
        return np.stack([-fields[: max(half, 1)][::-1], fields[half:]])

    def energy(self, point: Vector) -> tuple[float, Vector]:
        modes = self.modes(point)
        moves = self.moves(modes)
        paths = _paths(moves)
        ends = np.stack([path[-1] for path in paths]) * NODE_STEP
        unlike, pull = mismatch(self.images, separable(ends, self.to_voxels), self.where)
        pull = separable(pull, [matrix.T for matrix in self.to_voxels])
        of_moves = np.empty_like(moves)
        for side, path in enumerate(paths):
            carried = pull[side]
            for step in range(len(path) - 1, 0, -1):
                carried, of_moves[side, step] = compose_gradients(
                    path[step - 1], moves[side, step], carried
                )
            of_moves[side, 0] = carried
        back, forth = of_moves
        of_fields = forth - back if self.steps == 1 else np.concatenate([-back[::-1], forth])
        of_modes = separable(of_fields, [matrix.T for matrix in self.to_nodes])
        of_modes *= NODE_STEP / (self.node_mm * max(self.steps, 2) * self.where.size)
        restoring = modes * self.operator * (self.stiffness / self.steps)
        value = unlike / self.where.size + float(np.vdot(modes, restoring)) / 2
        return value, ((of_modes + restoring) * self.scale).ravel()


def _paths(moves: Field) -> list[list[Field]]:
    """[side][step]: how far each node has come after that step."""
    return [list(accumulate(side, compose)) for side in moves]


def _cosines(nodes: int) -> NDArray[np.float32]:
    """[node, mode]: orthogonal cosines, each with a mean square of 1."""
    modes = np.arange(int(nodes * MODE_SHARE))
    basis = np.cos(np.pi * np.outer(np.arange(nodes) + 0.5, modes) / nodes)
    return np.asarray(basis * np.where(modes, np.sqrt(2), 1), np.float32)
