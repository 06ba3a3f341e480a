"""The training loop: stages that each sweep all time windows, until the estimate is met."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from math import inf, isfinite, nan
from typing import Protocol

import numpy as np

from pdedsl.budget import Budget
from pdedsl.field import Field
from pdedsl.pinn.estimate import Change, compare, standard_errors
from pdedsl.pinn.field import Networks
from pdedsl.pinn.legs import Leg, NotFiniteError
from pdedsl.pinn.networks import Network
from pdedsl.pinn.objective import Objective
from pdedsl.pinn.plan import Plan
from pdedsl.pinn.settings import MLP
from pdedsl.pinn.spans import next_span, shorter_span
from pdedsl.pinn.stages import Stage
from pdedsl.pinn.turns import Turns, steps_in_time
from pdedsl.pinn.window import Window
from pdedsl.report import AIM, Progress, Reason, Report, Watcher
from pdedsl.scaling.places import Interval

STALL_STAGES = 3
FIRST_STALL = 6  # stages before which k is still too low to judge
SHORTEST_CYCLE = 0.2  # of its planned steps
REFEREE_EVERY = 10  # steps


class Judge(Protocol):
    """An independent check. It is given the estimate that the residual suggests."""

    def estimate(self, field: Field, own: float) -> float: ...

    def bound(self, field: Field) -> float: ...


@dataclass
class State:
    """All that changes in a run. Between two steps it can be saved, and the run goes on from it."""

    rng: np.random.Generator
    stage: int = 0
    window: int = 0
    turn: int = 0
    leg: Leg | None = None
    windows: list[Window] = field(default_factory=list)
    before: list[Network] = field(default_factory=list)
    change: Change | None = None
    best: list[Network] = field(default_factory=list)
    estimate: float = inf
    history: list[Progress] = field(default_factory=list)
    pace: float = 0.0
    guided: bool = False  # by the grid's solution, before a release that has no guide resumed it


class Trainer:
    """`watcher` hears each step, and `keep` is called whenever the state could be saved."""

    def __init__(
        self,
        plan: Plan,
        state: State,
        budget: Budget,
        tol: float,
        judge: Judge,
        watcher: Watcher | None,
        keep: Callable[[], None],
    ) -> None:
        self.plan, self.state, self.budget, self.tol = plan, state, budget, tol
        self.judge, self.watcher, self.keep = judge, watcher, keep

    def train(self) -> tuple[Networks, Report]:
        state, culprit, errors = self.state, None, [nan] * len(self.plan.guesses)
        try:
            while not (reason := self._stage()):
                state.stage, state.window = state.stage + 1, 0
            last = state.windows[0].last
            if errors and last and isinstance(last.network.blueprint.shape, MLP):
                errors = standard_errors(last, state.estimate, state.rng)
        except NotFiniteError as error:
            reason, culprit = "not finite", error.culprit
        except KeyboardInterrupt:
            reason = "interrupted"
        if not state.windows:
            self._open(self.plan.first_window)
        report = Report(
            method="pinn", tol=self.tol, estimate=state.estimate, reason=reason, culprit=culprit,
            steps=self.budget.steps, seconds=self.budget.elapsed, history=tuple(state.history),
            standard_errors=tuple(errors), guided=state.guided,
        )  # fmt: skip
        return self._field(state.best or None), report

    def _stage(self) -> Reason | None:
        state, stage = self.state, self.plan.stage(self.state.stage)
        if not state.windows:
            self._open(self.plan.first_window)
        while state.window < len(state.windows):
            self._train(window := state.windows[state.window], stage)
            if not (stage.index or self.budget.spent) and (span := shorter_span(window)):
                state.windows, state.before = [], []
                self._open(span)
                continue
            state.window += 1
            if not stage.index and (
                span := next_span(window, len(state.windows), self.budget.spent)
            ):
                self._open(span)
        self._assess()
        return self._verdict()

    def _verdict(self) -> Reason | None:
        """Why to stop after this stage, if at all."""
        state, schedule = self.state, self.plan.settings.schedule
        if state.stage + 1 >= len(schedule.k or ()):
            if state.estimate <= AIM * self.tol:
                return "tolerance"
            if schedule.k and schedule.steps:
                return "schedule"
        if self.budget.spent or self._too_late():
            return "budget"
        estimates = [progress.estimate for progress in state.history]
        if len(estimates) < len(schedule.k or ()):
            return None
        if not self.plan.second_order and len(estimates) >= self.plan.most_cycles:
            return "stalled"
        if len(estimates) < FIRST_STALL:
            return None
        idle = min(estimates[-STALL_STAGES:]) > 0.7 * min(estimates[:-STALL_STAGES])
        return "stalled" if idle else None

    def _too_late(self) -> bool:
        """A cycle first shakes the weights up, so a very short one would only do harm."""
        plan, state = self.plan, self.state
        if plan.second_order or plan.settings.schedule.steps:
            return False
        room = steps_in_time(plan, state.stage + 1, self.budget, state.pace) / len(state.windows)
        return room < SHORTEST_CYCLE * plan.stage(state.stage + 1).steps

    def _open(self, span: Interval | None) -> None:
        windows = self.state.windows
        windows.append(Window(self.plan, span, windows[-1] if windows else None, self.state.rng))
        self.state.before.append(deepcopy(windows[-1].network))

    def _train(self, window: Window, stage: Stage) -> None:
        state = self.state
        turns = Turns(window, stage, self.budget, self.tol, state.estimate, state.pace).all()
        while state.turn < len(turns):
            state.leg = leg = state.leg or turns[state.turn]()
            window.last = leg.objective
            while not (leg.done or self.budget.spent):
                began = self.budget.elapsed
                leg.advance(self.budget)
                self.budget.count(began)
                took = self.budget.elapsed - began
                state.pace += (took - state.pace) / min(self.budget.steps, 100)
                leg.done = leg.done or self._is_enough(leg)
                progress = self._progress(leg.objective, leg.loss)
                if self.watcher:
                    self.watcher(progress)
                self.keep()
            state.leg, state.turn = None, state.turn + 1
        state.turn = 0
        window.measure()

    def _is_enough(self, leg: Leg) -> bool:
        """Whether the judge already knows that the tolerance is met."""
        plan, state = self.plan, self.state
        if not (state.stage and plan.second_order) or plan.guesses or plan.settings.schedule.steps:
            return False
        networks = [window.network for window in state.windows]
        return (
            leg.step % REFEREE_EVERY == 0
            and self.judge.bound(self._field(networks)) <= AIM * self.tol
        )

    def _assess(self) -> None:
        state, new, began = self.state, self._field(), self.budget.elapsed
        objectives = [window.last for window in state.windows if window.last]
        change = compare(
            self.plan, objectives, (self._field(state.before), new), state.change, state.rng
        )
        if not isfinite(change.residual):
            raise max(map(NotFiniteError, objectives), key=lambda error: bool(error.culprit))
        reserve = 0.2 + 3 * (self.budget.elapsed - began) * self.plan.slowdown(state.stage + 1)
        estimate = self.judge.estimate(new, change.estimate)
        if not state.stage:  # the change from an untrained network proves little
            bound = self.judge.bound(new)
            estimate = max(estimate, bound / 4 if bound <= self.tol else min(bound, 2 * self.tol))
        self.budget.reserve = reserve
        # An earlier stage is kept only if an independent check shows that it was better.
        if not state.best or estimate <= self.judge.bound(self._field(state.best)):
            state.best, state.estimate = new.windows, estimate
        state.before, state.change = new.windows, change
        state.history.append(
            self._progress(objectives[-1], change.residual**2).model_copy(
                update={"estimate": estimate}
            )
        )

    def _field(self, networks: list[Network] | None = None) -> Networks:
        """By default, a copy of the networks as they are."""
        windows = self.state.windows
        joints = [window.span[0] for window in windows[1:] if window.span]
        return Networks(networks or [deepcopy(window.network) for window in windows], joints)

    def _progress(self, objective: Objective, loss: float) -> Progress:
        state, slopes = self.state, [part.knobs[0] for part in objective.parts if part.knobs]
        return Progress(
            step=self.budget.steps, seconds=self.budget.elapsed, stage=state.stage,
            window=min(state.window, len(state.windows) - 1), loss=loss,
            k=float(slopes[0]) if slopes else None, estimate=state.estimate,
        )  # fmt: skip
