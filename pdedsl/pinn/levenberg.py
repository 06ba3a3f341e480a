"""Levenberg-Marquardt steps on fresh batches."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdedsl import ranks
from pdedsl.devices import reads_freely
from pdedsl.pinn.objective import Bound, Objective
from pdedsl.pinn.settings import LevenbergMarquardt

TRIES = 8
CORRECTIONS = 3
UP, DOWN = 3.0, 2.0


class Levenberg:
    def __init__(self, settings: LevenbergMarquardt) -> None:
        self.damping: Tensor | float = settings.damping
        self.past: Tensor | None = None

    def step(self, objective: Objective, memory: float) -> Tensor:
        """One step. The weights stay as they were unless the loss falls.

        This share of the last step's curvature is kept, lest one batch undo what another fixed.
        Where reading back would stall the device, there is one try, and tensors make the choices.
        The loss is NaN if it or the curvature is not finite.
        """
        bound = objective.draw()
        residual, jacobian = objective.linearize(bound)
        normal, loss = gram(jacobian), ranks.total(residual.square().sum())
        if memory and self.past is not None:
            normal.add_(self.past, alpha=memory)
        diagonal, start = normal.diagonal().clone(), objective.network.vector()
        finite, reads = (loss + (largest := diagonal.max())).isfinite(), reads_freely(loss)
        self.past = normal.nan_to_num(0, 0, 0).mul_(finite)
        first = damping = self.damping + torch.zeros_like(loss)
        for _ in range(TRIES if reads and finite else 1):
            normal.diagonal().copy_(diagonal + damping)
            factor, failed = torch.linalg.cholesky_ex(normal)
            moved, lowest = start, loss
            if not (reads and failed):
                moved, lowest = _descend(objective, bound, start, residual, jacobian, factor)
            better = (lowest < loss) & (failed == 0)
            damping = torch.where(better, damping / DOWN, damping * UP)
            if reads and better:
                break
        objective.network.assign(moved.where(better, start))
        damping = damping.where(better, (first * UP**2).minimum(largest + 1e-12))
        self.damping = damping.maximum(1e-15 * largest).where(finite, first)
        return loss.where(finite, torch.nan)


@torch.no_grad()
def _descend(
    objective: Objective,
    bound: Sequence[Bound],
    start: Tensor,
    residual: Tensor,
    jacobian: Tensor,
    factor: Tensor,
) -> tuple[Tensor, Tensor]:
    """Take the damped step, and bend it along the valley: one factorization serves each bend."""
    best, lowest, aim = start, start.new_full((), torch.inf), residual
    for _ in range(1 + CORRECTIONS):
        half = torch.linalg.solve_triangular(
            factor, ranks.total(aim @ jacobian)[:, None], upper=False
        )
        step = -torch.linalg.solve_triangular(factor.T, half, upper=True)[:, 0]
        objective.network.assign(moved := start + step)
        reached = objective.residual(bound)
        better = (loss := ranks.total(reached.square().sum())) < lowest
        if reads_freely(better) and not better:
            break
        best, lowest = moved.where(better, best), loss.where(better, lowest)
        aim = reached - jacobian @ step
    return best, lowest


def gram(jacobian: Tensor, blocks: int = 6) -> Tensor:
    """The lower triangle of JᵀJ, in little more than half the time of the whole."""
    size = jacobian.shape[1]
    result, step = jacobian.new_zeros(size, size), max(-(-size // blocks), 64)
    for i in range(0, size, step):
        result[i : i + step, : i + step] = jacobian[:, i : i + step].T @ jacobian[:, : i + step]
    return ranks.total(result)
