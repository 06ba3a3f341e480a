"""Semismooth Newton iterations, and their linear solves."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from pdedsl.budget import Budget
from pdedsl.grid.system import Linear
from pdedsl.language.geometry import Array

LONGEST_STEP = 10.0  # in sizes of the state
STEEP = 2  # iterations
PATIENCE = 8  # iterations without progress, before steps must lower the residual
MOST_CUTS = 5
SINGULAR = 1e9
DIRECT_UNKNOWNS = 1500
UNKNOWNS_FOR_A_UNIT = 8000  # of work, which is about a millisecond


class SpentError(Exception):
    """The budget or the allowance of work has run out."""


def rms(x: Array) -> float:
    return float(np.sqrt(np.square(x).mean()))


@dataclass
class Newton:
    """`work` is counted and not timed, so that a limit on it gives the same result each time."""

    budget: Budget
    dimension: int
    allowance: float = inf
    work: float = 0.0
    must_finish: bool = False

    @np.errstate(all="ignore")  # a wild step shows as a residual that is not finite
    def solve(
        self,
        linearize: Callable[[Array, bool], Linear],
        state: Array,
        precision: float,
        iterations: int,
        reduction: float = 0.0,
        steer: Callable[[Array, Array], Array] | None = None,
    ) -> Array | None:
        """Iterate until a step is below `precision`, or the residual has fallen by `reduction`.

        `linearize` takes a state, and whether to use steep shifts.
        """
        first, shortest, idle, careful, last = 0.0, inf, 0, False, inf
        step, cuts = np.zeros(len(state)), 0
        for iteration in range(iterations):
            if self.work > self.allowance or (self.budget.spent and not self.must_finish):
                raise SpentError
            began = self.budget.elapsed
            linear = linearize(state, steep := careful or iteration < STEEP)
            self.work += 1 + len(state) / UNKNOWNS_FOR_A_UNIT
            left = rms(linear.residual)
            finite = np.isfinite(left + linear.slopes.data.sum())
            if not finite or (left > last and cuts < MOST_CUTS):
                if not step.any():
                    return None
                state, step, cuts = state - step / 2, step / 2, cuts + 1
                continue
            goal = reduction * (first := first or left)
            if left <= goal and (steep or rms(linearize(state, True).residual) <= goal):
                return state
            step, regular = self._step(linear, size := max(rms(state), 1.0), reduction)
            self.budget.count(began)
            if (length := rms(step)) <= precision * size:
                return state + step if regular or left < 1e-12 * size else None
            shortest, idle = min(shortest, length), 0 if length < 0.9 * shortest else idle + 1
            last, cuts = left if careful else inf, 0
            careful = careful or (idle >= PATIENCE and not steer)
            step = steer(state, step) if steer else step
            step *= min(1, LONGEST_STEP * size / rms(step))
            state = state + step
        return None

    def _step(self, linear: Linear, size: float, reduction: float) -> tuple[Array, bool]:
        """The Newton step, or where the Jacobian is singular the step of least squares."""
        count = len(linear.residual)
        iterate = self.dimension == 3 or (self.dimension == 2 and reduction)
        if (
            iterate
            and count > DIRECT_UNKNOWNS
            and (step := self._iterate(linear, reduction)) is not None
        ):
            return step, True
        matrix = linear.jacobian
        for regular in (True, False):
            target = -linear.residual
            if not regular:
                target = matrix.T @ target
                matrix = matrix.T @ matrix + 1e-13 * sparse.eye_array(count)
            self.work += count ** (1, 1, 1.3, 1.7)[self.dimension] / UNKNOWNS_FOR_A_UNIT * 2
            try:
                step = linalg.splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", 0.01).solve(target)
            except RuntimeError:
                continue
            if rms(step) < SINGULAR * size:
                return step, regular
        return np.zeros(count), False

    def _iterate(self, linear: Linear, reduction: float) -> Array | None:
        count, diagonal = len(linear.residual), linear.diagonal
        if not (np.abs(diagonal) > 1e-9 * np.abs(diagonal).mean()).all():
            return None

        def apply(x: Array) -> Array:
            self.work += count / UNKNOWNS_FOR_A_UNIT / 10
            return linear.slopes @ (linear.channels @ x) / diagonal

        operator = linalg.LinearOperator((count, count), apply, dtype=float)
        target = -linear.residual / diagonal
        scale, most = rms(target), 100 if self.dimension == 2 else 1000
        step, failed = linalg.bicgstab(
            operator, target / scale, rtol=reduction / 3 or 1e-6, maxiter=most
        )
        return None if failed else step * scale
