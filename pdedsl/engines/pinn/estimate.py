"""The error that the residual alone suggests, from points that training has not seen.

A stage changes the solution by Δu and the residual by Δr. Their ratio is a secant of the
linearized error equation: it tells how much error goes with the residual that is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import torch

from pdedsl.analysis.fields import POINTS, distance, outputs
from pdedsl.engines.pinn.field import Networks
from pdedsl.engines.pinn.loss import Loss, Term
from pdedsl.engines.pinn.plan import Plan
from pdedsl.engines.pinn.tuning import TUNING
from pdedsl.runtime import ranks
from pdedsl.runtime.devices import on_host


@dataclass(frozen=True)
class Change:
    """`gain` is the relative error for a unit of `residual`, and `bias` is that of a finite k.

    gain = ‖Δu‖ / ‖Δr‖, and the estimate is max(safety · gain · ‖r‖, floor) + bias.
    """

    moved: float = inf
    residual: float = inf
    gain: float = inf
    bias: float = 0.0
    floor: float = 0.0

    @property
    def estimate(self) -> float:
        return (
            max(TUNING.safety * self.gain * self.residual if self.residual else 0, self.floor)
            + self.bias
        )


@torch.no_grad()
def compare(
    plan: Plan,
    losses: Sequence[Loss],
    fields: tuple[Networks, Networks],
    last: Change | None,
    rng: np.random.Generator,
) -> Change:
    """`fields` are from before and after a stage, and `last` is from the stage before it."""
    old = fields[0].slabs
    squares = on_host(np.zeros(4))
    for loss, network, earlier in zip(losses, old, [None, *old], strict=False):
        terms = [p for p in loss.terms if not p.is_data]
        tested = replace(loss, terms=terms, weak_weight=1)
        batches = tested.fresh(max(POINTS // len(losses), 1024), rng)
        now = replace(tested, weak_weight=0)
        others = (
            replace(now, network=network, earlier=earlier),
            replace(now, terms=list(map(_steeper, terms))),
        )
        r, before, steeper = (o.residual(o.on(batches)) for o in (now, *others))
        weak = tested.residual(tested.on(batches)).square().sum() - r.square().sum()
        sums = [x.square().sum() for x in (r, r - before, r - steeper)]
        squares += ranks.total(torch.stack([*sums, weak])).cpu()
    left, changed, unsharp, smooth = squares.clamp(min=0).sqrt().tolist()
    before_u, u = (outputs(plan.compiled, field) for field in fields)
    moved = distance(before_u, u, plan.analysis.floors)
    gain = moved / changed if changed > 0.1 * left else last.gain if last else inf
    # Where k has just doubled, what is left of its bias is about what the stage moved.
    bias = unsharp * gain if plan.settings.schedule.k else moved * (unsharp > 0)
    if last and (changed <= 0.1 * left or not moved):
        bias = max(bias, last.bias)
    return Change(
        moved, left, gain, max(bias, moved * bool(plan.guesses)), TUNING.least_weak_gain * smooth
    )


def _steeper(term: Term) -> Term:
    uses = term.block.uses if term.block else ()
    parameters = term.regularization
    k = [k if use.exact else 4 * k for k, use in zip(parameters.k, uses, strict=True)]
    return replace(term, regularization=replace(parameters, k=k))
