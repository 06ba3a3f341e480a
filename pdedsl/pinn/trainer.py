"""The training loop: stages that each sweep all time windows, until the estimate is met."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from math import ceil, inf, isfinite, nan
from typing import Protocol

import numpy as np

from pdedsl.budget import Budget
from pdedsl.field import Field
from pdedsl.pinn.estimate import Change, compare, standard_errors
from pdedsl.pinn.field import Networks
from pdedsl.pinn.legs import Cycle, Leg, NotFiniteError, Settling
from pdedsl.pinn.levenberg import Levenberg
from pdedsl.pinn.networks import Network
from pdedsl.pinn.objective import Objective
from pdedsl.pinn.plan import Plan, Stage
from pdedsl.pinn.settings import MLP, MOST_WINDOWS, Settings
from pdedsl.pinn.window import Window
from pdedsl.report import AIM, Progress, Reason, Report, Watcher
from pdedsl.scaling.places import Batch, Interval

HORIZONS = (0.1, 0.2, 0.3, 0.4, 0.55, 0.7, 0.85)
HORIZON_STEPS = 5
IMITATION_STEPS = 40
STALL_STAGES = 3
FIRST_STALL = 6  # stages before which k is still too low to judge
LOST = 0.05  # an error that shows a wrong solution, and not just a rough one
MOST_CYCLES = 7
REFEREE_EVERY = 10  # steps


class Judge(Protocol):
    """An independent check. It is given the estimate that the residual suggests."""

    def estimate(self, field: Field, own: float) -> float: ...

    def bound(self, field: Field) -> float: ...

    @property
    def guide(self) -> Batch | None: ...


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
    guided_from: int | None = None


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
            if (
                errors
                and (last := state.windows[0].last)
                and isinstance(self.plan.stage(0).shape, MLP)
            ):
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
            standard_errors=tuple(errors), guided=any(window.guide for window in state.windows),
        )  # fmt: skip
        return self._field(state.best or None), report

    def _stage(self) -> Reason | None:
        state, stage = self.state, self.plan.stage(self.state.stage)
        if not state.windows:
            self._open(self.plan.first_window)
        while state.window < len(state.windows):
            self._train(window := state.windows[state.window], stage)
            if not stage.index and (span := self._shorter_span(window)):
                state.windows, state.before = [], []
                self._open(span)
                continue
            state.window += 1
            if not stage.index and (span := self._next_span(window)):
                self._open(span)
        self._assess()
        schedule, estimates = self.plan.settings.schedule, [p.estimate for p in state.history]
        if stage.index + 1 >= len(schedule.k or ()):
            if state.estimate <= AIM * self.tol:
                return "tolerance"
            if schedule.k and schedule.steps:
                return "schedule"
        if self.budget.spent:
            return "budget"
        if self._needs_guide(estimates):
            state.guided_from = stage.index + 1
        estimates = estimates[state.guided_from :]
        if len(estimates) < max(FIRST_STALL, len(schedule.k or ())):
            return None
        idle = min(estimates[-STALL_STAGES:]) > 0.7 * min(estimates[:-STALL_STAGES])
        return (
            "stalled"
            if idle or (not self.plan.second_order and len(estimates) >= MOST_CYCLES)
            else None
        )

    def _needs_guide(self, estimates: list[float]) -> bool:
        """Whether default training is stuck, above a tolerance that the grid has met."""
        free = self.plan.settings == Settings() and self.plan.second_order
        if not (free and self.judge.guide) or self.state.guided_from or min(estimates) <= self.tol:
            return False
        if len(estimates) < 4 - (estimates[-1] > LOST):
            return False
        late = self.budget.elapsed > 0.4 * self.budget.seconds and estimates[-1] > 2 * self.tol
        return late or estimates[-1] > 0.9 * min(estimates[:-1])

    def _open(self, span: Interval | None) -> None:
        windows = self.state.windows
        windows.append(Window(self.plan, span, windows[-1] if windows else None, self.state.rng))
        self.state.before.append(deepcopy(windows[-1].network))

    def _shorter_span(self, window: Window) -> Interval | None:
        """Only a solution shows how fast it turns. A first window too long starts again."""
        plan = self.plan
        if (
            not window.span
            or window.span != plan.first_window
            or plan.settings.windows
            or plan.guesses
        ):
            return None
        if self.budget.spent or (excess := window.activity() / plan.window_turns) < 2:
            return None
        return window.span[0], window.span[0] + (window.span[1] - window.span[0]) / excess

    def _next_span(self, window: Window) -> Interval | None:
        """The next window is as long as the pace of this one allows."""
        if not (window.span and self.plan.form.span) or window.span[1] == self.plan.form.span[1]:
            return None
        (before, start), end, count = window.span, self.plan.form.span[1], len(self.state.windows)
        if fixed := self.plan.settings.windows:
            pieces = fixed - count
        else:
            length = (start - before) * np.clip(
                self.plan.window_turns / (window.activity() + 1e-9), 0.5, 6
            )
            pieces = ceil((end - start) / length - 0.25)
        if pieces <= 1 or self.budget.spent or count + 1 == MOST_WINDOWS:
            return start, end
        return start, start + (end - start) / pieces

    def _train(self, window: Window, stage: Stage) -> None:
        state, turns = self.state, self._turns(window, stage)
        while state.turn < len(turns):
            state.leg = leg = state.leg or turns[state.turn]()
            while not (leg.done or self.budget.spent):
                began = self.budget.elapsed
                leg.advance(self.budget)
                self.budget.count(began)
                state.pace += (self.budget.elapsed - began - state.pace) / min(
                    self.budget.steps, 100
                )
                leg.done = leg.done or self._is_enough(leg)
                progress = self._progress(leg.objective, leg.loss)
                if self.watcher:
                    self.watcher(progress)
                self.keep()
            window.last, state.leg, state.turn = leg.objective, None, state.turn + 1
        state.turn = 0
        window.measure()

    def _turns(self, window: Window, stage: Stage) -> list[Callable[[], Leg]]:
        """The legs of a window in a stage. Each is made when its turn comes."""

        def brief(objective: Objective, steps: int) -> Leg:
            if isinstance(window.optimizer, Levenberg):
                return Settling(objective, steps, window.optimizer, 0, 0, 0)
            return Cycle(objective, 10 * steps, window.optimizer, 0.3)

        def main(fitting: bool = True) -> Leg:
            if stage.index:
                window.grow(stage)
            return self._leg(window, stage, window.objective(stage, fitting=fitting))

        def imitating(guide: Batch) -> Leg:
            window.follow(guide)
            window.grow(stage)
            return brief(
                window.imitation(stage) if window.guide else window.objective(stage),
                IMITATION_STEPS,
            )

        def released() -> Leg:
            window.guide = None
            return main()

        if stage.index == self.state.guided_from and self.judge.guide:
            return [partial(imitating, self.judge.guide), main]
        if stage.index:
            return [main]
        if self.plan.earlier:
            return [partial(imitating, self.plan.earlier), released]
        # Let the solution grow from its initial data. All at once, it may collapse to zero.
        shares = HORIZONS if self.plan.second_order and window.span else ()
        growing = [
            partial(lambda s: brief(window.objective(stage, s, False), HORIZON_STEPS), s)
            for s in shares
        ]
        return [*growing, *([partial(main, False)] if self.plan.guesses else []), main]

    def _leg(self, window: Window, stage: Stage, objective: Objective) -> Leg:
        budget, fixed = self.budget, self.plan.settings.schedule.steps
        if isinstance(window.optimizer, Levenberg):
            seed, enough = (
                int(self.state.rng.integers(2**63)),
                (self.tol / 30) ** 2 / 4**stage.index,
            )
            held_out = 0 if fixed else max(4 * stage.points, 2048)
            return Settling(
                objective,
                stage.steps,
                window.optimizer,
                held_out,
                seed,
                enough * (not self.plan.guesses),
            )
        share, span = 1.0, self.plan.form.span
        if span and window.span:
            share = (window.span[1] - window.span[0]) / (span[1] - window.span[0])
        steps, seconds = share * budget.steps_left, share * budget.seconds_left
        # A cycle is drawn out to the budget's end, unless there is room for another after it.
        # One long cycle beats two short ones, so a distant tolerance takes all the room at once.
        distance = np.clip(self.state.estimate / self.tol / 2, 1, 4) if stage.index > 1 else 1
        if (
            fixed
            or min(steps, seconds / (self.state.pace + 1e-9)) > 2.5 * distance**1.5 * stage.steps
        ):
            steps = min(steps, stage.steps)
        return Cycle(objective, max(steps, 1), window.optimizer, share)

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
        reserve = 0.2 + 3 * (self.budget.elapsed - began)
        estimate = self.judge.estimate(
            new, max(change.estimate, 0 if state.stage else 10 * self.tol)
        )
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
