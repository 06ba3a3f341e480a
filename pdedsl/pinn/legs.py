"""A leg trains one network on one objective. All its state is in fields, so it can be saved."""

from dataclasses import dataclass, field
from functools import cached_property
from math import inf, isfinite, nan, prod

import numpy as np

from pdedsl.budget import Budget
from pdedsl.pinn.descent import Descent
from pdedsl.pinn.levenberg import Levenberg
from pdedsl.pinn.objective import Bound, Objective

CHECK_EVERY = 5
PATIENCE = (4, 2)  # for each phase, the checks within which the loss must fall
# The share that it must fall to, and each phase's memory of curvature. A graph makes batches noisy.
SMOOTH, ROUGH = (0.85, (0.0, 0.5)), (0.8, (0.3, 0.7))
SETBACKS = 3


class NotFiniteError(Exception):
    """A residual or its gradient is not finite, even after going back to good weights."""

    def __init__(self, objective: Objective) -> None:
        self.culprit = objective.culprit(objective.fresh(16_384, np.random.default_rng(0)))


@dataclass
class Leg:
    objective: Objective
    steps: float
    step: int = field(default=0, init=False)
    done: bool = field(default=False, init=False)
    loss: float = field(default=nan, init=False)
    setbacks: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.good = self.objective.network.vector()

    def advance(self, budget: Budget) -> None:
        raise NotImplementedError

    def _go_back(self) -> None:
        error, self.setbacks = NotFiniteError(self.objective), self.setbacks + 1
        self.objective.network.assign(self.good)
        if self.setbacks > SETBACKS:
            raise error


@dataclass
class Settling(Leg):
    """Gauss-Newton steps. With `held_out` points, they end when the loss there levels off."""

    optimizer: Levenberg
    held_out: int
    seed: int
    enough: float
    phase: int = 0
    lows: list[float] = field(default_factory=list)

    @cached_property
    def _bound(self) -> list[Bound]:
        return self.objective.on(
            self.objective.fresh(self.held_out, np.random.default_rng(self.seed))
        )

    def advance(self, budget: Budget) -> None:
        progress, memories = ROUGH if self.objective.emphasis else SMOOTH
        before, patience = self.objective.network.vector(), PATIENCE[self.phase]
        memory = memories[self.phase] if self.step and self.held_out else 0
        self.objective.survey()
        self.loss = float(self.optimizer.step(self.objective, memory))
        self.step += 1
        self.done = self.step >= self.steps
        if not isfinite(self.loss):
            return self._go_back()
        self.good = before
        if not self.held_out or self.step % CHECK_EVERY:
            return
        self.lows.append(min([*self.lows[-1:], inf, self._score()]))
        level = len(self.lows) > patience and self.lows[-1] > progress * self.lows[-1 - patience]
        if self.phase + 1 < len(PATIENCE) and (level or self.steps - self.step <= 2 * CHECK_EVERY):
            self.phase, self.lows = self.phase + 1, self.lows[-1:]
        elif level or self.lows[-1] < self.enough:
            self.done = True

    def _score(self) -> float:
        """Noise puts a floor under the data's misfit, which must not hide other progress."""
        observed = [part.is_data for part in self.objective.parts]
        groups = [
            [b for b, o in zip(self._bound, observed, strict=True) if o == data]
            for data in set(observed)
        ]
        return prod(map(self.objective.loss, groups))


@dataclass
class Cycle(Leg):
    """One rise and fall of the learning rate. It hurries, if need be, to end with its seconds."""

    optimizer: Descent
    share: float  # of the seconds that are left: later windows need theirs
    progress: float = 0.0

    def advance(self, budget: Budget) -> None:
        began, checking = budget.elapsed, self.step % (2 * CHECK_EVERY) == 0
        before = self.objective.network.vector() if checking else self.good
        self.objective.survey()
        loss = self.optimizer.step(self.objective, self.progress)
        self.step += 1
        if checking and isfinite(value := float(loss)):
            self.loss, self.good, self.setbacks = value, before, 0
        elif checking:
            self._go_back()
        took = budget.elapsed - began
        spent = took / max(budget.seconds_left, took, 1e-9)  # of all the seconds that are left
        self.progress += max(1 / self.steps, (1 - self.progress) * min(spent / self.share, 1))
        self.share = max(1 - (1 - self.share) * (1 + spent), 1e-9)
        self.done = self.progress > 1 - 1e-9
