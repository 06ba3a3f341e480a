"""Train one window through one stage."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isfinite

from torch.nn.utils import parameters_to_vector, vector_to_parameters

from pdedsl.budget import Budget
from pdedsl.pinn.objective import Objective
from pdedsl.pinn.plan import Stage
from pdedsl.pinn.window import Window

HORIZONS = (0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85)
HORIZON_STEPS = 5
CHECK_EVERY = 5
PATIENCE = 4  # checks
PROGRESS = 0.75  # the loss must fall to this share within them
SETBACKS = 3
MEMORIES = (0.3, 0.7)
PAT = (4, 2)
KEEP = False
HELD = 4


class NotFiniteError(Exception):
    """A residual or its gradient is not finite, even after going back to good weights."""

    def __init__(self, culprit: str | None) -> None:
        self.culprit = culprit


@dataclass
class Runner:
    """`on_step` hears each step's loss. A stage may end once the loss is below `enough`."""

    budget: Budget
    enough: float
    on_step: Callable[[Objective, float], None]

    def run(self, window: Window, stage: Stage) -> Objective:
        if window.plan.second_order and window.span and not stage.index:
            # Let the solution grow from its initial data. All at once, it may collapse to zero.
            for share in HORIZONS:
                objective = window.objective(stage, share)
                for _ in range(HORIZON_STEPS):
                    if not self.budget.spent:
                        self._step(window, objective, 0)
        objective = window.objective(stage)
        (self._settle if window.plan.second_order else self._cycle)(window, stage, objective)
        return objective

    def _step(self, window: Window, objective: Objective, progress: float) -> bool:
        began = self.budget.elapsed
        loss = window.optimizer.step(objective, progress)
        self.budget.count(began)
        self.on_step(objective, loss)
        return isfinite(loss)

    def _settle(self, window: Window, stage: Stage, objective: Objective) -> None:
        """Step until the loss on held-out points levels off, and keep the weights that did best."""
        weights = list(window.network.parameters())
        batches = objective.fresh(max(HELD * stage.points, 2048), window.rng)
        held_out = objective.on(batches)
        best, lows = parameters_to_vector(weights).detach(), [min(inf, objective.loss(held_out))]
        adaptive, setbacks = not window.plan.settings.schedule.steps, 0
        phase = 0
        try:
            for step in range(1, stage.steps + 1):
                if self.budget.spent:
                    break
                finite = self._step(window, objective, MEMORIES[phase])
                if finite and step % CHECK_EVERY and step < stage.steps and not self.budget.spent:
                    continue
                loss = objective.loss(held_out)
                if not finite:
                    if (setbacks := setbacks + 1) > SETBACKS:
                        raise NotFiniteError(_culprit(window, objective))
                    vector_to_parameters(best, weights)
                    continue
                if loss < lows[-1]:
                    best = parameters_to_vector(weights).detach()
                lows.append(min(lows[-1], loss))
                level = len(lows) > PAT[phase] and lows[-1] > PROGRESS * lows[-1 - PAT[phase]]
                if (
                    level or stage.steps - step <= 10 * (len(MEMORIES) - 1 - phase)
                ) and phase + 1 < len(MEMORIES):
                    phase, level, lows = phase + 1, False, lows[-1:]
                if adaptive and (level or lows[-1] < self.enough / 4**stage.index):
                    break
        finally:
            if KEEP:
                vector_to_parameters(best, weights)

    def _cycle(self, window: Window, stage: Stage, objective: Objective) -> None:
        """One rise and fall of the learning rate, hurried or drawn out to end with the budget."""
        weights, budget = list(window.network.parameters()), self.budget
        good, failures = parameters_to_vector(weights).detach(), 0
        span = window.plan.form.span
        share = 1.0  # of what is left: later windows need theirs
        if span and window.span:
            share = (window.span[1] - window.span[0]) / (span[1] - window.span[0])
        steps, seconds = share * budget.steps_left, share * budget.seconds_left
        fixed = window.plan.settings.schedule.steps
        if fixed or steps > 2.5 * stage.steps:
            steps = min(steps, stage.steps)
        if not fixed and stage.index and seconds < 2.5 * stage.steps * budget.mean_pace:
            steps = share * budget.steps_left
        began, step = budget.elapsed, 0
        while (
            not budget.spent
            and (progress := max(step / steps, (budget.elapsed - began) / seconds)) < 1
        ):
            before = parameters_to_vector(weights).detach() if step % 10 == 0 else None
            if self._step(window, objective, progress):
                good, failures = good if before is None else before, 0
            else:
                culprit = _culprit(window, objective)
                vector_to_parameters(good.clone(), weights)
                if (failures := failures + 1) > SETBACKS:
                    raise NotFiniteError(culprit)
            step += 1


def _culprit(window: Window, objective: Objective) -> str | None:
    return objective.culprit(objective.fresh(16_384, window.rng))
