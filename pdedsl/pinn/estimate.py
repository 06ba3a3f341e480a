"""The error that the residual alone suggests, from points that training has not seen.

A stage changes the solution by Δu and the residual by Δr. Their ratio is a secant of the
linearized error equation: it tells how much error goes with the residual that is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import torch

from pdedsl import ranks
from pdedsl.devices import on_host
from pdedsl.field import POINTS, distance, outputs, sample_points
from pdedsl.pinn.field import Networks
from pdedsl.pinn.levenberg import gram
from pdedsl.pinn.objective import Objective, Part
from pdedsl.pinn.plan import Plan
from pdedsl.scaling.scales import rms

SAFETY = 2.0
SMOOTH = 0.2  # the least error that goes with a unit of the residual's smooth means


@dataclass(frozen=True)
class Change:
    """`gain` is the relative error for a unit of `residual`, and `bias` is that of a finite k."""

    moved: float = inf
    residual: float = inf
    gain: float = inf
    bias: float = 0.0
    floor: float = 0.0

    @property
    def estimate(self) -> float:
        return (
            max(SAFETY * self.gain * self.residual if self.residual else 0, self.floor) + self.bias
        )


@torch.no_grad()
def compare(
    plan: Plan,
    objectives: Sequence[Objective],
    fields: tuple[Networks, Networks],
    last: Change | None,
    rng: np.random.Generator,
) -> Change:
    """`fields` are from before and after a stage, and `last` is from the stage before it."""
    old, squares = fields[0].windows, on_host(np.zeros(4))
    for objective, network, earlier in zip(objectives, old, [None, *old], strict=False):
        parts = [p for p in objective.parts if not p.is_data]
        tested = replace(objective, parts=parts, emphasis=1)
        batches = tested.fresh(max(POINTS // len(objectives), 1024), rng)
        now = replace(tested, emphasis=0)
        others = (
            replace(now, network=network, earlier=earlier),
            replace(now, parts=list(map(_steeper, parts))),
        )
        r, before, steeper = (o.residual(o.on(batches)) for o in (now, *others))
        means = tested.residual(tested.on(batches)).square().sum() - r.square().sum()
        sums = [x.square().sum() for x in (r, r - before, r - steeper)]
        squares += ranks.total(torch.stack([*sums, means])).cpu()
    left, changed, unsharp, smooth = squares.clamp(min=0).sqrt().tolist()
    points = sample_points(plan.compiled)
    before_u, u = (outputs(plan.compiled, field, points) for field in fields)
    moved = distance(before_u, u, plan.floors)
    gain = moved / changed if changed > 0.1 * left else last.gain if last else inf
    # Where k has just doubled, what is left of its bias is about what the stage moved.
    bias = unsharp * gain if plan.settings.schedule.k else moved * (unsharp > 0)
    if last and (changed <= 0.1 * left or not moved):
        bias = max(bias, last.bias)
    return Change(moved, left, gain, max(bias, moved * bool(plan.guesses)), SMOOTH * smooth)


def _steeper(part: Part) -> Part:
    uses = part.block.uses if part.block else ()
    values = [k if use.exact else 4 * k for k, use in zip(part.knobs, uses, strict=False)]
    return replace(part, knobs=[*values, *part.knobs[len(uses) :]])


def standard_errors(objective: Objective, error: float, rng: np.random.Generator) -> list[float]:
    """Of the fitted parameters, for independent noise of the size of the data's misfit.

    The solution's own relative `error` is smooth, so it does not average out over the data.
    """
    steps = objective.network.steps
    bound = objective.on(batches := objective.fresh(POINTS // 2, rng))
    data = [n for n, part in enumerate(objective.parts) if part.is_data]
    freedom = sum(len(batches[n].coordinates[0]) for n in data) - len(steps)
    normal = gram(objective.linearize(bound)[1]).tril().double()
    normal = normal + normal.tril(-1).T
    normal.diagonal().add_(1e-14 * normal.diagonal().max())
    variances = torch.linalg.solve(
        normal, normal.new_tensor(np.eye(len(normal), len(steps)))
    ).diagonal()
    noise = objective.loss([bound[n] for n in data]) / freedom if freedom else inf
    noise += error**2 * sum(
        (objective.parts[n].weights[0] * rms(batches[n].given[0])) ** 2 for n in data
    )
    return ((noise * variances).sqrt().cpu().numpy() * steps).tolist()
