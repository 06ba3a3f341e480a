"""Solve on finer and finer meshes, until they agree."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, inf

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pdedsl.budget import Budget
from pdedsl.compiler.compile import CompiledProblem
from pdedsl.compiler.operators import Channel, partial
from pdedsl.devices import on_host
from pdedsl.errors import ProblemError
from pdedsl.field import Field, distance, outputs, sample_points
from pdedsl.grid.grading import graded
from pdedsl.grid.layout import Layout
from pdedsl.grid.march import NoStepError, march
from pdedsl.grid.mesh import Line, Mesh
from pdedsl.grid.newton import Newton, SpentError
from pdedsl.grid.steady import Steady
from pdedsl.grid.system import Sharpness, System
from pdedsl.grid.table import Table
from pdedsl.language.comparison import why_no_comparison
from pdedsl.language.geometry import Array
from pdedsl.report import Reason
from pdedsl.scaling.survey import Survey

# Each has an entry for every dimension of space.
FIRST_CELLS = (0, 64, 16, 8)
MOST_FIRST_CELLS = (0, 1024, 128, 24)
REFINEMENT = (2.0, 2.0, 1.5, 1.4)
MOST_UNKNOWNS = (inf, 2**17, 2**19, 2**19)

CELLS_FOR_A_RADIAN = 2
FIRST_STEPS = (12, 12, 20, 20)
MOST_LEVELS = 14
ENVELOPE = 4096.0
HAIR = 1e-6
EXTREME_UNKNOWNS = 10_000  # beyond this, a coarser mesh has chosen the branch


class NoSolutionError(ProblemError):
    """The discrete equations have no solution that Newton's method finds."""


@dataclass(frozen=True)
class Level:
    """A solution, its values at the sample points, its estimated error and its last change."""

    index: int
    table: Table
    values: Array
    estimate: float
    change: float


class Grid:
    """Until the time `delay`, falling jumps take the other envelope.

    With `k`, it solves the plain residual at that k. `reason` tells why `levels` ended.
    """

    def __init__(
        self,
        compiled: CompiledProblem,
        budget: Budget,
        allowance: float = inf,
        delay: float = -inf,
        k: float | None = None,
    ) -> None:
        self.delay, self.k = delay, k
        self.compiled, self.form = compiled, compiled.form
        self.layout = Layout(compiled, plain=k is not None)
        self.dimension = compiled.form.variables.dimension
        survey = self.survey = Survey(compiled)
        self.units = survey.guess(self.form.span)
        self.newton = Newton(budget, self.dimension, allowance)
        self.points, self.floors = sample_points(self.compiled), survey.floors
        self.gauges = [survey.gauge(block, self.units) for block in self.layout.blocks]
        self.ramps = any(use.kind == "ramp" for block in self.layout.blocks for use in block.uses)
        self.reason: Reason = "stalled"

    def levels(self, start: Field | None = None, first: int = 0) -> Iterator[Level]:
        """A steady problem starts from `start`, if there is one."""
        last, work, failures = None, 0.0, []
        changes: list[float] = []
        budget, growth = self.newton.budget, REFINEMENT[self.dimension] ** (self.dimension + 1)
        seconds = 0.0
        for index in range(first, MOST_LEVELS):
            if self.mesh(index).size * self.survey.unknowns > MOST_UNKNOWNS[self.dimension]:
                break
            if self.newton.work + growth * work / 2 > self.newton.allowance or (
                last and growth * seconds / 2 > budget.seconds_left
            ):
                self.reason = "budget"
                return
            work, seconds = -self.newton.work, -budget.elapsed
            try:
                table = self._solve(index, last.table if last else start, start is None)
            except SpentError:
                self.reason = "budget"
                return
            except NoSolutionError as error:
                failures.append(error)
                if len(failures) < 3:  # a mesh can be too coarse to hold a solution
                    work = seconds = 0.0
                    continue
                break
            work, seconds = work + self.newton.work, seconds + budget.elapsed
            self.newton.must_finish = False
            values = outputs(self.compiled, table, self.points)
            changes += [distance(last.values, values, self.floors)] if last else []
            yield (
                last := Level(
                    index, table, values, self._estimate(changes), changes[-1] if changes else inf
                )
            )
            if len(changes) > 4 and min(changes[-3:]) > changes[-4]:
                break
        if not last and failures:
            raise failures[-1]

    def _estimate(self, changes: list[float]) -> float:
        """The sum of the changes that are still to come, if they go on shrinking as they have."""
        if len(changes) < 2:
            return inf
        best = REFINEMENT[self.dimension] ** 2
        ratio = np.clip(changes[-2] / (changes[-1] + 1e-300), 1.3, best)
        return float(max(changes[-1], changes[-2] / best**2) / (ratio - 1))

    def mesh(self, index: int, coarse: Field | None = None) -> Mesh:
        """Uniform, or graded by a coarser table."""
        d, lines = self.dimension, []
        for axis, (lo, hi) in enumerate(self.survey.ranges(None)[:d]):
            needed = np.clip(
                2 * CELLS_FOR_A_RADIAN * self.survey.waves[axis],
                FIRST_CELLS[d],
                MOST_FIRST_CELLS[d],
            )
            cells = 2 * ceil(needed * REFINEMENT[d] ** index / 2)
            if isinstance(coarse, Table):
                frames = np.moveaxis(coarse.values.numpy(), 2 + axis, -1)
                durations = np.gradient(coarse.times.numpy()) if self.form.span else np.ones(1)
                lines.append(graded(coarse.lines[axis], cells, frames, durations))
            else:
                lines.append(Line(np.linspace(lo, hi, cells + 1), axis in self.form.periodic))
        return Mesh(tuple(lines))

    def system(self, index: int, coarse: Field | None = None) -> System:
        lower = self.compiled.side == "lower"
        return System(self.layout, self.gauges, self.units, self.mesh(index, coarse), lower)

    def sharpness(self, index: int) -> Sharpness:
        fine = REFINEMENT[self.dimension] ** (2 * index)
        return Sharpness(
            ENVELOPE * fine,
            max(HAIR / fine, 1e-10),
            frozen=bool(self.form.span),
            delay=self.delay,
            k=self.k,
            paced=self.compiled.one_sided,
        )

    def steady(self, index: int, coarse: Field | None = None) -> Steady:
        return Steady(self.system(index, coarse), self.newton, self.sharpness(index))

    # numpy's threads and torch's would take turns, and spin in each other's way.
    @threadpool_limits.wrap(limits=1, user_api="blas")
    def _solve(self, index: int, start: Field | None, choose: bool) -> Table:
        if self.form.span:
            system = self.system(index, start)
            initial = next((b for b in self.compiled.shifted if b.region == "initial"), None)
            steps = (
                FIRST_STEPS[self.dimension]
                * self.survey.waves[-1]
                * REFINEMENT[self.dimension] ** index
            )
            try:
                return self.table(
                    system, *march(system, initial, self.newton, self.sharpness(index), steps)
                )
            except NoStepError as error:
                raise NoSolutionError(
                    "The grid engine finds no step beyond "
                    f"{self.compiled.coordinates[-1]} = {error.args[0]:.6g}.",
                    "Check whether the solution blows up there, or a term loses its value.",
                ) from None
        steady, state = self.steady(index, start), None
        small = not start or steady.system.size <= EXTREME_UNKNOWNS
        if choose and small and self.ramps and not why_no_comparison(self.form):
            state = steady.extreme()
        if state is None and start:
            state = steady.near(self.state(steady.system, start))
        if state is None and choose and small:
            state = steady.continued()
        if state is None:
            raise NoSolutionError(
                "The grid engine finds no isolated solution: Newton's method does not converge.",
                "Check that there is one. Fluxes on the whole boundary leave none, or many.",
            )
        return self.table(steady.system, np.zeros(0), [state])

    def state(self, system: System, field: Field) -> Array:
        """A steady field on the nodes of a system."""
        channels = [Channel(u, partial((0,) * self.dimension)) for u in range(system.unknowns)]
        with torch.no_grad():
            parts = [
                torch.stack(field.read(p, channels))
                for p in on_host(system.mesh.points()).split(8192)
            ]
        return (torch.cat(parts, 1).numpy() / self.units.sizes[:, None]).ravel()

    def table(self, system: System, times: Array, states: list[Array]) -> Table:
        values = np.empty((len(states), system.unknowns, system.mesh.size), states[0].dtype)
        while states:  # each frame is held once
            frame = states.pop().reshape(values.shape[1:])
            values[len(states)] = frame * self.units.sizes[:, None]
        frames = torch.from_numpy(values).view(*values.shape[:2], *system.mesh.shape)
        return Table(system.mesh.lines, torch.from_numpy(times), frames)
