"""Levenberg-Marquardt steps on fresh batches."""

from collections.abc import Sequence
from math import isfinite

import torch
from torch import Tensor

from pdedsl import ranks
from pdedsl.pinn.objective import Bound, Objective
from pdedsl.pinn.settings import LevenbergMarquardt

TRIES = 8
CORRECTIONS = 3
UP, DOWN = 3.0, 2.0


class Levenberg:
    def __init__(self, settings: LevenbergMarquardt) -> None:
        self.damping = settings.damping
        self.past: Tensor | None = None

    def step(self, objective: Objective, memory: float) -> float:
        """One step. The weights stay as they were unless the loss falls.

        This share of the last step's curvature is kept, lest one batch undo what another fixed.
        """
        bound = objective.draw()
        residual, jacobian = objective.linearize(bound)
        normal, loss = gram(jacobian), float(ranks.total(residual.square().sum()))
        if memory and self.past is not None:
            normal.add_(self.past, alpha=memory)
        self.past = normal.clone()
        diagonal = normal.diagonal().clone()
        if not isfinite(loss + (largest := float(diagonal.max()))):
            self.past = None
            return float("nan")
        start = objective.network.vector()
        for _ in range(TRIES):
            normal.diagonal().copy_(diagonal + self.damping)
            factor, failed = torch.linalg.cholesky_ex(normal)
            if not failed and _descend(objective, bound, start, residual, jacobian, factor) < loss:
                self.damping = max(self.damping / DOWN, 1e-15 * largest)
                return loss
            self.damping *= UP
        objective.network.assign(start)
        self.damping = min(self.damping / UP ** (TRIES - 2), largest + 1e-12)
        return loss


@torch.no_grad()
def _descend(
    objective: Objective,
    bound: Sequence[Bound],
    start: Tensor,
    residual: Tensor,
    jacobian: Tensor,
    factor: Tensor,
) -> float:
    """Take the damped step, and bend it along the valley: one factorization serves each bend."""
    best, lowest, aim = start, float("inf"), residual
    for _ in range(1 + CORRECTIONS):
        half = torch.linalg.solve_triangular(
            factor, ranks.total(aim @ jacobian)[:, None], upper=False
        )
        step = -torch.linalg.solve_triangular(factor.T, half, upper=True)[:, 0]
        objective.network.assign(moved := start + step)
        reached = objective.residual(bound)
        if not (loss := float(ranks.total(reached.square().sum()))) < lowest:
            break
        best, lowest, aim = moved, loss, reached - jacobian @ step
    objective.network.assign(best)
    return lowest


def gram(jacobian: Tensor, blocks: int = 6) -> Tensor:
    """The lower triangle of JᵀJ, in little more than half the time of the whole."""
    size = jacobian.shape[1]
    result, step = jacobian.new_zeros(size, size), max(-(-size // blocks), 64)
    for i in range(0, size, step):
        result[i : i + step, : i + step] = jacobian[:, i : i + step].T @ jacobian[:, : i + step]
    return ranks.total(result)
