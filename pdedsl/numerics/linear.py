"""The linear solve of a Newton step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import matmul

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from pdedsl.arrays import Array
from pdedsl.numerics.tuning import TUNING
from pdedsl.numerics.work import Work


def rms(x: Array) -> float:
    return float(np.sqrt(np.square(x).mean()))


@dataclass(frozen=True)
class Jacobian:
    """The product of some `factors`, and a way to its diagonal that does not need the product."""

    factors: Sequence[sparse.csr_array]
    diagonal: Callable[[], Array]

    @property
    def matrix(self) -> sparse.csr_array:
        return reduce(matmul, self.factors)

    def __matmul__(self, x: Array) -> Array:
        for factor in reversed(self.factors):
            x = factor @ x
        return x


@dataclass(frozen=True)
class Linearization:
    """A residual r, with rows of the unknowns' sizes. Its Jacobian J is assembled on demand.

    `finite` is about both. Each row of `sums` adds some residuals up to a conservation law.
    """

    residual: Array
    finite: bool
    assemble: Callable[[], Jacobian]
    sums: Array | None = None

    @cached_property
    def jacobian(self) -> Jacobian:
        return self.assemble()


@dataclass(frozen=True)
class LinearSolver:
    work: Work
    dimension: int

    def step(self, linear: Linearization, size: float, reduction: float) -> tuple[Array, bool]:
        """The δ with Jδ = -r, and True. If J is singular, the δ of least squares, and False.

        With a `reduction`, r + Jδ need only be that much smaller than r.
        """
        count = len(linear.residual)
        iterates = self.dimension == 3 or (self.dimension == 2 and reduction)
        if iterates and count > TUNING.direct_unknowns:
            step = self._bicgstab(linear, reduction)
            if step is not None:
                return step, True
        matrix = linear.jacobian.matrix
        step = self._factorize(matrix, -linear.residual, size)
        if step is not None:
            return step, True
        normal = matrix.T @ matrix + 1e-13 * sparse.eye_array(count)
        step = self._factorize(normal, matrix.T @ -linear.residual, size)
        return np.zeros(count) if step is None else step, False

    def _factorize(self, matrix: sparse.csr_array, target: Array, size: float) -> Array | None:
        exponent = TUNING.factor_exponents[self.dimension]
        self.work.done += len(target) ** exponent / TUNING.unknowns_for_a_unit * 2
        try:
            step = linalg.splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", 0.01).solve(target)
        except RuntimeError:
            return None
        return step if rms(step) < TUNING.singular_step * size else None

    def _bicgstab(self, linear: Linearization, reduction: float) -> Array | None:
        """With Jacobi's preconditioner."""
        count, diagonal = len(linear.residual), linear.jacobian.diagonal()
        if not (np.abs(diagonal) > 1e-9 * np.abs(diagonal).mean()).all():
            return None

        def apply(x: Array) -> Array:
            self.work.done += count / TUNING.unknowns_for_a_unit / 10
            self.work.require_more()
            return linear.jacobian @ x / diagonal

        operator = linalg.LinearOperator((count, count), apply, dtype=float)
        target = -linear.residual / diagonal
        scale = rms(target)
        most = 100 if self.dimension == 2 else 1000  # in 2-D a factorization is then quicker
        step, failed = linalg.bicgstab(
            operator, target / scale, rtol=reduction / 3 or 1e-6, maxiter=most
        )
        return None if failed else _conserving(linear, step * scale)


def _conserving(linear: Linearization, step: Array) -> Array:
    """Correct an inexact step δ in proportion to |δ|, so that the `sums` of r + Jδ vanish."""
    if linear.sums is None:
        return step
    directions = (np.abs(step) * (linear.sums != 0)).T
    responses = linear.sums @ (linear.jacobian @ directions)
    defects = linear.sums @ (linear.residual + linear.jacobian @ step)
    scales = np.abs(responses).max(1) + 1e-300
    shares = np.linalg.lstsq(responses / scales[:, None], defects / scales)[0]
    return step - directions @ shares
