"""The training loop: stages that each sweep all time windows, until the estimate is met."""

from copy import deepcopy
from itertools import count
from math import ceil, inf, isfinite

import numpy as np

from pdedsl.budget import Budget
from pdedsl.pinn.estimate import Change, compare
from pdedsl.pinn.field import Field
from pdedsl.pinn.networks import Network
from pdedsl.pinn.objective import Objective
from pdedsl.pinn.plan import WINDOW_TURNS, Plan, Span, Stage
from pdedsl.pinn.settings import MOST_WINDOWS
from pdedsl.pinn.stages import NotFiniteError, Runner
from pdedsl.pinn.window import Window
from pdedsl.report import Progress, Reason, Report, Watcher

DEBUG = None
SAFETY = 2.0
STALL_STAGES = 3
MOST_CYCLES = 7


class Trainer:
    def __init__(
        self, plan: Plan, budget: Budget, tol: float, seed: int, watcher: Watcher | None
    ) -> None:
        self.plan, self.budget, self.tol, self.watcher = plan, budget, tol, watcher
        self.rng = np.random.default_rng(seed)
        self.runner = Runner(budget, (tol / 30) ** 2, self._heard)
        self.windows: list[Window] = []
        self.history: list[Progress] = []
        self.estimate = self.bias = inf
        self.stage = self.window = 0

    def train(self) -> tuple[Field, Report]:
        culprit, self.budget.reserve = None, 0.2 + 0.01 * min(self.budget.seconds, 60)
        self.kept: Field | None = None
        try:
            reason = self._stages()
        except NotFiniteError as error:
            reason, culprit = "not finite", error.culprit
        except KeyboardInterrupt:
            reason = "interrupted"
        report = Report(
            tol=self.tol,
            branch="maximal" if self.plan.compiled.side == "lower" else "minimal",
            estimate=self.estimate,
            reason=reason,
            culprit=culprit,
            steps=self.budget.steps,
            seconds=self.budget.elapsed,
            history=tuple(self.history),
        )
        return self.kept or self._field(), report

    def _stages(self) -> Reason:
        schedule = self.plan.settings.schedule
        for self.stage in count():
            stage = self.plan.stage(self.stage)
            old, objectives = self._sweep(stage) if self.stage else self._march(stage)
            began = self.budget.elapsed
            new = self._field()
            floor = min(window.floor.min() for window in self.windows)
            change = compare(self.plan, objectives, old, new, floor, self.rng)
            if not isfinite(change.residual):
                found = (o.culprit(o.fresh(16_384, self.rng)) for o in objectives)
                raise NotFiniteError(next(filter(None, found), None))
            self.kept, self.estimate = new, self._judge(change)
            self.budget.reserve = max(self.budget.reserve, 2 * (self.budget.elapsed - began))
            self.history.append(self._progress(objectives[-1], change.residual**2))
            if DEBUG:
                DEBUG(self, change)
            if self.stage + 1 >= len(schedule.k or ()):
                if self.estimate <= self.tol:
                    return "tolerance"
                if schedule.k and schedule.steps:
                    return "schedule"
            if self.budget.spent:
                return "budget"
            if self._stalled():
                return "stalled"
        raise AssertionError

    def _march(self, stage: Stage) -> tuple[Field, list[Objective]]:
        """The first stage. It cuts the span into windows, each as long as the last one's pace allows."""
        span, objectives = self.plan.first_window, []
        untrained: list[Network] = []
        while True:
            self.window = len(self.windows)
            window = Window(self.plan, span, self.windows[-1] if self.windows else None, self.rng)
            self.windows.append(window)
            untrained.append(deepcopy(window.network))
            objectives.append(self.runner.run(window, stage))
            window.measure()
            if not (span := self._next_span(window)):
                return Field(untrained, self._joints), objectives

    def _next_span(self, window: Window) -> Span | None:
        if not (window.span and self.plan.form.span) or window.span[1] == self.plan.form.span[1]:
            return None
        (before, start), end = window.span, self.plan.form.span[1]
        if fixed := self.plan.settings.windows:
            pieces = fixed - len(self.windows)
        else:
            length = (start - before) * np.clip(WINDOW_TURNS / (window.activity() + 1e-9), 0.5, 6)
            pieces = ceil((end - start) / length - 0.25)
        if pieces <= 1 or self.budget.spent or len(self.windows) + 1 == MOST_WINDOWS:
            return start, end
        return start, start + (end - start) / pieces

    def _sweep(self, stage: Stage) -> tuple[Field, list[Objective]]:
        assert self.kept is not None
        objectives = []
        for self.window, window in enumerate(self.windows):
            window.grow(stage)
            objectives.append(self.runner.run(window, stage))
            window.measure()
        return self.kept, objectives

    def _judge(self, change: Change) -> float:
        self.bias = 0.0 if not change.bias else change.moved
        return SAFETY * change.error + self.bias if self.stage else max(1.0, change.error)

    def _stalled(self) -> bool:
        return self.stage > 9

    @property
    def _joints(self) -> list[float]:
        return [window.span[0] for window in self.windows[1:] if window.span]

    def _field(self) -> Field:
        return Field([deepcopy(window.network) for window in self.windows], self._joints)

    def _heard(self, objective: Objective, loss: float) -> None:
        if self.watcher:
            self.watcher(self._progress(objective, loss))

    def _progress(self, objective: Objective, loss: float) -> Progress:
        slopes = [part.knobs[0] for part in objective.parts if part.knobs]
        return Progress(
            step=self.budget.steps,
            seconds=self.budget.elapsed,
            stage=self.stage,
            window=self.window,
            k=float(slopes[0]) if slopes else None,
            loss=loss,
            estimate=self.estimate,
        )
