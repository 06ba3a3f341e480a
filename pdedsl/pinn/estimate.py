"""The relative L2 error of a stage's result, from points that training has not seen.

A stage changes the solution by Δu and the residual by Δr. Their ratio tells how much error
goes with a unit of residual, and so how much goes with the residual that is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pdedsl.pinn.field import Field
from pdedsl.pinn.objective import Objective, Part
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.sampling import Place

POINTS = 8192


@dataclass(frozen=True)
class Change:
    """Relative to the solution's norm: `moved` is ‖Δu‖, and `error` goes with the residual.

    `residual` is in the natural units of the equations. So is `bias`, the part of them that
    the present k leaves out.
    """

    moved: float
    error: float
    residual: float
    bias: float


@torch.no_grad()
def compare(
    plan: Plan,
    objectives: Sequence[Objective],
    old: Field,
    new: Field,
    floor: float,
    rng: np.random.Generator,
) -> Change:
    count = max(POINTS // len(objectives), 1024)
    residuals = []
    for objective, *earlier in zip(objectives, old.windows, [None, *old.windows], strict=False):
        objective = replace(objective, emphasis=0)
        batches = objective.fresh(count, rng)
        before = replace(objective, network=earlier[0], earlier=earlier[1])
        steeper = replace(objective, parts=[_steeper(part) for part in objective.parts])
        residuals.append([o.residual(o.on(batches)) for o in (objective, before, steeper)])
    r, before_r, steeper_r = (torch.cat(column).double() for column in zip(*residuals, strict=True))

    ends = [plan.form.span[0], *new.joints, plan.form.span[1]] if plan.form.span else None
    spans = list(zip(ends, ends[1:], strict=False)) if ends else [None]
    squares = torch.zeros(2, len(plan.form.outputs), dtype=torch.float64)
    for span in spans:
        place = Place("interior", plan.form.window, span, squares)
        points = torch.stack(place.uniform(count, rng).coordinates, 1)
        u, before_u = (_outputs(plan, field, points) for field in (new, old))
        share = (span[1] - span[0]) / (ends[-1] - ends[0]) if span and ends else 1.0
        squares += share * torch.stack([u - before_u, u]).square().mean(2)
    moved = float((squares[0] / squares[1].clamp(min=floor**2)).max().sqrt())
    left, changed = float(r.norm()), float((r - before_r).norm())
    error = moved * left / changed if changed else np.inf if left else 0.0
    return Change(moved, error, left, float((steeper_r - r).norm()))


def _outputs(plan: Plan, field: Field, points: Tensor) -> Tensor:
    outputs = plan.compiled.outputs
    values = outputs.program(*points.unbind(1), *field.jets(points, outputs.channels))
    return torch.stack([value.expand(len(points)) for value in values])


def _steeper(part: Part) -> Part:
    uses = part.block.uses if part.block else ()
    values = [
        k * (1 if use.kind == "shift" else 4) for k, use in zip(part.knobs, uses, strict=False)
    ]
    return replace(part, knobs=[*values, *part.knobs[len(uses) :]])
