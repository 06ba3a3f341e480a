"""The legs that one window goes through in one stage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pdedsl.budget import Budget
from pdedsl.pinn.legs import Cycle, Leg, Settling
from pdedsl.pinn.levenberg import Levenberg
from pdedsl.pinn.objective import Objective
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.stages import Stage
from pdedsl.pinn.window import Window
from pdedsl.scaling.places import Batch

HORIZONS = (0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85)
HORIZON_STEPS = 5
IMITATION_STEPS = 40


@dataclass(frozen=True)
class Turns:
    """`estimate` is the error so far, and `pace` the seconds of a step."""

    window: Window
    stage: Stage
    budget: Budget
    tol: float
    estimate: float
    pace: float

    def all(self) -> list[Callable[[], Leg]]:
        """Each leg is made when its turn comes."""
        plan = self.window.plan
        if self.stage.index:
            return [self._main]
        if plan.earlier:
            return [partial(self._imitating, plan.earlier), self._main]
        # Let the solution grow from its initial data. All at once, it may collapse to zero.
        shares = HORIZONS if plan.second_order and self.window.span else ()
        forward = [partial(self._main, fitting=False)] if plan.guesses else []
        return [*(partial(self._growing, share) for share in shares), *forward, self._main]

    def _growing(self, share: float) -> Leg:
        return self._brief(self.window.objective(self.stage, share, fitting=False), HORIZON_STEPS)

    def _imitating(self, target: Batch) -> Leg:
        return self._brief(self.window.imitation(self.stage, target), IMITATION_STEPS)

    def _brief(self, objective: Objective, steps: int) -> Leg:
        if isinstance(optimizer := self.window.optimizer, Levenberg):
            return Settling(objective, steps, optimizer, held_out=0, seed=0, enough=0)
        return Cycle(objective, 10 * steps, optimizer, share=0.3)

    def _main(self, fitting: bool = True) -> Leg:
        window, stage, plan = self.window, self.stage, self.window.plan
        if stage.index:
            window.grow(stage)
        objective = window.objective(stage, fitting=fitting)
        if not isinstance(window.optimizer, Levenberg):
            share, span = 1.0, plan.form.span
            if span and window.span:
                share = (window.span[1] - window.span[0]) / (span[1] - window.span[0])
            return Cycle(objective, self._cycle_steps(share), window.optimizer, share)
        held_out = 0 if plan.settings.schedule.steps else max(4 * stage.points, 2048)
        enough = 0 if plan.guesses else (self.tol / 30) ** 2 / 4**stage.index
        seed = int(window.rng.integers(2**63))
        return Settling(objective, stage.steps, window.optimizer, held_out, seed, enough)

    def _cycle_steps(self, share: float) -> float:
        """A cycle is drawn out to the budget's end, unless there is room for another after it."""
        plan, index, own = self.window.plan, self.stage.index, self.stage.steps
        steps = max(share * self.budget.steps_left, 1)
        room = min(steps, share * steps_in_time(plan, index, self.budget, self.pace))
        both = own + 0.75 * plan.stage(index + 1).steps * plan.slowdown(index + 1)
        if plan.network and index > 1:  # unless the network grows, one long cycle beats two
            both *= np.clip(self.estimate / self.tol / 2, 1, 4) ** 1.5
        return min(steps, own) if plan.settings.schedule.steps or room > both else steps


def steps_in_time(plan: Plan, index: int, budget: Budget, pace: float) -> float:
    """How many steps of this stage the seconds allow. `pace` is that of the stage before."""
    return budget.seconds_left / (pace * plan.slowdown(index) + 1e-9)
