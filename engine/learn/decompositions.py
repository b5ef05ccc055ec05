"""A kernel matrix in a basis that makes ridge regression cheap at any strength.

A strength is the prior variance of all that the kernel explains, in units of the noise variance.
Results have the strengths along their first axis.
"""

from dataclasses import dataclass

import numpy as np

from engine.learn.lapack import lapack
from engine.learn.model import Vector
from engine.learn.targets import Indices
from engine.method import Matrix

# Eigenvalues below this share of the largest are rounding.
NEGLIGIBLE = 1e-10
# Both forms give one result. Below this, the loop over columns costs more than it saves.
TRIDIAGONAL_FROM_SCANS = 1000
# LAPACK's blocked routines ask for no more room than this many columns.
WORK_COLUMNS = 128


@dataclass(frozen=True, eq=False)
class Diagonal:
    """A kernel by its eigenvalues and vectors.

    Negative eigenvalues, which a dissimilarity that is not Euclidean has, are left out.
    """

    spectrum: Vector
    basis: Matrix

    def fit(self, labels: Matrix, strengths: Vector) -> tuple[Matrix, Matrix]:
        """Return the residuals and the dual slopes, each as [strength, scan, output]."""
        fitted = self._gains(strengths)[:, :, None] * (self.basis.T @ labels)
        duals = fitted / np.where(self._kept, self.spectrum, 1)[:, None]
        return labels - _rotate(self.basis, fitted), _rotate(self.basis, duals)

    def unfitted(self, blocks: Indices, strengths: Vector) -> Matrix:
        """Return [strength, block, scan, scan]: the identity less the leverages within blocks."""
        rows, gains = self.basis[blocks], self._gains(strengths)
        if blocks.shape[1] == 1:
            return np.asarray(1 - gains @ np.square(rows, out=rows)[:, 0].T)[..., None, None]
        leverages = np.stack([(rows * gain) @ rows.mT for gain in gains])
        return np.asarray(np.eye(blocks.shape[1]) - leverages)

    @property
    def _kept(self) -> Vector:
        return np.asarray(self.spectrum > NEGLIGIBLE * self.spectrum.max(initial=0))

    def _gains(self, strengths: Vector) -> Matrix:
        """How much of the labels' component along each eigenvector is fitted."""
        spectrum = self.spectrum * self._kept
        priors = np.outer(strengths, spectrum / (spectrum.sum() or 1))
        return np.asarray(priors / (1 + priors))


@dataclass(frozen=True, eq=False)
class Tridiagonal:
    """As `Diagonal`, for a kernel with nothing to leave out, which is found a third sooner."""

    diagonal: Vector
    beside: Vector
    basis: Matrix

    def fit(self, labels: Matrix, strengths: Vector) -> tuple[Matrix, Matrix]:
        from scipy.linalg.lapack import dpttrs

        rotated, factors = self.basis.T @ labels, zip(*self._factors(strengths), strict=True)
        residuals = _rotate(self.basis, np.array([dpttrs(*one, rotated)[0] for one in factors]))
        return residuals, residuals * (strengths / self.diagonal.sum())[:, None, None]

    def unfitted(self, blocks: Indices, strengths: Vector) -> Matrix:
        pivots, below = self._factors(strengths)
        # These are blocks of R D⁻¹ Rᵀ, where R Lᵀ is the basis, so R is found column by column.
        carried = np.pad(below, ((0, 0), (1, 0))).T[..., None, None]
        column = np.zeros((len(strengths), *blocks.T.shape))
        sums = np.zeros((len(strengths), blocks.shape[1], *blocks.T.shape))
        for own, share, pivot in zip(self.basis.T, carried, pivots.T[..., None, None], strict=True):
            column *= -share
            column += own[blocks.T]
            sums += column[:, None] * (column * (1 / pivot))[:, :, None]
        return np.moveaxis(sums, -1, 1)

    def _factors(self, strengths: Vector) -> tuple[Matrix, Matrix]:
        """D and L of the identity plus the prior, as L D Lᵀ."""
        from scipy.linalg.lapack import dpttrf

        scales = strengths / self.diagonal.sum()
        factors = (dpttrf(1 + one * self.diagonal, one * self.beside)[:2] for one in scales)
        pivots, below = map(np.array, zip(*factors, strict=True))
        return pivots, below


def decomposed(kernel: Matrix) -> Diagonal | Tridiagonal:
    """Return the cheapest form of a centred kernel, which is overwritten."""
    if (n := len(kernel)) < TRIDIAGONAL_FROM_SCANS:
        return Diagonal(*np.linalg.eigh(kernel.T))  # Symmetric, so LAPACK need not reorder it.
    from scipy.linalg import eigvalsh_tridiagonal

    diagonal, beside, reflections = np.empty(n), np.empty(n - 1), np.empty(n - 1)
    work = np.empty(n * WORK_COLUMNS)
    lapack("dsytrd", b"L", n, kernel, n, diagonal, beside, reflections, work, len(work))
    # Centring has made one eigenvalue zero.
    second, largest = (eigvalsh_tridiagonal(diagonal, beside, "i", (i, i))[0] for i in (1, n - 1))
    if second > NEGLIGIBLE * largest:
        lapack("dorgtr", b"L", n, kernel, n, reflections, work, len(work))
        return Tridiagonal(diagonal, beside, kernel.T)
    # The rest of an ordinary eigendecomposition.
    basis, indices = np.empty((n, n)), np.empty(5 * n + 3, np.intc)
    work = np.empty(n * (n + WORK_COLUMNS))
    if lapack(
        "dstedc", b"I", n, diagonal, beside, basis, n, work, len(work), indices, len(indices)
    ):
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    lapack("dormtr", b"L", b"L", b"N", n, n, kernel, n, reflections, basis, n, work, len(work))
    return Diagonal(diagonal, basis.T)


def _rotate(basis: Matrix, arrays: Matrix) -> Matrix:
    """`basis @ arrays` as one product, not one for each strength."""
    return np.tensordot(basis, arrays, (1, 1)).swapaxes(0, 1)
